import gzip
import io
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.kdd import NAMES
from oddflow.data.truth import canonical_label
from oddflow.sources.inputs import Inputs
from oddflow.sources.labels import checking_labels
from oddflow.sources.tables.frames import batch_of_table
from oddflow.sources.tables.table import decimal_mark_in
from oddflow.sources.text import chunks
from tests.support.flow_meter import flow_table
from tests.support.traffic import WEB, as_csv, batch_of, traffic, zeek_log

FIELDS = (*NAMES, "label")


def changed(rows, **changes):
    return [{**row, **{name: change(row[name]) for name, change in changes.items()}} for row in rows]


def as_lines(rows):
    return "\n".join(map(json.dumps, rows))


def numbered(pattern, first=0):
    header = ",".join(pattern.format(at + first) for at in range(len(FIELDS)))
    return lambda rows: f"{header}\n{as_csv(rows, header=False)}"


def with_class(rows):
    return [{"Class" if name == "label" else name: value for name, value in row.items()} for row in rows]


AS_BYTES = dict.fromkeys(("protocol_type", "service", "flag", "label"), str.encode)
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
    "Python's bytes": lambda rows: as_csv(changed(rows, **AS_BYTES)),
    "Python's bytes, no header": lambda rows: as_csv(changed(rows, **AS_BYTES), header=False),
    "pandas's numbers for names": numbered("{}"),
    "R's numbers for names": numbered("V{}", 1),
    "other names": lambda rows: (
        as_csv(rows).replace("label", "attack_class").replace("is_host_login", "Is Hot Logins")
    ),
    "ids like comments": lambda rows: (
        as_csv(changed(rows, id="#{}".format), fields=("id", *FIELDS)) + "# done, 1"
    ),
    "ids, no header": lambda rows: as_csv(rows, header=False, fields=("id", *FIELDS)),
    "difficulty first": lambda rows: as_csv(rows, header=False, fields=(*NAMES, "count", "label")),
    "JSON Lines": as_lines,
    "JSON with text for numbers": lambda rows: as_lines(changed(rows, count=str, same_srv_rate=str)),
    "JSON with a class": lambda rows: as_lines(with_class(rows)),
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


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: pd.DataFrame(with_class(rows)),
        lambda rows: pd.DataFrame(changed(rows, **AS_BYTES)),
        lambda rows: pd.DataFrame(rows).astype({"count": str, "logged_in": bool}),
        lambda rows: pd.DataFrame([{**rows[0], "count": str(rows[0]["count"])}, *rows[1:]]),
        lambda rows: pd.read_csv(io.StringIO(as_csv(rows, header=False)), header=None),
    ],
)
def test_a_frame_is_read_as_a_file_is(form):
    records = [{name: record[name] for name in FIELDS} for record in traffic(50)]
    assert contents(batch_of_table(form(records))) == contents(batch_of(records))


@pytest.mark.parametrize(
    ("text", "delimiter", "mark"),
    [
        ("1.234;7.7.2017;192.0.2.1", ";", ""),
        ("1.234;19.013,128", ";", ","),
        ("1,234;0.040", ";", "."),
        ("1,234\t12,5", "\t", ","),
        ('1,20,"0,04"', ",", ","),
        ("1,20,192.0.2.1", ",", ""),
        ("1,20.125", ",", "."),
    ],
)
def test_only_an_unambiguous_number_shows_the_decimal_mark(text, delimiter, mark):
    assert decimal_mark_in(text, delimiter) == mark


def test_labels_are_reported_as_they_were_read():
    labels, lines = ["BENIGN", "BENIGN", "nromal", "smurf", None], []
    list(checking_labels([batch_of([{**WEB, "label": label} for label in labels])], lines.append))
    assert lines == [
        "labels read as normal: BENIGN (2)",
        "labels read as attacks: smurf (1)",
        "labels not known, so read as the names of attacks: nromal (1)",
        "labels read as no label: (none) (1)",
    ]
    with pytest.raises(OddflowError, match="label: 11 is a code"):
        list(checking_labels([batch_of([{**WEB, "label": code} for code in (0, 1, 11)])]))


@pytest.mark.parametrize("value", ["-4", "NaN", "inf", "many", '"open', "#N/A"])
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
        (flow_table(range(3)), "has 20 columns.*--table"),
        ("a,b,c\n1,2,3\n", "has 3 columns.*--table"),
        ("id,duration,service,ttl\n1,2,dns,3\n", "lacks protocol_type.*--table"),
        (as_csv(changed(traffic(30), service=len)), "service: expected a name"),
        (
            as_csv(changed(traffic(30), protocol_type=len, service=len, flag=len), header=False),
            "protocol_type",
        ),
        (as_csv(traffic(3)).encode("utf-16"), "not UTF-8"),
        (gzip.compress(as_csv(traffic(300)).encode())[:-50], "cut short"),
        (b"\xd4\xc3\xb2\xa1" + bytes(40), "NFStream"),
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
