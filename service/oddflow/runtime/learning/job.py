"""One training, in a process of its own. It reads the job from standard input, and prints the result."""

import math
import os
import sys
import threading
from collections.abc import Mapping

import msgspec
import numpy as np

from oddflow.data.arrays import Floats, Mask
from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.examples import all_under
from oddflow.data.kdd import LOGS
from oddflow.data.times import DAY, HOUR
from oddflow.data.truth import NORMAL, UNLABELLED
from oddflow.model.bundle import Bundle
from oddflow.model.comparison import alerts, compare
from oddflow.model.detectors import Options
from oddflow.model.training.fitting import Plan
from oddflow.model.training.sample import Sample
from oddflow.model.training.trainer import screened, train
from oddflow.runtime.learning.learner import LENGTH_BYTES, Result, TrainingJob
from oddflow.store.samples import SavedSample
from oddflow.triage.labels import Label, training_examples

# The last day is cut into stretches, and every fourth is held out, since neighbouring flows are near copies.
STRETCHES, HELD_OUT_EVERY = 96, 4
LEAST_FLOWS = 1000
MOST_OVER_BUDGET = 2.0  # however wide the error


def run(job: TrainingJob) -> Result:
    material, serving = (
        job.material,
        Bundle.from_bytes(job.serving, "the bundle in force") if job.serving else None,
    )
    try:
        drawn = material.draw(job.seed)
    except OddflowError as error:
        return Result(None, False, f"Training failed: {error}")
    kept = {incident: SavedSample.of(*each) for incident, each in drawn.attacks.items()}
    ordinary, starts = drawn.ordinary, drawn.ordinary.flows.start
    if len(starts) < LEAST_FLOWS:
        return Result(
            None, False, f"There are {len(starts):,} flows to learn from; it takes {LEAST_FLOWS:,}.", kept
        )
    # An attack that has only just begun is not yet a severe incident, so the last minutes are not learnt.
    settled, held_out = starts <= material.until - min(HOUR / 2, job.seconds / 20), _held_out(starts)
    labels = msgspec.json.decode(material.labels, type=list[Label])
    examples = all_under(LOGS, [each for each in training_examples(labels) if LOGS.accepts(each.source)])
    plan = Plan(job.detectors, job.budget, Options(job.seed), feedback=examples)
    try:
        bundle = _train(ordinary.take(settled & ~held_out).batch(), plan)
    except OddflowError as error:
        return Result(None, False, f"Training failed: {error}", kept)
    trained = f"Trained on {bundle.provenance.rows['sampled']:,} flows."
    if suspects := len(msgspec.json.decode(material.suspects, type=list[msgspec.Raw])):
        trained += f" Incidents whose flows were left out: {suspects:,}."
    accepted, reason = gate(
        serving, bundle, ordinary.take(held_out).batch(), material.attack_records(drawn, LOGS), job
    )
    return Result(bundle.content, accepted, f"{trained} {reason}" if accepted else reason, kept)


def gate(
    old: Bundle | None, new: Bundle, unseen: Batch, attacks: Mapping[str, Batch], job: TrainingJob
) -> tuple[bool, str]:
    """Whether the new bundle may take over, and why."""
    stretches = STRETCHES // HELD_OUT_EVERY
    if len(unseen) < max(stretches, 1 / job.budget):
        return False, f"Only {len(unseen):,} recent flows could be held out, too few to check the budget on."
    flagged = alerts(new, unseen, job.budget, job.detectors[0])
    # Alerts come in bursts, so the error is taken from how much the stretches differ.
    error = np.std([part.mean() for part in np.array_split(flagged, stretches)], ddof=1) / math.sqrt(
        stretches
    )
    rate = f"It alerts on {flagged.mean():.2%} of {len(unseen):,} recent flows that it has not seen"
    if flagged.mean() > min(job.budget + 2 * error, MOST_OVER_BUDGET * job.budget):
        return False, f"{rate}, which is over the budget of {job.budget:.2%}."
    if not old:
        return True, f"{rate}."
    if lost := compare(old, new, unseen[:0], attacks, job.budget, job.detectors[0]).lost:
        return False, f"It no longer catches what was ruled an attack: {', '.join(lost[:5])}."
    return True, f"{rate}, and loses no attack that was ruled one."


def _train(batch: Batch, plan: Plan) -> Bundle:
    """The hunter has vetted all but large bursts. A habit that was doubted too would alert for good."""
    sample = Sample([batch], plan.options.seed, ignore_labels=True)
    found = screened(sample, plan)
    rulings = np.where((found.rulings == UNLABELLED) & ~found.bursts, NORMAL, found.rulings)
    return train(sample, plan, screening=found._replace(rulings=rulings))


def _held_out(starts: Floats) -> Mask:
    recent = int((starts >= starts[-1] - DAY).sum())
    stretch = np.arange(recent) * STRETCHES // recent
    return np.append(np.zeros(len(starts) - recent, bool), stretch % HELD_OUT_EVERY == HELD_OUT_EVERY - 1)


def _end_with_the_service() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    length = int.from_bytes(sys.stdin.buffer.read(LENGTH_BYTES))
    given = msgspec.msgpack.decode(sys.stdin.buffer.read(length), type=TrainingJob)
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    sys.stdout.buffer.write(msgspec.msgpack.encode(run(given)))
