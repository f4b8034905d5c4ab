"""Labels as entries for a site file."""

from collections.abc import Iterable

from oddflow.data.incidents import moment
from oddflow.data.words import listed
from oddflow.site_file.entries import Allow
from oddflow.site_file.suggesting import Suggestion
from oddflow.site_file.writing import as_toml, can_name
from oddflow.triage.labels import Cover, Label


def as_entries(labels: Iterable[Label]) -> list[Suggestion]:
    """A label that no entry can stand for has only its sentence."""
    found = []
    for label in (each for each in labels if not (each.draw or each.is_synthetic)):
        who = f" by {label.author}" * bool(label.author)
        given = f"{label.id}, ruled {label.label}{who} on {moment(label.created):%Y-%m-%d}."
        if allow := _allow_for(label):
            found.append(Suggestion(given, as_toml(allow)))
        elif label.indicators:
            found.append(Suggestion(f"{given} For a file of indicators: {listed(label.indicators, 99)}.", ""))
        else:
            found.append(Suggestion(f"{given} No entry can say what it covers.", ""))
    return found


def _allow_for(label: Label) -> Allow | None:
    cover = Cover(peers=(label.peer,), behaviours=()) if label.peer else label.cover
    peers = cover.domains or (label.names if label.lists_peers else ()) or cover.peers
    is_by_likeness = label.example and not (cover.hosts or cover.peers)
    if (
        label.label == "attack"
        or cover.either
        or is_by_likeness
        or not all(map(can_name, (*cover.hosts, *peers)))
    ):
        return None
    expires = moment(label.expires) if label.expires else None
    return Allow(
        cover.hosts, peers, cover.ports, cover.behaviours, (label.note or "").strip() or None, expires
    )
