"""Which files of a folder are read."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from oddflow.data.errors import OddflowError
from oddflow.sources.logs import Opened, open_input, read_log
from oddflow.sources.sensors.collector import Collector
from oddflow.sources.sensors.rows import Product
from oddflow.sources.text import file_blocks

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_GLANCE_BYTES = 1 << 16
_EXAMPLES = 3
_COPIES = "compressed copies of files that are read"


def _words(*words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{'|'.join(words)})(?![a-z])")


_INTERIM = _words(r"open[_-](?:conn|ssl)", r"conn[_-]long", r"nfcapd\.current")
_ABOUT_CONNECTIONS = _words(r"conn[_-](?:summary|stats)")
_FLOWS = _words(
    "conn",
    "eve",
    "[ns]fcapd",
    "nfdump",
    "vpcflowlogs",
    "binetflow",
    "netflow",
    "goflow2?",
    "flows?",
    "pcap(?:ng)?",
)
_USUAL = _words("conn", "eve", "nfcapd")
_NAMES = _words("dns", "ssl")
_NOT_LOGS = re.compile(
    r"\.(?:pid|lock|tmp|part|md5|sha\d+|zip|tar|tgz|7z|rar|md|html|yaml|yml|bundle)\b"
    r"|\.(?:pos|offset|idx|crc|sig|asc|identifier|png|jpe?g|svg|pdf|xlsx?|ods|py|ipynb|sh|zeek|conf)$"
)


class Folder(NamedTuple):
    """The files that may hold flows or records, and those that hold only names."""

    files: list[Path]
    name_files: list[Path]


def role_of(path: Path) -> Product | None:
    """What a file's name says that it holds. It may have been rotated, dated or compressed."""
    name = path.name.lower()
    if name.startswith(".") or any(sign.search(name) for sign in (_INTERIM, _ABOUT_CONNECTIONS, _NOT_LOGS)):
        return None
    flows, names = _FLOWS.search(name), _NAMES.search(name)
    if names and not (flows and flows[0] in ("conn", "eve", "pcap", "pcapng")):
        return "names"
    return flows and "flows"


def holds_flows(path: Path) -> bool | None:
    """By its content, for a file whose name does not say. None if it has none yet."""
    if _INTERIM.search(name := path.name.lower()) or _NOT_LOGS.search(name):
        return False
    content = _content_of(path, has_named_logs=True)
    return None if content == "empty" else content == "flows"


def survey(folder: Path, report: Callable[[str], None]) -> Folder:
    """A folder with any sensor's log stands for its logs, and says so. Any other stands for all its files."""
    groups: dict[str, list[Path]] = defaultdict(list)
    files = list(_walk(folder, set()))
    if not files:
        raise OddflowError(f"{folder}: the folder is empty")
    present, has_named_logs = set(files), any(role_of(file) == "flows" for file in files)
    for file in files:
        if file.suffix in _COMPRESSED and any(
            _begins_like(file, other) for other in present.intersection(_preferred_copies(file))
        ):
            groups[_COPIES].append(file)
        elif _INTERIM.search(file.name.lower()):
            groups["interim reports of what another log has in full"].append(file)
        else:
            groups[_content_of(file, has_named_logs)].append(file)
    flows, names = groups.pop("flows", []), groups.pop("names", [])
    if flows:
        report(f"{folder}: reading {_listed(flows, folder)}")
    elif not names:
        flows = sorted(present.difference(groups[_COPIES]))
        groups = {_COPIES: groups[_COPIES]}
    for reason, skipped in groups.items():
        if skipped:
            report(f"{folder}: skipped {_listed(skipped, folder)}: {reason}")
    return Folder(flows, names)


def _content_of(file: Path, has_named_logs: bool) -> str:
    """`flows`, `names`, or why it is skipped. The usual names are trusted, so that damage is an error."""
    role = role_of(file)
    if role == "flows" and _USUAL.search(file.name.lower()) and ".csv" not in file.suffixes:
        return role
    try:
        if not (opened := open_input(file, _GLANCE_BYTES)):
            return "empty"
        if opened.form in ("records", "table"):
            return "not a sensor's log"
        if opened.form in ("capture", "nfcapd"):
            return "flows"
        found = _products_at_start(opened)
    except (OddflowError, OSError) as error:
        return role or str(error)
    if "flows" in found or role == "flows":
        return "flows"
    if "names" in found or role == "names":
        return "names"
    # Where no name points to the connections, they may come late in any log.
    return "logs of other things than connections and names" if has_named_logs else "flows"


def _products_at_start(opened: Opened) -> set[Product]:
    collector = Collector((), lambda *_: None)
    next(read_log(opened, collector), None)
    return set(collector.passed_over)


def _preferred_copies(file: Path) -> list[Path]:
    """The plain file comes first: while both exist, the compressed one may be incomplete."""
    plain = file.with_suffix("")
    return [plain, *(Path(f"{plain}{each}") for each in _COMPRESSED[: _COMPRESSED.index(file.suffix)])]


def _begins_like(copy: Path, original: Path) -> bool:
    """An older log that was compressed by hand has the same name, too."""
    try:
        start, whole = (next(file_blocks(file, _GLANCE_BYTES), b"") for file in (copy, original))
    except (OddflowError, OSError):
        return True  # it is still being written, or the original's damage will be an error
    return whole.startswith(start)


def _walk(folder: Path, seen: set[tuple[int, int]]) -> Iterator[Path]:
    """Links are followed, as Zeek's `current` is one, and whatever is reached twice comes once."""
    for path in sorted(folder.iterdir()):
        with suppress(FileNotFoundError):  # a dead link, or a log that has just been rotated
            status = path.stat()
            if not path.name.startswith(".") and (identity := (status.st_dev, status.st_ino)) not in seen:
                seen.add(identity)
                yield from _walk(path, seen) if path.is_dir() else [path] if path.is_file() else []


def _listed(files: Sequence[Path], folder: Path) -> str:
    names = ", ".join(str(file.relative_to(folder)) for file in files[:_EXAMPLES])
    return names + (f" and {len(files) - _EXAMPLES:,} more" if len(files) > _EXAMPLES else "")
