"""The only times that a study asks its model: when it is made, and when it is told to revise.

What the model said is stored as programs, not only as answers, so that no later change of a prompt or of a range
calls for the model again.
"""

import sys
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from dynallm.agents import Learner, agent_named
from dynallm.agents.agent import Told
from dynallm.errors import UserError
from dynallm.lm import Answer, LanguageModel, Question
from dynallm.lm.options import ModelOptions
from dynallm.roles.asking import drive
from dynallm.roles.information.rules_file import map_rules_text, parse_rules
from dynallm.roles.simulators.believing import Belief, revised
from dynallm.study.log import Log
from dynallm.study.problem import Problem
from dynallm.study.setup import Setup
from dynallm.worlds import Briefing
from dynallm.worlds.simulation import ProgramError, paths_of

Ask = Callable[[list[Question]], list[Answer]]


def name_of_model(model: str | Path | LanguageModel | None) -> str | None:
    """Returns the name of a model that a user gave. A folder's holds from any working folder."""
    if isinstance(model, LanguageModel):
        return model.identity["name"]
    return None if not model else str(Path(model).absolute() if Path(model).is_dir() else model)


@contextmanager
def asking(setup: Setup, model: str | Path | LanguageModel | None, folder: Path, stored: bool = False) -> Iterator[Ask]:
    """Yields a way to ask the model, which is opened at the first question. The folder keeps every answer.

    A `stored` setup may be someone else's, so its server gets a key only if the user has named that server before.
    """
    from dynallm.experiment.models import Models

    asked: list[Question] = []
    with Models(from_file=[(setup.model_options or {}).get("base_url", "")] * stored) as models:

        def ask(questions: list[Question]) -> list[Answer]:
            if not asked:
                print(f"Asking {name_of_model(model) or setup.model}. On a CPU this can take minutes.", file=sys.stderr)
            asked.extend(questions)
            opened = models.open(model or setup.model, ModelOptions.parse(setup.model_options or {}, "The model"))
            return models.client(opened.identity, folder).ask(questions)

        yield ask


def first_told(setup: Setup, briefing: Briefing, ask: Ask) -> Told | None:
    """Starts the agent as a run does, and returns what it has from its model or from a file of rules."""
    agent, options = agent_named(setup.agent), setup.settings
    if lack := agent.lacks(briefing, options):
        raise UserError(f"{setup.agent} cannot run on this problem: it needs {lack}.")
    learner = agent.start(setup.start(briefing, 0), options)
    return (learner if isinstance(learner, Learner) else drive(learner, ask)).told


def revision(setup: Setup, problem: Problem, log: Log, data: dict[str, Any], ask: Ask) -> Told:
    """Returns what is stored, with the programs that the model now adds.

    It writes anew if more than the problem's ranges have changed. Then, unless the hypotheses explain the log, the best
    program goes back to it with a step that it cannot produce.
    """
    briefing, steps = problem.briefing, len(log.state)
    told = recalled(data, briefing)
    if not told.beliefs or any(data[key] != value for key, value in _subject(briefing).items()):
        fresh = first_told(setup, briefing, ask)
        assert fresh is not None
        told = _joined(fresh._replace(beliefs=told.beliefs), fresh.beliefs)
    planner = setup.replayed(briefing, problem.allowed, log, told).learner.planner
    if not (planner and told.beliefs and steps):
        return told

    def reject(answer: str, cause: str) -> None:
        told.invalid.append({"step": steps, "state": "", "action": "", "answer": answer, "cause": cause})

    new = drive(revised(planner, told.beliefs, setup.options.get("draw", 0), reject), ask)
    return _joined(told, [Belief(each.code, steps) for each in new or ()])


def _joined(told: Told, beliefs: list[Belief]) -> Told:
    held = {each.code for each in told.beliefs}
    return told._replace(beliefs=told.beliefs + [each for each in beliefs if each.code not in held])


def _subject(briefing: Briefing) -> dict[str, Any]:
    variables = [each.name for each in briefing.variables]
    return {"description": briefing.description, "variables": variables, "actions": list(briefing.actions)}


def stored(told: Told, briefing: Briefing) -> dict[str, Any]:
    """Returns it as JSON data, with what the model was told."""
    return _subject(briefing) | {
        "programs": [each._asdict() for each in told.beliefs],
        "map": map_rules_text(told.rules) if told.rules else None,
        "invalid": told.invalid,
    }


def recalled(data: dict[str, Any], briefing: Briefing) -> Told:
    """Undoes `stored`, for a problem that may have been edited since. What no longer fits it is left out."""
    if data["variables"] != [each.name for each in briefing.variables]:
        return Told([], None, [])
    columns = [data["actions"].index(each) if each in data["actions"] else -1 for each in briefing.actions]
    beliefs = []
    for each in data["programs"]:
        weights = each["weights"] and tuple(map(tuple, np.pad(each["weights"], ((0, 0), (0, 1)))[:, columns].tolist()))
        try:
            paths_of(each["code"], briefing)
        except ProgramError:
            continue
        beliefs.append(Belief(each["code"], each["step"], weights))
    rules = None
    if data["map"] and briefing.map_shape and set(data["actions"]) <= set(briefing.actions):
        rules = parse_rules(tomllib.loads(data["map"]), "The stored rules", briefing, strict=False)
    return Told(beliefs, rules, list(data["invalid"]))
