"""Anomaly detectors. They know arrays of encoded rows and nothing else."""

from collections.abc import Iterable

from oddflow.data.errors import OddflowError
from oddflow.model.detectors.base import Detector, Options, TrainingData
from oddflow.model.detectors.default import Default
from oddflow.model.detectors.dirichlet import DirichletMixture
from oddflow.model.detectors.distance_outlier import DistanceOutlier
from oddflow.model.detectors.em import GaussianMixture
from oddflow.model.detectors.fixed_width import FixedWidth
from oddflow.model.detectors.kmeans import AitchisonKMeans, ImprovedKMeans, KMeans
from oddflow.model.detectors.kmedoids import KMedoids

__all__ = ["DETECTORS", "Detector", "Options", "TrainingData", "check_name"]

DETECTORS: dict[str, type[Detector]] = {
    "default": Default,
    "fixed-width": FixedWidth,
    "kmeans": KMeans,
    "kmeans-improved": ImprovedKMeans,
    "kmeans-aitchison": AitchisonKMeans,
    "kmedoids": KMedoids,
    "em": GaussianMixture,
    "dirichlet": DirichletMixture,
    "distance-outlier": DistanceOutlier,
}


def check_name(name: str, available: Iterable[str]) -> None:
    if name not in available:
        raise OddflowError(f"no detector named {name[:64]!r}; available: {', '.join(available)}")
