"""The kept events, as an analyst asks for them."""

from dataclasses import replace

from oddflow.runtime.queries import Queries
from oddflow.store.event_search import EventFilters, EventPage


class Evidence:
    def __init__(self, queries: Queries) -> None:
        self._queries = queries

    async def events(
        self, filters: EventFilters, incident_id: str | None, case_id: str | None, limit: int, offset: int
    ) -> EventPage:
        await self._queries.catch_up()
        ids = (
            None
            if case_id is None
            else {each.incident.id for each in (await self._queries.find_case(case_id)).incidents}
        )
        if incident_id is not None:
            own = {(await self._queries.find(incident_id)).incident.id}
            ids = own if ids is None else own & ids
        if ids is not None:
            filters = replace(filters, traces=await self._queries.sync.call(self._queries.search.traces, ids))
        async with self._queries.searching:
            return await self._queries.sync.call(self._queries.event_search.page, filters, limit, offset)
