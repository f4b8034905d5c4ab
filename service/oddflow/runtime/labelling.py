"""What an analyst says: giving, previewing, listing and undoing labels."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple, TypeAlias

from oddflow.data.errors import NotFoundError, OddflowError, StorageError
from oddflow.data.logging import log
from oddflow.data.records import Record
from oddflow.data.verdicts import Ruling
from oddflow.runtime.queries import Queries
from oddflow.store.search import Filters
from oddflow.triage import drafting
from oddflow.triage.drafting import Terms
from oddflow.triage.labels import AddressSet, Label, about_label
from oddflow.triage.rulings import Rulings, Subject
from oddflow.triage.triage import Triage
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


class WholeCase(NamedTuple):
    id: str


class Peer(NamedTuple):
    text: str  # an address or a name, in its one spelling


@dataclass(frozen=True)
class LabelFilters:
    undone: bool = False  # whether those are listed too
    incident: str | None = None
    case: str | None = None
    peer: str | None = None
    label: Ruling | None = None
    in_force: bool | None = None
    text: str | None = None


class _Draft(NamedTuple):
    labels: list[Label]
    subjects: Sequence[Subject] = ()
    left_out: int = 0  # incidents of a case, which a colleague has ruled otherwise


Target: TypeAlias = str | WholeCase | Peer | Record  # a text is an incident's id
Seen: TypeAlias = str | Literal[False] | None  # the id of the ruling that the analyst saw


class Labelling:
    def __init__(self, queries: Queries) -> None:
        self._queries, self._sync, self._store = queries, queries.sync, queries.sync.store

    @property
    def _triage(self) -> Triage:
        return self._queries.engine().triage

    async def give(self, target: Target, terms: Terms, replaces: Seen = UNSTATED) -> LabelView:
        labels, subjects, _ = await self._draft(target, terms, replaces)

        def check(rulings: Rulings) -> None:
            for earlier in (each for each in rulings.in_force if each.peer and each.peer == labels[0].peer):
                if _is_in_the_way(earlier, terms, replaces, is_own=True):
                    raise ConflictError(earlier)
            for subject, current in zip(subjects, rulings.on(subjects), strict=True):
                if isinstance(target, WholeCase):
                    is_conflict = _is_in_the_way(current, terms, replaces)
                elif replaces is UNSTATED:
                    is_own = current and subject.incident.id in current.incidents
                    is_conflict = _is_in_the_way(current, terms, None, bool(is_own))
                else:
                    is_conflict = replaces != (current and current.id)
                if is_conflict:
                    raise ConflictError(current)

        await self._sync.call(self._store.put_labels, labels, self._alike(labels), check)
        return await self._applied(labels)

    async def undo(self, label_id: str) -> LabelView:
        await self._queries.catch_up()
        rulings = self._triage.rulings
        returning = rulings.plus(rulings.undoing(label_id)).beyond(rulings)
        if not (undone := await self._sync.call(self._store.undo_labels, label_id, self._alike(returning))):
            raise NotFoundError("no such feedback, or it is undone already")
        return await self._applied(undone)

    async def preview(self, target: Target, terms: Terms, replaces: Seen = UNSTATED) -> Preview:
        labels, _, kept = await self._draft(target, terms, replaces)
        before, alike, ids = self._triage.rulings, self._alike(labels), {each.id for each in labels}
        after, alone = before.plus(labels), Rulings(labels, before.space)
        replaced = [each.id for each in before.beyond(after)]
        found = await self._sync.call(
            self._queries.search.candidates, labels, alike, replaced, MOST_PREVIEWED
        )
        subjects = [each.subject for each in found]
        ruling, covering = await asyncio.to_thread(lambda: (after.on(subjects), alone.on(subjects)))
        ruled, reopened = [], 0
        for each, label, is_covered in zip(found, ruling, covering, strict=True):
            if (row := each.row) is None or row.replaced_by:
                continue
            if label and label.id in ids:
                ruled.append((row, each))
            kept += bool(is_covered and label and label.label != terms.ruling)
            reopened += row.label in replaced and not label
        ruled.sort(key=lambda pair: (-pair[0].severity, pair[0].id))
        summary = about_label(labels[0])
        if len(labels) > 1:
            summary = "For each incident of the case, it covers that host doing that with those peers."
            summary += " What many hosts do alike is covered for any host." * any(
                each.also_rules for each in labels
            )
        return Preview(
            items=await self._queries.views([each for _, each in ruled[:MOST_SHOWN]]),
            total=len(ruled),
            covers=covers_view(labels[0].cover),
            summary=summary,
            indicators=list(dict.fromkeys(peer for each in labels for peer in each.indicators)),
            open=sum(row.status == "open" for row, _ in ruled),
            records=sum(row.records for row, _ in ruled),
            reversed=sum(row.status not in ("open", terms.ruling) for row, _ in ruled),
            kept=kept,
            reopened=reopened,
            partial=len(found) >= MOST_PREVIEWED,
        )

    async def page(self, filters: LabelFilters, limit: int, offset: int) -> LabelPage:
        await self._queries.catch_up()
        rulings = self._triage.rulings
        in_force = {each.id for each in rulings.in_force}
        labels = [
            each
            for each in (rulings.given_on(filters.incident) if filters.incident else rulings.history.values())
            if (filters.undone or not each.undone)
            and all(
                getattr(filters, name) in (None, getattr(each, name)) for name in ("case", "peer", "label")
            )
            and filters.in_force in (None, each.id in in_force)
            and (not filters.text or _mentions(each, filters.text))
        ]
        labels.sort(key=lambda each: -each.created)
        return LabelPage(await self.views(labels[offset : offset + limit]), len(labels))

    async def with_history(self, incident_id: str) -> IncidentView:
        """The incident with the rulings given on it, and the one that it has from another."""
        [view] = await self._queries.views([await self._queries.find(incident_id)])
        rulings = self._triage.rulings
        labels = {label.id: label for label in rulings.given_on(view.id)}
        if view.feedback in rulings.history:
            labels[view.feedback] = rulings.history[view.feedback]
        view.rulings = await self.views(sorted(labels.values(), key=lambda label: -label.created))
        return view

    async def views(self, labels: Sequence[Label]) -> list[LabelView]:
        """While storage fails, their effects are unknown and show as none."""
        rulings, effects = self._triage.rulings, dict[str, tuple[int, int]]()
        parts = {label.id: [each.id for each in rulings.given_with(label.id)] for label in labels}
        if labels and not self._sync.failing:
            with suppress(StorageError):
                effects = await self._sync.call(
                    self._queries.search.label_effects, set(chain(*parts.values()))
                )
        in_force, views = {label.id for label in rulings.in_force}, []
        for label in labels:
            counts = [effects[each] for each in parts[label.id] if each in effects]
            overturned, incidents = (sum(each[at] for each in counts) for at in range(2))
            views.append(label_view(label, label.id in in_force, overturned, incidents))
        return views

    async def _draft(self, target: Target, terms: Terms, replaces: Seen) -> _Draft:
        home = self._store.home
        if isinstance(target, str):
            subject = (await self._queries.find(target)).subject
            return _Draft([drafting.label_on_incident(subject, terms, self._triage.space, home)], [subject])
        await self._queries.catch_up()
        if isinstance(target, Peer):
            found, _ = await self._sync.call(
                self._queries.search.page, Filters(text=target.text), MOST_PREVIEWED, 0
            )
            known = [each for each, *_ in found if target.text in (*each.peers, *each.names.values())]
            return _Draft([drafting.label_on_peer(target.text, known, terms, home)])
        if not isinstance(target, WholeCase):
            return _Draft([drafting.label_on_record(target, terms, self._triage.space, home)])
        case = await self._queries.find_case(target.id)
        everything = [
            each.subject for each in sorted(case.incidents, key=lambda each: -each.incident.severity)
        ]
        current = self._triage.rulings.on(everything)
        subjects = [
            each
            for each, label in zip(everything, current, strict=True)
            if not _is_in_the_way(label, terms, replaces)
        ]
        if not subjects:
            raise ConflictError(current[0])
        labels = drafting.labels_on_case(case.standing.id, subjects, terms, self._triage.space, home)
        return _Draft(labels, subjects, len(everything) - len(subjects))

    def _alike(self, labels: Sequence[Label]) -> list[str]:
        by_likeness = [each for each in labels if each.example and not each.cover.names_ends]
        return [held.group.id for held in self._triage.reached_by(by_likeness)]

    async def _applied(self, labels: Sequence[Label]) -> LabelView:
        self._triage.apply(labels)
        first = labels[0]
        log.info(
            "feedback undone" if first.undone else "feedback",
            id=first.id,
            label=first.label,
            author=first.author,
        )
        return (await self.views([first]))[0]


def _mentions(label: Label, text: str) -> bool:
    cover = label.cover
    ids, ends = (label.id, label.incident, label.case), (*cover.hosts, *cover.peers, *cover.either)
    words = (label.author, label.note, *label.names, *cover.behaviours[: 0 if label.peer else None])
    return text in ids or text in AddressSet(ends) or any(text in each.lower() for each in words if each)


def _is_in_the_way(current: Label | None, terms: Terms, seen: Seen, is_own: bool = False) -> bool:
    """Whether it is a colleague's, and would be reversed or replaced unseen."""
    if (
        current is None
        or current.author in (None, terms.author)
        or (seen and seen in (current.id, current.part_of))
    ):
        return False
    return is_own or current.label != terms.ruling
