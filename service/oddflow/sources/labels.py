"""Which labels a stream of records has, and how each is read, so that a misspelt one is noticed."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.truth import ATTACK, NORMAL, UNLABELLED, is_code, is_known, truth_of

_MOST_COUNTED = 1000
_MOST_SHOWN = 40
_READINGS = {
    (NORMAL, True): "read as normal",
    (ATTACK, True): "read as attacks",
    (ATTACK, False): "not known, so read as the names of attacks",
    (UNLABELLED, True): "read as no label",
}


def checking_labels(
    batches: Iterable[Batch], report: Callable[[str], None] = lambda _: None, column: str | None = None
) -> Iterator[Batch]:
    """The same batches, for a job that relies on their labels. The report comes after the last."""
    counts = Counter[str | None]()
    for batch in batches:
        for label, rows in Counter(batch.labels).items():
            if is_code(label):
                raise OddflowError(
                    f"label: {label} is a code or a difficulty, and does not say what is normal. Labels "
                    "are 0 and 1, or words such as `normal` and `attack`; `train --ignore-labels` needs none"
                )
            is_counted = label in counts or len(counts) < _MOST_COUNTED or is_known(label)
            counts[label if is_counted else "(others)"] += rows
        yield batch
    if any(counts):
        for line in _described(counts):
            report(line)
    elif column:
        raise OddflowError(f"--label-column {column}: no row has a label in a column of that name")


def _described(counts: Counter[str | None]) -> Iterator[str]:
    for reading, words in _READINGS.items():
        labels = [
            f"{label or '(none)'} ({rows:,})"
            for label, rows in counts.most_common()
            if (truth_of(label), is_known(label)) == reading
        ]
        if labels:
            more = f", and {len(labels) - _MOST_SHOWN:,} more" if len(labels) > _MOST_SHOWN else ""
            yield f"labels {words}: {', '.join(labels[:_MOST_SHOWN])}{more}"
