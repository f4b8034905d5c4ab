import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.data.errors import OddflowError, RecordError
from oddflow.data.kdd import NAMES
from oddflow.data.records import convert_record, parse_record, to_json
from oddflow.sources.tables.json_array import read_json_array
from tests.support.traffic import WEB, batch_of, traffic

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *[("count", -1), ("serror_rate", 1.01), ("src_bytes", float("nan")), ("duration", float("inf"))],
        *[
            ("hot", "three"),
            ("hot", "-3"),
            ("service", " "),
            ("service", "24"),
            ("flag", 9),
            ("service", ""),
            ("flag", None),
            ("id", [7]),
            ("source", "radar"),
            ("context", {"a": "x" * 3000}),
        ],
    ],
)
def test_a_bad_value_names_its_field(field, value):
    with pytest.raises(RecordError) as refusal:
        parse_record(json.dumps({**WEB, field: value}))
    assert refusal.value.field == field


@pytest.mark.parametrize("field", NAMES[::8])
def test_an_absent_feature_is_named(field):
    with pytest.raises(RecordError, match=f"{field}: is absent"):
        convert_record({name: value for name, value in WEB.items() if name != field})


def test_all_absent_features_are_named_at_once():
    with pytest.raises(RecordError, match=r"duration: is absent, as are flag, count$"):
        parse_record(json.dumps({name: WEB[name] for name in WEB.keys() - {"duration", "flag", "count"}}))


@pytest.mark.parametrize("read", [convert_record, lambda fields: parse_record(json.dumps(fields))])
def test_numbers_may_be_text_and_ids_and_labels_numbers(read):
    loose = {**WEB, "src_bytes": " 240", "logged_in": True, "hot": "", "id": 5, "label": 0}
    assert read(loose) == read({**WEB, "hot": None, "id": "5", "label": "0"})


def test_nan_is_no_category():
    with pytest.raises(RecordError, match="flag"):
        convert_record({**WEB, "flag": float("nan")})


def test_nan_in_an_array_refuses_only_its_record():
    [batch] = read_json_array(json.dumps([WEB, {**WEB, "hot": float("nan")}, WEB]).encode(), 3)
    assert (len(batch), [(row.line, row.error.field) for row in batch.bad_rows]) == (2, [(2, "hot")])


@given(st.sampled_from([*NAMES, "id", "label", "context"]), JSON)
def test_any_value_is_taken_whole_or_refused_by_name(field, value):
    try:
        record = parse_record(json.dumps({**WEB, field: value}))
    except RecordError as error:
        assert error.field == field
    else:
        assert parse_record(to_json(record)) == record


def test_records_survive_a_batch():
    records = [*traffic(50), {**WEB, "src_bytes": None}]
    assert batch_of(records).records() == [convert_record(record) for record in records]


@given(st.lists(JSON, max_size=6), st.sampled_from([None, 2]))
def test_an_array_is_cut_into_its_elements(items, indent):
    records = [{**WEB, "id": json.dumps(item)[:200], "ignored": item} for item in items]
    [good] = read_json_array(json.dumps([WEB, *records], indent=indent).encode(), 20)
    [mixed] = read_json_array(json.dumps([*items, WEB, *records], indent=indent).encode(), 20)
    assert good.records() == mixed.records() == list(map(convert_record, [WEB, *records]))
    assert [row.line for row in mixed.bad_rows] == list(range(1, len(items) + 1))


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"{}",
        b'["a]',
        b"[[]",
        b"[]]",
        b"[" * 999_999 + b"]" * 999_999,  # from Python 3.14 on, only the size of the stack limits depth
        b"[" + b"1," * 99 + b"1]",
        b"[1,2,3,4]",
    ],
    ids=len,
)
def test_a_broken_or_oversized_array_is_refused(text):
    with pytest.raises(OddflowError):
        next(read_json_array(text, 3))
