"""A small site made of real hosts' logs, with real and generated attacks planted in it."""

from benchmarks.site.attack import Attack
from benchmarks.site.backgrounds import BACKGROUNDS, CHOOSING, DAY_END, DAY_START, REPORTING, START
from benchmarks.site.composing import Site, compose
from benchmarks.site.scoring import Outcome, on_top
from benchmarks.site.writing import write_zeek, write_zeek_dns

__all__ = [
    "BACKGROUNDS",
    "CHOOSING",
    "DAY_END",
    "DAY_START",
    "REPORTING",
    "START",
    "Attack",
    "Outcome",
    "Site",
    "compose",
    "on_top",
    "write_zeek",
    "write_zeek_dns",
]
