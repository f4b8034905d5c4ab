"""Where records are compared: the bundle's encoding, untouched by online adaptation."""

from collections.abc import Sequence

import numpy as np

from oddflow.data.arrays import Floats, kernel
from oddflow.data.batch import Batch
from oddflow.data.examples import all_under, under
from oddflow.data.records import Record
from oddflow.model.bundle import Bundle
from oddflow.model.encoding import Encoder
from oddflow.model.nearest import nearest

# A group's squared radius is a share of its squared distance from normal traffic, within these bounds.
# Far out, a flood's variations belong together. Close in, small differences decide.
REACH_SHARE = 1.0
LEAST_REACH = 6.0
MOST_REACH = 40.0


class EncodedSpace:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.detector = bundle.detectors[bundle.first_detector].detector
        self.width = bundle.encoder.width
        self.scales = _scales(bundle.encoder)

    def holds(self, record: Record) -> bool:
        return under(self.bundle.schema, record) is not None

    def encode(self, records: Sequence[Record]) -> Floats:
        """The space must hold them."""
        batch = Batch.of(all_under(self.bundle.schema, records), (), self.bundle.schema)
        return self.bundle.encoder.encode(batch, self.detector.prototypes)[0]

    def reach(self, record: Record) -> float:
        return self.reach_of(self.encode([record]))

    def reach_of(self, rows: Floats) -> float:
        """Of one encoded record."""
        return reach_at(nearest(rows, self.detector.table)[0].item())


def _scales(encoder: Encoder) -> dict[str, float]:
    """Each feature's weight. A category's is that of its first value."""
    first_columns = np.unique(encoder.feature_of, return_index=True)[1]
    return dict(zip(encoder.schema.encoded_names, encoder.weights[first_columns].tolist(), strict=True))


@kernel
def reach_at(distance_from_normal: float) -> float:
    return float(np.float32(min(max(REACH_SHARE * distance_from_normal, LEAST_REACH), MOST_REACH)))
