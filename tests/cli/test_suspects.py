"""`train --suspects` and `--rulings`, and the file between them as spreadsheets save it."""

import csv
import io

import pytest

from oddflow.cli.suspects import examples_of, labelled_rows, write_suspects
from oddflow.data.errors import OddflowError
from oddflow.data.kdd import NAMES
from oddflow.model.training.fitting import Plan
from oddflow.model.training.sample import Sample
from oddflow.model.training.trainer import screened
from tests.support.processes import oddflow
from tests.support.traffic import as_csv, batch_of, traffic, unlabelled

RECORDS = traffic(950, label="normal") + traffic(50, label="dos")


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text())))


def ruled(rows):
    return [{**row, "label": "normal" if int(row["row"]) <= 950 else "attack"} for row in rows]


def saved(rows, columns=None, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, columns or list(rows[0]), extrasaction="ignore", **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@pytest.fixture(scope="module")
def sample():
    return Sample([batch_of([{**unlabelled(each), "id": f"=A{at}"} for at, each in enumerate(RECORDS)])], 0)


@pytest.fixture
def path(sample, tmp_path):
    write_suspects(tmp_path / "suspects.csv", screened(sample, Plan()), sample)
    return tmp_path / "suspects.csv"


def test_rows_without_ids_are_reported_ruled_and_left_out(tmp_path):
    data, suspects = tmp_path / "data.csv", tmp_path / "suspects.csv"
    data.write_text(as_csv(RECORDS, fields=NAMES))
    said = oddflow("train", data, "--out", tmp_path / "bundle", "--suspects", suspects).stderr
    assert "suspicious groups with no ruling" in said and "/S0 with " in said
    assert {row["id"] + row["label"] for row in rows_of(suspects)} == {""}
    suspects.write_text(saved(ruled(rows_of(suspects))))
    said = oddflow("train", data, "--out", tmp_path / "bundle", "--rulings", suspects).stderr
    assert "left out 50 rows (5.00%) under an attack ruling" in said and "no ruling" not in said


def test_no_cell_is_a_formula(path):
    assert all(row["id"] == f"'=A{int(row['row']) - 1}" for row in rows_of(path))


@pytest.mark.parametrize(
    "save",
    [
        lambda rows: "\ufeff" + saved(rows, delimiter=";"),
        lambda rows: "Rulings,,\n,,\n" + saved(rows, lineterminator="\r") + ",,,,,\r",
        lambda rows: saved([{**row, "label": f" {row['label'].upper()}"} for row in rows], delimiter="\t"),
        lambda rows: saved([{"Note": "two\nlines", **row, "id": "1.2E+11"} for row in rows]),
        lambda rows: saved(rows, ["label", "id"]).replace("label,id", "Label,ID"),
        lambda rows: saved(rows, ["id", "label"]).replace("'", ""),
    ],
    ids=["semicolons", "title", "tabs and capitals", "notes and spoilt ids", "ids only", "bare ids"],
)
def test_rulings_are_read_however_they_were_saved(path, sample, save):
    rows = ruled(rows_of(path))
    path.write_text(save(rows), newline="")
    examples = examples_of(labelled_rows(path), sample)
    assert [(f"'{each.id}", each.label) for each in examples] == [(row["id"], row["label"]) for row in rows]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\n=A1,nromal\n", "line 2: the label is normal, attack or empty; got 'nromal'"),
        ("id,label\n=A1,\nB7,attack\n", "line 3: it has no example, and no training row has the id 'B7'"),
        ("label,example\nattack,{}\n", "line 2: the example is no record like the input's"),
        ("id,verdict\n=A1,attack\n", "expected CSV as --suspects writes it"),
    ],
)
def test_a_ruling_that_cannot_be_used_is_an_error(path, sample, text, message):
    path.write_text(text)
    with pytest.raises(OddflowError, match=message):
        examples_of(labelled_rows(path), sample)


def test_writing_suspects_again_loses_no_rulings(path, sample):
    path.write_text(work := saved(ruled(rows_of(path))), newline="")
    write_suspects(path, screened(sample, Plan()), sample)
    [kept] = set(path.parent.iterdir()) - {path}
    assert kept.read_bytes() == work.encode()
