import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as some
from markdown_it import MarkdownIt

from oddflow.runtime.notifying.messages import defanged

PIECES = [
    *(
        "@channel",
        "<!here>",
        "<@U12>",
        "<at>",
        "</at>",
        "#general",
        "~town",
        "https://",
        "www.",
        "evil",
        ".com",
    ),
    *("mailto:", "10.0.0.1", "::1", "1", "&lt;", "{{", ":smile:", "\u3002", "\u202e", "\n", "    "),
    *"[]()<>*_~`|\\!:.-+=/ $%",
]


@settings(max_examples=1000)
@given(some.lists(some.sampled_from(PIECES), min_size=1, max_size=8).map("".join))
def test_no_name_becomes_markup_a_mention_or_a_link(name):
    text = defanged(f"{name} calls {name}.")
    opening, inline, _ = MarkdownIt("commonmark").enable("strikethrough").parse(text)
    assert opening.type == "paragraph_open" and {each.type for each in inline.children} == {"text"}
    assert text.isprintable() and not re.search(
        r"[@<>#&]|://|mailto:\S|:smile:|\w[.\u3002][a-z]{2}|\d\.\d+/", text
    )


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("calls cdn.evil.example.", "calls cdn[.]evil[.]example."),
        ("got http://203.0.113.9/a.png", "got http[:]//203[.]0[.]113[.]9/a[.]png"),
        ("bob@corp.example", "bob[at]corp[.]example"),
        ("At 09:30, 10.0.0.5 (svc_backup) sent 2.5 GB to 2001:db8::1, and 203.0.113.9.", None),
    ],
)
def test_it_stays_readable(text, shown):
    assert defanged(text) == (shown or text)
