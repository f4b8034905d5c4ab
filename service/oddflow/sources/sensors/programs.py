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
from oddflow.sources.text import CHUNK_BYTES, line_blocks

# Its CSV drops the milliseconds in some versions, and its raw end time is wrong in 1.7.1.
_NFDUMP_COLUMNS = {
    "ts": "%tsr",
    **{
        name: f"%{name}"
        for name in (
            "td",
            "pr",
            "sa",
            "sp",
            "da",
            "dp",
            "flg",
            "ipkt",
            "ibyt",
            "opkt",
            "obyt",
            "ra",
            "in",
            "dir",
        )
    },
}
_NSEL_COLUMNS = {name: f"%{name}" for name in ("xda", "xdp", "evt", "msec")}  # an older build may lack them
_with_nsel: set[str] = set()  # the programs that have shown that they know them
_SAMPLER = re.compile(rb"(?<!packet )interval: *(\d+)|packet space: *(\d+)")
_EXPORTER = re.compile(rb",(\d+)$", re.MULTILINE)


def nfcapd_lines(path: Path) -> Iterator[bytes]:
    if not (program := shutil.which("nfdump")):
        raise OddflowError("this is a file of nfcapd's, which takes the program nfdump to read; install it")
    file = str(path.absolute())
    reading = [program, "-r", file, "-q", "-N", "-6"]
    if program not in _with_nsel and not _asked([*reading, "-c", "1", "-o", "fmt:%xda"]).returncode:
        _with_nsel.add(program)
    columns = _NFDUMP_COLUMNS | (_NSEL_COLUMNS if program in _with_nsel else {})
    if sampling := _sampling_exporters(_asked([program, "-E", file]).stdout):
        columns["sampled"] = "%exp"  # no format says what is sampled, so the exporter's number stands in
    yield ",".join(columns).encode() + b"\n"
    printed = _output_of("nfdump", [*reading, "-o", f"fmt:{','.join(columns.values())}"])
    for block in line_blocks(printed):
        lines = block.content.replace(b" ", b"") + b"\n"
        yield _EXPORTER.sub(lambda cell: b",%d" % (cell[1] in sampling), lines) if sampling else lines


def _sampling_exporters(listing: bytes) -> set[bytes]:
    """From `nfdump -E`, which lists each exporter's samplers below it."""
    parts = re.split(rb"(?m)^SysID: *(\d+)", listing)
    return {
        number
        for number, said in zip(parts[1::2], parts[2::2], strict=True)
        if any(int(one_in or 0) > 1 or int(gap or 0) for one_in, gap in _SAMPLER.findall(said))
    }


def _asked(command: list[str]) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)


def capture_lines(path: Path, has_names: bool) -> Iterator[bytes]:
    if not find_spec("nfstream"):
        raise OddflowError(
            "this is a packet capture, which takes the extra `pcap` to read: pip install 'oddflow[pcap]'. "
            f"Or run `zeek -r {path}` and use its conn.log"
        )
    yield capture.HEADER.encode() + b"\n"
    script = Path(__file__).with_name("metering.py")
    command = [sys.executable, "-P", str(script), str(path.absolute()), *["--names"] * has_names]
    yield from _output_of("NFStream", command)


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
