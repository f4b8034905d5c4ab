"""What a file's name says: which log it belongs to, and where it comes in that log's history.

The forms are those of zeekctl, zeek-archiver, logrotate, Suricata, nfcapd and AWS.
"""

import calendar
import re
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from oddflow.sources.folders import COMPRESSED

DAY_FOLDER = re.compile(r"\d{4}-\d\d-\d\d")
HOLDING_FOLDER = re.compile(r"log-queue|old.*|archive.*|rotated.*|.*bydate", re.IGNORECASE)

_DATE = r"(?:19|20)\d\d(?:[-_./]?[01]\d[-_./]?[0-3]\d|-[01]\d)"
_MORE_DIGITS = r"(?:[:_.T-]*\d+)*"
_STAMP = re.compile(
    rf"""[._-]*(?<!\d)(?:
        (?P<date>{_DATE}{_MORE_DIGITS})(?:Z(?:_[0-9a-f]+)?|__[\w=,-]*)?  # AWS's hash; zeek-archiver's notes
      | (?P<short_date>\d\d-\d\d-\d\d_{_MORE_DIGITS})
      | (?P<epoch>1\d{{9}})(?!\d)
      | (?P<time>\d\d[:_-]\d\d[:_-]\d\d){_MORE_DIGITS}(?:-[A-Za-z][\w-]*)?  # zeekctl adds the logger's name
      | (?:%[A-Za-z][:_T-]*)+  # as in suricata.yaml
    )""",
    re.VERBOSE,
)
_UUID = re.compile(r"[._-]?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_COUNTER = re.compile(r"[._-](?:(\d+)[\d:_-]*|old)(?=(?:\.[A-Za-z]+)?$)")


class Name(NamedTuple):
    undated: str  # without its time and its compression: eve.json.2
    log: str  # without its counter too: eve.json
    stamp: int  # the time in the name, in seconds; 0 if there is none
    age: int  # logrotate's counter, which is higher for older files

    @property
    def is_rotated(self) -> bool:
        return bool(self.stamp) or self.undated != self.log


def name_of(path: PurePath) -> Name:
    """The folders in the path may give the day."""
    name = _UUID.sub("", path.stem if path.suffix in COMPRESSED else path.name)
    undated, stamp = _STAMP.sub("", name), _STAMP.search(name)
    counter = _COUNTER.search(undated)
    age = int(counter[1]) if counter and re.fullmatch(r"\.\d{1,4}", counter[0]) else 0
    parts = stamp.groupdict() if stamp else {}
    if epoch := parts.get("epoch"):
        seconds = int(epoch)
    elif short_date := parts.get("short_date"):
        seconds = _seconds("20" + short_date)
    else:
        day = re.search(rf"(?<!\d){_DATE}", path.parent.as_posix())
        seconds = _seconds(parts.get("date") or (day[0] + (parts.get("time") or "") if day else ""))
    return Name(undated, _COUNTER.sub("", undated), seconds, age)


def place_of(folder: PurePath) -> PurePath:
    """A folder without the parts that only say how old its files are."""
    return PurePath(
        *(
            part
            for part in folder.parts
            if not (re.fullmatch(r"current|(\w+=)?[\d_.-]+", part) or HOLDING_FOLDER.fullmatch(part))
        )
    )


def _seconds(text: str) -> int:
    digits = re.sub(r"\D", "", text).ljust(14, "0")
    month, day, *time = (int(digits[at : at + 2]) for at in range(4, 14, 2))
    with suppress(ValueError):
        return max(calendar.timegm((int(digits[:4]), month, day or 1, *time)), 0)
    return 0
