"""MISP's warning lists, compiled once into sorted arrays. Nothing is ever downloaded."""

import io
import ipaddress
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, TypeAlias
from zipfile import BadZipFile

import msgspec
import numpy as np
import platformdirs

from oddflow.data.addresses import Addresses, is_ipv4
from oddflow.data.arrays import Mask
from oddflow.data.files import write_atomically
from oddflow.data.keyed import Keys, text_key

FORMAT = 2
# A vendor runs its addresses itself. Anyone can rent a cloud's, or stand behind a CDN's.
VENDORS = {"Microsoft 365": ("microsoft-office365-ip",), "Apple": ("apple",)}
CDNS = {"Akamai": ("akamai",), "Cloudflare": ("cloudflare",), "Fastly": ("fastly",), "Zscaler": ("zscaler",)}
CLOUDS = {"AWS": ("amazon-aws",), "Azure": ("microsoft-azure",), "Google Cloud": ("google-gcp",)}
PROVIDERS = VENDORS | CDNS | CLOUDS

Names: TypeAlias = Literal["popular", "known", "borrowed", "shared", "dynamic"]
_LOCAL_SUFFIXES = (".arpa", ".local", ".lan", ".internal", ".home", ".localdomain", ".corp")


def has_name(names: Names, name: str) -> bool:
    return _has(_compiled()[names], name)


def has_addresses(network: str, addresses: Addresses) -> Mask:
    """`network` is one of `PROVIDERS`, `hosted` for any, or `fronted` for vendors and CDNs.

    Or it is `resolvers` or `scanners`.
    """
    return np.asarray(_compiled()[network].searchsorted(_numbers(addresses), "right") & 1, bool)


@lru_cache(maxsize=1 << 16)
def domain_of(name: str) -> str | None:
    """The part of a name that one owner has: bought, or rented from a provider. None for local names."""
    lists = _compiled()
    return _domain_of(name, lists["shared"], lists["dynamic"])


def is_rented(domain: str) -> bool:
    return domain != _suffixes(only_icann=True).privatesuffix(domain) and not domain.endswith(
        (".example", ".test")
    )


def _domain_of(name: str, *providers: Keys) -> str | None:
    if name.endswith(_LOCAL_SUFFIXES):
        return None
    if name.endswith((".example", ".test")):  # reserved, and so on no list
        return ".".join(name.split(".")[-2:])
    domain: str | None = _suffixes().privatesuffix(name) or _suffixes(only_icann=True).privatesuffix(name)
    if domain and domain != name and any(_has(each, domain) for each in providers):
        tenant = name.removesuffix(f".{domain}").rpartition(".")[2]
        return domain if tenant == "www" else f"{tenant}.{domain}"
    return domain


@cache
def _suffixes(only_icann: bool = False) -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_unknown=False, only_icann=only_icann)


def _has(keys: Keys, text: str) -> bool:
    key = np.uint64(text_key(text))
    return bool(keys[min(int(keys.searchsorted(key)), len(keys) - 1)] == key)


def _numbers(addresses: Addresses) -> Keys:
    """An IPv6 address stands for its /64."""
    return np.where(is_ipv4(addresses), addresses[:, 1] & np.uint64(0xFFFFFFFF), addresses[:, 0])


@cache
def _compiled() -> dict[str, Keys]:
    """Compiling takes a few seconds. Where the result cannot be kept, each process does it again."""
    package = find_spec("pymispwarninglists")
    assert package and package.origin
    folder = Path(package.origin).parent / "data/misp-warninglists/lists"
    edition = (folder / "tranco/list.json").stat().st_size
    path = platformdirs.user_cache_path("oddflow") / f"lists-{FORMAT}-{edition}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(path) as saved:
        return dict(saved)
    lists: Any = _compile(folder)
    np.savez(content := io.BytesIO(), **lists)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content.getvalue())
    return dict(lists)


def _compile(folder: Path) -> dict[str, Keys]:
    def read(*names: str) -> list[str]:
        files = (msgspec.json.decode((folder / name / "list.json").read_bytes()) for name in names)
        return [entry for file in files for entry in file["list"]]

    trusted = read("lots-project")  # sites that attackers live off; a leading dot marks one with tenants
    shared = _keys(each[1:] for each in trusted if each.startswith("."))
    dynamic = _keys(each.lstrip(".") for each in read("dynamic-dns"))
    used = read("cisco_top20k", "microsoft-win10-connection-endpoints", "microsoft-office365")
    domains = (_domain_of(name.strip("."), shared, dynamic) for name in used)
    scanners = sorted(each.name for each in folder.glob("*scann*"))
    networks = {name: read(*lists) for name, lists in PROVIDERS.items()}
    for name, providers in (("hosted", PROVIDERS), ("fronted", VENDORS | CDNS)):
        networks[name] = [block for provider in providers for block in networks[provider]]
    networks |= {
        "resolvers": read("public-dns-v4", "public-dns-v6"),
        "scanners": read("shadowserver", *scanners),
    }
    return {
        "popular": _keys([*read("tranco10k"), *filter(None, domains)]),
        "known": _keys(read("tranco")),
        "borrowed": _keys(each for each in trusted if not each.startswith(".")),
        "shared": shared,
        "dynamic": dynamic,
        **{name: _edges(blocks) for name, blocks in networks.items()},
    }


def _keys(texts: Iterable[str]) -> Keys:
    return np.sort(np.fromiter(map(text_key, texts), np.uint64))


def _edges(blocks: Iterable[str]) -> Keys:
    """Where the blocks begin and end, in turn."""
    networks, edges = (ipaddress.ip_network(each, strict=False) for each in blocks), list[int]()
    shifts = {4: 0, 6: 64}
    for first, last in sorted([int(each[at]) >> shifts[each.version] for at in (0, -1)] for each in networks):
        if edges and first <= edges[-1]:
            edges[-1] = max(edges[-1], last + 1)
        else:
            edges += first, last + 1
    return np.array(edges, np.uint64)
