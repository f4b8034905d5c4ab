"""Files that another program reads for us: nfcapd's, and packet captures."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from oddflow.data.errors import OddflowError
from oddflow.sources.sensors.mappings import capture
from oddflow.sources.text import CHUNK_BYTES

# Its CSV drops the milliseconds in some versions, and its raw end time is wrong in 1.7.1.
_NFDUMP_COLUMNS = {
    "ts": "%tsr",
    **{
        name: f"%{name}"
        for name in ("td", "pr", "sa", "sp", "da", "dp", "flg", "ipkt", "ibyt", "opkt", "obyt", "ra", "in")
    },
}


def nfcapd_lines(path: Path) -> Iterator[bytes]:
    if not (program := shutil.which("nfdump")):
        raise OddflowError("this is a file of nfcapd's, which takes the program nfdump to read; install it")
    yield ",".join(_NFDUMP_COLUMNS).encode() + b"\n"
    columns = ",".join(_NFDUMP_COLUMNS.values())
    for block in _output_of(
        "nfdump", [program, "-r", str(path.absolute()), "-q", "-N", "-6", "-o", f"fmt:{columns}"]
    ):
        yield block.replace(b" ", b"")


def capture_lines(path: Path) -> Iterator[bytes]:
    if not find_spec("nfstream"):
        raise OddflowError(
            "this is a packet capture, which takes the extra `pcap` to read: pip install 'oddflow[pcap]'. "
            f"Or run `zeek -r {path}` and use its conn.log"
        )
    yield capture.HEADER.encode() + b"\n"
    script = Path(__file__).with_name("metering.py")
    yield from _output_of("NFStream", [sys.executable, "-P", str(script), str(path.absolute())])


def _output_of(title: str, command: list[str]) -> Iterator[bytes]:
    """nfdump ends well even on a damaged file, and only its complaint tells."""
    with tempfile.TemporaryFile() as complaints:
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=complaints, process_group=0
        ) as process:
            try:
                while process.stdout and (block := process.stdout.read(CHUNK_BYTES)):
                    yield block
            except BaseException:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise
        complaints.seek(0)
        said = complaints.read(1 << 16).decode(errors="replace").strip()
    if process.returncode or re.search("error|corrupt", said, re.IGNORECASE):
        said = said.rpartition("\n")[2]
        raise OddflowError(
            f"{title} could not read all of it: {said[:200] or f'exit status {process.returncode}'}"
        )
