"""`hunt` on real hosts' logs. The floors guard against regressions; docs/results.md has the figures."""

import pytest

from benchmarks.hunting.detection import hunted
from benchmarks.intrusions.tables import real_outcomes
from benchmarks.site import REPORTING, compose, on_top
from tests.support.processes import json_lines, oddflow


@pytest.mark.parametrize("background", REPORTING)
def test_planted_attacks_come_to_the_top(data_folder, background):
    site = compose(200, background)
    outcome = on_top(hunted(site), site.attacks)
    assert len(outcome.on_top) >= 14 and len(outcome.notifying) >= 13 and outcome.notifications <= 28
    assert outcome.benign_notifications <= 5
    assert len(on_top(hunted(site, with_baseline=False), site.attacks).on_top) >= 12


def test_generated_names_are_found_in_a_real_dns_log(data_file):
    done = oddflow("hunt", data_file("simda.conn.log"), data_file("simda.dns.log"), "--json")
    first = json_lines(done.stdout)[0]
    assert first["behaviours"] == ["generated-names"] and first["notify"]


def test_real_intrusions_notify_as_few_cases_beside_little_else(data_folder):
    outcomes = real_outcomes().values()
    assert sum(len(each.found) for each in outcomes) >= 16 and sum(len(each.false) for each in outcomes) <= 8
    assert all(each.cases <= 2 and each.incidents <= 20 for each in outcomes)
