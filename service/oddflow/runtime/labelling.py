"""What an analyst says: giving, previewing, listing and undoing labels."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from oddflow.data.errors import NotFoundError, OddflowError, StorageError
from oddflow.data.logging import log
from oddflow.data.records import Record
from oddflow.runtime.queries import Queries
from oddflow.store.rows import StoredIncident
from oddflow.triage import drafting
from oddflow.triage.drafting import Terms
from oddflow.triage.labels import Label, about_label
from oddflow.triage.rulings import Rulings
from oddflow.triage.views import IncidentView, LabelPage, LabelView, Preview, covers_view, label_view

MOST_PREVIEWED, MOST_SHOWN = 1000, 20  # incidents
UNSTATED: Literal[False] = False  # the caller did not say which ruling it saw


class ConflictError(OddflowError):
    """The incident's ruling is not the one that the analyst saw."""

    def __init__(self, current: Label | None) -> None:
        if current:
            ruling = "normal" if current.label == "normal" else "an attack"
            problem = f"{current.author or 'somebody'} ruled this {ruling}"
            super().__init__(f'{problem}; to rule over that, send "replaces": "{current.id}"')
        else:
            super().__init__('the ruling that you saw no longer holds; to go on, send "replaces": null')
        self.current = current


class Labelling:
    def __init__(self, queries: Queries) -> None:
        self._queries, self._sync, self._store = queries, queries.sync, queries.sync.store

    async def give(
        self, target: str | Record, terms: Terms, replaces: str | Literal[False] | None = UNSTATED
    ) -> LabelView:
        """On an incident, by its id, or on a record."""
        label, found = await self._draft(target, terms)

        def check(rulings: Rulings) -> None:
            current = rulings.on([found[:2]])[0] if found else None
            if replaces is UNSTATED:
                if current and current.author not in (None, label.author) and _overrules(label, current):
                    raise ConflictError(current)
            elif found and replaces != (current and current.id):
                raise ConflictError(current)

        await self._sync.call(self._store.put_label, label, check)
        return await self._applied(label)

    async def undo(self, label_id: str) -> LabelView:
        await self._queries.catch_up()
        undone = await self._sync.call(self._store.undo_label, label_id)
        if undone is None:
            raise NotFoundError("no such feedback, or it is undone already")
        return await self._applied(undone)

    async def preview(self, target: str | Record, terms: Terms) -> Preview:
        label, _ = await self._draft(target, terms)
        rulings = self._queries.engine().triage.rulings

        def ruled_by_it() -> tuple[list[StoredIncident], bool]:
            candidates = self._queries.search.candidates(label, MOST_PREVIEWED)
            labels = rulings.plus([label]).on([each[:2] for each in candidates])
            ruled = [each for each, its in zip(candidates, labels, strict=True) if its is label]
            return ruled, len(candidates) >= MOST_PREVIEWED

        ruled, is_partial = await self._sync.call(ruled_by_it)
        rows = {each.row.id: (each.row, each) for each in ruled if each.row and not each.row.replaced_by}
        worst_first = sorted(rows.values(), key=lambda pair: (-pair[0].severity, pair[0].id))
        return Preview(
            await self._queries.views([each for _, each in worst_first[:MOST_SHOWN]]),
            len(rows),
            covers_view(label.cover),
            about_label(label),
            sum(row.status == "open" for row, _ in worst_first),
            sum(row.records for row, _ in worst_first),
            is_partial,
        )

    async def page(self, undone: bool, incident_id: str | None, limit: int, offset: int) -> LabelPage:
        await self._queries.catch_up()
        rulings = self._queries.engine().triage.rulings
        given = rulings.given_on(incident_id) if incident_id else rulings.history.values()
        labels = sorted((each for each in given if undone or not each.undone), key=lambda each: -each.created)
        return LabelPage(await self.views(labels[offset : offset + limit]), len(labels))

    async def with_history(self, incident_id: str) -> IncidentView:
        """The incident with the rulings given on it, and the one that it has from another."""
        [view] = await self._queries.views([await self._queries.find(incident_id)])
        rulings = self._queries.engine().triage.rulings
        labels = {label.id: label for label in rulings.given_on(view.id)}
        if view.feedback in rulings.history:
            labels[view.feedback] = rulings.history[view.feedback]
        view.rulings = await self.views(sorted(labels.values(), key=lambda label: -label.created))
        return view

    async def views(self, labels: Sequence[Label]) -> list[LabelView]:
        """While storage fails, their effects are unknown and show as none."""
        effects: dict[str, tuple[int, int]] = {}
        if labels and not self._sync.failing:
            with suppress(StorageError):
                effects = await self._sync.call(
                    self._queries.search.label_effects, [each.id for each in labels]
                )
        in_force = {label.id for label in self._queries.engine().triage.labels}
        return [label_view(label, label.id in in_force, *effects.get(label.id, (0, 0))) for label in labels]

    async def _draft(self, target: str | Record, terms: Terms) -> tuple[Label, StoredIncident | None]:
        home = self._store.home
        if not isinstance(target, str):
            await self._queries.catch_up()
            return drafting.label_on_record(target, terms, self._queries.engine().triage.space, home), None
        found = await self._queries.find(target)
        space = self._queries.engine().triage.space
        return drafting.label_on_incident(found.incident, found.total, terms, space, home), found

    async def _applied(self, label: Label) -> LabelView:
        self._queries.engine().triage.apply([label])
        event = "feedback undone" if label.undone else "feedback"
        log.info(event, id=label.id, label=label.label, author=label.author)
        return (await self.views([label]))[0]


def _overrules(label: Label, current: Label) -> bool:
    """Agreeing with a ruling that was given on another incident takes nothing from it."""
    return label.label != current.label or label.incident in current.incidents
