"""A sensor that writes a log, the programs that rotate it, and a follower that is stopped and started."""

import gzip
import json
import os
import random
from itertools import count

from oddflow.events.flows import Flows
from oddflow.events.one_way import OneWayRecords
from oddflow.events.protocols.dns import Dns
from oddflow.sources.following import Follower
from tests.support.traffic import ZEEK_FIELDS, ZEEK_HEADER, zeek_log, zeek_row


def aged(path, seconds=1_600_000_000):
    os.utime(path, (seconds, seconds))
    return path


def write(path, text):
    """A file that was finished long ago."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = text.encode() if isinstance(text, str) else text
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return aged(path)


def json_log(numbers):
    rows = (dict(zip(ZEEK_FIELDS, zeek_row(number), strict=True)) for number in numbers)
    return "".join(json.dumps(row) + "\n" for row in rows)


class Reader:
    def __init__(self, path, saved=None, **settings):
        self.one_way = []
        self.path, self.rows, self.names, self.notes, self.bad_rows = path, [], [], [], 0
        self.follower = Follower(path, saved, self.notes.append, **settings)

    def restart(self):
        saved, self.bad_rows = self.follower.to_bytes(), self.bad_rows + self.follower.bad_rows
        self.follower.close()
        self.follower = Follower(self.path, saved, self.notes.append)

    def step(self):
        if (reading := self.follower.read()) is not None:
            self.one_way += [reading[OneWayRecords]]
            self.rows += [int(name[1:]) for name in reading[Flows].id.tolist()]
            self.names += reading[Dns].name.tolist()
        return reading

    def catch_up(self):
        while self.step() is not None:
            pass
        return self.rows


class Sensor:
    """Each way to rotate is a generator, so that the follower can look between any two of its steps."""

    def __init__(self, root, is_json):
        self.root, self.is_json, self.rows = root, is_json, 0
        (root / "spool").mkdir()
        (root / "logs").mkdir()
        (root / "logs/current").symlink_to(root / "spool")
        self.log = root / "logs/current/conn.log"
        self._hours, self._chance, self._unwritten = count(), random.Random(0), b""
        self.reopen()

    def reopen(self):
        self._file = self.log.open("wb", buffering=0)
        self._file.write(b"" if self.is_json else ZEEK_HEADER.encode())

    def close(self):
        self._file.close()

    def write(self, rows, leave_half=False):
        numbers, self.rows = range(self.rows, self.rows + rows), self.rows + rows
        text = (
            self._unwritten
            + (json_log(numbers) if self.is_json else zeek_log(numbers, header=False)).encode()
        )
        end = len(text) - (self._chance.randint(8, 60) if leave_half else 0)
        self._file.write(text[:end])
        self._unwritten = text[end:]

    def zeekctl(self, suffix=""):
        """It renames the log, gzips it straight into the dated folder, and then removes it."""
        day, hour = divmod(22 + next(self._hours), 24)
        rotated = self.log.with_name(f"conn.2027-01-{day + 1:02}-{hour:02}-00-00.log")
        yield from self._renamed(rotated)
        name = f"2027-01-{day + 1:02}/conn.{hour:02}:00:00-{(hour + 1) % 24:02}:00:00{suffix}.log.gz"
        yield from self._compressed(rotated, self.root / "logs" / name)

    def zeekctl_with_loggers(self):
        return self.zeekctl("-logger-1")

    def logrotate(self):
        yield from self._shifted()
        yield from self._renamed(self.log.with_name("conn.log.1"))

    def logrotate_and_compress(self):
        yield from self.logrotate()
        yield from self._compressed(self.log.with_name("conn.log.1"), self.log.with_name("conn.log.1.gz"))

    def copytruncate(self, is_appending=True):
        yield from self._shifted()
        copy = self.log.with_name("conn.log.1")
        copy.write_bytes(self.log.read_bytes()[: self.log.stat().st_size // 2])
        yield
        copy.write_bytes(self.log.read_bytes())
        self._aged(copy)
        os.truncate(self.log, 0)
        if is_appending:
            self._file.seek(0)
        yield

    def copytruncate_past_a_hole(self):
        return self.copytruncate(is_appending=False)

    def copytruncate_and_compress(self):
        yield from self.copytruncate()
        yield from self._compressed(self.log.with_name("conn.log.1"), self.log.with_name("conn.log.1.gz"))

    def _renamed(self, name):
        self.log.rename(name)
        yield
        self.write(1)  # the sensor has not heard of it yet
        self.close()
        self._aged(name)
        self.reopen()
        yield

    def _shifted(self):
        for path in sorted(
            self.log.parent.glob("conn.log.*"), key=lambda each: -int(each.name.split(".")[2])
        ):
            _, _, number, *compression = path.name.split(".")
            path.rename(path.with_name(".".join(["conn.log", str(int(number) + 1), *compression])))
        yield

    def _compressed(self, source, target):
        target.parent.mkdir(exist_ok=True)
        packed = gzip.compress(source.read_bytes())
        for size in (0, len(packed) // 2, len(packed)):
            target.write_bytes(packed[:size])
            yield
        self._aged(target)
        source.unlink()

    def _aged(self, path):
        aged(path, self._chance.randint(10**9, 15 * 10**8))  # times say nothing of the order
