import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.kdd import NAMES
from oddflow.data.truth import canonical_label
from oddflow.sources.inputs import Inputs
from oddflow.sources.text import chunks
from tests.support.traffic import as_csv, batch_of, traffic, zeek_log

FIELDS = (*NAMES, "label")

FORMS = {
    "clean": as_csv,
    "no header": lambda rows: as_csv(rows, header=False),
    "difficulty column": lambda rows: as_csv(rows, header=False).replace("\n", ",21\n"),
    "semicolons and decimal commas": lambda rows: as_csv(rows, ";").replace(".", ","),
    "tabs": lambda rows: as_csv(rows, "\t"),
    "spaces after commas": lambda rows: as_csv(rows, ", "),
    "upper case": lambda rows: as_csv(rows).upper(),
    "Windows": lambda rows: "\ufeff" + as_csv(rows).replace("\n", "\r\n"),
    "title and empty rows": lambda rows: "Export of Monday\n\n" + as_csv(rows).replace("\n", "\n,,,\n\n", 3),
    "joined files": lambda rows: as_csv(rows[:7]) + as_csv(rows[7:]),
    "other column order": lambda rows: as_csv(rows, fields=FIELDS[::-1]),
    "ARFF": lambda rows: (
        "".join(f"@attribute '{name}' real\n" for name in FIELDS) + "@data\n" + as_csv(rows, header=False)
    ),
    "JSON Lines": lambda rows: "\n".join(map(json.dumps, rows)),
    "JSON array": lambda rows: json.dumps(rows, indent=1),
}


def read(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    problems = []
    return Batch.joined(Inputs([path], problems.append)), problems


def contents(batch):
    return [
        ([getattr(record, name) for name in NAMES], canonical_label(record.label))
        for record in batch.records()
    ]


@pytest.mark.parametrize("rows", [20, 600])  # few rows are read one by one, many by Arrow
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike(tmp_path, form, rows):
    records = traffic(rows)
    records[3]["dst_bytes"] = None
    for pack in (bytes, gzip.compress):
        batch, problems = read(tmp_path / "input", pack(FORMS[form](records).encode()))
        assert (contents(batch), problems) == (contents(batch_of(records)), [])


@pytest.mark.parametrize("value", ["-4", "NaN", "inf", "many", '"open'])
def test_a_bad_row_is_reported_and_the_rest_are_read(tmp_path, value):
    records = traffic(2000)
    records[1234]["count"] = value
    batch, [problem] = read(tmp_path / "input.csv", as_csv(records))
    assert "line 1236: " in problem and "count" in problem
    assert contents(batch) == contents(batch_of(records[:1234] + records[1235:]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (as_csv(traffic(3), fields=NAMES[1:]), "lacks duration"),
        ("a,b,c\n1,2,3\n", "has 3 columns"),
        (as_csv(traffic(3)).encode("utf-16"), "not UTF-8"),
        (gzip.compress(as_csv(traffic(300)).encode())[:-50], "cut short"),
        (b"\xd4\xc3\xb2\xa1" + bytes(40), "zeek -r"),
        (zeek_log(range(3), header=False), "without its header"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_an_unusable_file_gets_its_cause(tmp_path, content, message):
    with pytest.raises(OddflowError, match=message):
        read(tmp_path / "input", content)


@given(
    st.lists(st.text("aé€ ", max_size=5), max_size=8),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 9),
)
def test_lines_do_not_depend_on_how_the_bytes_arrive(lines, ending, size):
    content = ending.join(lines).encode()
    blocks = (content[at : at + size] for at in range(0, len(content), size))
    expected = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    assert [line for chunk in chunks(blocks) for line in chunk.lines()] == expected
