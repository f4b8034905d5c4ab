"""`serve --follow` on the benchmark site: killed, live, catching up, and for a month."""

import os
import re
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.intrusions import stories
from benchmarks.site import DAY_END, DAY_START, REPORTING, START, compose, generated, on_top, write_zeek
from benchmarks.site.backgrounds import HOME, HOUR
from benchmarks.site.days import DAY, benign_day
from benchmarks.site.scoring import notifying_cases
from benchmarks.site.writing import append_zeek, write_zeek_dns
from oddflow.data import defaults
from oddflow.data.incidents import Incident
from oddflow.evaluation.markdown import MarkdownTable, percent
from oddflow.events.flows import Flows
from oddflow.events.protocols.dns import Query
from oddflow.features.derive import Deriver
from oddflow.model.comparison import alerts
from oddflow.store import bundles
from oddflow.store.database import Database
from tests.support.following import incidents_of, judged
from tests.support.mocks import receiver
from tests.support.processes import Server, eventually, oddflow

SEED, KILLS = 100, 20
STEP_SECONDS, PEER = 120, "203.0.113.50"


@contextmanager
def _folder():
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def _following(folder, *options, logs="conn.log"):
    return Server("--follow", folder / logs, "--state", folder / "state", "--home", *HOME, *options)


def _hunt(log):
    printed = oddflow("hunt", log, "--home", *HOME, "--json").stdout
    return msgspec.json.Decoder(Incident).decode_lines(printed)


