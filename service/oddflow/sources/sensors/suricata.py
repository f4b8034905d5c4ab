"""Flow events from Suricata's eve.json."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from oddflow.data.errors import RecordError
from oddflow.data.flows import ICMP, SENSORS, STATES, TCP, Flow
from oddflow.data.records import field_error
from oddflow.sources.sensors.names import suricata_name
from oddflow.sources.sensors.parser import (
    PROTOCOLS,
    Amount,
    LogParser,
    Name,
    Port,
    address,
    epoch_seconds,
    header_bytes,
    log_truth,
)

_FIN, _SYN, _RST, _PSH = 0x01, 0x02, 0x04, 0x08
_ETHERNET = 14
_TCP_EXTRA = 24  # a TCP header with timestamps, beyond the 8 bytes of a UDP one


class _Flow(msgspec.Struct, gc=False):
    start: str
    end: str | None = None
    pkts_toserver: Amount = 0
    pkts_toclient: Amount = 0
    bytes_toserver: Amount = 0
    bytes_toclient: Amount = 0


class _Tcp(msgspec.Struct, gc=False):
    tcp_flags_ts: Annotated[str, Meta(max_length=2)] = "00"
    tcp_flags_tc: Annotated[str, Meta(max_length=2)] = "00"


class _Event(msgspec.Struct, gc=False):
    event_type: str


class _FlowEvent(_Event, gc=False):
    src_ip: Name
    dest_ip: Name
    proto: Name
    flow: _Flow
    flow_id: int | None = None
    src_port: Port = 0
    dest_port: Port = 0
    icmp_type: Port = 0
    icmp_code: Port = 0
    tcp: _Tcp | None = None
    label: str | None = None


_decode_flow, _decode_event = msgspec.json.Decoder(_FlowEvent).decode, msgspec.json.Decoder(_Event).decode


class SuricataParser(LogParser):
    def parse(self, line: str) -> tuple[Any, ...] | None:
        try:
            try:
                event = _decode_flow(line)
            except msgspec.ValidationError:
                if _decode_event(line).event_type == "flow":
                    raise
            else:
                if event.event_type == "flow":
                    return _connection(event)
        except msgspec.ValidationError as error:
            raise field_error(error) from None
        except (msgspec.DecodeError, RecursionError) as error:
            raise RecordError(f"not valid JSON ({error})") from None
        if name := suricata_name(line):
            return name
        self.skipped["events that are not flows"] += 1
        return None


def _connection(event: _FlowEvent) -> tuple[Any, ...]:
    flow, protocol = event.flow, PROTOCOLS.get(event.proto.lower(), 0)
    try:
        start = epoch_seconds(flow.start)  # the event's own `timestamp` is when it was written
        duration = max(epoch_seconds(flow.end) - start, 0.0) if flow.end else 0.0
    except ValueError:
        raise RecordError("expected ISO 8601 in start and end", "flow") from None
    # Suricata counts whole frames, so the payload is an estimate.
    overhead = _ETHERNET + header_bytes(event.src_ip) + (_TCP_EXTRA if protocol == TCP else 0)
    sent = max(flow.bytes_toserver - flow.pkts_toserver * overhead, 0.0)
    received = max(flow.bytes_toclient - flow.pkts_toclient * overhead, 0.0)
    flag = "SF"
    if protocol == TCP:
        tcp = event.tcp or _Tcp()
        try:
            client, server = int(tcp.tcp_flags_ts, 16), int(tcp.tcp_flags_tc, 16)
        except ValueError:
            raise RecordError("expected hexadecimal flags", "tcp") from None
        if client or server:
            flag = _state(client, server)
            sent, received = sent if client & _PSH else 0.0, received if server & _PSH else 0.0
        elif not flow.pkts_toclient:  # no flags: Suricata did not see the handshake
            flag = "OTH"
    ports = (event.icmp_type, event.icmp_code) if protocol == ICMP else (event.src_port, event.dest_port)
    return Flow(
        start,
        duration,
        address(event.src_ip, "src_ip"),
        ports[0],
        address(event.dest_ip, "dest_ip"),
        ports[1],
        protocol,
        STATES.index(flag),
        sent,
        received,
        flow.pkts_toserver,
        flow.pkts_toclient,
        id="" if event.flow_id is None else str(event.flow_id),
        sensor=SENSORS.index("suricata"),
        truth=log_truth(event.label),
    )


def _state(client: int, server: int) -> str:
    """Zeek's connection state, as far as the OR-ed flags of each direction tell it."""
    if not client & _SYN:
        return "OTH"
    if not server & _SYN:
        return "REJ" if server & _RST else "RSTOS0" if client & _RST else "SH" if client & _FIN else "S0"
    if client & server & _FIN:
        return "SF"
    if (client | server) & _RST:
        return "RSTO" if client & _RST else "RSTR"
    return "S2" if client & _FIN else "S3" if server & _FIN else "S1"
