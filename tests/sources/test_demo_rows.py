"""A table can mark rows as demo traffic, as JSON can."""

import pytest

from oddflow.data.kdd import KDD, NAMES
from oddflow.sources.formats import peek
from oddflow.sources.tables.reading import read_table
from oddflow.sources.text import FEW_LINES, chunks
from tests.support.traffic import WEB, as_csv


@pytest.mark.parametrize("times", [1, FEW_LINES], ids=["row by row", "by columns"])
def test_only_true_in_the_column_synthetic_marks_a_row(times):
    rows = [WEB | {"synthetic": each} for each in ("True", "true", "false", "", "1")] * times
    batches = read_table(*peek(chunks([as_csv(rows, fields=(*NAMES, "synthetic")).encode()])), KDD)
    assert [each for batch in batches for each in batch.synthetic] == [
        True,
        True,
        False,
        False,
        False,
    ] * times
