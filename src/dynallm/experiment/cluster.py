"""Running on a Dask cluster, with no file system in common.

Runs without a model go to the workers whole. For those with one, only the questions go: the workers hold the model,
and the caches, the budget and the results stay with the process that the user started.
"""

import os
import time
from collections.abc import Sequence
from concurrent.futures import Future
from itertools import count
from threading import Lock
from typing import Any, Self

import numpy as np

from dynallm.errors import Stopped, UserError
from dynallm.experiment.batch import Batch, run_batch
from dynallm.experiment.conditions import Condition
from dynallm.lm import Answer, LanguageModel, Question
from dynallm.lm.options import ModelOptions, open_model
from dynallm.lm.protocol import answer_batch

CONNECT_SECONDS = 10
WAIT_FOR_A_WORKER_SECONDS = 3600
_MODEL_IN_USE = Lock()


class Cluster:
    """A connection to a Dask scheduler. Every worker needs this version of dynallm."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise UserError('--scheduler needs Dask. Install it with: pip install ".[cluster]"') from None
        try:
            self._client: Any = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            self._client.wait_for_workers(1, timeout=WAIT_FOR_A_WORKER_SECONDS)
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot use a Dask scheduler at {address}: {error}. Check that it runs and has workers."
            ) from error
        self._sent: tuple[Condition, Any] | None = None
        self._threads, self._counted = 1, -np.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def threads(self) -> int:
        """Returns how many tasks can run at once. The scheduler is asked at most once a second."""
        if time.monotonic() - self._counted >= 1:
            self._threads, self._counted = max(1, sum(self._client.nthreads().values())), time.monotonic()
        return self._threads

    def submit(self, condition: Condition, seeds: list[int]) -> Future[Batch]:
        """Starts a batch. If its worker dies, Dask starts it again on another."""
        if self._sent is None or self._sent[0] is not condition:
            # As a task's result, the condition reaches each worker once, and is made again if its holder dies.
            self._sent = condition, self._client.submit(_same, condition, pure=False)
        outcome: Future[Batch] = Future()

        def settle(task: Any) -> None:
            try:
                outcome.set_result(_result(task))
            except BaseException as error:
                outcome.set_exception(error)

        task = self._client.submit(run_batch, self._sent[1], seeds, pure=False)
        task.add_done_callback(settle)
        outcome.add_done_callback(lambda _: task.release())  # The reference also keeps the task alive until then.
        return outcome

    def open_model(self, name: str, options: ModelOptions) -> LanguageModel:
        """Returns a model that the workers run. A server is called from here, so that its key never travels."""
        return open_model(name, options) if options.base_url else ClusterModel(self._client, name, options)


class ClusterModel:
    """Splits each batch of questions among the workers that there are at the time."""

    def __init__(self, client: Any, name: str, options: ModelOptions) -> None:
        self._client, self._name = client, name
        self.identity: dict[str, str] = _result(client.submit(_identity, name, options, pure=False))
        self._options = options.model_copy(update={"dtype": self.identity["dtype"]})
        self._ranks: dict[str, int] = {}

    def score(self, choices: Sequence[Question]) -> list[Answer]:
        """Answers a batch, in order. Neighbours, which share most of their prompts, go to the same worker."""
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        ranks = self._ranks = ranked({address: worker["host"] for address, worker in workers.items()}, self._ranks)
        parts = np.array_split(np.arange(len(choices)), min(len(choices), max(len(ranks), 1)))
        tasks = [
            self._client.submit(
                _answer,
                self._name,
                self._options,
                self.identity,
                ranks,
                [choices[index] for index in part.tolist()],
                workers=list(ranks)[number : number + 1] or None,
                allow_other_workers=bool(ranks),
                pure=False,
            )
            for number, part in enumerate(parts)
        ]
        return [answer for task in tasks for answer in _result(task)]

    generate = embed = score


def _result(task: Any) -> Any:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError

    try:
        return task.result()
    except (KilledWorker, FutureCancelledError, OSError) as error:
        raise Stopped(
            f"The cluster lost a task ({type(error).__name__}). Check the scheduler and the workers' memory"
        ) from error


def _same(condition: Condition) -> Condition:
    return condition


def ranked(hosts: dict[str, str], earlier: dict[str, int]) -> dict[str, int]:
    """Numbers the workers of each machine. Each keeps its number, so a newcomer never takes a GPU that is in use."""
    ranks = {address: rank for address, rank in earlier.items() if address in hosts}
    for address in sorted(hosts.keys() - ranks.keys()):
        taken = {rank for other, rank in ranks.items() if hosts[other] == hosts[address]}
        ranks[address] = next(rank for rank in count() if rank not in taken)
    return ranks


def pinned_device(device: str, rank: int, gpus: int) -> str:
    """Gives the workers of one machine its GPUs in turn."""
    return f"cuda:{rank % gpus}" if gpus and device in ("auto", "cuda") else device


_LOADED: dict[tuple[str, ModelOptions], LanguageModel] = {}


def _identity(name: str, options: ModelOptions) -> dict[str, str]:
    return dict(open_model(name, options).identity)


def _answer(
    name: str, options: ModelOptions, identity: dict[str, str], ranks: dict[str, int], questions: list[Any]
) -> list[Answer]:
    import torch
    from distributed import get_worker

    with _MODEL_IN_USE:
        if (name, options) not in _LOADED:
            worker = get_worker()
            torch.set_num_threads(worker.state.nthreads)
            gpus = 0 if options.dtype == "int8" else torch.cuda.device_count()  # int8 runs on the CPU alone.
            device = pinned_device(options.device, ranks.get(worker.address, os.getpid()), gpus)
            _LOADED.clear()  # One model at a time: a sweep over models would otherwise fill the memory.
            _LOADED[name, options] = open_model(name, options.model_copy(update={"device": device}))
        model = _LOADED[name, options]
        if model.identity != identity:
            raise UserError(
                f"The workers hold different copies of {name}: {model.identity} and {identity}. Give them the same."
            )
        return answer_batch(model, questions)
