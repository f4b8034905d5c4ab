"""A pipeline that keeps its events and stores its incidents, without the service around it."""

from oddflow.runtime.learning.sample import Material
from oddflow.store.database import Database
from oddflow.store.event_files import EventFolder
from oddflow.store.event_keeping import EventKeeper
from oddflow.store.event_search import EventFilters, EventSearch
from oddflow.store.search import Search
from oddflow.store.store import Store
from oddflow.triage.encoded import EncodedSpace
from tests.support.hunts import small_pipeline, through


class KeptSite:
    def __init__(self, bundle, folder, events=None):
        self.database = Database(str(folder / "state"))
        self.database.prepare()
        self.store, self.folder = (
            Store(self.database, EncodedSpace(bundle)),
            EventFolder.within(events or str(folder), "events"),
        )
        self.keeper = EventKeeper(self.folder, "main", self.database.transaction, self.store.writing)
        self.pipeline = small_pipeline()
        self.pipeline.keep = self.keeper.add
        self.search, self._provisional = EventSearch(self.database, self.folder), {}

    def take(self, flows, queries=(), *events, to_database=False):
        reports, self._provisional, replaced = through(self.pipeline, flows, queries, *events).changes(
            self._provisional
        )
        with self.keeper.flushing(to_database) as list_files, self.store.writing() as connection:
            self.store.put_incidents(connection, reports, replaced)
            list_files(connection)
        return self

    def expire(self, days=30, size=1e12):
        self.keeper.expire(self.pipeline.clocks.running(), days, size)

    def events(self, incident=None, limit=100_000, offset=0, **filters):
        traces = incident and Search(self.database).traces([incident])
        return self.search.page(EventFilters(traces=traces, **filters), limit, offset)

    def material(self):
        return Material.stored(self.store, self.folder, float(self.pipeline.clocks.main["time"]))
