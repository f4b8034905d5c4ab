"""Whether a capture ends with a whole packet. NFStream reads as far as it can, and does not say."""

import mmap
import struct
from pathlib import Path

from oddflow.data.errors import RecordError

_PCAPNG = b"\n\r\r\n"
_FILE_HEADER, _PACKET_HEADER, _SMALLEST_BLOCK = 24, 16, 12


def cut_in(capture: Path) -> RecordError | None:
    """Only the lengths of the records are followed; the packets in them are left to NFStream."""
    with capture.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        whole = _whole_blocks(content) if content[:4] == _PCAPNG else _whole_packets(content)
        if whole >= len(content):
            return None
        return RecordError(
            f"the capture is cut short or damaged after {whole:,} of its {len(content):,} bytes, "
            "and was read up to there"
        )


def _whole_packets(content: mmap.mmap) -> int:
    length_at = struct.Struct(">8xI" if content[0] == 0xA1 else "<8xI").unpack_from
    at, size = _FILE_HEADER, len(content)
    while at + _PACKET_HEADER <= size and (end := at + _PACKET_HEADER + length_at(content, at)[0]) <= size:
        at = end
    return at


def _whole_blocks(content: mmap.mmap) -> int:
    length_at = struct.Struct(">4xI" if content[8] == 0x1A else "<4xI").unpack_from
    at, size = 0, len(content)
    while (
        at + _SMALLEST_BLOCK <= size and _SMALLEST_BLOCK <= (length := length_at(content, at)[0]) <= size - at
    ):
        at += length
    return at
