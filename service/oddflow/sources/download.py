"""Downloading NSL-KDD (Tavallaee, Bagheri, Lu and Ghorbani, 2009)."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

import httpx

from oddflow.data.errors import OddflowError
from oddflow.data.files import write_atomically

CHECKSUMS = {
    "KDDTrain+.txt": "1b86d2f957b33082081bba410fe129b475efebcc13c9014c3f447c8271aadf95",
    "KDDTrain+_20Percent.txt": "7ea86479faab5ca2190b7f18b4982fb058ce5bf2b46e0e1017d0d9ef90f9c16e",
    "KDDTest+.txt": "fa46b0935342616aa83b7c2578db355b6a7aaabbc492248172c7a1e8b7ab8f84",
    "KDDTest-21.txt": "746993ac9e25868827cacf09eab450050a2a1056e1ce48a1ad39f5dc801d531d",
}


def fetch(folder: Path, mirror: str, tell: Callable[[str], None]) -> None:
    for name, checksum in CHECKSUMS.items():
        path = folder / name
        if path.exists():
            if hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
                raise OddflowError(f"{path} exists and is not the published file; move it away first")
            tell(f"{path} is already there")
            continue
        try:
            response = httpx.get(f"{mirror.rstrip('/')}/{quote(name)}", follow_redirects=True, timeout=60)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise OddflowError(f"cannot download {name}: {error}") from None
        if not response.is_success:
            raise OddflowError(f"cannot download {name}: the mirror answered {response.status_code}")
        if hashlib.sha256(response.content).hexdigest() != checksum:
            raise OddflowError(f"the downloaded {name} does not match its pinned checksum; it was not saved")
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(path, response.content)
        tell(f"wrote {path}")
