"""One set of rules for a value, whether it came in a file, a frame, a request or a log."""

import re
import unicodedata
from typing import Any

MISSING = ("", "?", "NA", "N/A", "n/a", "null", "NULL", "None")
EMPTY = "(empty)"  # a table's category where its cell has none
UNSEEN = "(unseen)"  # stands for every category that was rare in training

# As Python prints bytes, which is how scikit-learn's and SciPy's copies are saved, or in leftover quotes.
_WRAPPED = re.compile(r"""b?(['"])(.*)\1""")
_NUMERAL = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_SPELLED_FLAGS = {"true": 1.0, "false": 0.0}
_GROUPED = {
    mark: re.compile(rf"-?[1-9]\d{{0,2}}([{grouping}'\u2019\s]\d{{3}})+(\D\d+)?")
    for mark, grouping in ((".", ","), (",", "."))
}


def text_of(value: str | bytes | float) -> str:
    """The text that a value stands for: `b'tcp'` is `tcp`, and 5.0 is `5`."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value).strip()
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return wrapped[2].strip() if (wrapped := _WRAPPED.fullmatch(text)) else text


def is_numeral(text: str) -> bool:
    return bool(_NUMERAL.fullmatch(text))


def number_of(text: str, decimal_mark: str = "") -> float | None:
    """None is a missing value. Digits may be grouped only where the decimal mark is known.

    Raises ValueError, with a message for the user.
    """
    if text.isdecimal():
        return float(text)
    if (text := text_of(text)) in MISSING:
        return None
    digits = text
    if decimal_mark:
        grouping = "." if decimal_mark == "," else ","
        if _GROUPED[decimal_mark].fullmatch(text):
            digits = re.sub(rf"[{grouping}'\u2019\s]", "", text)
        digits = "" if grouping in digits else digits.replace(",", ".")
    try:
        return float(digits.replace("_", "?"))
    except ValueError:
        if text.lower() in _SPELLED_FLAGS:
            return _SPELLED_FLAGS[text.lower()]
        mark = f" with {decimal_mark or '.'!r} as its decimal mark" if re.search("[.,]", text) else ""
        raise ValueError(f"expected a number{mark}, got {text[:40]!r}") from None


def plain(value: Any) -> Any:
    """NumPy's scalars as Python's, pandas's NA as None, and bytes as text."""
    if type(value).__name__ == "NAType":
        return None
    value = value.tolist() if hasattr(value, "dtype") else value
    return text_of(value) if isinstance(value, bytes) else value
