"""What `train` says of the suspicious groups in its input, and the CSV file for ruling on them."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import msgspec

from oddflow.cli.options import tell
from oddflow.data import words
from oddflow.data.errors import OddflowError, RecordError
from oddflow.data.fields import squeeze
from oddflow.data.files import write_atomically
from oddflow.data.records import Record, parse_record
from oddflow.data.truth import ATTACK, NORMAL, UNLABELLED, is_known, truth_of
from oddflow.model.training.sample import Sample
from oddflow.model.training.screening import Screening
from oddflow.model.training.suspects import Group
from oddflow.reports.export import inert
from oddflow.sources.text import file_chunks

COLUMNS = "id", "label", "rows", "summary", "row", "example"
SHOWN = 5
_WORDS = {ATTACK: "attack", NORMAL: "normal", UNLABELLED: ""}


def describe(screening: Screening, sample: Sample, suspects: Path | None) -> Iterator[str]:
    def rows(count: int) -> str:
        return f"{words.count(_in_input(count, sample), 'row')} ({count / len(screening.batch):.2%})"

    if screening.unmatched:
        yield f"{screening.unmatched} of the rulings had no effect: this input has no such group"
    if ruled := int((screening.rulings == ATTACK).sum()):
        yield f"left out {rows(ruled)} under an attack ruling"
    if bursts := int(screening.bursts.sum()):
        yield f"left out {rows(bursts)} in large bursts; rule their groups normal to learn them"
    groups = screening.open_groups
    if groups and (suspects or (sample.regime == "unlabelled" and not screening.is_vetted)):
        yield f"suspicious groups with no ruling: {len(groups)}. Attacks among them would be missed later:"
        yield from (f"  {rows(len(group.members))}: {group.summary}" for group in groups[:SHOWN])
        yield (
            f"put normal or attack in the label column of {suspects}, then train with --rulings {suspects}"
            if suspects
            else "to rule on them, train with --suspects FILE.csv"
        )


def write_suspects(path: Path, screening: Screening, sample: Sample) -> None:
    def cells(group: Group) -> tuple[str | int, ...]:
        example = screening.batch.record(group.example)
        return (
            inert(example.id or ""),
            _WORDS[screening.rulings.item(group.example)],
            _in_input(len(group.members), sample),
            inert(group.summary),
            sample.baseline.places.item(group.example) + 1,
            msgspec.json.encode(example).decode(),
        )

    text = io.StringIO()
    text.write(",".join(COLUMNS) + "\r\n")
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(cells, screening.groups))
    if _holds_work(path):
        kept = path.with_suffix(f".{path.stat().st_mtime:.0f}{path.suffix}")
        write_atomically(kept, path.read_bytes())
        tell(f"kept the earlier {path} as {kept}, since it has rulings")
    write_atomically(path, text.getvalue().encode(errors="replace"))


def labelled_rows(path: Path) -> list[tuple[str, dict[str, str]]]:
    """Each row that has a ruling: where it stands, and its cells by column."""
    rows = []
    for where, cells in _rows(path):
        label = cells.get("label", "")
        if not is_known(label):
            raise OddflowError(f"{where}: the label is normal, attack or empty; got {label[:40]!r}")
        if truth_of(label) != UNLABELLED:
            rows.append((where, cells))
    if not rows:
        tell(f"{path} has no rulings: its label column is empty")
    return rows


def examples_of(rows: list[tuple[str, dict[str, str]]], sample: Sample) -> list[Record]:
    """The examples hold whole records, so they serve for other input too. An id must be of this input."""
    examples, baseline = [], sample.baseline
    row_of = {name: row for row, name in enumerate(baseline.ids.tolist()) if name} if rows else {}
    for where, cells in rows:
        name = cells.get("id", "")
        if text := cells.get("example"):
            try:
                example = parse_record(text, sample.schema)
            except RecordError as error:
                raise OddflowError(f"{where}: the example is no record like the input's: {error}") from None
        elif (row := row_of.get(name, row_of.get(name.removeprefix("'")))) is not None:
            example = sample.batch(baseline.take(slice(row, row + 1))).record(0)
        else:
            raise OddflowError(f"{where}: it has no example, and no training row has the id {name[:64]!r}")
        examples.append(msgspec.structs.replace(example, label=_WORDS[truth_of(cells["label"])]))
    return examples


def _rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Whichever separator makes a header with a label and an id or an example, under any title."""
    text = "\n".join(chunk.text for chunk in file_chunks(path))
    for delimiter in ",;\t|":
        reader, names = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), []
        try:
            for cells in reader:
                if "label" in (header := list(map(squeeze, cells))) and {"id", "example"} & set(header):
                    names = header
                elif names:
                    named = dict(zip(names, map(str.strip, cells), strict=False))
                    yield f"{path}: line {reader.line_num}", named
        except csv.Error as error:
            if names:
                raise OddflowError(f"{path}: line {reader.line_num}: {error}") from None
        if names:
            return
    raise OddflowError(f"{path}: expected CSV as --suspects writes it, with a label and an example or an id")


def _holds_work(path: Path) -> bool:
    try:
        return path.is_file() and any(cells.get("label") for _, cells in _rows(path))
    except OddflowError:
        return False


def _in_input(rows: int, sample: Sample) -> int:
    """How many rows of the input so many of the baseline stand for."""
    read = sample.counts["normal"] + sample.counts[None] * (sample.regime == "unlabelled")
    return round(rows * read / len(sample.baseline.keys))