def follow_killed():
    table = MarkdownTable(
        "Background", "Flows", "Counted", "On top: `hunt`", "`--follow`", "Cases", "Never told", "Told twice"
    )
    for background in REPORTING:
        site, rng = compose(SEED, background), np.random.default_rng(SEED)
        flows = Flows.joined([site.baseline, site.day])
        flows = flows[np.argsort(flows.end, kind="stable")]  # as a sensor writes them
        with _folder() as folder, receiver(0) as (url, posts):
            for piece in flows.pieces(len(flows) // KILLS + 1):
                with _following(folder, "--webhook", url):
                    append_zeek(piece, folder / "conn.log")
                    time.sleep(rng.uniform(0, 2.5))
            with _following(folder, "--webhook", url) as server:
                judged(server, len(flows))
                time.sleep(3)
                eventually(lambda: server.metric("notifications_waiting") == 0)
                counted, incidents = judged(server, len(flows)), incidents_of(server)
                sent = [alert for post in posts for alert in post["alerts"]]
                # A case may since have been taken into another.
                told = {server.get(f"/v1/cases/{alert['case']['id']}")["id"] for alert in sent}
            found = [
                len(on_top(each, site.attacks).on_top) for each in (_hunt(folder / "conn.log"), incidents)
            ]
        cases, twice = notifying_cases(incidents), len(sent) - len({alert["fingerprint"] for alert in sent})
        table.add(background, f"{len(flows):,}", f"{counted:,}", *found, len(cases), len(cases - told), twice)
    return table


def follow_delay():
    table = MarkdownTable(
        *("Background", "History", "A beacon every minute, to an obscure name"),
        *("The same, to an address, with no DNS log", "A sweep of one address a minute"),
    )
    for background in REPORTING:
        for hours in (0, 12):
            site, rng, start = compose(SEED, background), np.random.default_rng(SEED), DAY_START + HOUR
            targets = [f"10.1.0.{octet}" for octet in range(110, 200)]
            beacon, sweep = (
                generated.beacon(rng, site.hosts[0], PEER, start, DAY_END, period=60, jitter=0.1),
                generated.sweep(rng, site.hosts[1], targets, start, period=60),
            )
            query = Query(start - 1, site.hosts[0], "10.1.0.1", "sync.qorvatel.com", (PEER,))
            trials = ([beacon], [query]), ([beacon, sweep], [])
            delays = (each for trial in trials for each in _delays(site, *trial, start, hours))
            table.add(background, f"{hours} hours", *delays)
    return table


def _delays(site, attacks, queries, start, hours):
    flows = Flows.joined([site.baseline, site.planted(attacks).day])
    flows, minutes = flows[flows.start >= start - hours * HOUR], {}
    with _folder() as folder:
        (logs := folder / "logs").mkdir()
        if queries:
            write_zeek_dns(queries, logs / "dns.log")
        with _following(folder, logs="logs") as server:
            written = np.zeros(len(flows), bool)
            for now in np.arange(start, start + 1.5 * HOUR, STEP_SECONDS):
                append_zeek(flows[(flows.end <= now) & ~written], logs / "conn.log")
                written = flows.end <= now
                judged(server, written.sum())
                for name in on_top(incidents_of(server, notify="true"), attacks).notifying:
                    minutes.setdefault(name, f"{(now - start) / 60:.0f} minutes")
                if len(minutes) == len(attacks):
                    break
    return [minutes.get(each.name, "over 90 minutes") for each in attacks]


def follow_speed(days=20):
    table = MarkdownTable("Command", "Flows a second", "CPU seconds", "Slowest probe", "Slowest listing")
    flows = Flows.joined([benign_day(number) for number in range(days)])
    with _folder() as folder:
        log, bundle = write_zeek(flows, folder / "conn.log"), folder / "site.bundle"
        oddflow("train", write_zeek(benign_day(0, seed=1), folder / "first.log"), "--out", bundle)
        for name, hunting, serving in (
            ("no model", (), ("--learn-hours", 1e6)),
            ("a model", ("--model", bundle), ("--model", bundle)),
        ):
            started, used = time.perf_counter(), _children_seconds()
            oddflow("hunt", log, "--home", *HOME, "--json", *hunting)
            rate = len(flows) / (time.perf_counter() - started)
            table.add(f"`hunt`, {name}", f"{rate:,.0f}", f"{_children_seconds() - used:.1f}", "", "")
            started, slowest = time.perf_counter(), {"/readyz": 0, "/v1/incidents?limit=50": 0}
            with Server("--follow", log, "--state", folder / name, "--home", *HOME, *serving) as server:
                while judged(server, 0) < len(flows):
                    for path in slowest:
                        slowest[path] = max(slowest[path], server.http.get(path).elapsed.total_seconds())
                    time.sleep(0.25)
                rate, used = len(flows) / (time.perf_counter() - started), sum(server.process.cpu_times()[:2])
            waits = (f"{1000 * seconds:.0f} ms" for seconds in slowest.values())
            table.add(f"`serve --follow`, {name}", f"{rate:,.0f}", f"{used:.1f}", *waits)
    return table


def follow_scale(days=10):
    table = MarkdownTable(
        "Seats", "Events", "CPU seconds", "A million events", "Peak MB", "MB at the end", "State, MB"
    )
    for size in (1.7, 17):
        with _folder() as folder:
            stories.nothing(folder / "logs", SEED, size, days)
            with Server("--follow", folder / "logs", "--state", folder / "state") as server:
                eventually(lambda: _has_caught_up(server), 3600)
                used, events = sum(server.process.cpu_times()[:4]), server.get("/v1/events", limit=0)["total"]
                figures = used, 1e6 * used / events, *_megabytes(server, folder)
                table.add(f"{300 * size:,.0f}", f"{events:,}", *(f"{each:,.0f}" for each in figures))
    return table


def _has_caught_up(server):
    time.sleep(1)
    flows = server.get("/v1/status")["flows"]
    return flows["count"] and not (flows["waiting"] or flows["followed"][0]["behind_bytes"])


def _megabytes(server, folder):
    """Of memory at its peak and now, and of the state."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    memory = (int(re.search(rf"{name}:\s*(\d+)", status)[1]) / 1024 for name in ("VmHWM", "VmRSS"))
    return *memory, sum(path.stat().st_size for path in (folder / "state").rglob("*")) / 2**20


def follow_month(days=30, attack_day=3, ruling_day=14):
    table = MarkdownTable(
        *("Days", "Rulings", "Peak MB", "MB at the end", "State, MB", "Of that, events"),
        *("Benign flows that alert", "Benign cases a day"),
        *("Bundles taken; refused", "The upload's flows that alert, on the worst day"),
    )
    rng, first, last = np.random.default_rng(SEED), START + (attack_day + 0.4) * DAY, START + days * DAY
    size = {"total": 3e8 * days, "pieces": 150 * days, "seconds": last - first, "port": 21}
    attacks = [
        generated.upload(rng, "10.1.0.104", "203.0.113.9", first, **size),
        generated.beacon(rng, "10.1.0.103", "198.51.100.7", first, last, period=120, jitter=0.3),
    ]
    # A day is written at once, so each training must fall due before its end.
    with _folder() as folder, _following(folder, "--learn-hours", 23) as server:
        month, told = _Month(server, folder, attacks), set()
        for since in range(0, days - 6, 7):
            week, before = [], len(told)
            numbers = range(since, since + 7 if since + 14 <= days else days)
            for number in numbers:
                benign = on_top(incidents_of(server, notify="true", status="open"), attacks).benign
                for incident in benign if number >= ruling_day else ():
                    server.label("normal", incident=incident.id)
                week += month.live(number)
                told |= notifying_cases(on_top(incidents_of(server, notify="true"), attacks).benign)
            alerted, scored, caught, taken = zip(*week, strict=True)
            table.add(
                f"{since + 1} to {numbers.stop}",
                "daily" if since >= ruling_day else "none",
                *(f"{each:.0f}" for each in _megabytes(server, folder)),
                f"{server.get('/v1/status')['events']['bytes'] / 2**20:.0f}",
                percent(sum(alerted) / sum(scored)),
                f"{(len(told) - before) / len(numbers):.1f}",
                f"{taken.count(True)}; {taken.count(False)}",
                percent(min(caught)),
            )
    return table


class _Month:
    def __init__(self, server, folder, attacks):
        self._server, self._folder, self._upload = server, folder, attacks[0].flows
        self._planted = Flows.joined([each.flows for each in attacks])
        self._deriver, self._written, self._attempt = Deriver(), 0, None

    def live(self, number):
        """If a bundle scored this day: its benign alerts and flows, the upload's share, and its training."""
        server, planted = self._server, self._planted[(self._planted.start - START) // DAY == number]
        flows = Flows.joined([benign_day(number), planted]).by_start()
        flagged = self._flagged_by_the_bundle_in_force(self._deriver.derive(flows))
        before = server.metric("records_total", verdict="anomaly")
        append_zeek(flows, self._folder / "conn.log")
        self._written += len(flows)
        judged(server, self._written)
        eventually(lambda: not server.get("/v1/model")["learning"]["training"], 600)
        earlier, self._attempt = self._attempt, server.get("/v1/model")["learning"]["last_attempt"]
        if flagged is None:
            return []
        is_planted, is_upload = (np.isin(flows.id, each.id) for each in (planted, self._upload))
        alerted = server.metric("records_total", verdict="anomaly") - before - flagged[is_planted].sum()
        caught = flagged[is_upload].mean() if is_upload.any() else 1
        taken = self._attempt["accepted"] if self._attempt != earlier else None
        return [(alerted, len(flows) - len(planted), caught, taken)]

    def _flagged_by_the_bundle_in_force(self, batch):
        if not (model := self._server.get("/v1/model")["id"]):
            return None
        with closing(Database(str(self._folder / "state"))) as database, database.transaction() as connection:
            return alerts(bundles.fetch(connection, model), batch, defaults.BUDGET)


def _children_seconds():
    return sum(os.times()[2:4])
