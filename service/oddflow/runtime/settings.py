"""How a running service is set up. It is passed whole to each worker process."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from oddflow.data import defaults
from oddflow.engine import Policy
from oddflow.runtime.notifying.receiver import ReceiverOptions
from oddflow.store.location import default_state


@dataclass(frozen=True)
class Settings:
    model: Path | None  # None: it starts with no bundle, and learns one
    policy: Policy = field(default_factory=Policy)
    state: str | None = field(default=None, repr=False)
    receivers: ReceiverOptions = field(default_factory=ReceiverOptions, repr=False)
    shared_folder: Path | None = None  # with several workers: their counters, and the given bundle
    public_url: str | None = None  # of the console, for the links in notifications
    silence_minutes: float = defaults.SILENCE_MINUTES
    follow: Sequence[Path] = ()
    mmdb: Sequence[Path] = ()
    lookup_urls: Sequence[str] = field(default=(), repr=False)  # each with `{}` for an address or a name
    learn: bool = False
    learn_hours: float = defaults.LEARN_HOURS
    home: Sequence[str] = ()
    site: Path | None = None
    incidents_per_day: float = defaults.INCIDENTS_PER_DAY
    partition: tuple[int, int] | None = None  # which of how many shares of the home hosts it hunts through
    events: str | None = field(default=None, repr=False)  # a folder or a URL
    event_folder: str = field(default="", repr=False)  # this state's own within that, once it is prepared
    keep_days: float = defaults.KEEP_DAYS
    keep_gb: float = defaults.KEEP_GB
    watches_drift: bool = True  # only the metrics and the console show it

    @property
    def given_bundle(self) -> Path | None:
        """A replacement worker must load what the others serve, not what has since been put at `model`."""
        return self.shared_folder / "bundle" if self.shared_folder and self.model else self.model

    @property
    def database(self) -> str:
        """Where labels and incidents are kept."""
        return self.state or default_state(self.model)

    @property
    def pipeline(self) -> str:
        """The name of its journal of events."""
        return "partition {} of {}".format(*self.partition) if self.partition else "main"
