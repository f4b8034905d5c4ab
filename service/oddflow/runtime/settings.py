"""How a running service is set up. It is passed whole to each worker process."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from oddflow.engine import Policy
from oddflow.runtime.state.location import default_state


@dataclass(frozen=True)
class Settings:
    model: Path
    policy: Policy = field(default_factory=Policy)
    state: str | None = field(default=None, repr=False)
    webhook: str | None = field(default=None, repr=False)
    shared_folder: Path | None = None  # with several workers: their counters, and the bundle in force
    home: Sequence[str] = ()
    public_url: str | None = None  # of the console, for the links in notifications

    @property
    def bundle_in_force(self) -> Path:
        """A replacement worker must load what the others serve, not what has since been put at `model`."""
        return self.shared_folder / "bundle" if self.shared_folder else self.model

    @property
    def database(self) -> str:
        """Where labels and incidents are kept."""
        return self.state or default_state(self.model)
