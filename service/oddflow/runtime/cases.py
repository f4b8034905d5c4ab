"""Cases, as an analyst reads them and works on them."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec

from oddflow.cases.describing import in_words
from oddflow.data.cases import Case, HistoryEntry
from oddflow.data.incidents import moment
from oddflow.runtime.queries import Queries
from oddflow.store import case_history, case_search
from oddflow.store.case_history import Addition
from oddflow.store.search import Filters
from oddflow.triage.rulings import Rulings
from oddflow.triage.views import CasePage, IncidentView

CASE_INCIDENTS = 1000

Result = TypeVar("Result")


class CaseView(Case, kw_only=True):
    """Both lists are in order of time. Of more than 1,000 incidents, it has the worst."""

    incidents: list[IncidentView]
    history: list[HistoryEntry]


class Cases:
    def __init__(self, queries: Queries) -> None:
        self._queries, self._store = queries, queries.sync.store

    async def cases(
        self,
        filters: Filters,
        limit: int,
        offset: int,
        assignee: str | None = None,
        investigating: bool | None = None,
    ) -> CasePage:
        await self._queries.catch_up()
        conditions = case_search.conditions_of(
            await self._queries.with_wide(filters), assignee, investigating
        )
        return CasePage(*await self._read(case_search.page, conditions, limit, offset))

    async def case(self, case_id: str, most: int = CASE_INCIDENTS) -> CaseView:
        await self._queries.catch_up()
        case, worst, history, labels = await self._read(case_search.whole, case_id, most)
        worst.sort(key=lambda each: (each.incident.first_seen, each.incident.id))
        history += _rulings_on(labels, self._queries.engine().triage.rulings)
        history.sort(key=lambda each: each.time)
        return CaseView(
            **msgspec.structs.asdict(case),
            incidents=await self._queries.views(worst),
            history=[msgspec.structs.replace(each, summary=in_words(each)) for each in history],
        )

    async def work(self, case_id: str, author: str, note: str | None, changes: Mapping[str, Any]) -> CaseView:
        """`changes` are new values for fields of `Work`. One that changes nothing leaves no entry."""

        def write() -> None:
            with self._store.writing() as connection:
                case = case_search.resolve(connection, case_id)
                old = case_history.work_on(connection, [case])[case]
                new, additions = old._replace(**changes), []
                if new.assignee != old.assignee:
                    additions.append(Addition(case, "assignment", new.assignee, author))
                if new.investigating != old.investigating:
                    kind: Any = "investigation-started" if new.investigating else "investigation-ended"
                    additions.append(Addition(case, kind, None, author))
                if note:
                    additions.append(Addition(case, "note", note, author))
                case_history.add(connection, additions)

        await self._queries.sync.call(write)
        return await self.case(case_id)

    async def _read(self, query: Callable[..., Result], *arguments: Any) -> Result:
        def read() -> Result:
            with self._store.database.transaction() as connection:
                return query(connection, *arguments)

        return await self._queries.sync.call(read)


def _rulings_on(labels: Mapping[str, str | None], rulings: Rulings) -> list[HistoryEntry]:
    """Those that were given on these incidents, or that rule them. One on a whole case counts once."""
    given = [label for incident in labels for label in rulings.given_on(incident)]
    given += [rulings.history[each] for each in set(labels.values()) if each in rulings.history]
    entries = []
    for label in {each.part_of or each.id: each for each in given}.values():
        about: dict[str, Any] = {
            "ruling": label.label,
            "feedback": label.part_of or label.id,
            "incident": None if label.case else label.incident,
        }
        entries.append(HistoryEntry(moment(label.created), "ruling", label.author, label.note, **about))
        if label.undone:
            entries.append(HistoryEntry(moment(label.undone), "ruling-undone", **about))
    return entries
