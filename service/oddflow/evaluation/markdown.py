"""Figures as text, and tables in Markdown."""

from collections.abc import Sequence

import numpy as np


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def spread(values: Sequence[float], as_percent: bool = True) -> str:
    """Mean and standard deviation."""
    mean, deviation = np.mean(values), np.std(values)
    if len(values) == 1:
        return f"{100 * mean:.2f}" if as_percent else f"{mean:.3f}"
    return f"{100 * mean:.2f} ± {100 * deviation:.2f}" if as_percent else f"{mean:.3f} ± {deviation:.3f}"


class MarkdownTable:
    def __init__(self, *headings: str) -> None:
        self.headings = headings
        self.rows: list[list[str]] = []

    def add(self, *cells: object) -> None:
        self.rows.append(list(map(str, cells)))

    def __str__(self) -> str:
        lines = [self.headings, ["---"] * len(self.headings), *self.rows]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)
