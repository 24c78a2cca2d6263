"""Several seeds of one condition, which is the unit of work."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from dynallm.errors import Stopped, UserError
from dynallm.experiment.conditions import Condition
from dynallm.experiment.records import Finished
from dynallm.experiment.training import Meter, train
from dynallm.lm import Answer, Question
from dynallm.lm.client import Client, Usage
from dynallm.roles.asking import Asking, drive, together
from dynallm.worlds.audit import FalseTable


class Failure(NamedTuple):
    """Runs that raised an error.

    `mistake` says that the user can mend the cause, `false_table` that the cause is a table which the environment
    claims, and `steps` how many real steps they had taken.
    """

    world: str
    agent: str
    seeds: list[int]
    message: str
    mistake: bool
    false_table: bool = False
    steps: int = 0


@dataclass
class Batch:
    """What came of some seeds. `stop` is what ended the work early, if anything did."""

    runs: list[Finished] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    stop: BaseException | None = None
    seconds: float = 0.0


def run_batch(
    condition: Condition,
    seeds: Sequence[int],
    client: Client | None = None,
    progress: Callable[[int], None] = lambda steps: None,
    threads: int = 1,
    trainer: Callable[..., Asking[Finished]] = train,
) -> Batch:
    """Runs seeds in step, so that their questions share the model's passes. One that fails does not stop the rest.

    Between two rounds of questions, `threads` of them advance at once. Each is run by `trainer`.
    """
    meter, started, cancelled = Meter(), time.perf_counter(), threading.Event()
    batch = Batch(usage=meter.usage)
    used: dict[Question, Answer] = {}

    def fail(failed: list[int], error: Exception) -> None:
        message = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        steps = sum(int(meter.counters[seed]["step"]) for seed in failed if seed in meter.counters)
        kinds = isinstance(error, UserError), isinstance(error, FalseTable)
        batch.failures.append(Failure(condition.world.name, condition.label, failed, message, *kinds, steps))

    def report(steps: int) -> None:
        if cancelled.is_set():
            raise KeyboardInterrupt
        progress(steps)

    def guarded(seed: int) -> Asking[None]:
        try:
            batch.runs.append((yield from trainer(condition, seed, meter, report)))
        except Exception as error:
            fail([seed], error)

    def ask(questions: list[Question]) -> list[Answer]:
        assert client is not None
        before = meter.usage.seconds
        answers = client.ask(questions, meter.usage)
        meter.waited += (meter.usage.seconds - before) / (len(seeds) - len(batch.runs) - len(batch.failures))
        used.update(zip(questions, answers, strict=True))
        return answers

    try:
        with ThreadPoolExecutor(threads) as pool:
            try:
                drive(together([guarded(seed) for seed in seeds], pool.map if threads > 1 else map), ask)
            finally:
                cancelled.set()
    except (Stopped, KeyboardInterrupt) as stop:
        batch.stop = stop
    except Exception as error:
        settled = {run.seed for run in batch.runs}.union(*(failure.seeds for failure in batch.failures))
        fail([seed for seed in seeds if seed not in settled], error)
    if batch.stop or batch.failures:
        # The runs that were cut off will start again, and count these a second time.
        batch.usage.invalid = 0
    if batch.runs:
        batch.usage.tokens_used = sum(answer.prompt_tokens + answer.generated_tokens for answer in used.values())
    batch.usage = sum(meter.of_finished, batch.usage)
    batch.seconds = time.perf_counter() - started
    return batch
