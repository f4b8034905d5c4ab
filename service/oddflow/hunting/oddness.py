"""The record detector's part in a hunt: a p-value for each flow."""

from collections.abc import Iterable
from typing import Self

from oddflow.data.arrays import Floats
from oddflow.data.schema import SENSORS
from oddflow.events.flows import Flows
from oddflow.features.derive import Deriver
from oddflow.model.bundle import Bundle
from oddflow.model.scorer import Scorer

_ANY_BUDGET = 0.5  # only the p-values are used


class Oddness:
    def __init__(self, bundle: Bundle, deriver: Deriver | None = None) -> None:
        self.bundle, self._deriver = bundle, deriver or Deriver()
        self._scorer = Scorer(bundle.detectors[bundle.first_detector], _ANY_BUDGET, frozen=True)

    @classmethod
    def trained_on(cls, baseline: Iterable[Flows]) -> Self:
        from oddflow.model.training.fitting import Plan
        from oddflow.model.training.sample import Sample
        from oddflow.model.training.trainer import train

        deriver = Deriver()
        return cls(train(Sample(map(deriver.derive, baseline), seed=0), Plan()), deriver)

    def p_values(self, flows: Flows) -> Floats:
        self.bundle.check_sources([SENSORS[flows.sensor[0]]])
        rows = self.bundle.encoder.encode(self._deriver.derive(flows), self._scorer.detector.prototypes)[0]
        return self._scorer.score(rows).p_values
