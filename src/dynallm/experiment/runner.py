"""Running the seeds that a results folder does not hold yet."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from pickle import PicklingError
from queue import SimpleQueue
from typing import Any, NamedTuple, cast

import numpy as np

from dynallm.compiled import Ints
from dynallm.experiment.batch import Batch, Failure, run_batch
from dynallm.experiment.folder import register
from dynallm.experiment.models import Models
from dynallm.experiment.plan import Cell
from dynallm.experiment.progress import Advance, progress_bars
from dynallm.experiment.store import Store

SEEDS_IN_STEP = 64
# A batch is saved as one transaction. Its size aims at this much time, which a kill can at most undo.
BATCH_SECONDS = 0.05
# Below this many steps, starting processes for an environment written in Python costs more than it saves.
STEPS_WORTH_PROCESSES = 300_000

Submit = Callable[[Cell, list[int]], "Future[Batch]"]


class Job(NamedTuple):
    """A cell, its id in the store, and the seeds that it lacks."""

    cell: Cell
    id: int
    seeds: Ints


def run_cells(
    cells: Sequence[Cell],
    store: Store,
    folder: Path,
    models: Models,
    workers: int,
    progress: bool,
    cluster: Submit | None = None,
) -> list[Failure]:
    """Runs and stores what is missing, and returns the runs that failed.

    Raises:
        Stopped: A budget is spent, or a server is gone. All that had finished is stored.
    """
    jobs = [
        Job(
            replace(cell, stored_checkpoints=held.checkpoints.copy()),
            held.id,
            np.setdiff1d(np.arange(cell.design.seeds), store.seeds(held.id)),
        )
        for cell, held in zip(cells, register(store, folder, cells), strict=True)
    ]
    jobs = [job for job in jobs if job.seeds.size]
    totals: Counter[str] = Counter()
    for job in sorted(jobs, key=lambda job: job.cell.model is not None):
        totals[job.cell.label] += len(job.seeds) * job.cell.design.steps
    failures: list[Failure] = []

    def save(done: list[tuple[Job, Batch]]) -> None:
        store.save((job.id, batch.runs, batch.usage) for job, batch in done)
        failures.extend(failure for _, batch in done for failure in batch.failures)

    with progress_bars(totals, progress) as advance:
        _run_in_parallel([job for job in jobs if job.cell.model is None], save, workers, advance, cluster)
        # A model keeps every core, or a whole cluster, busy by itself.
        for job in jobs:
            if job.cell.model is None:
                continue
            client = models.client(job.cell.model, folder)
            advance(job.cell.label, 0)
            for first in range(0, len(job.seeds), SEEDS_IN_STEP):
                batch = run_batch(
                    job.cell,
                    job.seeds[first : first + SEEDS_IN_STEP].tolist(),
                    client,
                    partial(advance, job.cell.label),
                )
                save([(job, batch)])
                if batch.stop:
                    raise batch.stop
    return failures


def _run_in_parallel(
    jobs: list[Job],
    save: Callable[[list[tuple[Job, Batch]]], None],
    workers: int,
    advance: Advance,
    cluster: Submit | None,
) -> None:
    cancelled = threading.Event()
    finished: SimpleQueue[tuple[Job, int, Future[Batch]]] = SimpleQueue()
    seconds_per_seed: dict[int, float] = {}

    def report(label: str, steps: int) -> None:
        if cancelled.is_set():
            raise KeyboardInterrupt
        advance(label, steps)

    def batches() -> Iterator[tuple[Job, list[int]]]:
        for job in jobs:
            left = job.seeds
            while left.size:
                fitting = BATCH_SECONDS / seconds_per_seed.get(job.id, BATCH_SECONDS)
                size = max(1, int(min(fitting, len(job.seeds) / workers + 1)))
                yield job, left[:size].tolist()
                left = left[size:]

    def submit(job: Job, seeds: list[int]) -> None:
        unreported = len(seeds) * job.cell.design.steps
        if cluster:
            future = cluster(job.cell, seeds)
        elif processes and job.cell.world.connect:
            future = processes.submit(run_batch, job.cell, seeds)
        else:
            # Threads would gain nothing on an environment written in Python, which may not be safe under them.
            pool = one_thread if job.cell.world.connect else threads
            future, unreported = pool.submit(run_batch, job.cell, seeds, None, partial(report, job.cell.label)), 0
        future.add_done_callback(lambda done: finished.put((job, unreported, done)))

    with ExitStack() as stack:
        threads, one_thread = (stack.enter_context(ThreadPoolExecutor(count)) for count in (workers, 1))
        stack.callback(cancelled.set)
        processes = None if cluster else _processes(stack, workers, [job for job in jobs if job.cell.world.connect])
        waiting, in_flight = batches(), 0
        while True:
            while in_flight < 2 * workers and (work := next(waiting, None)):
                submit(*work)
                in_flight += 1
            if not in_flight:
                break
            arrived = [finished.get(), *(finished.get() for _ in range(finished.qsize()))]
            done = [(job, future.result()) for job, _, future in arrived]
            save(done)
            in_flight -= len(arrived)
            for (job, unreported, _), (_, batch) in zip(arrived, done, strict=True):
                advance(job.cell.label, unreported)
                seconds_per_seed[job.id] = batch.seconds / max(len(batch.runs), 1)


def _processes(stack: ExitStack, workers: int, jobs: list[Job]) -> Executor | None:
    """Returns a pool for environments written in Python, if they are worth one and can be sent to it."""
    if workers == 1 or sum(len(job.seeds) * job.cell.design.steps for job in jobs) <= STEPS_WORTH_PROCESSES:
        return None
    # Unlike the standard pool, loky needs no `__main__` guard in the user's script, and can send a lambda.
    from loky import ProcessPoolExecutor
    from loky.backend.reduction import dumps

    try:
        dumps([job.cell.world.connect for job in jobs])
    except (TypeError, PicklingError):
        return None
    pool: Any = ProcessPoolExecutor(workers)
    stack.callback(pool.shutdown, kill_workers=True)
    return cast(Executor, pool)
