"""A host is a machine, whatever its address."""

import msgspec
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from oddflow.data.addresses import from_texts
from oddflow.events.protocols.dhcp import Dhcp
from oddflow.events.protocols.kerberos import Kerberos
from oddflow.events.table import NAME
from oddflow.identity.machines import Machines, SavedMachines
from tests.support.hunts import (
    CONTROLLER,
    DAY,
    HOUR,
    NOON,
    PEER,
    START,
    about,
    beacon,
    calls,
    inside,
    mixed,
    quiet_day,
    small_pipeline,
    through,
)

LAPTOP, OTHER = "00:00:5e:00:53:01", "00:00:5e:00:53:02"


def leases(*rows):
    times, addresses, macs = zip(*rows, strict=True)
    names = NAME.column([f"LT-{mac[-1]}" for mac in macs])
    return Dhcp.filled(
        start=np.array(times, float), src_ip=from_texts(addresses), mac=NAME.column(macs), host_name=names
    )


def test_a_beacon_stays_one_incident_of_one_machine_across_leases():
    pipeline, attacks = small_pipeline(), []
    for day, address in enumerate(["10.1.5.1", "10.1.5.2", "10.1.5.3"]):
        noon = NOON + day * DAY
        logon = inside(calls("", noon - 60, [CONTROLLER], 88, host=address), Kerberos, user="Ana", success=1)
        attacks.append(beacon(noon, address, period=600))
        given = leases((noon - HOUR, address, LAPTOP), (noon - HOUR + 1, f"10.1.5.{day}", OTHER))
        through(pipeline, mixed(quiet_day(START + day * DAY), attacks[-1:]), (), given, *logon.events)
    [incident] = [each for each in pipeline.incidents() if PEER in each.peers]
    assert (incident.host, incident.host_name, incident.users, incident.mac) == (
        "10.1.5.3",
        "LT-1",
        ["ana"],
        LAPTOP,
    )
    assert incident.records == sum(len(each.flows) for each in attacks) and about([incident], attacks[0])
    assert all("No other host talks" in each.sentence for each in incident.evidence)
    [profile] = pipeline.profiles("10.1.5.3")
    assert [each.address for each in profile.addresses] == ["10.1.5.1", "10.1.5.2", "10.1.5.3"]


def test_the_next_holder_of_an_address_is_another_host():
    first, second = beacon(NOON, "10.1.5.1", period=600), beacon(NOON + DAY, "10.1.5.1", period=600)
    given = leases((NOON - 60, "10.1.5.1", LAPTOP), (NOON + DAY - 60, "10.1.5.1", OTHER))
    incidents = through(small_pipeline(), mixed(quiet_day(), [first, second]), (), given).incidents()
    assert [each.host_name for attack in (first, second) for each in about(incidents, attack)] == [
        "LT-1",
        "LT-2",
    ]


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(1, 4)), min_size=1, max_size=30))
def test_each_moment_has_the_machine_of_the_last_lease(drawn):
    rows = [
        (100 * (at + 1), f"10.0.0.{address}", f"00:00:5e:00:53:0{mac}")
        for at, (address, mac) in enumerate(drawn)
    ]
    machines = Machines()
    for row in rows:
        machines.note_leases(leases(row))
        machines = Machines(
            msgspec.msgpack.decode(msgspec.msgpack.encode(machines.saved()), type=SavedMachines)
        )
    times, addresses, macs = zip(*rows, strict=True)
    keys = machines.keys(from_texts(addresses), np.array(times, float)).tolist()
    assert [machines[key].mac for key in keys] == list(macs)
    assert keys == [machines.key(address, time) for time, address, _ in rows]
