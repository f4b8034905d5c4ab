"""What is done to files on Windows shares."""

from dataclasses import dataclass
from typing import ClassVar, Self

from oddflow.data.arrays import Column
from oddflow.events.protocols.base import Log, ProtocolEvents
from oddflow.events.table import Amounts, Texts, Words, mapped

OPEN, READ, WRITE, RENAME, DELETE = "open", "read", "write", "rename", "delete"


@dataclass(slots=True)
class Smb(ProtocolEvents):
    kind = "smb"
    told_by = ("action", "file")
    helps = "files that are encrypted or gathered on a share"
    logs: ClassVar = {
        "zeek": Log(
            "smb_files",
            {
                "size": ("size",),
                "action": ("action",),
                "share": ("path",),
                "file": ("name",),
                "earlier_file": ("prev_name",),
            },
        ),
        "suricata": Log(
            "smb",
            {
                "file": ("smb.rename.to", "smb.filename"),
                "action": ("smb.command",),
                "share": ("smb.share",),
                "size": ("smb.size",),
                "earlier_file": ("smb.rename.from",),
                "access": ("smb.access",),
            },
        ),
        "ecs": Log(
            "smb",
            {
                "action": ("zeek.smb_files.action", "file.action"),
                "share": ("zeek.smb_files.path", "file.path"),
                "file": ("zeek.smb_files.name", "file.name"),
                "size": ("zeek.smb_files.size", "file.size"),
                "earlier_file": ("zeek.smb_files.previous_name", "file.previous_name"),
            },
        ),
    }

    action: Words
    share: Texts
    file: Texts
    size: Amounts
    earlier_file: Texts  # its name before it was renamed

    @classmethod
    def from_log(cls, columns: dict[str, Column]) -> Self:
        actions = columns["action"] = mapped(_action, columns["action"])
        actions[columns["earlier_file"] != ""] = RENAME
        if "access" in columns:
            actions[columns["access"] == "delete on close"] = DELETE
        for name in ("share", "file", "earlier_file"):  # Zeek's columns double each backslash
            columns[name] = mapped(_path, columns[name])
        return cls.filled(**columns)


def _action(command: str) -> str:
    """Such as Zeek's `SMB::FILE_WRITE`, or Suricata's `SMB2_COMMAND_CREATE`."""
    command = command.replace("create", OPEN)
    return next((each for each in (OPEN, READ, WRITE, RENAME, DELETE) if each in command), command)


def _path(text: str) -> str:
    is_doubled = "\\" not in text.replace("\\\\", "")
    return text.replace("\\\\", "\\") if is_doubled else text
