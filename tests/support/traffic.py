"""Made-up records and logs."""

import random
from itertools import islice

import numpy as np

from oddflow.data.kdd import EXAMPLE, KDD, NAMES
from oddflow.model.detectors import Options
from oddflow.model.training.fitting import Plan
from oddflow.model.training.sample import Sample
from oddflow.model.training.trainer import train
from oddflow.sources.synthetic import synthetic_records
from oddflow.sources.tables.frames import batch_of_mappings


def traffic(count, seed=0, label=None):
    """Labelled records that count as real traffic."""
    stream = ({**record, "synthetic": False} for record in synthetic_records(seed))
    return list(islice((record for record in stream if label in (None, record["label"])), count))


def unlabelled(record):
    return {name: value for name, value in record.items() if name != "label"}


WEB = dict(EXAMPLE)
FLOOD = unlabelled(traffic(1, label="dos")[0])
SCAN = unlabelled(traffic(1, label="probe")[0])
BACKUP = unlabelled(next(record for record in traffic(1000) if record["service"] == "ssh"))


def noise(count):
    """Records so unlike each other that each opens an incident."""
    chance = np.random.default_rng(0)
    return [
        {**WEB, **{each.name: chance.random() * min(each.maximum, 1e3) for each in KDD.numeric}}
        for _ in range(count)
    ]


def batch_of(records):
    return batch_of_mappings(records)


def fit(records, detectors=("default",), options=None, ignore_labels=False, **plan):
    return train(
        Sample([batch_of(records)], 0, ignore_labels), Plan(detectors, options=options or Options(), **plan)
    )


def as_csv(records, separator=",", header=True, fields=(*NAMES, "label")):
    rows = [fields] * header + [
        ["" if each.get(name) is None else each[name] for name in fields] for each in records
    ]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


ZEEK_FIELDS = (
    *("ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p"),
    *("proto", "duration", "orig_bytes", "resp_bytes", "conn_state", "label"),
)
ZEEK_HEADER = "#separator \\x09\n#unset_field\t-\n#fields\t" + "\t".join(ZEEK_FIELDS) + "\n"


def zeek_row(number, scan=False):
    draw, time = random.Random(number), 1_700_000_000 + number / 2
    start = [time, f"C{number:012}", f"192.0.2.{draw.randint(2, 20)}", draw.randint(40_000, 60_000)]
    if scan:
        return [*start, "198.51.100.99", 1 + number % 1000, "tcp", "-", "-", "-", "REJ", "Malicious"]
    if draw.random() < 0.3:
        return [
            *start,
            "198.51.100.53",
            53,
            "udp",
            0.01,
            draw.randint(30, 60),
            draw.randint(60, 200),
            "SF",
            "Benign",
        ]
    sizes = draw.randint(400, 900), draw.randint(3000, 30_000)
    return [*start, f"198.51.100.{draw.randint(1, 8)}", 443, "tcp", draw.random(), *sizes, "SF", "Benign"]


def zeek_log(numbers, scan=False, header=True):
    return ZEEK_HEADER * header + "".join(
        "\t".join(map(str, zeek_row(number, scan))) + "\n" for number in numbers
    )
