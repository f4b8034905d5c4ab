"""Finding sensors' events in JSON, however a shipper or a search engine has wrapped them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec

from oddflow.data.errors import RecordError
from oddflow.sources.sensors.mappings import aws, sensor_of
from oddflow.sources.sensors.mappings.zeek import INTERIM_LOGS
from oddflow.sources.sensors.rows import LOG_NAME, Sensor, plain_name
from oddflow.sources.text import MAX_LINE

Path = tuple[str, ...]

DEEPEST = 10  # OpenTelemetry's export takes nine levels
DEEPEST_KEY = 3  # objects within an event
_ECHOES = ("fields", "highlight")  # of a search hit, which repeat its `_source`
_BETWEEN_OBJECTS = re.compile(r"[\s,\]]*(?:#012)?")  # syslog's escape for a line's end
_ORIGINALS = ("message", "event.original", "raw")  # the sensor's own line, kept beside a rewritten one


class Event(NamedTuple):
    sensor: Sensor
    values: dict[str, Any]  # by plain name, with dots for nesting
    original: dict[str, Any]
    place: Path | None  # the keys that lead to it, if it is the one event in an object


def decode(text: bytes | str) -> Any:
    """The JSON of a line, after any prefix such as syslog's."""
    if len(text) > MAX_LINE:
        raise RecordError(
            f"a line or an object may be at most {MAX_LINE >> 20} MiB; write one event a line, as jq -c does"
        )
    line = text.decode(errors="replace") if isinstance(text, bytes) else text
    start = 0 if re.match(r"\s*\[\s*[{\]]", line) else max(line.find("{"), 0)
    try:
        return msgspec.json.decode(line[start:].rstrip().removesuffix(","))
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        with suppress(ValueError, RecursionError):
            if line.startswith("{", start):
                return list(_objects(line, start))
        raise RecordError(f"not valid JSON ({error})") from None


def _objects(line: str, at: int) -> Iterator[Any]:
    """Back to back, as Firehose writes them, or before the bracket that ends Fluent Bit's pair."""
    scan = json.JSONDecoder().raw_decode
    while at < len(line):
        end = scan(line, at)[1]
        yield msgspec.json.decode(line[at:end], type=dict)
        at = gap.end() if (gap := _BETWEEN_OBJECTS.match(line, end)) else end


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
        found = _events_under_keys(value, place, depth)
        some = list(islice(found, 2))
        yield from (event._replace(place=None) for event in chain(some, found)) if some[1:] else some
    elif type(value) is list:
        for part in value:
            yield from events_in(part, None, depth + 1)
    elif type(value) is str and len(value) > 40:
        if names := aws.default_columns(value):
            yield from events_in(dict(zip(names, value.split(), strict=False)), None, depth)
        elif "{" in value:
            with suppress(RecordError):
                yield from events_in(decode(value), None, depth + 1)


def _events_under_keys(value: dict[str, Any], place: Path | None, depth: int) -> Iterator[Event]:
    """A key that repeats the first to hold events, or has them in another form, is passed over."""
    first: Any = None
    for key in sorted(value, key=_ECHOES.__contains__):
        part = value[key]
        if first is None or (type(part) is type(first) and part != first and key not in _ECHOES):
            for event in events_in(part, None if place is None else (*place, key), depth + 1):
                first = first or part
                yield _as_of_log(event, key) if key.endswith(INTERIM_LOGS) else event


def _as_of_log(event: Event, log: str) -> Event:
    """The key around it stands for Zeek's `_path`."""
    return event._replace(values={LOG_NAME: log, **event.values}, place=None)


def flattened(event: dict[str, Any], prefix: str = "", depth: int = 0) -> dict[str, Any]:
    values = {}
    for key, value in event.items():
        values[plain_name(name := prefix + key[:128])] = value
        if type(value) is dict and depth < DEEPEST_KEY:
            values.update(flattened(value, f"{name}.", depth + 1))
    return values
