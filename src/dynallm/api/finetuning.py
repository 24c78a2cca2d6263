"""`dynallm.finetune`."""

import json
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from dynallm.agents.registry import SMALL_MODEL
from dynallm.errors import UserError
from dynallm.experiment.conditions import load_worlds
from dynallm.experiment.progress import progress_bars
from dynallm.experiment.spec import make_spec
from dynallm.files.sources import Source
from dynallm.learning.learner import Transition
from dynallm.lm import LanguageModel
from dynallm.lm.options import DeviceOptions
from dynallm.worlds import WorldLike

DEFAULT_WORLDS = tuple(f"generated-{seed}" for seed in range(200))
QUESTIONS_PER_WORLD = 60


class FinetuneOptions(DeviceOptions):
    """How to train."""

    updates: int = Field(200, ge=1, le=1_000_000, description="Gradient steps. Each takes about 1.5 s on two cores.")
    batch: int = Field(8, ge=1, le=4096, description="Logs in each step.")
    rank: int = Field(16, ge=1, le=1024, description="The rank of the adapters.")
    learning_rate: float = Field(1e-3, gt=0, le=1, description="The peak rate of AdamW.")
    test_worlds: int = Field(20, ge=0, le=1000, description="The worlds to test on, before and after.")
    seed: int = Field(0, ge=0, description="The seed of the lessons and the adapters.")


def finetune(
    world: WorldLike | Sequence[WorldLike] | None = None,
    model: str | Path = SMALL_MODEL,
    *,
    out: str | Path,
    log: Source | None = None,
    set: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Teaches a model to predict steps, and writes a folder that works as `model` anywhere.

    Args:
        world: The worlds whose transitions and descriptions it learns from. By default 200 generated ones. Beside
            `log`, one problem file or world, which gives the description and the variables.
        model: A Hugging Face name or a folder.
        out: A new or empty folder.
        log: Real steps to learn from instead, in any form that a study takes.
        set: Values of `FinetuneOptions`.
        progress: Whether to show a progress bar on standard error.

    Returns:
        The settings, the losses, and the share of the test's steps that were predicted before and after. The folder
        keeps the same in `finetune.json`.
    """
    options, folder = FinetuneOptions.parse(set or {}, "Fine-tuning"), Path(out).expanduser()
    if not find_spec("peft"):
        raise UserError('Fine-tuning needs PEFT. Install it with: pip install ".[finetune]"')
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} exists and is not an empty folder. Choose a new one with --out.")
    course = _of_worlds(world, options) if log is None else _of_log(log, world, options)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".finetune-", dir=folder if folder.exists() else folder.parent)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from error
    with scratch:
        summary = _train(course, str(model), options, Path(scratch.name), progress)
        Path(scratch.name, "finetune.json").write_text(json.dumps(summary, indent=1), encoding="utf-8")
        folder.mkdir(exist_ok=True)
        for file in Path(scratch.name).iterdir():
            file.rename(folder / file.name)
    return {"out": str(folder), **summary}


class _Course(NamedTuple):
    """What a model learns from, its batches, and its test."""

    names: list[str]
    batches: Iterable[Any]
    examine: Callable[[LanguageModel], dict[str, list[Any]]]


def _of_worlds(given: Any, options: FinetuneOptions) -> _Course:
    from dynallm.assessment import lessons  # Importing PyTorch takes seconds.
    from dynallm.assessment.quiz import make_quizzes

    worlds = load_worlds(make_spec(None, {"world": given}).world or [*DEFAULT_WORLDS], {})
    batches, named = (
        lessons.lessons(worlds, options.batch, options.seed),
        [*filter(lessons.has_named_variables, worlds)],
    )
    papers = [(each, make_quizzes(each, QUESTIONS_PER_WORLD, options.seed)) for each in named[: options.test_worlds]]
    papers += lessons.examination(options.test_worlds * (len(named) < len(worlds)))
    return _Course([each.name for each in worlds], batches, partial(lessons.examine, papers=papers))


def _of_log(log: Source, given: Any, options: FinetuneOptions) -> _Course:
    from dynallm.assessment import lessons
    from dynallm.study.log import read_log
    from dynallm.study.problem import Problem
    from dynallm.study.problem_file import keys_in
    from dynallm.study.sourcing import text_of

    problems = list(given) if isinstance(given, list | tuple) else [log if given is None else given]
    if len(problems) != 1:
        raise UserError("A log belongs to one problem. Give one --world beside --log, or none.")
    text, name, _ = text_of(problems[0], {})
    problem = Problem(keys_in(text, name), name)
    columns = read_log(problem, log).rows.indexed(problem)[: len(Transition._fields)]
    steps = [Transition(*row) for row in zip(*(each.tolist() for each in columns), strict=True)]
    batches = lessons.log_lessons(problem.briefing, lessons.held_out(steps)[0], options.batch, options.seed)
    examine = partial(lessons.examine_log, briefing=problem.briefing, log=steps)
    return _Course([Path(log).name if isinstance(log, str | Path) else "log"], batches, examine)


def _train(course: _Course, name: str, options: FinetuneOptions, out: Path, progress: bool) -> dict[str, Any]:
    from dynallm.lm import finetuning
    from dynallm.lm.local import LocalModel

    base = LocalModel(name, options.device, options.dtype)
    with progress_bars({"finetune": options.updates}, progress) as advance:
        before, started = course.examine(base), time.perf_counter()
        settings = options.updates, options.rank, options.learning_rate, options.seed
        losses = finetuning.finetune(base, course.batches, *settings, out, partial(advance, "finetune", 1))
        seconds = time.perf_counter() - started
        after = course.examine(LocalModel(str(out), options.device, options.dtype))
    return {
        "base": base.identity,
        "worlds": course.names,
        "options": options.model_dump(),
        "seconds": seconds,
        "losses": losses,
        "accuracy": [
            {"style": style, "questions": len(marks), "before": np.mean(marks), "after": np.mean(after[style])}
            for style, marks in before.items()
            if marks
        ],
    }
