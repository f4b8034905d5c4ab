"""Which files of a folder are read, whether it is finished or still grows."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from oddflow.data.errors import OddflowError
from oddflow.events.protocols import PROTOCOLS
from oddflow.sources.logs import Opened, open_input, read_log
from oddflow.sources.sensors.collector import Collector
from oddflow.sources.sensors.rows import Product
from oddflow.sources.text import file_blocks

COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
GLANCE_BYTES = 1 << 16
EMPTY = "empty"
_CLOCK_GRAIN_SECONDS = 2  # a folder can change twice within one tick of its file system's clock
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
_PROTOCOL_LOGS = _words(*(kind.logs["zeek"].name for kind in PROTOCOLS if "zeek" in kind.logs))
_UNFINISHED = re.compile(r"\.(?:tmp|part)\b")
_NOT_LOGS = re.compile(
    r"\.(?:pid|lock|tmp|part|md5|sha\d+|zip|tar|tgz|7z|rar|md|html|yaml|yml|bundle)\b"
    r"|\.(?:pos|offset|idx|crc|sig|asc|identifier|png|jpe?g|svg|pdf|xlsx?|ods|py|ipynb|sh|zeek|conf)$"
)


class Folder(NamedTuple):
    """The files that may hold flows or records, and those that hold only protocol events."""

    files: list[Path]
    protocol_files: list[Path]


class Children(NamedTuple):
    changed: tuple[int, int] | None  # the folder's inode and time; None if it must be listed again
    files: list[Path]
    folders: list[Path]


class Walker:
    """It follows links, such as Zeek's `current`, and lists a folder again only once that has changed."""

    def __init__(self, fail: Callable[[Path, OSError], None]) -> None:
        self._fail, self._known = fail, dict[Path, Children]()

    def files_under(self, folder: Path, seen: set[tuple[int, int]] | None = None) -> Iterator[Path]:
        seen = set() if seen is None else seen
        try:
            status = folder.stat()
        except OSError as error:
            self._fail(folder, error)
            return
        if (identity := (status.st_dev, status.st_ino)) not in seen:
            seen.add(identity)
            yield from (children := self.children(folder)).files
            for each in children.folders:
                yield from self.files_under(each, seen)

    def children(self, folder: Path) -> Children:
        """A dead link counts as a folder, since it may come to be one."""
        try:
            status = folder.stat()
            changed = status.st_ino, status.st_ctime_ns
            if not (known := self._known.get(folder)) or known.changed != changed:
                with os.scandir(folder) as found:
                    children = [each for each in found if not each.name.startswith(".")]
                dead = [each for each in children if each.is_symlink() and not Path(each).exists()]
                is_settled = time.time() - status.st_ctime > _CLOCK_GRAIN_SECONDS and not dead
                known = self._known[folder] = Children(
                    changed if is_settled else None,
                    sorted(Path(each) for each in children if each.is_file()),
                    sorted(Path(each) for each in children if each.is_dir() or each in dead),
                )
            return known
        except OSError as error:
            self._known.pop(folder, None)
            self._fail(folder, error)
            return Children(None, [], [])


def role_of(path: Path) -> Product | None:
    """What a file's name says that it holds. It may have been rotated, dated or compressed."""
    name = path.name.lower()
    if name.startswith(".") or any(sign.search(name) for sign in (_INTERIM, _ABOUT_CONNECTIONS, _NOT_LOGS)):
        return None
    flows, names = _FLOWS.search(name), _PROTOCOL_LOGS.search(name)
    if names and not (flows and flows[0] in ("conn", "eve", "pcap", "pcapng")):
        return "protocols"
    return flows and "flows"


def survey(folder: Path, report: Callable[[str], None]) -> Folder:
    """A folder with any sensor's log stands for its logs, and says so. Any other stands for all its files."""
    groups: dict[str, list[Path]] = defaultdict(list)
    by_identity: dict[tuple[int, int], Path] = {}  # what is reached twice comes once
    for file in sorted(Walker(_fail_unless_gone).files_under(folder)):
        with suppress(FileNotFoundError):
            status = file.stat()
            by_identity.setdefault((status.st_dev, status.st_ino), file)
    files = list(by_identity.values())
    if not files:
        raise OddflowError(f"{folder}: the folder is empty")
    present, has_named_logs = set(files), any(role_of(file) == "flows" for file in files)
    for file in files:
        if file.suffix in COMPRESSED and any(
            _begins_like(file, other) for other in present.intersection(_preferred_copies(file))
        ):
            groups[_COPIES].append(file)
        else:
            groups[content_of(file, has_named_logs)].append(file)
    flows, names = groups.pop("flows", []), groups.pop("protocols", [])
    if flows:
        report(
            f"{folder}: reading {_listed(flows, folder)}"
            + f"; {len(names):,} more hold other events" * bool(names)
        )
    elif not names:
        flows = sorted(present.difference(groups[_COPIES]))
        groups = {_COPIES: groups[_COPIES]}
    for reason, skipped in groups.items():
        if skipped:
            report(f"{folder}: skipped {_listed(skipped, folder)}: {reason}")
    return Folder(flows, names)


def content_of(file: Path, has_named_logs: bool) -> str:
    """`flows`, `protocols`, or why it is skipped. The usual names are trusted, so that damage is an error."""
    role = role_of(file)
    if _INTERIM.search(file.name.lower()):
        return "interim reports of what another log has in full"
    if role == "flows" and _USUAL.search(file.name.lower()) and ".csv" not in file.suffixes:
        return role
    if _UNFINISHED.search(file.name.lower()):
        return "unfinished copies"
    try:
        if not (opened := open_input(file, GLANCE_BYTES)):
            return EMPTY
        if opened.form in ("records", "table"):
            return "not a sensor's log"
        if opened.form in ("capture", "nfcapd"):
            return "flows"
        found = _products_at_start(opened)
    except (OddflowError, OSError) as error:
        return role or str(error)
    if "flows" in found or role == "flows":
        return "flows"
    if "protocols" in found or role == "protocols":
        return "protocols"
    # Where no name points to the connections, they may come late in any log.
    return "logs of kinds that are not read" if has_named_logs else "flows"


def _products_at_start(opened: Opened) -> set[Product]:
    collector = Collector((), lambda *_: None)
    next(read_log(opened, collector), None)
    return set(collector.passed_over)


def _preferred_copies(file: Path) -> list[Path]:
    """The plain file comes first: while both exist, the compressed one may be incomplete."""
    plain = file.with_suffix("")
    return [plain, *(Path(f"{plain}{each}") for each in COMPRESSED[: COMPRESSED.index(file.suffix)])]


def _begins_like(copy: Path, original: Path) -> bool:
    """An older log that was compressed by hand has the same name, too."""
    try:
        start, whole = (next(file_blocks(file, GLANCE_BYTES), b"") for file in (copy, original))
    except (OddflowError, OSError):
        return True  # it is still being written, or the original's damage will be an error
    return whole.startswith(start)


def _fail_unless_gone(_: Path, error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _listed(files: Sequence[Path], folder: Path) -> str:
    names = ", ".join(str(file.relative_to(folder)) for file in files[:_EXAMPLES])
    return names + (f" and {len(files) - _EXAMPLES:,} more" if len(files) > _EXAMPLES else "")
