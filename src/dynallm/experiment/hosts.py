"""Runs that live in other processes, and send their questions here. The model stays in this one."""

from collections.abc import Callable
from concurrent.futures import wait
from typing import Any

from dynallm.experiment.children import process_pool
from dynallm.experiment.conditions import Condition
from dynallm.experiment.records import Finished
from dynallm.experiment.training import Meter, train
from dynallm.lm import Answer
from dynallm.lm.client import Usage
from dynallm.roles.asking import Asking, resume

POLL_SECONDS = 0.1

# In a host: the condition, whose seeds share what is worked out for its world, and the runs under way.
_condition: list[Condition] = []
_runs: dict[int, tuple[Asking[Finished], Meter]] = {}


class Hosts:
    """Some processes, each of which starts when it is first given a condition."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pools: list[Any] = []

    def trainer(self, condition: Condition, seeds: list[int]) -> Callable[..., Asking[Finished]]:
        """Returns what stands for `train` on these seeds. Each run needs a thread, to wait in."""
        count = min(self.count, len(seeds))
        self._pools += [process_pool(1) for _ in range(count - len(self._pools))]
        for pool in self._pools[:count]:
            pool.submit(_take, condition)

        def hosted(_: Condition, seed: int, meter: Meter, progress: Callable[[int], None]) -> Asking[Finished]:
            pool, answers, reported = self._pools[seeds.index(seed) % count], None, 0
            while True:
                future = pool.submit(_advance, seed, answers, meter.waited)
                while not wait([future], POLL_SECONDS).done:
                    progress(0)  # It raises if the work has been interrupted.
                finished, value, steps = future.result()
                progress(steps - reported)
                reported = steps
                if finished:
                    meter.of_finished += finished
                    result: Finished = value
                    return result
                answers = yield value

        return hosted

    def close(self) -> None:
        """Ends the processes, and the runs under way."""
        for pool in self._pools:
            pool.shutdown(kill_workers=True)


def _take(condition: Condition) -> None:
    _condition[:] = [condition]
    _runs.clear()


def _advance(seed: int, answers: list[Answer] | None, waited: float) -> tuple[list[Usage], Any, int]:
    """Returns what the agent counted if the run has ended, its result or its questions, and its steps so far."""
    if answers is None:
        meter = Meter()
        _runs[seed] = train(_condition[0], seed, meter, lambda steps: None), meter
    run, meter = _runs[seed]
    meter.waited = waited
    ended, value = resume(run, answers)
    if ended:
        del _runs[seed]
    return meter.of_finished, value, int(meter.counters[seed]["step"]) if meter.counters else 0
