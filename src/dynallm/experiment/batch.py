"""Several seeds of one cell, which is the unit of work."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dynallm.errors import Stopped, UserError
from dynallm.experiment.plan import Cell
from dynallm.experiment.records import Finished
from dynallm.experiment.training import Meter, train
from dynallm.lm import Answer, Question
from dynallm.lm.client import Client, Usage
from dynallm.roles.asking import Asking, drive, together


class Failure(NamedTuple):
    """Runs that raised an error. `mistake` says that the user can mend the cause."""

    world: str
    agent: str
    seeds: list[int]
    message: str
    mistake: bool


@dataclass
class Batch:
    """What came of some seeds. `stop` is what ended the work early, if anything did."""

    runs: list[Finished] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    stop: BaseException | None = None
    seconds: float = 0.0


def run_batch(
    cell: Cell, seeds: Sequence[int], client: Client | None = None, progress: Callable[[int], None] = lambda steps: None
) -> Batch:
    """Runs seeds in step, so that their questions share the model's passes. One that fails does not stop the rest."""
    meter, started = Meter(running=len(seeds)), time.perf_counter()
    batch = Batch(usage=meter.usage)
    used: dict[Question, Answer] = {}

    def fail(failed: list[int], error: Exception) -> None:
        message = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        batch.failures.append(Failure(cell.world.name, cell.label, failed, message, isinstance(error, UserError)))

    def guarded(seed: int) -> Asking[None]:
        try:
            batch.runs.append((yield from train(cell, seed, meter, progress)))
        except Exception as error:
            fail([seed], error)
        meter.running -= 1

    def ask(questions: list[Question]) -> list[Answer]:
        assert client is not None
        before = meter.usage.seconds
        answers = client.ask(questions, meter.usage)
        meter.waited += (meter.usage.seconds - before) / meter.running
        used.update(zip(questions, answers, strict=True))
        return answers

    try:
        drive(together([guarded(seed) for seed in seeds]), ask)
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
    batch.usage += meter.of_finished
    batch.seconds = time.perf_counter() - started
    return batch
