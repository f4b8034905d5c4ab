"""Where `--state` points: a folder, or a database URL."""

from pathlib import Path

import platformdirs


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
