"""Where `--state` points: a folder, or a database URL."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from oddflow.data import defaults
from oddflow.data.logging import log

DATABASE_FILE = "state.sqlite"
_OWNER_FILE = "model-path"


def is_url(state: str | None) -> bool:
    return "://" in (state or "")


def local_folder(state: str | None) -> Path:
    """The folder for what stays on this machine. With a URL or nothing, that is the user's state folder."""
    return (
        Path(state).expanduser() if state and not is_url(state) else platformdirs.user_state_path("oddflow")
    )


def made(folder: Path) -> Path:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def default_state(model: Path | None) -> str:
    """The state of one `--model` path, so that one model's labels never silence another's alerts.

    The first path to ask owns the user's state folder itself, and any state that is there already. Each
    other path gets a folder inside it, as does a service that trains its own model (None).
    """
    top = made(local_folder(None))
    if model is None:
        return str(top / "self-trained")
    # Links are not followed: pointing one at a retrained bundle keeps the labels.
    path = "shipped" if model == defaults.shipped_bundle() else os.path.abspath(model)  # noqa: PTH100
    if _owner(top, os.fsencode(path)) == os.fsencode(path):
        return str(top)
    return str(top / f"{Path(path).stem[:40]}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}")


def _owner(folder: Path, candidate: bytes) -> bytes:
    owner = folder / _OWNER_FILE
    if not owner.exists():
        with tempfile.NamedTemporaryFile(dir=folder, buffering=0) as claim, suppress(FileExistsError):
            claim.write(candidate)
            owner.hardlink_to(claim.name)  # of services that start together, one succeeds
            if (folder / DATABASE_FILE).exists():
                log.warning(
                    "adopted the existing state for this model; other models now get their own",
                    state=str(folder),
                    model=os.fsdecode(candidate),
                )
    return owner.read_bytes()
