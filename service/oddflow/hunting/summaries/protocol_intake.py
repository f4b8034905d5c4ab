"""What protocol events teach about the site, and which of them go into which of its summaries."""

import re
from collections.abc import Callable
from operator import sub
from typing import Any

import numpy as np

from oddflow.data.arrays import Column, Ints, Mask
from oddflow.data.keyed import ABSENT, Keys, key_of, text_key
from oddflow.events.events import Events
from oddflow.events.flows import TCP, UDP, Flows
from oddflow.events.home import INBOUND, INTERNAL, OUTBOUND, Home
from oddflow.events.protocols import alerts, kerberos, smb
from oddflow.events.protocols.alerts import Alerts
from oddflow.events.protocols.base import ProtocolEvents
from oddflow.events.protocols.dce_rpc import DceRpc
from oddflow.events.protocols.dns import NO_SUCH_NAME, Dns
from oddflow.events.protocols.http import Http
from oddflow.events.protocols.kerberos import Kerberos
from oddflow.events.protocols.ntlm import Ntlm
from oddflow.events.protocols.smb import Smb
from oddflow.events.protocols.tls import Certificates, Tls
from oddflow.events.table import mapped
from oddflow.features.ports import DNS_PORT
from oddflow.hunting.summaries import signs
from oddflow.hunting.summaries.intake import Annotations, Intake, Parties
from oddflow.hunting.summaries.site import Site
from oddflow.identity.names import TO_FETCH, TO_RESOLVE

REQUEST_BYTES = 300  # beside its body, roughly

_FOREIGN = 3
_DIRECTIONS = np.array([_FOREIGN, INBOUND, OUTBOUND, INTERNAL], np.uint8)
_STARTS_PROGRAM = re.compile(
    r"R?(?:CreateService|ChangeServiceConfig[AW]|CreateWowService)|NetrJobAdd|SchRpc(?:RegisterTask|Run)|ExecMethod"
)
_REPLICATES = re.compile(r"(?:IDL_)?DRSGetNCChanges")
_ADMINISTRATIVE_SHARE = re.compile(r"(?:^|\\)(?:admin|[a-z])\$$", re.IGNORECASE)
_OF_POLICY = re.compile(r"privacy|policy|not suspicious", re.IGNORECASE)


