"""What is done once, before any worker starts."""

import math
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import permutations

from oddflow.cases.budget import check_budget
from oddflow.data import defaults
from oddflow.data.errors import OddflowError
from oddflow.data.logging import log
from oddflow.engine import Policy
from oddflow.events.home import Home
from oddflow.identity.peers import Directory
from oddflow.model.bundle import Bundle
from oddflow.model.detectors import DETECTORS, check_name
from oddflow.runtime.lookups import check_lookup_url
from oddflow.runtime.notifying.configuring import receivers_from
from oddflow.runtime.notifying.webhook import checked_url
from oddflow.runtime.settings import Settings
from oddflow.runtime.warming import warm_up
from oddflow.site_file.reading import read_site_file
from oddflow.store.database import Database
from oddflow.store.event_files import EventFolder, folder_name
from oddflow.store.location import is_url, local_folder
from oddflow.store.store import Store
from oddflow.triage.encoded import EncodedSpace


def prepare(settings: Settings) -> tuple[Settings, Bundle | None]:
    """Refuse bad settings, make the tables and the folder of events, and compile the kernels.

    Returns the settings for a worker, and the given bundle.
    """
    _check(settings)
    home = [*settings.home, *(read_site_file(settings.site).entries.home if settings.site else ())]
    bundle = Bundle.load(settings.model) if settings.model else None
    with closing(Database(settings.database)) as database:
        database.prepare()
        (store := Store(database, EncodedSpace(bundle or stand_in()), home)).open()
        with store.writing() as connection:
            name = folder_name(connection)
    if is_url(settings.database) and not settings.events:
        log.warning("events are kept on this machine; give all that share the state one --events")
    folder = EventFolder.within(settings.events or str(local_folder(settings.database) / "events"), name)
    warmed(bundle, settings.policy)
    return replace(settings, event_folder=folder.location), bundle


@cache
def stand_in() -> Bundle:
    """Until a bundle is learnt, labels and metrics still need an engine. That one scores nothing."""
    return Bundle.load(defaults.shipped_bundle())


def warmed(serving: Bundle | None, policy: Policy) -> tuple[Bundle, Policy]:
    """What to make an engine of, with its kernels loaded."""
    bundle, policy = (serving, policy) if serving else (stand_in(), Policy(budget=policy.budget))
    warm_up(bundle, policy)
    return bundle, policy


def _check(settings: Settings) -> None:
    receivers_from(settings.receivers)
    if settings.public_url:
        checked_url(settings.public_url, "--public-url")
    for url in settings.lookup_urls:
        check_lookup_url(url)
    if not 0 <= settings.silence_minutes < math.inf:
        raise OddflowError(f"--silence-minutes takes a number from 0; got {settings.silence_minutes:g}")
    Home(settings.home)
    check_budget(settings.incidents_per_day)
    Directory(settings.mmdb)
    amounts = {
        "learn-hours": settings.learn_hours,
        "keep-days": settings.keep_days,
        "keep-gb": settings.keep_gb,
    }
    for option, amount in amounts.items():
        if not 0 < amount < math.inf:
            raise OddflowError(f"--{option} takes a number above 0; got {amount:g}")
    for name in (
        (settings.policy.detector or defaults.DETECTOR, *settings.policy.shadows) if settings.learn else ()
    ):
        check_name(name, DETECTORS)
    paths = [path.resolve() for path in settings.follow]
    for inner, outer in permutations(paths, 2):
        if inner.is_relative_to(outer):
            raise OddflowError(f"--follow {outer} takes in {inner} already, whose flows would count twice")
