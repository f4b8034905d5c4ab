import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from oddflow.data.batch import Batch
from oddflow.events.flows import ICMP, STATES, TCP, UDP, Flow, Flows
from oddflow.features.derive import Deriver
from oddflow.features.windows import REJ_ERROR, SYN_ERROR, Window
from oddflow.sources.inputs import Inputs
from tests.support.logs import saved
from tests.support.traffic import zeek_log


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0.5, 1, 3]), st.integers(0, 3), st.integers(0, 3), st.integers(0, 2)),
        min_size=1,
        max_size=80,
    ),
    st.integers(1, 12),
    st.sampled_from([2.0, np.inf]),
    st.sampled_from([5, 16, 128]),
    st.integers(0, 80),
)
def test_windows_equal_brute_force(events, most, seconds, horizon, cut):
    gaps, keys, values, errors = (np.array(column) for column in zip(*events, strict=True))
    times, window = np.cumsum(gaps, dtype=float), Window(most, seconds, horizon)
    parts = [
        window.advance(times[part], keys[part], values[part], errors[part])
        for part in (slice(cut), slice(cut, None))
    ]
    for at, counts in enumerate(np.hstack(parts).T.tolist()):
        earlier = range(max(at + 1 - horizon, 0), at + 1)
        own = [each for each in earlier if keys[each] == keys[at] and times[at] - times[each] <= seconds][
            -most:
        ]
        same, distinct = (values[own] == values[at]).sum(), len(set(values[own]))
        assert counts == [
            len(own),
            same,
            distinct,
            (errors[own] == SYN_ERROR).sum(),
            (errors[own] == REJ_ERROR).sum(),
        ]


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.integers(1, 3), st.integers(21, 23), st.integers(1, 3)), max_size=60
    ),
    st.integers(0, 60),
    st.sampled_from([8, 64]),
)
def test_a_restored_deriver_goes_on_as_the_saved_one(connections, cut, horizon):
    flows = Flows.of(
        [
            Flow(time, 0, "10.0.0.1", port, f"2001:db8::{host}", port, TCP, state)
            for time, host, port, state in connections
        ]
    )
    running, restored = Deriver(horizon), Deriver(horizon)
    running.derive(flows[:cut])
    restored.restore(running.to_bytes())
    assert restored.derive(flows[cut:]).records() == running.derive(flows[cut:]).records()
    assert restored.to_bytes() == running.to_bytes()


def test_a_row_becomes_a_record_with_what_logs_cannot_show_missing(tmp_path):
    log = saved(tmp_path / "conn.log", zeek_log([7, 8], scan=True))
    first, second = Batch.joined(Inputs([log], print)).records()
    assert (first.id, first.label, first.source, first.flag) == ("C000000000007", "attack", "zeek", "REJ")
    assert first.context["dst_ip"] == "198.51.100.99" and first.context["time"] == 1_700_000_003.5
    assert (second.count, second.rerror_rate, second.same_srv_rate, second.diff_srv_rate) == (2, 1, 0.5, 1)
    assert first.hot is first.logged_in is None


def test_services_are_named_from_ports_and_icmp_types():
    cases = {
        ("10.0.0.2", 5000, 22, TCP): "ssh",
        ("10.0.0.2", 20, 60000, TCP): "ftp_data",
        ("10.0.0.2", 5000, 60000, TCP): "private",
        ("10.0.0.2", 5000, 53, UDP): "domain_u",
        ("10.0.0.2", 20, 22, UDP): "other",
        ("10.0.0.2", 3, 3, ICMP): "urp_i",
        ("2001:db8::2", 128, 129, ICMP): "eco_i",
        ("2001:db8::2", 8, 0, ICMP): "oth_i",
        ("10.0.0.2", 0, 60000, 47): "other",
    }
    flows = Flows.of(
        [Flow(0, 0, host, a, host, b, protocol, STATES.index("SF")) for host, a, b, protocol in cases]
    )
    assert [record.service for record in Deriver().derive(flows).records()] == list(cases.values())
