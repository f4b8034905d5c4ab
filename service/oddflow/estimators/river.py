"""An anomaly detector for river."""

import warnings
from typing import Any

from river import base

from oddflow.api import Model
from oddflow.data import defaults
from oddflow.data.errors import OddflowError
from oddflow.data.fields import absent, find_fields
from oddflow.data.values import EMPTY


class RiverDetector(base.AnomalyDetector):
    """A `Model` as a river estimator. Without a bundle, it trains one on the start of the stream.

    As is river's habit, a feature may be absent from any record, and one that training did not have is
    ignored. Its weakness: whatever is common in the warm-up counts as normal from then on.

    Parameters
    ----------
    bundle
        The path of a bundle, or None to train on the stream's own features.
    warm_up
        Without a bundle, how many records to train on. Until then, every score is 0.
    detector
        Which detector scores.
    frozen
        Whether to stop adapting once there is a bundle.
    seed
        The same seed and stream give the same scores.

    Examples
    --------
    >>> detector = RiverDetector(warm_up=200)
    >>> for number in range(200):
    ...     detector.learn_one({"bytes": 500 + number % 90, "packets": 5 + number % 3})
    >>> detector.score_one({"bytes": 90_000, "packets": 1}) > detector.score_one({"bytes": 550, "packets": 6})
    True
    """

    def __init__(
        self,
        bundle: str | None = None,
        warm_up: int = 500,
        detector: str = defaults.DETECTOR,
        frozen: bool = False,
        seed: int = 0,
    ) -> None:
        self.bundle, self.warm_up, self.detector, self.frozen, self.seed = (
            bundle,
            warm_up,
            detector,
            frozen,
            seed,
        )
        self.model = Model.load(bundle, detector=detector, frozen=frozen) if bundle else None
        self._first: list[dict[str, Any]] = []

    def score_one(self, x: dict[Any, Any]) -> float:
        return self.model.score_one(_completed(x, self.model)) if self.model else 0.0

    def learn_one(self, x: dict[Any, Any]) -> None:
        if self.model:
            self.model.learn_one(_completed(x, self.model))
            return
        self._first.append({str(name): value for name, value in x.items() if name != "label"})
        if len(self._first) >= self.warm_up:
            self._train()

    def _train(self) -> None:
        first, self._first = self._first, []
        names = sorted({name for record in first for name in record})
        records = [{name: record.get(name) for name in names} for record in first]
        try:
            trained = Model.train(records, detectors=[self.detector], seed=self.seed, table=True)
        except OddflowError as error:
            warnings.warn(f"the warm-up starts again: {error}", stacklevel=3)
        else:
            self.model = Model(trained.bundle, frozen=self.frozen)


def _completed(x: dict[Any, Any], model: Model) -> dict[str, Any]:
    schema = model.bundle.schema
    if all(map(x.__contains__, schema.names)):
        return x
    given = {str(name): value for name, value in x.items()}
    found = find_fields(tuple(given), schema)
    return {name: None if name in schema.numeric_names else EMPTY for name in absent(found, schema)} | given
