import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from oddflow.data.addresses import to_texts
from oddflow.data.keyed import Table
from oddflow.events.flows import Flow, Flows
from oddflow.hunting.summaries.flow_intake import take_flows
from oddflow.hunting.summaries.intake import Parties
from oddflow.hunting.summaries.site import Site
from oddflow.identity.machines import Machines


@given(st.lists(st.tuples(st.booleans(), st.lists(st.integers(1, 40), max_size=12)), max_size=12))
def test_a_table_behaves_as_a_dictionary(steps):
    table, expected = Table([("count", "i8")], 64), {}
    for is_removal, keys in steps:
        if is_removal:
            at = table.locate(np.array(keys, np.uint64))
            table.remove(at[at >= 0])
            expected = {key: count for key, count in expected.items() if key not in keys}
        else:
            at = table.place(np.array(keys, np.uint64))
            np.add.at(table.rows["count"], at, 1)
            expected |= {key: expected.get(key, 0) + keys.count(key) for key in keys}
    assert table.find(np.arange(41, dtype=np.uint64))["count"].tolist() == [
        expected.get(key, 0) for key in range(41)
    ]


@given(
    st.lists(
        st.tuples(st.integers(0, 3000), st.integers(1, 4), st.integers(0, 300)), min_size=1, max_size=150
    )
)
def test_conversations_and_their_samples_equal_brute_force(events):
    rows = [
        Flow(
            1e9 + time,
            1,
            "10.0.0.1",
            5000,
            f"192.0.2.{peer}",
            443,
            6,
            1,
            10,
            20,
            id=f"{at}-{'é' * (size // 2)}",
        )
        for at, (time, peer, size) in enumerate(sorted(events))
    ]
    site = Site(Machines(), 256)  # so small that its pool of samples is collected on the way
    for piece in Flows.of(rows).pieces(site.most_at_once):
        take_flows(
            site,
            piece,
            Parties.of(site, piece, np.zeros(len(piece), np.uint8)),
            np.ones(len(piece)),
            np.ones(len(piece), bool),
        )
    assert site.fans.rows["members"].tolist() == [len({row.dst_ip for row in rows})]
    for summary, peer in zip(
        site.conversations.rows, to_texts(site.conversations.rows["dst_ip"]), strict=True
    ):
        own, ids = (
            [row for row in rows if row.dst_ip == peer],
            [each.id for each in site.samples.read(summary["samples"])],
        )
        assert (summary["records"], summary["src_bytes"], summary["end"]) == (
            len(own),
            10 * len(own),
            own[-1].start + 1,
        )
        steps = [int((row.start - own[0].start) / summary["step"]) for row in own]
        assert summary["timeline"].tolist() == np.bincount(steps, minlength=24).tolist()
        assert ids in [[row.id for row in own[::stride]] for stride in (1, 2, 4, 8, 16)] and len(ids) >= min(
            len(own), 7
        )
