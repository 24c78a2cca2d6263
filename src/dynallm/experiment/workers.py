"""Where batches of runs are carried out: in threads, in processes, on a cluster, or beside a model."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pickle import PicklingError
from typing import Protocol

from dynallm.experiment.batch import Batch, run_batch
from dynallm.experiment.children import process_pool
from dynallm.experiment.conditions import Condition
from dynallm.experiment.hosts import Hosts
from dynallm.experiment.training import train
from dynallm.lm.client import Client

# A batch is saved as one transaction. Its size aims at this much time, which a kill can at most undo.
BATCH_SECONDS = 0.05
# Below this many steps of an environment written in Python, starting processes costs more than it saves.
STEPS_WORTH_PROCESSES = 300_000
# A planner's step counts as so many of those. With fewer pairs than this, it holds the GIL.
PLANNERS_STEP, PAIRS_WORTH_THREADS = 15, 1500
SEEDS_IN_STEP = 64
# The planners that advance in step may take this much memory in all. One takes about this much for a state and action.
MEMORY_IN_STEP, BYTES_PER_PAIR = 10**9, 2000

Progress = Callable[[int], None]
Submit = Callable[[Condition, list[int], Progress], "Future[Batch]"]


class Workers(Protocol):
    """What the runner hands its batches to."""

    @property
    def submit(self) -> Submit:
        """Starts some seeds of a condition, and reports their steps."""

    def room(self) -> int:
        """Returns how many batches may be under way just now."""

    def batch_size(self, condition: Condition, seeds: int, seconds_per_seed: float | None) -> int:
        """Returns how many of so many seeds go into one batch."""


@dataclass(frozen=True)
class Pool:
    """Workers for runs without a model. `count` returns their number, which on a cluster may change."""

    submit: Submit
    count: Callable[[], int]

    def room(self) -> int:
        """Each worker has a second batch waiting."""
        return 2 * self.count()

    def batch_size(self, condition: Condition, seeds: int, seconds_per_seed: float | None) -> int:
        """The first is a single seed, to time them."""
        return max(1, int(min(BATCH_SECONDS / (seconds_per_seed or BATCH_SECONDS), seeds / self.count() + 1)))


@dataclass(frozen=True)
class InStep:
    """This thread, for runs with a model, which keeps every core or a whole cluster busy by itself."""

    client: Callable[[Condition], Client]
    hosts: Hosts

    def submit(self, condition: Condition, seeds: list[int], progress: Progress) -> Future[Batch]:
        """Runs the seeds to their end. Only planners gain from more cores."""
        progress(0)
        plans = condition.planned_pairs and not condition.world.connect
        threads, trainer = min(self.hosts.count, len(seeds)) if plans else 1, train
        if threads > 1 and plans_in_python(condition):
            hosted = PLANNERS_STEP * len(seeds) * condition.design.steps > STEPS_WORTH_PROCESSES
            threads, trainer = (len(seeds), self.hosts.trainer(condition, seeds)) if hosted else (1, train)
        done: Future[Batch] = Future()
        client = self.client(condition)
        done.set_result(run_batch(condition, seeds, client, progress, threads, trainer))
        client.flush()  # A folder holds a run's answers before it holds the run.
        return done

    def room(self) -> int:
        """A batch is saved before the next begins."""
        return 1

    def batch_size(self, condition: Condition, seeds: int, seconds_per_seed: float | None) -> int:
        """Returns as many as fit in memory, since they share the model's passes."""
        if not condition.planned_pairs:
            return SEEDS_IN_STEP
        return max(1, min(SEEDS_IN_STEP, MEMORY_IN_STEP // (BYTES_PER_PAIR * condition.planned_pairs)))


def plans_in_python(condition: Condition) -> bool:
    """Returns whether the plans are so small that making them holds the GIL."""
    return 0 < condition.planned_pairs < PAIRS_WORTH_THREADS


@contextmanager
def threads(count: int) -> Iterator[Pool]:
    """Yields a pool for tables, whose compiled loop releases the GIL. Leaving it ends the runs under way."""
    cancelled = threading.Event()

    def report(progress: Progress, steps: int) -> None:
        if cancelled.is_set():
            raise KeyboardInterrupt
        progress(steps)

    def submit(condition: Condition, seeds: list[int], progress: Progress) -> Future[Batch]:
        return executor.submit(run_batch, condition, seeds, None, partial(report, progress))

    with ThreadPoolExecutor(count) as executor:
        try:
            yield Pool(submit, lambda: count)
        finally:
            cancelled.set()


@contextmanager
def processes(count: int, conditions: Sequence[Condition], steps: int) -> Iterator[Pool]:
    """Yields a pool for runs that hold the GIL. An environment written in Python may not even bear threads.

    It is a single thread unless so many steps are worth processes, and the environments can be sent to them.
    """
    if count == 1 or steps <= STEPS_WORTH_PROCESSES or not _can_be_sent([each.world.connect for each in conditions]):
        with threads(1) as pool:
            yield pool
        return
    executor = process_pool(count)
    try:
        yield remote(partial(executor.submit, run_batch), lambda: count)
    finally:
        executor.shutdown(kill_workers=True)


def remote(start: Callable[[Condition, list[int]], Future[Batch]], count: Callable[[], int]) -> Pool:
    """Returns a pool of other processes, whose steps are reported when a batch ends."""

    def submit(condition: Condition, seeds: list[int], progress: Progress) -> Future[Batch]:
        future = start(condition, seeds)
        future.add_done_callback(lambda _: progress(len(seeds) * condition.design.steps))
        return future

    return Pool(submit, count)


def _can_be_sent(environments: object) -> bool:
    from loky.backend.reduction import dumps

    try:
        dumps(environments)
    except TypeError, PicklingError:
        return False
    return True
