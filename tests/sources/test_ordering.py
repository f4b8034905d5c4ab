from hypothesis import given
from hypothesis import strategies as st

from oddflow.events.flows import Flow, Flows
from oddflow.sources.ordering import StartOrder


@given(st.lists(st.integers(0, 20), max_size=150), st.integers(1, 40), st.integers(1, 9))
def test_sorting_through_a_file_is_a_stable_sort(starts, run_rows, page_rows):
    flows = Flows.of([Flow(start, 0, "::1", at, "::2", 2) for at, start in enumerate(starts)])
    order = StartOrder(run_rows, page_rows)
    order.add(*flows.pieces(3))
    result = Flows.joined(list(order))
    assert result.src_port.tolist() == sorted(range(len(starts)), key=starts.__getitem__)
