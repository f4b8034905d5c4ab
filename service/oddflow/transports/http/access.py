"""Who may call. Whoever can post feedback can blind the detector, so the defaults are closed."""

import ipaddress
import re
import secrets
from dataclasses import dataclass, field
from functools import lru_cache
from hmac import compare_digest
from pathlib import Path

from oddflow.data.errors import OddflowError
from oddflow.data.files import write_atomically
from oddflow.store.location import made
from oddflow.transports.http.wire import Headers, HttpError


@dataclass(frozen=True)
class Access:
    token: bytes = field(default=b"", repr=False)
    score_token: bytes = field(default=b"", repr=False)

    def check(self, headers: Headers, path: str) -> None:
        if not self.token:
            _check_local(headers.get(b"host", b"localhost"), headers.get(b"origin"))
        elif path.startswith("/v1"):
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            given = given.strip() if scheme.lower() == b"bearer" else b""
            if compare_digest(given, self.token):
                return
            if not (given and compare_digest(given, self.score_token)):
                raise HttpError(401, "send a valid token, as `Authorization: Bearer TOKEN`")
            if path not in ("/v1/score", "/v1/score/batch", "/v1/flows"):
                raise HttpError(403, "this token may only score and send flows")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower().rstrip(".") == "localhost"


def checked_token(token: str | None) -> bytes:
    if token and not re.fullmatch(r"[!-~]+", token.strip()):
        raise OddflowError("a token is made of printable ASCII characters, without spaces")
    return (token or "").strip().encode()


def stored_token(folder: Path) -> tuple[str, Path]:
    """The token kept in the state folder, made on first use."""
    path = made(folder) / "token"
    if not (path.exists() and path.read_text().strip()):
        write_atomically(path, secrets.token_hex(32).encode(), 0o600)
    return path.read_text(), path


@lru_cache(maxsize=64)
def _check_local(host: bytes, origin: bytes | None) -> None:
    """Keeps out other sites' pages: by Origin, and by Host where they point their own name at loopback."""
    if not is_loopback(re.sub(r":\d*$", "", host.decode("latin-1"))):
        raise HttpError(403, "without a token, only a loopback Host is served; set ODDFLOW_TOKEN")
    if origin is not None and origin.partition(b"://")[2].lower() != host.lower():
        raise HttpError(403, "requests from another site's page are refused")
