import pytest

from oddflow.data.batch import Batch
from oddflow.data.records import convert_record
from oddflow.events.flows import TCP
from oddflow.features.context import flows_of
from oddflow.features.derive import Deriver
from tests.support.logs import read_flows, rows, saved
from tests.support.traffic import WEB, zeek_log

KEPT = "start src_ip src_port dst_ip dst_port protocol state src_bytes dst_bytes id truth"


def test_derived_records_give_their_flows_back(tmp_path):
    flows, _ = read_flows(saved(tmp_path / "conn.log", zeek_log(range(40)) + zeek_log([41], scan=True)))
    again, chosen = flows_of(Batch.of(Deriver().derive(flows).records()))
    assert rows(again, KEPT) == rows(flows, KEPT) and chosen.tolist() == list(range(41))


@pytest.mark.parametrize(
    ("odd", "start", "port"),
    [({"time": 1.7e12}, 1.7e9, 80), ({"time": "1700000000"}, 1.7e9, 80), ({"dst_port": 70_000}, 5, 0)],
)
def test_one_odd_context_is_read_as_it_would_be_alone(odd, start, port):
    plain = {"time": 5, "src_ip": "10.0.0.1", "dst_ip": "10.0.0.2", "dst_port": 80}
    flows, _ = flows_of(Batch.of([convert_record({**WEB, "context": each}) for each in (plain, plain | odd)]))
    assert rows(flows, "start dst_port") == [(5, 80), (start, port)]


def test_only_records_with_both_addresses_are_flows():
    ends = {"src_ip": "10.0.0.1", "dst_ip": "2001:DB8::1"}
    contexts = [
        None,
        {"src_ip": "10.0.0.1", "dst_ip": "server"},
        {**ends, "time": "2024-01-01T00:00:00Z", "src_port": [1], "dst_port": "443"},
        {"sensor": "edge"},
    ]
    flows, chosen = flows_of(Batch.of([convert_record({**WEB, "context": each}) for each in contexts]))
    assert chosen.tolist() == [2]
    assert rows(flows, "start src_port dst_ip dst_port protocol src_packets") == [
        (1_704_067_200, 0, "2001:db8::1", 443, TCP, None)
    ]
    assert not len(flows_of(Batch.of([]))[0])
