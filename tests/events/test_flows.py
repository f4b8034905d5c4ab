import ipaddress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.data import addresses
from oddflow.events.flows import Flow, Flows

ADDRESSES = st.ip_addresses().filter(lambda address: not getattr(address, "ipv4_mapped", None))


@given(st.lists(ADDRESSES, min_size=1, max_size=5), st.integers(0, 32))
def test_addresses_agree_with_the_standard_library(some, bits):
    column, block = addresses.from_texts(map(str, some)), ipaddress.ip_network((some[0], bits), strict=False)
    assert list(map(ipaddress.ip_address, addresses.to_texts(column))) == some
    assert addresses.within(column, [block]).tolist() == [each in block for each in some]
    assert addresses.is_ipv4(column).tolist() == [each.version == 4 for each in some]


def test_a_name_is_no_address():
    with pytest.raises(ValueError, match="'gateway' is not an IP address"):
        addresses.pack("gateway")


def test_flows_join_and_sort_with_their_columns():
    late, early = (Flow(start, 2, "192.0.2.1", 1, "2001:db8::1", 2, id="é" * start) for start in (9, 3))
    flows = Flows.joined([Flows.of([late]), Flows.of([]), Flows.of([early])]).by_start()
    assert flows.end.tolist() == [5, 11]
    assert [each.decode() for each in flows.id] == [early.id, late.id]
