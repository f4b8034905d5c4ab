"""Flows and names as Zeek's own logs, in the order given."""

from pathlib import Path

import numpy as np

from oddflow.data import addresses
from oddflow.events.flows import PROTOCOL_NAMES, STATES, TCP

_ENDS = "ts:time uid:string id.orig_h:addr id.orig_p:port id.resp_h:addr id.resp_p:port proto:enum "
_CONN = _ENDS + (
    "service:string duration:interval orig_bytes:count resp_bytes:count conn_state:string "
    "orig_pkts:count orig_ip_bytes:count resp_pkts:count resp_ip_bytes:count"
)
_DNS = _ENDS + "query:string rcode:count rcode_name:string answers:vector[string]"


def write_zeek(flows, path):
    Path(path).unlink(missing_ok=True)
    return append_zeek(flows, path)


def append_zeek(flows, path):
    with Path(path).open("a") as log:
        log.write("" if log.tell() else conn_header())
        for piece in flows.pieces(100_000):
            log.writelines(conn_lines(piece))
    return path


def write_zeek_dns(events, path):
    with Path(path).open("w") as log:
        log.write(_header("dns", _DNS))
        for event in events:
            code = "3\tNXDOMAIN" if event.rcode == "nxdomain" else "0\tNOERROR"
            ends = f"{event.start:.6f}\t{event.id or '-'}\t{event.src_ip}\t50000\t{event.dst_ip}\t53\tudp"
            log.write(f"{ends}\t{event.name}\t{code}\t{','.join(event.answers) or '-'}\n")
    return path


def conn_header():
    return _header("conn", _CONN)


def conn_lines(flows):
    def texts(column, form="{:.0f}"):
        return ["-" if value != value else form.format(value) for value in column.tolist()]

    tcp = flows.protocol == TCP
    headers = np.where(addresses.is_ipv4(flows.src_ip), 20, 40) + np.where(tcp, 20, 8)
    states = np.where(~tcp & (flows.dst_packets == 0), STATES.index("S0"), flows.state)
    columns = (
        texts(flows.start, "{:.6f}"),
        [each.decode() or "-" for each in flows.id.tolist()],
        *(addresses.to_texts(flows.src_ip), texts(flows.src_port)),
        *(addresses.to_texts(flows.dst_ip), texts(flows.dst_port)),
        [PROTOCOL_NAMES.get(number, "unknown_transport") for number in flows.protocol.tolist()],
        ["-"] * len(flows),
        *(texts(flows.duration, "{:.6f}"), texts(flows.src_bytes), texts(flows.dst_bytes)),
        [STATES[state] for state in states.tolist()],
        *(texts(flows.src_packets), texts(flows.src_bytes + headers * flows.src_packets)),
        *(texts(flows.dst_packets), texts(flows.dst_bytes + headers * flows.dst_packets)),
    )
    return ["\t".join(row) + "\n" for row in zip(*columns, strict=True)]


def _header(path, fields):
    names, types = (
        "\t".join(each) for each in zip(*(field.split(":") for field in fields.split()), strict=True)
    )
    markers = "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n"
    return f"{markers}#path\t{path}\n#fields\t{names}\n#types\t{types}\n"
