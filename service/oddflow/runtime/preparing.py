"""What is done once, before any worker starts."""

import math
from contextlib import closing
from functools import cache
from itertools import permutations

from oddflow.data import defaults
from oddflow.data.errors import OddflowError
from oddflow.engine import Policy
from oddflow.events.home import Home
from oddflow.hunting.budget import check_budget
from oddflow.model.bundle import Bundle
from oddflow.model.detectors import DETECTORS, check_name
from oddflow.runtime.settings import Settings
from oddflow.runtime.state.database import Database
from oddflow.runtime.state.store import Store
from oddflow.runtime.warming import warm_up
from oddflow.runtime.webhook import check_url
from oddflow.triage.encoded import EncodedSpace


def prepare(settings: Settings) -> Bundle | None:
    """Refuse bad settings, make the tables, and compile the kernels. Returns the given bundle."""
    _check(settings)
    bundle = Bundle.load(settings.model) if settings.model else None
    with closing(Database(settings.database)) as database:
        database.prepare()
        Store(database, EncodedSpace(bundle or stand_in()), settings.home).open()
    warmed(bundle, settings.policy)
    return bundle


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
    for url, option in ((settings.webhook, "--webhook"), (settings.public_url, "--public-url")):
        if url:
            check_url(url, option)
    Home(settings.home)
    check_budget(settings.incidents_per_day)
    if not 0 < settings.learn_hours < math.inf:
        raise OddflowError(f"--learn-hours takes a number above 0; got {settings.learn_hours:g}")
    for name in (
        (settings.policy.detector or defaults.DETECTOR, *settings.policy.shadows) if settings.learn else ()
    ):
        check_name(name, DETECTORS)
    paths = [path.resolve() for path in settings.follow]
    for inner, outer in permutations(paths, 2):
        if inner.is_relative_to(outer):
            raise OddflowError(f"--follow {outer} takes in {inner} already, whose flows would count twice")
