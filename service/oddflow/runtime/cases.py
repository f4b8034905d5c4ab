"""Cases, as an analyst reads them and works on them."""

import asyncio

import msgspec

from oddflow.runtime.queries import Queries, described
from oddflow.store.search import Filters
from oddflow.triage.views import (
    CasePage,
    CaseView,
)

CASE_INCIDENTS = 1000


class Cases:
    def __init__(self, queries: Queries) -> None:
        self._queries = queries

    async def cases(self, filters: Filters, limit: int, offset: int) -> CasePage:
        await self._queries.catch_up()
        found, total = await self._queries.sync.call(
            self._queries.search.cases, await self._queries.with_wide(filters), limit, offset
        )
        return CasePage(await asyncio.to_thread(list, map(described, found)), total)

    async def case(self, case_id: str) -> CaseView:
        await self._queries.catch_up()
        found = await self._queries.find_case(case_id)
        worst_first = sorted(
            found.incidents, key=lambda each: (not (each.row and each.row.notify), -each.incident.severity)
        )
        shown = sorted(
            worst_first[:CASE_INCIDENTS], key=lambda each: (each.incident.first_seen, each.incident.id)
        )
        return CaseView(
            **msgspec.structs.asdict(described(found)), incidents=await self._queries.views(shown)
        )
