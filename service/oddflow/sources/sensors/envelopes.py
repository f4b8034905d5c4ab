"""Finding sensors' events in JSON, however a shipper or a search engine has wrapped them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from oddflow.data.errors import RecordError
from oddflow.sources.sensors.mappings import aws, sensor_of
from oddflow.sources.sensors.rows import Sensor, plain_name
from oddflow.sources.text import MAX_LINE

Path = tuple[str, ...]

DEEPEST = 6
_ORIGINALS = ("message", "event.original", "raw")  # the sensor's own line, kept beside a rewritten one
_BETWEEN = re.compile(r"[\s,\[\]]*")
_NEXT_OBJECT = re.compile(r"^(?=[ \t]{0,4}\{)", re.MULTILINE)


class Event(NamedTuple):
    sensor: Sensor
    values: dict[str, Any]  # by plain name, with dots for nesting
    original: dict[str, Any]
    place: Path | None  # the keys that lead to it, if it is the one event in an object


def decode(text: bytes | str) -> Any:
    """The JSON of a line, after any prefix such as syslog's."""
    if len(text) > MAX_LINE:
        raise RecordError(f"a line may be at most {MAX_LINE >> 20} MiB")
    line = text.decode(errors="replace") if isinstance(text, bytes) else text
    start = 0 if re.match(r"\s*\[\s*[{\]]", line) else max(line.find("{"), 0)
    try:
        return msgspec.json.decode(line[start:].rstrip().removesuffix(","))
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise RecordError(f"not valid JSON ({error})") from None


def events_in(value: Any, place: Path | None = (), depth: int = 0) -> Iterator[Event]:
    if depth > DEEPEST:
        return
    if type(value) is dict:
        values = flattened(value)
        if sensor := sensor_of(values.keys()):
            texts = (text for name in _ORIGINALS if type(text := values.get(name)) is str)
            originals = (event for text in texts for event in events_in(text, None, depth + 1))
            yield next(originals, Event(sensor, values, value, place))
            return
        for key, part in value.items():
            found = events_in(part, None if place is None else (*place, key), depth + 1)
            if first := next(found, None):  # other keys hold at most the same again, as `fields` does
                yield first
                yield from found
                return
    elif type(value) is list:
        for part in value:
            yield from events_in(part, None, depth + 1)
    elif type(value) is str and len(value) > 40:
        if names := aws.default_columns(value):
            yield from events_in(dict(zip(names, value.split(), strict=False)), None, depth)
        elif "{" in value:
            with suppress(RecordError):
                yield from events_in(decode(value), None, depth + 1)


def flattened(event: dict[str, Any], prefix: str = "", depth: int = 0) -> dict[str, Any]:
    values = {}
    for key, value in event.items():
        values[plain_name(name := prefix + key[:128])] = value
        if type(value) is dict and depth < 3:
            values.update(flattened(value, f"{name}.", depth + 1))
    return values


def is_document(start: str) -> bool:
    """Whether JSON that begins so is an array, or an object spread over lines."""
    return bool(re.match(r"\s*(?:\[\s*(?:[{\]]|$)|\{[ \t]*(?:\n|$))", start))


def split_document(text: str, first_line: int) -> tuple[list[int], list[str], str]:
    """The objects of an array or of a stream, the line on which each begins, and what is unfinished."""
    scan, lines, objects = json.JSONDecoder().raw_decode, [], []
    at = counted = 0
    while (at := _after_gap(text, at)) < len(text):
        try:
            end = _end_of_object(scan, text, at)
        except EOFError:
            if len(text) - at <= MAX_LINE:
                break
            end = len(text)
        first_line, counted = first_line + text.count("\n", counted, at), at
        lines.append(first_line)
        objects.append(text[at:end])
        at = end
    return lines, objects, text[at:]


def _after_gap(text: str, at: int) -> int:
    gap = _BETWEEN.match(text, at)
    return gap.end() if gap else at


def _end_of_object(scan: Any, text: str, at: int) -> int:
    """A damaged one runs up to the next. Raises EOFError if it is only unfinished."""
    size = 4096  # an error costs as much as the text that the decoder was given
    while True:
        part = text[at : at + size]
        try:
            return int(at + scan(part)[1])
        except json.JSONDecodeError as error:
            if at + size < len(text) and (error.pos > size - 16 or "Unterminated" in error.msg):
                size *= 8
                continue
            if error.pos >= len(part.rstrip()) and at + size >= len(text):
                raise EOFError from None
        except (RecursionError, ValueError):
            pass
        following = _NEXT_OBJECT.search(text, at + 1)
        return following.start() if following else len(text)
