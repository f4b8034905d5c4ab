"""The public logs, parsed once and kept in the temporary folder."""

import gzip
import io
import os
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from oddflow.data import addresses
from oddflow.data.files import write_atomically
from oddflow.data.truth import ATTACK, UNLABELLED
from oddflow.events.flows import ICMP, STATES, TCP, UDP, Flow, Flows
from oddflow.events.protocols.dns import Query

CACHE = Path(tempfile.gettempdir()) / f"oddflow-site-{os.getuid()}-1"


@cache
def flows_of(name):
    """In start order. Do not change the columns: they are shared."""
    kept = CACHE / f"{Path(name).name}.npz"
    if not kept.exists():
        CACHE.mkdir(exist_ok=True)
        content = io.BytesIO()
        np.savez(content, **_parse(name).by_start().columns())
        write_atomically(kept, content.getvalue())
    with np.load(kept) as columns:
        return Flows.filled(**columns)


@cache
def names_of(name):
    events = []
    for row in _rows(name):
        if row["id.resp_p"] == "53" and row["query"] != "-":
            found = tuple(filter(_is_address, row["answers"].split(",")))
            asked = (row["id.orig_h"], row["id.resp_h"], row["query"].lower())
            events.append(
                Query(
                    float(row["ts"]),
                    *asked,
                    found,
                    "nxdomain" if row["rcode"] == "3" else "noerror",
                    row["uid"],
                )
            )
    return events


def _is_address(text):
    try:
        return bool(addresses.pack(text))
    except ValueError:
        return False


def _rows(name):
    import json

    lines = (
        gzip.decompress((Path(os.environ["ODDFLOW_DATA"]) / "zeek" / name).read_bytes()).decode().splitlines()
    )
    if lines[0][0] == "{":
        return [
            {key.replace("id_", "id."): value for key, value in json.loads(line).items()} for line in lines
        ]
    table = [line.replace("   ", "\t").replace("|", "\t").split("\t") for line in lines]
    header = next(row[1:] for row in table if row[0] == "#fields") if lines[0][0] == "#" else table.pop(0)
    return [dict(zip(header, row, strict=False)) for row in table if row[0][0] != "#"]


def _parse(name):
    def number(row, field):
        return np.nan if row.get(field, "-") in ("-", "") else float(row[field])

    def flow(row):
        state = {"RSTRH": "RSTR", "SHR": "OTH"}.get(row["conn_state"], row["conn_state"])
        return Flow(
            float(row["ts"]),
            number(row, "duration"),
            row["id.orig_h"],
            int(float(row["id.orig_p"])),
            row["id.resp_h"],
            int(float(row["id.resp_p"])),
            {"tcp": TCP, "udp": UDP, "icmp": ICMP}.get(row["proto"], 0),
            STATES.index(state if row["proto"] == "tcp" else "SF"),
            *np.nan_to_num([number(row, field) for field in ("orig_bytes", "resp_bytes")]),
            *(number(row, field) for field in ("orig_pkts", "resp_pkts")),
            row["uid"],
            truth=ATTACK if row.get("label", "").startswith("Malicious") else UNLABELLED,
        )

    return Flows.of([flow(row) for row in _rows(name)])
