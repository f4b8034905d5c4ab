"""Starts a training when one is due, in another process, and puts its bundle in force if that passed."""

import asyncio
import os
import sys
import time
from contextlib import suppress

import msgspec
import sqlalchemy as sql

from oddflow.data import defaults
from oddflow.data.incidents import moment
from oddflow.data.logging import log
from oddflow.data.times import HOUR
from oddflow.model.bundle import Bundle
from oddflow.runtime.background import AFTER_FAULT_SECONDS
from oddflow.runtime.learning.models import Models
from oddflow.runtime.learning.sample import Material
from oddflow.runtime.learning.schedule import RETRY_HOURS, Attempt, change_schedule, next_due, schedule_in
from oddflow.runtime.settings import Settings
from oddflow.runtime.sync import StateSync
from oddflow.store.samples import ATTACK_SAMPLES, EARLIER_SAMPLE, SavedSample

LENGTH_BYTES = 8
LONGEST_SECONDS = 3600
NICENESS = 10  # scoring comes first


class TrainingJob(msgspec.Struct):
    material: Material
    seconds: float  # of traffic so far
    serving: bytes | None
    detectors: list[str]  # the first decides
    budget: float
    seed: int


class Result(msgspec.Struct):
    bundle: bytes | None
    accepted: bool
    reason: str
    attacks: dict[str, SavedSample] | None = None  # to keep for the next


class Learner:
    """Only the journal's owner calls it."""

    def __init__(self, settings: Settings, sync: StateSync, models: Models) -> None:
        self._settings, self._sync, self._models = settings, sync, models
        self._task: asyncio.Task[None] | None = None

    def is_due(self, seconds: float) -> bool:
        """After so many seconds of traffic. It blocks."""
        if not seconds or (self._task and not self._task.done()):
            return False
        with self._sync.store.database.transaction() as connection:
            schedule = schedule_in(connection)
        was_cut_short = schedule.training  # by a restart
        return (
            schedule.asked or was_cut_short or not schedule.seconds_left(seconds, self._settings.learn_hours)
        )

    def prepare(self, material: Material, seconds: float) -> TrainingJob:
        """Blocks."""
        policy, serving = self._settings.policy, self._models.serving
        with self._sync.store.writing() as connection:
            change_schedule(connection, asked=False, training=True)
        return TrainingJob(
            material,
            seconds,
            serving.content if serving and serving.accepts("zeek") else None,
            [policy.detector or defaults.DETECTOR, *policy.shadows],
            policy.budget,
            seed=int(seconds // HOUR),
        )

    def start(self, job: TrainingJob) -> None:
        self._task = asyncio.create_task(self._train(job))

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _train(self, job: TrainingJob) -> None:
        log.info("training", hours_of_traffic=round(job.seconds / HOUR, 1))
        try:
            result = await _in_another_process(job)
            bundle = (
                await asyncio.to_thread(Bundle.from_bytes, result.bundle, "the new bundle")
                if result.bundle
                else None
            )
            attempt = Attempt(
                moment(time.time()), bundle.id if bundle else None, result.accepted, result.reason
            )
            due = self._next_due(job.seconds, result.accepted)

            def note(connection: sql.Connection) -> None:
                change_schedule(connection, due=due, training=False, last_attempt=attempt)
                if result.attacks is not None:
                    ATTACK_SAMPLES.put(connection, "", result.attacks)
                if (
                    job.material.earlier
                    and job.material.earlier.read()[0].start.max(initial=0) < job.material.since
                ):
                    EARLIER_SAMPLE.remove(connection, "")

            await self._models.offer(bundle, result.accepted, result.reason, note)
            (log.info if result.accepted else log.warning)(
                "trained", model=attempt.model, accepted=result.accepted, reason=result.reason
            )
        except Exception:  # it is still due
            log.exception("training will be repeated")
            await asyncio.sleep(AFTER_FAULT_SECONDS)

    def _next_due(self, seconds: float, accepted: bool) -> float:
        hours = self._settings.learn_hours
        if accepted:
            return next_due(seconds, hours)
        if self._models.serving:
            return seconds + HOUR * RETRY_HOURS
        return max(
            seconds + HOUR * min(1.0, hours), HOUR * hours
        )  # one that was asked for too soon changes nothing


async def _in_another_process(job: TrainingJob) -> Result:
    pipe, content = asyncio.subprocess.PIPE, msgspec.msgpack.encode(job)
    command = sys.executable, "-P", "-m", "oddflow.runtime.learning.job"
    # In a session of its own, Ctrl-C does not reach it. It ends when its input is closed.
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, start_new_session=True)
    assert process.stdin and process.stdout
    try:
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + NICENESS)
        process.stdin.writelines([len(content).to_bytes(LENGTH_BYTES), content])
        async with asyncio.timeout(LONGEST_SECONDS):
            answer, status = await process.stdout.read(), await process.wait()
    except TimeoutError:
        return Result(None, False, f"Training took more than {LONGEST_SECONDS // 60} minutes, and was ended.")
    finally:
        process.stdin.close()
        if process.returncode is None:
            process.kill()
            await process.wait()
    if status:
        return Result(None, False, f"The training process ended with status {status}; see the service's log.")
    return msgspec.msgpack.decode(answer, type=Result)
