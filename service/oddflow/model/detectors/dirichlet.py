"""A mixture of Dirichlet distributions over proportions (Singh and Bouguila)."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from oddflow.data.arrays import Floats, Ints
from oddflow.model.detectors.base import Options, TrainingData
from oddflow.model.detectors.clustering import MIN_ROWS, SAMPLE_ROWS, assign, kmeans, means, members
from oddflow.model.detectors.compositions import centred, log_proportions
from oddflow.model.detectors.mixture import Mixture

COMPONENTS = 256
# The most that a component's alphas may sum to. Near-identical rows would push it without limit, and
# the tightest components would then call the least change an attack.
MAX_PRECISION = 3000.0


class Components(NamedTuple):
    weights: Floats
    alphas: Floats  # components x parts
    owner: Ints  # each row's likeliest component
    likelihoods: list[float]  # mean log-likelihood before each step


@dataclass(eq=False)
class DirichletMixture(Mixture):
    """k-means start, method of moments, then EM with Newton-Raphson steps; tiny components are pruned.

    A Dirichlet has one precision for all its parts, so it cannot be strict on one feature and lax on
    another.
    """

    @classmethod
    def fit(cls, data: TrainingData, options: Options) -> Self:
        rows = options.sample(data.normal, SAMPLE_ROWS)
        logs = log_proportions(rows)
        fitted = fit_dirichlets(logs, options.clusters or COMPONENTS, options, MAX_PRECISION)
        groups = members(rows, fitted.owner)
        kept = [fitted.owner[group[0]] for group in groups]
        weights, alphas = fitted.weights[kept], fitted.alphas[kept]
        for component, group in enumerate(groups):
            if fitted.owner[group[0]] != fitted.owner[group[-1]]:  # widened to MIN_ROWS distinct rows
                alphas[component] = _by_moments(np.exp(logs[group]), MAX_PRECISION)
        intercepts = np.log(weights / weights.sum()) - _log_beta(alphas)
        return cls(means(rows, groups), np.ascontiguousarray(alphas.T - 1), intercepts)

    @staticmethod
    def statistics(rows: Floats) -> Floats:
        return log_proportions(rows)


def fit_dirichlets(
    logs: Floats, components: int, options: Options, max_precision: float, steps: int = 15
) -> Components:
    """Fit a mixture to rows of log-proportions."""
    from scipy.special import logsumexp

    proportions = np.exp(logs)
    space = centred(logs) if options.start == "aitchison" else proportions.astype(np.float32)
    owner = assign(space, kmeans(space, components, options).cluster_centers_)
    started = np.flatnonzero(np.bincount(owner) >= MIN_ROWS)
    weights = np.bincount(owner)[started].astype(np.float64)
    alphas = np.array([_by_moments(proportions[owner == cluster], max_precision) for cluster in started])

    def expect(weights: Floats, alphas: Floats) -> tuple[Floats, float]:
        joint = logs @ (alphas - 1).T + (np.log(weights / weights.sum()) - _log_beta(alphas))
        total = logsumexp(joint, axis=1, keepdims=True)
        return np.exp(joint - total), float(total.mean())

    shares, likelihood = expect(weights, alphas)
    likelihoods = [likelihood]
    for _ in range(steps):
        weights = shares.sum(axis=0) + 1e-300
        alphas = _newton_step(alphas, shares.T @ logs / weights[:, None], max_precision)
        # Prune tiny components, unless that would cost more likelihood than this step gained.
        large = weights >= MIN_ROWS
        shares, likelihood = expect(weights[large], alphas[large])
        if likelihood >= likelihoods[-1] or large.all():
            weights, alphas = weights[large], alphas[large]
        else:
            shares, likelihood = expect(weights, alphas)
        likelihoods.append(likelihood)
        if likelihood - likelihoods[-2] < 1e-6:
            break
    return Components(weights / weights.sum(), alphas, shares.argmax(axis=1), likelihoods)


def _log_beta(alphas: Floats) -> Floats:
    from scipy.special import gammaln

    return np.asarray(gammaln(alphas).sum(axis=1) - gammaln(alphas.sum(axis=1)))


def _by_moments(proportions: Floats, max_precision: float) -> Floats:
    mean = proportions.mean(axis=0)
    precision = (mean * (1 - mean)).sum() / (proportions.var(axis=0).sum() + 1e-300) - 1
    return np.asarray(mean * np.clip(precision, 1e-3, max_precision))


def _newton_step(alphas: Floats, mean_logs: Floats, max_precision: float) -> Floats:
    """One Newton-Raphson step for each component, halved until it is valid and no worse."""
    from scipy.special import digamma, polygamma

    def objective(alphas: Floats) -> Floats:
        return np.asarray((alphas * mean_logs).sum(axis=1) - _log_beta(alphas))

    precision = alphas.sum(axis=1, keepdims=True)
    gradient = digamma(precision) - digamma(alphas) + mean_logs
    # The Hessian is diagonal plus a constant, so it inverts in linear time.
    diagonal = polygamma(1, alphas)
    shared = (gradient / diagonal).sum(axis=1, keepdims=True) / (
        (1 / diagonal).sum(axis=1, keepdims=True) - 1 / polygamma(1, precision)
    )
    step = (gradient - shared) / diagonal
    best, value = alphas, objective(alphas)
    for halvings in range(12):
        trial = np.maximum(alphas + step / 2**halvings, alphas / 10)
        trial *= np.minimum(1, max_precision / trial.sum(axis=1, keepdims=True))
        trial_value = objective(trial)
        best = np.where((trial_value > value)[:, None], trial, best)
        value = np.maximum(value, trial_value)
    return best
