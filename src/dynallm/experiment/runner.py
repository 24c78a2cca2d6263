"""Running the seeds that a results folder does not hold yet."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from queue import Empty, SimpleQueue

import numpy as np

from dynallm.compiled import Ints, cores
from dynallm.experiment.batch import Batch, Failure
from dynallm.experiment.conditions import Condition
from dynallm.experiment.false_tables import note_false_tables, without_false_tables
from dynallm.experiment.folder import register
from dynallm.experiment.hosts import Hosts
from dynallm.experiment.models import Models
from dynallm.experiment.progress import Advance, progress_bars
from dynallm.experiment.store import Store
from dynallm.experiment.workers import PLANNERS_STEP, InStep, Pool, Workers, plans_in_python, processes, threads

# While no batch ends, the workers are asked this often whether they have more room.
POLL_SECONDS = 1


@dataclass
class Job:
    """A condition, its id in the store, the seeds that it lacks, and how long one has taken."""

    condition: Condition
    id: int
    seeds: Ints
    seconds_per_seed: float | None = None

    @property
    def steps(self) -> int:
        """The real steps of all those seeds."""
        return len(self.seeds) * self.condition.design.steps


@dataclass(frozen=True)
class Runner:
    """Runs conditions into a store.

    Attributes:
        store: The results folder's store.
        models: The opened models.
        workers: The runs under way at once on this machine.
        progress: Whether to show progress.
        cluster: Takes this machine's place for the runs without a model.
    """

    store: Store
    models: Models
    workers: int
    progress: bool
    cluster: Pool | None = None

    def run(self, conditions: Sequence[Condition]) -> list[Failure]:
        """Runs and stores what is missing, and returns the runs that failed.

        Raises:
            Stopped: A budget is spent, or a server is gone. All that had finished is stored.
        """
        failures = self._run_missing(conditions)
        if again := note_false_tables(self.store, conditions, failures):
            failures = [failure for failure in failures if failure.world not in again]
            failures += self._run_missing([each for each in conditions if each.world.name in again])
        return failures

    def _run_missing(self, conditions: Sequence[Condition]) -> list[Failure]:
        conditions = without_false_tables(self.store, conditions)
        jobs = [
            Job(replace(condition, stored_checkpoints=held.checkpoints.copy()), held.id, missing)
            for condition, held in zip(conditions, register(self.store, conditions), strict=True)
            if (missing := np.setdiff1d(np.arange(condition.design.seeds), self.store.seeds(held.id))).size
        ]
        totals: Counter[str] = Counter()
        for job in sorted(jobs, key=lambda job: job.condition.model is not None):
            totals[job.condition.label] += job.steps
        failures: list[Failure] = []
        faulty: set[str] = set()
        with progress_bars(totals, self.progress) as advance:
            for share, context in self._shared_out(jobs):
                with context as workers:
                    for done in _finished(share, workers, faulty, advance):
                        self.store.save((job.id, batch.runs, batch.usage) for job, batch in done)
                        for job, batch in done:
                            if batch.stop:
                                raise batch.stop
                            failures += batch.failures
                            # An environment that the user must mend gets no further steps, which may be costly.
                            if job.condition.world.connect and any(each.mistake for each in batch.failures):
                                faulty.add(job.condition.world.name)
        return failures

    def _shared_out(self, jobs: list[Job]) -> Iterator[tuple[list[Job], AbstractContextManager[Workers]]]:
        """Yields some of the jobs with the workers that suit them, the cheapest first."""
        plain = [job for job in jobs if job.condition.model is None]
        if self.cluster:
            yield plain, nullcontext(self.cluster)
        else:
            on_tables = [job for job in plain if not job.condition.world.connect]
            yield [job for job in on_tables if not plans_in_python(job.condition)], threads(self.workers)
            planners = [job for job in on_tables if plans_in_python(job.condition)]
            # Apart, so that a planner's work never sends a user's environment to other processes.
            for share, weight in (
                (planners, PLANNERS_STEP),
                ([job for job in plain if job.condition.world.connect], 1),
            ):
                steps = weight * sum(job.steps for job in share)
                yield share, processes(self.workers, [job.condition for job in share], steps)
        yield [job for job in jobs if job.condition.model is not None], self._in_step()

    @contextmanager
    def _in_step(self) -> Iterator[InStep]:
        with closing(Hosts(min(self.workers, cores()))) as hosts:
            yield InStep(lambda each: self.models.client(each.model or {}, self.store.folder), hosts)


def _finished(
    jobs: list[Job], workers: Workers, faulty: set[str], advance: Advance
) -> Iterator[list[tuple[Job, Batch]]]:
    """Keeps the workers busy, and yields the batches that have ended since the last time."""

    def batches() -> Iterator[tuple[Job, list[int]]]:
        for job in jobs:
            left = job.seeds
            while left.size and job.condition.world.name not in faulty:
                size = workers.batch_size(job.condition, len(job.seeds), job.seconds_per_seed)
                yield job, left[:size].tolist()
                left = left[size:]

    waiting, ended = batches(), SimpleQueue[Future[Batch]]()
    under_way: dict[Future[Batch], Job] = {}
    while True:
        while len(under_way) < workers.room() and (work := next(waiting, None)):
            job, seeds = work
            future = workers.submit(job.condition, seeds, partial(advance, job.condition.label))
            under_way[future] = job
            future.add_done_callback(ended.put)
        if not under_way:
            return
        try:
            arrived = [ended.get(timeout=POLL_SECONDS), *(ended.get() for _ in range(ended.qsize()))]
        except Empty:
            continue
        done = [(under_way.pop(future), future.result()) for future in arrived]
        for job, batch in done:
            job.seconds_per_seed = batch.seconds / max(len(batch.runs), 1)
        yield done
