"""A notification in a few lines, for people. Whoever sends traffic chooses the names in it."""

import re
import textwrap
from typing import NamedTuple

from oddflow.data.addresses import is_address
from oddflow.data.words import count, visible
from oddflow.runtime.notifying.notifications import Notice, Notification

LONGEST_TITLE, LONGEST_TEXT = 150, 600

# Services share no way to escape, but none gives the full-width forms a meaning.
_FULL_WIDTH = {ord(each): ord(each) + 0xFEE0 for each in "<>*~`|#\\[]{}&$"}
_WORD = re.compile(r"[^\s(),;]+")
_NUMBER = re.compile(r"\d+\.\d+\S?|\d\d:\d\d(:\d\d)?")
_JOINT = re.compile("[.:\u3002\uff0e\uff61](?=.)|@")  # IDNA reads these three as dots
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")
_CLOSE = re.compile(r"(?<=\])(?=\()|(?<=:)(?=[(),;])")  # where a space keeps a link from forming
_BULLET = re.compile(r"^([-+=]|\d+[.)] )")


class Message(NamedTuple):
    title: str
    text: str
    footer: str
    link: str

    @property
    def lines(self) -> list[str]:
        """All but the title."""
        return list(filter(None, self[1:]))


def message_of(notification: Notification, most: int = 2000) -> Message:
    """Its text is cut so that the whole has at most so many characters."""
    if isinstance(news := notification.news, Notice):
        title, text, footer = f"oddflow: {news.title}", news.text, ""
    else:
        case, incident, stage = news
        what = "demo" if incident.synthetic else "update" if stage > 1 else "case"
        title = f"oddflow {what}, severity {case.severity:.1f}: {case.title}"
        text = incident.summary if case.incident_count == 1 else case.summary
        incidents = count(case.incident_count, "incident")
        footer = f"Case {case.id}, {incidents} since {case.first_seen:%Y-%m-%d %H:%M} UTC."
    title, link = _cut(defanged(title), LONGEST_TITLE), notification.link
    room = min(LONGEST_TEXT, most - len(title) - len(footer) - 2 * len(link) - 20)  # markup repeats the link
    return Message(title, _cut(defanged(text), room), footer, link)


def defanged(text: str) -> str:
    """One line in which no service finds a link, a mention or markup. Bare addresses stay, to be copied."""

    def word(found: re.Match[str]) -> str:
        bare = found[0].rstrip(".:")
        if _NUMBER.fullmatch(bare) or (is_address(bare) and "%" not in bare):
            return found[0]
        return _JOINT.sub(lambda joint: "[at]" if joint[0] == "@" else f"[{joint[0]}]", found[0])

    text = visible(_EMPHASIS.sub("\uff3f", text.strip().translate(_FULL_WIDTH)))
    return _BULLET.sub(r"'\1", _CLOSE.sub(" ", _WORD.sub(word, text)))


def _cut(text: str, most: int) -> str:
    return textwrap.wrap(text, most, max_lines=1, placeholder=" …")[0] if text and most > 10 else ""
