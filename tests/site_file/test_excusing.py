import pytest
from msgspec.structs import replace

from oddflow.hunting.behaviours import BEHAVIOURS, BY_NAME
from oddflow.hunting.behaviours.odd_connections import Flood
from oddflow.site_file.entries import ROLES, Allow, Entries, Host
from oddflow.site_file.excusing import Excuses
from oddflow.site_file.reading import SiteFile
from tests.support import hunts
from tests.support.hunts import about, examples, pipeline_after
from tests.support.workers import HOST, OUTSIDER, hunted, report_of

NAMED = {"names": {OUTSIDER: "s3.backups.example"}}


def applied(incident, *allow, hosts=()):
    return Excuses(Entries(hosts=hosts, allow=allow)).applied(report_of(incident))


def test_roles_name_only_what_exists():
    known = {*BY_NAME, *(each.technique.id for each in BEHAVIOURS if each.technique)}
    assert {name for some in ROLES.values() for each in some for name in each.doings} <= known


@pytest.mark.parametrize(
    ("example", "roles"),
    [
        ("Sweep", {"scanner", "monitor"}),
        ("PortScan", {"scanner"}),
        ("RemoteExecution", {"admin"}),
        ("LateralMovement", {"admin"}),
        ("Replication", {"domain-controller"}),
        *(
            (each, set())
            for each in ("Beacon", "Upload", "Guessing", "TunnelDomain", "MassRewrite", "Kerberoasting")
        ),
    ],
)
def test_a_role_excuses_only_what_it_is_for(example, roles):
    pipeline, excusing = pipeline_after(attack := examples()[example]), set()
    for role in ROLES:
        pipeline.use(SiteFile(Entries(hosts=(Host(hunts.HOST, "box", (role,)),))))
        incidents = about(pipeline.incidents(), attack)
        assert {each.host_name for each in incidents} == {"box"}
        if not any(each.notify for each in incidents):
            excusing.add(role)
            assert {(each.status, each.quieted) for each in incidents} == {
                ("normal", f"box has the role {role}.")
            }
    assert excusing == roles


@pytest.mark.parametrize(
    ("allow", "fields", "is_quieted"),
    [
        (Allow(host=("10.0.8.0/24",)), {}, True),
        (Allow(host=("10.0.9.0/24",)), {}, False),
        (Allow(peer=("*.backups.example",), port=(443,)), NAMED, True),
        (Allow(peer=("backups.example",)), NAMED, False),
        (Allow(peer=("*.ups.example",)), NAMED, False),
        (Allow(peer=("*.backups.example",)), NAMED | {"peers": [OUTSIDER, "203.0.113.9"]}, False),
        (Allow(peer=(OUTSIDER,)), {"peer_count": 40}, False),
        (Allow(peer=("203.0.113.0/24",)), {"peer_count": 40}, True),
        (Allow(port=(443,)), {"ports": [443, 22]}, False),
        (Allow(port=(443,)), {"port_count": 900}, False),
        (Allow(peer=("*.av.example",)), {"domains": ["av.example"]}, True),
        (Allow(peer=(OUTSIDER,)), {"domains": ["thief.example"]}, False),
        (Allow(behaviours=("upload",)), {}, False),
        (Allow(host=(HOST,)), {"behaviours": ["indicator"]}, False),
        (Allow(peer=(OUTSIDER,)), {"behaviours": ["indicator"]}, True),
        (Allow(peer=(OUTSIDER,), behaviours=("upload",)), {}, False),
        (Allow(peer=(OUTSIDER,), behaviours=("upload",)), {"behaviours": ["upload", "beacon"]}, True),
    ],
)
def test_an_allow_quiets_what_it_names(allow, fields, is_quieted):
    incident = applied(hunted(**fields), allow).incident
    assert (bool(incident.quieted), incident.status) == (is_quieted, "normal" if is_quieted else "open")


def test_the_rest_of_an_incident_is_judged_alone_and_all_returns_with_the_entry_gone():
    incident = hunted(behaviours=["upload", "beacon"])
    incident.evidence[1] = hunted(severity=4.5).evidence[0]
    part = applied(incident, Allow(host=(HOST,), behaviours=("upload",), note="The backup"))
    assert [each.quieted for each in part.incident.evidence] == ["Allowed: The backup.", None]
    assert (part.incident.status, part.lead.alarm, part.lead.is_telling) == ("open", 4.5, False)
    assert Excuses(Entries()).applied(part) == report_of(incident)


def test_inbound_the_role_is_the_peers_and_never_the_victims():
    scan = hunted(behaviours=["port-scan"], direction="inbound")
    quieted = [
        applied(scan, hosts=(Host(each, roles=("scanner",)),)).incident.quieted for each in (HOST, OUTSIDER)
    ]
    assert quieted == [None, f"{OUTSIDER} has the role scanner."]


def test_excusing_a_part_gives_the_rest_no_new_kind():
    incident = hunted(behaviours=["upload", "odd-connections"])
    incident.evidence[1] = replace(incident.evidence[1], technique=Flood.technique)
    lead = applied(incident, Allow(host=(HOST,), behaviours=("upload",))).lead
    assert lead.kinds and lead.kinds.items() < lead.whole.kinds.items()
