"""Records with chosen addresses, and a worker's triage and store without the server around them."""

import asyncio
from contextlib import suppress

from oddflow.data.cases import TELLING, Lead
from oddflow.data.errors import StorageError
from oddflow.data.incidents import Evidence, Incident, moment
from oddflow.data.records import convert_record
from oddflow.engine import Engine, Policy
from oddflow.hunting.behaviours import kinds_of
from oddflow.hunting.hunter import Report, Rules
from oddflow.identity.machines import machine_of
from oddflow.pipeline.pipeline import Pipeline
from oddflow.runtime.cases import Cases
from oddflow.runtime.flows.status import StoredStatus
from oddflow.runtime.labelling import Labelling
from oddflow.runtime.queries import Queries
from oddflow.runtime.settings import Settings
from oddflow.runtime.sync import StateSync
from oddflow.store import outbox
from oddflow.store.database import Database
from oddflow.store.event_files import EventFolder
from oddflow.store.journal import PROGRESS, Progress
from oddflow.store.search import Filters
from oddflow.store.store import Store
from oddflow.triage.drafting import Terms
from oddflow.triage.findings import finding_of
from tests.support.traffic import batch_of

START = 1_704_067_200  # of 2024
HOST, SERVER, OUTSIDER = "10.0.8.5", "10.0.8.80", "203.0.113.66"


def sent(record, source=OUTSIDER, destination=SERVER, port=80, time=START, **changes):
    context = {"time": time, "src_ip": source, "dst_ip": destination, "dst_port": port}
    return {**record, **changes, "context": context}


def judge(engine, record):
    return judge_all(engine, [record])[0]


def judge_all(engine, records):
    return engine.judge(batch_of(records))


def rule(engine, target, ruling, **terms):
    """On a group, by its id, or on a record."""
    triage = engine.triage
    target = triage.groups.get(target) if isinstance(target, str) else convert_record(target)
    triage.apply([label := triage.draft(target, ruling, **terms)])
    return label


def hunted(number=1, start=START, seconds=3600, **fields):
    """An incident as the hunter would give it."""
    usual = {
        "id": f"i-{number:012x}",
        "severity": 8.0,
        "notify": False,
        "behaviours": ["beacon"],
        "records": 60,
        "host": HOST,
        "peers": [OUTSIDER],
        "ports": [443],
        "protocol": "tcp",
        "direction": "outbound",
        "summary": "It calls home.",
        "first_seen": moment(start),
        "last_seen": moment(start + seconds),
    }
    incident = Incident(**usual | fields)
    incident.evidence = [Evidence(each, incident.severity, incident.summary) for each in incident.behaviours]
    return incident


def report_of(incident, **lead):
    usual = {
        "id": incident.id,
        "machine": machine_of(incident),
        "first": incident.first_seen.timestamp(),
        "last": incident.last_seen.timestamp(),
        "alarm": incident.severity,
        "kinds": kinds_of((each, incident.severity) for each in incident.behaviours),
        "is_telling": incident.severity >= TELLING,
    }
    return Report(incident, Lead(**usual | lead))


class Worker:
    def __init__(self, bundle, state, notifies=True):
        self.engine, self.database = Engine(bundle, Policy(frozen=True)), Database(str(state))
        self.database.prepare()
        self.store = Store(self.database, self.engine.triage.space, notifies=notifies)
        self.store.open()
        self.sync, self.pipeline, self._revision = (
            StateSync(self.store),
            Pipeline(Rules(conversations=16_384)),
            0,
        )
        self._provisional = {}
        self.queries = Queries(
            self.sync, EventFolder("/nonexistent"), lambda: self.engine, self.exchange, False
        )
        self.labelling = Labelling(self.queries)
        asyncio.run(self.exchange())

    async def exchange(self):
        """It then does the owner's part too."""
        with suppress(StorageError):
            await self.sync.exchange(self.engine.triage)
            self.pipeline.rules.rulings.update(self.queries.search.rulings())
            totals, self._revision = self.store.alerts_since(self._revision)
            self.pipeline.add_alerts([finding_of(total, self.store.home) for total in totals])
            reports, self._provisional, replaced = self.pipeline.changes(self._provisional)
            with self.store.writing() as connection:
                self.store.put_incidents(connection, reports, replaced)

    def judge(self, records):
        verdicts = judge_all(self.engine, records)
        asyncio.run(self.exchange())
        return verdicts

    def hunt(self, *incidents, replaced=None, **lead):
        with self.store.writing() as connection:
            self.store.put_incidents(
                connection, [report_of(each, **lead) for each in incidents], replaced or {}
            )

    def rule(self, incident, ruling, **terms):
        return asyncio.run(self.labelling.give(incident, Terms(ruling, **terms)))

    def undo(self, label):
        return asyncio.run(self.labelling.undo(label.id))

    def incident(self, incident):
        return asyncio.run(self.labelling.with_history(incident))

    def incidents(self, limit=5000, offset=0, **filters):
        return asyncio.run(self.queries.incidents(Filters(**filters), limit, offset)).items

    def ids(self, **filters):
        return [each.id for each in self.incidents(**filters)]

    def cases(self, **filters):
        return asyncio.run(Cases(self.queries).cases(Filters(**filters), 5000, 0)).items

    def case(self, case):
        return asyncio.run(Cases(self.queries).case(case))

    def threshold(self):
        with self.store.writing() as connection:
            PROGRESS.put(connection, "main", Progress(day=max(self.pipeline.hunter.day.number, 0)))
        return StoredStatus.read(self.database, Settings(None)).threshold

    def waiting(self):
        with self.database.transaction() as connection:
            return sum(outbox.waiting(connection).values())