def learn(site: Site, events: Events, home: Home) -> None:
    """Names, users and roles. Every partition learns from every event."""
    kinds, names, machines = set(map(type, events.tables)), site.names, site.machines
    if Certificates in kinds:
        names.note_certificates(events[Certificates])
    if Dns in kinds:
        named, (clients, servers, directions) = names.read(events[Dns].name), _ends(site, events[Dns], home)
        names.note_answers(events[Dns], named, clients)
        is_errand = (directions == INTERNAL) & (clients != servers)
        names.note_errands(
            TO_RESOLVE, servers[is_errand], named["domain"][is_errand], events[Dns].start[is_errand]
        )
    if Http in kinds:
        requests, named = events[Http], names.read(events[Http].name)
        names.note_connections(requests, named)
        _, servers, directions = _ends(site, requests, home)
        is_errand = (requests.onward_port > 0) & (directions == INTERNAL) & (named["name"] > 0)
        for errand in (TO_RESOLVE, TO_FETCH):
            names.note_errands(
                errand, servers[is_errand], named["domain"][is_errand], requests.start[is_errand]
            )
        machines.note_role("proxy", servers[is_errand & (requests.status // 100 == 2)])
    if Tls in kinds:
        names.note_connections(events[Tls], names.read(events[Tls].name))
    if DceRpc in kinds:
        _, servers, directions = _ends(site, events[DceRpc], home)
        machines.note_role(
            "domain-controller", servers[(events[DceRpc].endpoint == "drsuapi") & (directions == INTERNAL)]
        )
    for logons in (each for each in events.tables if isinstance(each, Kerberos | Ntlm)):
        clients, _, directions = _ends(site, logons, home)
        chosen = (logons.success == 1) & (directions == INTERNAL)
        machines.note_logons(clients[chosen], logons.user[chosen], logons.start[chosen])
        if isinstance(logons, Ntlm):
            chosen &= logons.host_name != ""
            machines.note_logons(clients[chosen], logons.host_name[chosen] + "$", logons.start[chosen])


def take_events(site: Site, events: ProtocolEvents, home: Home, is_own: Mask) -> tuple[Mask, Annotations]:
    """At most `site.most_at_once`. Returns which were looked at, and the annotations on those."""
    if not (take := _TAKERS.get(type(events))):
        return np.zeros(len(events), bool), {}
    own_names = site.names.read(events.name) if isinstance(events, Dns | Http | Tls) else None
    parties = Parties.of(site, events, _ends(site, events, home)[2], own_names)
    _note_spread(site, events, parties)
    is_own = is_own & (parties.direction != _FOREIGN)
    if not is_own.any():
        return is_own, {}
    events, parties = events if is_own.all() else events[is_own], parties.take(is_own)
    return is_own, take(site, events, parties)


def _ends(site: Site, events: ProtocolEvents, home: Home) -> tuple[Keys, Keys, Ints]:
    """The machines and the direction.

    No sensor marks these events, but its flows have told the home hosts.
    """
    sources, destinations = (site.machines.keys(end, events.start) for end in (events.src_ip, events.dst_ip))
    from_home, to_home = (
        home.holds(addresses) | (site.hosts.locate(keys) != ABSENT)
        for addresses, keys in ((events.src_ip, sources), (events.dst_ip, destinations))
    )
    return sources, destinations, _DIRECTIONS[2 * from_home + to_home]


def _note_spread(site: Site, events: ProtocolEvents, parties: Parties) -> None:
    peers = np.where(parties.domain, parties.domain, parties.destination)
    if isinstance(events, Alerts):
        hosts = np.where(parties.direction == INBOUND, parties.destination, parties.source)
        site.signatures.note(site.names.keys_of(events.signature), events.start, hosts, peers)
    elif isinstance(events, Http | Tls):
        is_told = (clients := _clients(events)) > 0
        site.clients.note(clients[is_told], events.start[is_told], parties.source[is_told], peers[is_told])


def _clients(events: Http | Tls) -> Keys:
    texts = (
        events.user_agent if isinstance(events, Http) else np.where(events.ja4 == "", events.ja3, events.ja4)
    )
    return mapped(lambda text: text_key(text) if text else 0, texts, np.uint64)


def _intake(
    site: Site, events: ProtocolEvents, parties: Parties, failed: Mask | None = None, **known: Any
) -> Intake:
    ends = {name: getattr(events, name) for name in ("start", "id", "src_ip", "dst_ip")}
    is_probe = np.zeros(len(events), bool) if failed is None else failed
    return Intake(site, Flows.filled(**{**ends, "protocol": TCP, **known}), parties, is_probe)


def _take_queries(site: Site, queries: Dns, parties: Parties) -> Annotations:
    """Home hosts' own queries, for names that have a domain. A query's size is that of the rest."""
    named, hosts = site.names.read(queries.name), parties.source
    domains = site.names.texts_of(named["domain"])
    sizes = np.fromiter(
        map(sub, map(len, queries.name.tolist()), map(len, domains.tolist())), float, len(queries)
    )
    is_asked = (parties.direction != INBOUND) & (named["name"] > 0)
    is_asked &= ~site.names.are_errands(TO_RESOLVE, hosts, named["domain"], queries.start)
    parties = parties._replace(
        direction=np.full(len(queries), OUTBOUND, np.uint8), port=np.full(len(queries), DNS_PORT, np.uint16)
    )
    has_failed = queries.rcode == NO_SUCH_NAME
    intake = _intake(site, queries, parties, has_failed, protocol=UDP, src_bytes=sizes)
    for summary, chosen, keys, members in (
        ("domains", is_asked, key_of(hosts, named["domain"]), key_of(hosts, named["name"])),
        ("failures", is_asked & has_failed, hosts, key_of(hosts, named["domain"], 1)),
    ):
        intake.add(
            summary,
            chosen,
            keys,
            intake.last_seen(chosen, members),
            domain=named["domain"],
            example=named["name"],
        )
    return {**intake.finish(), "domain": domains}


def _take_handshakes(site: Site, handshakes: Tls, parties: Parties) -> Annotations:
    found = signs.signs_of_handshakes(handshakes, parties.port)
    _mark(site, "conversations", parties, parties.direction == OUTBOUND, found, _clients(handshakes))
    return {}


def _take_requests(site: Site, requests: Http, parties: Parties) -> Annotations:
    is_outbound = parties.direction == OUTBOUND
    is_outbound &= ~site.names.are_errands(TO_FETCH, parties.source, parties.domain, requests.start)
    is_plain, keys = is_outbound & (requests.method != "connect"), parties.conversation_keys()
    sizes = REQUEST_BYTES + np.nan_to_num(requests.src_bytes)
    intake = _intake(site, requests, parties, src_bytes=sizes, dst_bytes=requests.dst_bytes)
    intake.follow("requests", is_plain, keys)
    is_program = is_plain & signs.fetch_programs(requests)
    intake.follow("downloads", is_program, keys, example=_keys_where(site, is_program, requests.path))
    found, clients = signs.signs_of_requests(requests, parties.port), _clients(requests)
    for summary, chosen in (
        ("conversations", is_outbound),
        ("requests", is_plain),
        ("downloads", is_program),
    ):
        _mark(site, summary, parties, chosen, found, clients)
    return intake.finish()


def _mark(site: Site, summary: str, parties: Parties, chosen: Mask, found: Ints, clients: Keys) -> None:
    """The row may come before its flows."""
    table, chosen = site.activities[summary], chosen & ((found > 0) | (clients > 0))
    at, found, clients = table.place(parties.conversation_keys()[chosen]), found[chosen], clients[chosen]
    rows = table.rows
    rows["changed"][at[(found & ~rows["signs"][at] > 0) & (rows["records"][at] > 0)]] = True
    np.bitwise_or.at(rows["signs"], at, found)
    rows["client"][at[clients > 0]] = clients[clients > 0]


def _take_calls(site: Site, calls: DceRpc, parties: Parties) -> Annotations:
    intake, is_internal = _intake(site, calls, parties), parties.direction == INTERNAL
    starts, replicates = (
        is_internal & mapped(each.match, calls.operation, bool) for each in (_STARTS_PROGRAM, _REPLICATES)
    )
    pairs = key_of(parties.source, parties.destination)
    seen = intake.last_seen(starts, key_of(pairs, 2))
    intake.add("executions", starts, parties.source, seen, example=_keys_where(site, starts, calls.operation))
    intake.add("replications", replicates, pairs)
    return intake.finish()


def _take_tickets(site: Site, tickets: Kerberos, parties: Parties) -> Annotations:
    """A host's own services have keys that nobody can guess, so only the others are worth a ticket."""
    chosen = (
        (tickets.type == kerberos.SERVICE_TICKET) & (tickets.success != 0) & (parties.direction == INTERNAL)
    )
    chosen &= ~mapped(
        lambda text: text.lower().startswith(("krbtgt", "cifs/", "ldap/", "host/")), tickets.service, bool
    )
    intake, services = _intake(site, tickets, parties), _keys_where(site, chosen, tickets.service)
    seen = intake.last_seen(chosen, key_of(parties.source, services, 3))
    added, progress = intake.add("tickets", chosen, parties.source, seen, example=services)
    is_weak = mapped(lambda cipher: "rc4" in cipher or "des" in cipher, tickets.cipher[added], bool)
    np.add.at(site.tickets.rows["marked"], progress.at[is_weak], np.uint32(1))
    return intake.finish()


def _take_files(site: Site, files: Smb, parties: Parties) -> Annotations:
    intake, is_internal = _intake(site, files, parties), parties.direction == INTERNAL
    pairs = key_of(parties.source, parties.destination)
    is_copy = is_internal & mapped(_ADMINISTRATIVE_SHARE.search, files.share, bool)
    is_copy[is_copy] = mapped(signs.is_named_as_program, files.file[is_copy], bool)
    seen = intake.last_seen(is_copy, key_of(pairs, 4))
    intake.add("copies", is_copy, parties.source, seen, example=_keys_where(site, is_copy, files.file))
    is_changed = is_internal & mapped((smb.WRITE, smb.RENAME, smb.DELETE).__contains__, files.action, bool)
    pairs_and_files = pairs.copy()
    pairs_and_files[is_changed] = key_of(
        pairs[is_changed], mapped(text_key, files.file[is_changed], np.uint64)
    )
    added, progress = intake.add("rewrites", is_changed, pairs, intake.last_seen(is_changed, pairs_and_files))
    rows, latest = (
        site.rewrites.rows,
        dict(zip(progress.at.tolist(), files.file[added].tolist(), strict=True)),
    )
    rows["example"][list(latest)] = np.fromiter(map(site.names.remember, latest.values()), np.uint64)
    renamings = map(_has_new_ending, files.earlier_file[added].tolist(), files.file[added].tolist())
    np.add.at(rows["marked"], progress.at[np.fromiter(renamings, bool, len(added))], np.uint32(1))
    return intake.finish()


def _has_new_ending(before: str, after: str) -> bool:
    """Programs save through temporary files, which are renamed so too."""
    endings = [name.rpartition(".")[2].lower() if "." in name else "tmp" for name in (before, after)]
    return endings[0] != endings[1] and "tmp" not in endings


def _take_alerts(site: Site, raised: Alerts, parties: Parties) -> Annotations:
    """One that is about a site's policy counts as of medium priority at most."""
    signatures, is_inbound = site.names.keys_of(raised.signature), parties.direction == INBOUND
    is_asked = ~is_inbound & (parties.port == DNS_PORT)
    priorities = np.maximum(raised.priority, alerts.MEDIUM * mapped(_OF_POLICY.search, raised.category, bool))
    intake = _intake(site, raised, parties, protocol=np.where(is_asked, np.uint8(UDP), np.uint8(TCP)))
    about: Any = {"signature": signatures, "priority": np.minimum(priorities, alerts.LOW + 1)}
    is_between = ~(is_inbound | is_asked)
    keys = key_of(parties.source, parties.destination, parties.name * parties.is_proxied, signatures)
    intake.add(
        "alarms",
        is_between,
        keys,
        name=parties.name,
        standing=parties.standing,
        is_proxied=parties.is_proxied,
        **about,
    )
    intake.add("asked_alarms", is_asked, key_of(parties.source, signatures), **about)
    keys = key_of(parties.destination, signatures)
    intake.add(
        "inbound_alarms",
        is_inbound,
        keys,
        intake.last_seen(is_inbound, key_of(keys, parties.source)),
        **about,
    )
    return intake.finish()


def _keys_where(site: Site, chosen: Mask, texts: Column) -> Keys:
    keys = np.zeros(len(texts), np.uint64)
    keys[chosen] = site.names.keys_of(texts[chosen])
    return keys


_TAKERS: dict[type[ProtocolEvents], Callable[[Site, Any, Parties], Annotations]] = {
    Dns: _take_queries,
    Tls: _take_handshakes,
    Http: _take_requests,
    DceRpc: _take_calls,
    Kerberos: _take_tickets,
    Smb: _take_files,
    Alerts: _take_alerts,
}
