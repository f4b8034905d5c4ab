"""What can be said of an outside peer with no network call."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from oddflow.data.addresses import from_texts, is_address
from oddflow.data.errors import OddflowError
from oddflow.data.incidents import PeerFacts
from oddflow.data.words import visible
from oddflow.identity.lists import PROVIDERS, domain_of, has_addresses, has_name, is_rented

# A name's standing. It is stored, so new ones go last. A borrowed one is popular, but carries anyone's
# content.
UNNAMED, OBSCURE, TENANT, DYNAMIC, KNOWN, BORROWED, POPULAR = range(7)


@lru_cache(maxsize=1 << 16)
def standing_of(name: str) -> int:
    if not (domain := domain_of(name)):
        return UNNAMED
    if has_name("popular", domain):
        is_borrowed = has_name("borrowed", name) or has_name("borrowed", domain)
        return BORROWED if is_borrowed else POPULAR
    if is_rented(domain):
        return DYNAMIC if has_name("dynamic", domain.partition(".")[2]) else TENANT
    return KNOWN if has_name("known", domain) else OBSCURE


def own_name(name: str) -> str | None:
    """As much of a name as is surely its owner's alone. None for a popular service, which anyone may use."""
    standing = standing_of(name)
    return None if standing == UNNAMED or standing > KNOWN else name if standing == KNOWN else domain_of(name)


def is_shared(address: str, is_named: bool) -> bool:
    """Whether others are reached at it too. In a cloud, that is taken to be so if it needed a name."""
    networks = ("fronted", "resolvers", "scanners", *["hosted"] * is_named)
    return any(has_addresses(network, from_texts([address])).item() for network in networks)


class Directory:
    """The built-in lists, and the user's MMDB files."""

    def __init__(self, mmdb: Sequence[Path] = ()) -> None:
        self._databases = list(map(_opened, mmdb))
        self._about = lru_cache(maxsize=1 << 14)(self._look_up)

    def facts(self, peers: Sequence[str], names: Mapping[str, str]) -> dict[str, PeerFacts]:
        """A peer is an address, or a name."""
        return {peer: self._about(peer, names.get(peer, "")) for peer in peers}

    def _look_up(self, peer: str, name: str) -> PeerFacts:
        standing, facts = standing_of(name) if name else UNNAMED, dict[str, Any]()
        if standing != UNNAMED:
            facts["domain"] = domain_of(name)
            facts["popularity"] = (
                "popular" if standing > KNOWN else "known" if standing == KNOWN else "obscure"
            )
            facts["hosting"] = {TENANT: "shared", DYNAMIC: "dynamic-dns"}.get(standing)
        if is_address(peer):
            address = from_texts([peer])
            facts["cloud"] = next((each for each in PROVIDERS if has_addresses(each, address).item()), None)
            facts["public_resolver"] = has_addresses("resolvers", address).item()
            facts["scanner"] = has_addresses("scanners", address).item()
            for database in self._databases:
                with suppress(ValueError, RuntimeError):  # it holds only IPv4, or is damaged just there
                    facts |= _owner_and_country(database.get(peer) or {})
        return PeerFacts(**facts)


def _opened(path: Path) -> Any:
    import maxminddb

    try:
        return maxminddb.open_database(path, maxminddb.MODE_MEMORY)  # an update may rewrite the file
    except (OSError, maxminddb.InvalidDatabaseError) as error:
        raise OddflowError(
            f"--mmdb {path}: {getattr(error, 'strerror', None) or 'this is no MMDB file'}"
        ) from None


def _owner_and_country(record: Mapping[str, Any]) -> dict[str, str]:
    """As MaxMind and DB-IP spell them, or IPinfo."""
    country = record.get("country_code") or record.get("country")
    found = {
        "owner": record.get("autonomous_system_organization") or record.get("as_name"),
        "country": country.get("iso_code") if isinstance(country, dict) else country,
    }
    return {fact: visible(str(value)) for fact, value in found.items() if value}
