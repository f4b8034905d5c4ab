"""Reading a site file. A mistake names its line and its key."""

import datetime
import difflib
import errno
import time
import tomllib
from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from oddflow.data.addresses import block_of
from oddflow.data.errors import OddflowError
from oddflow.data.words import listed, visible
from oddflow.hunting.behaviours import BY_NAME
from oddflow.identity.indicators import Indicators
from oddflow.site_file.entries import NAME, ROLES, Allow, Entries, Host

MOST_BYTES = 4 << 20

Place = tuple[str | int, ...]
Reader = Callable[[Any], Any]


class SiteFile(NamedTuple):
    entries: Entries = Entries()
    indicators: Indicators = Indicators()
    warnings: tuple[str, ...] = ()

    def notes(self) -> list[str]:
        """On what is in the file, but has no effect."""
        return [*self.warnings, *self.entries.notes(time.time())]


class _MistakeError(ValueError):
    def __init__(self, problem: str, place: Place = ()) -> None:
        super().__init__(problem)
        self.place = place


def read_site_file(path: Path) -> SiteFile:
    """With its files of indicators."""
    try:
        entries = _table(Entries, _OF_FILE, tomllib.loads(text := _text_of(path)))
        feeds = _within("indicators", _each(partial(_feed, path.parent)), list(entries.indicators))
    except OSError as error:
        raise OddflowError(f"the site file {path} cannot be read: {error.strerror}") from None
    except tomllib.TOMLDecodeError as error:
        raise OddflowError(f"{path} is not TOML: {error}") from None
    except RecursionError:
        raise OddflowError(f"{path} is nested too deeply to be a site file") from None
    except _MistakeError as error:
        key = visible(".".join(each for each in error.place if isinstance(each, str)))
        raise OddflowError(f"{path}, line {_line_of(text, error.place)}, {key}: {error}") from None
    warnings = tuple(warning for _, warning in feeds if warning)
    return SiteFile(entries, Indicators([feed for feed, _ in feeds]), warnings)


def files_of(path: Path) -> list[Path]:
    """It, and the files that it names, even if it has a mistake elsewhere."""
    with suppress(OSError, ValueError, RecursionError):
        names = tomllib.loads(_text_of(path)).get("indicators", [])
        return [path, *(path.parent / each for each in _OF_FILE["indicators"](names))]
    return [path]


def _text_of(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise OSError(
            errno.EFBIG, f"it is over {MOST_BYTES >> 20} MiB; long lists belong in files of indicators"
        )
    return content.decode("utf-8-sig", errors="replace")


def _feed(folder: Path, name: str) -> Any:
    from oddflow.site_file.feeds import read_feed  # Arrow takes a while to load

    try:
        return read_feed(folder / name)
    except OSError as error:
        raise ValueError(f"{visible(name)} cannot be read: {error.strerror}") from None


def _within(step: str | int, read: Reader, value: Any) -> Any:
    try:
        return read(value)
    except (ValueError, OddflowError) as error:
        raise _MistakeError(str(error), (step, *getattr(error, "place", ()))) from None


def _table(make: Callable[..., Any], readers: Mapping[str, Reader], given: Any) -> Any:
    if not isinstance(given, dict):
        raise ValueError("it must be a table, under a heading in double brackets")
    for key in given:
        hint = "; it belongs at the top, above the first heading" * (key in _OF_FILE and key not in readers)
        _within(key, partial(_one_of, readers, "key", hint=hint), key)
    return make(**{key: _within(key, readers[key], value) for key, value in given.items()})


def _each(read: Reader) -> Reader:
    """One value stands for a list of one."""

    def read_all(given: Any) -> tuple[Any, ...]:
        if not isinstance(given, list):
            return (read(given),)
        return tuple(_within(at, read, value) for at, value in enumerate(given))

    return read_all


def _limit(read: Reader) -> Reader:
    def read_some(given: Any) -> Any:
        if given == []:
            raise ValueError("an empty list would allow everything; leave the key out if that is meant")
        return _each(read)(given)

    return read_some


def _text(given: Any) -> str:
    if not (isinstance(given, str) and given.strip()):
        raise ValueError("it must be a text in quotes")
    return visible(given.strip())


def _one_of(known: Collection[str], noun: str, given: Any, hint: str = "") -> str:
    word = _text(given) if noun == "key" else _text(given).lower()
    if word not in known:
        close = difflib.get_close_matches(word.lower(), known, 1)
        hint = hint or (
            f"; did you mean '{close[0]}'?" if close else f"; there are {listed(list(known), 99)}"
        )
        raise ValueError(f"'{word[:64]}' is no {noun} here{hint}")
    return word


def _block(given: Any) -> str:
    block = block_of(_text(given))
    return str(block if block.num_addresses > 1 else block.network_address)


def _peer(given: Any) -> str:
    with suppress(ValueError):
        return _block(given)
    if not NAME.fullmatch(name := _text(given).lower().removesuffix(".")):
        raise ValueError(f"'{name[:64]}' is no address, block or name; *.example.com is all under a domain")
    return name


def _port(given: Any) -> int:
    if type(given) is not int or not 0 <= given < 1 << 16:
        raise ValueError("it must be a number from 0 to 65535, with no quotes")
    return given


def _moment(given: Any) -> datetime.datetime:
    """A date means its beginning, and no zone means UTC."""
    try:
        moment = datetime.datetime.fromisoformat(
            given.isoformat() if isinstance(given, datetime.date) else given
        )
    except (ValueError, TypeError):
        raise ValueError("it must be a date, such as 2030-06-01") from None
    return moment.replace(tzinfo=moment.tzinfo or datetime.UTC)


def _host(**given: Any) -> Host:
    if "address" not in given:
        raise ValueError("this entry needs an address")
    return Host(**given)


def _allow(**given: Any) -> Allow:
    if given.keys() <= {"note", "expires"}:
        raise ValueError("this entry needs one of host, peer, port and behaviours")
    return Allow(**given)


_OF_HOST: dict[str, Reader] = {
    "address": _block,
    "name": _text,
    "roles": _each(partial(_one_of, ROLES, "role")),
}
_OF_ALLOW: dict[str, Reader] = {
    "host": _limit(_block),
    "peer": _limit(_peer),
    "port": _limit(_port),
    "behaviours": _limit(partial(_one_of, BY_NAME, "behaviour")),
    "note": _text,
    "expires": _moment,
}
_OF_FILE: dict[str, Reader] = {
    "home": _each(_block),
    "indicators": _each(_text),
    "hosts": _each(partial(_table, _host, _OF_HOST)),
    "allow": _each(partial(_table, _allow, _OF_ALLOW)),
}


def _line_of(text: str, place: Place) -> int:
    """The parser keeps no lines, so this finds the first one from which the text has that value."""
    lines = text.split("\n")

    def has_it(number: int) -> bool:
        for end in range(number, len(lines) + 1):  # a value may go on for several lines
            for closing in ("", "\n]"):
                with suppress(tomllib.TOMLDecodeError):
                    found: Any = tomllib.loads("\n".join(lines[:end]) + "\n" + closing)
                    with suppress(LookupError):
                        for step in place:
                            found = found if step == 0 and not isinstance(found, list) else found[step]
                        return True
                    return False
        return True

    return bisect_left(range(len(lines) + 1), True, key=has_it)
