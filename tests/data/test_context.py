import pytest

from oddflow.data.context import Ends, ends_of, time_of


@pytest.mark.parametrize(
    "context",
    [
        {"src_ip": "10.0.0.1", "dst_ip": "2001:db8::1", "dst_port": 443},
        {"src_ip": "::ffff:10.0.0.1", "dst_ip": "2001:DB8:0::1", "dst_port": "443"},
        {"id.resp_h": "2001:db8::1", "id.orig_h": "10.0.0.1", "id.orig_p": 5, "id.resp_p": 443},
        {"sensor": "10.9.9.9", "dest_ip": "2001:db8::1", "src_ip": "10.0.0.1", "dest_port": 443.0},
        {"destination": {"ip": "2001:db8::1", "port": 443}, "source": {"ip": "10.0.0.1", "port": 5}},
        {"addresses": ["10.0.0.1", "2001:db8::1"], "port": 443},
    ],
)
def test_the_ends_are_found_under_any_usual_names(context):
    assert ends_of(context) == Ends("10.0.0.1", "2001:db8::1", 443)


def test_what_is_no_address_or_port_is_left_out():
    assert ends_of({"src_ip": "laptop", "dst_ip": ["x"], "dst_port": 80}) is None
    assert ends_of({"src_ip": "10.0.0.1", "dst_ip": None, "dst_port": 70000}) == ("10.0.0.1", None, None)


def test_times_are_read_in_any_usual_form():
    forms = [1700000000, 1700000000.0, "1700000000.0", 1700000000000, 1.7e18, "2023-11-14T23:13:20+01:00"]
    assert {time_of({"time": each}, 0) for each in forms} == {1_700_000_000}
    assert time_of({"@timestamp": "2023-11-14T22:13:20"}, 0) == 1_700_000_000
    assert {time_of({"time": each}, 7) for each in ("soon", -1, None, [], 1e300, "9999-01-01")} == {7}
