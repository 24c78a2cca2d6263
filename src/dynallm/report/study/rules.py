"""The rules that a study's log supports, and where it contradicts the description."""

import ast
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import partial
from typing import Any

import numpy as np

from dynallm.inference.disagreement import disagreements
from dynallm.inference.posterior import Posterior
from dynallm.report.study import cases, words
from dynallm.study.view import View

MAX_ACTIONS, MAX_VARIABLES, MAX_DISAGREEMENTS, MAX_PROGRAMS = 12, 12, 20, 8


def section(view: View, posterior: Posterior) -> dict[str, Any]:
    """Returns the rules in words for the commonest actions, the fitted programs, and the disagreements."""
    taken, actions, counts = view.visits.sum(axis=0), view.problem.briefing.actions, posterior.counts
    order = np.argsort(-posterior.shares().sum(axis=(1, 2)), kind="stable") if posterior.fits else np.empty(0, int)
    numbers = np.argsort(order)
    likeliest = posterior.likeliest(numbers) if posterior.parts else {}
    shown = np.sort(np.argsort(-taken, kind="stable")[: min(MAX_ACTIONS, np.count_nonzero(taken))]).tolist()
    found = disagreements(posterior.hypotheses.programs, counts) if len(counts.pair) else []
    return {
        "actions": [
            {"name": actions[each], "steps": int(taken[each]), "parts": _parts(view, posterior, each, likeliest)}
            for each in shown
        ],
        "untried": [actions[each] for each in np.flatnonzero(taken == 0)[:MAX_ACTIONS]],
        "more_actions": int(np.count_nonzero(taken)) - len(shown),
        "programs": [
            {
                "lines": _lines(view.told.beliefs[index].code, each["code"]),
                "step": each["step"],
                "shares": {part: np.mean(list(by.values())) for part, by in each["weights"].items()},
            }
            for index, each in zip(order[:MAX_PROGRAMS], view.notes.get("simulators", ()), strict=False)
            if view.told
        ],
        "disagreements": [
            each._asdict()
            | {"action": actions[each.action], "part": posterior.part_names[each.part]}
            | {"program": numbers[each.program] + 1, "texts": words.disagreement_text(view.problem, counts, each)}
            for each in found[:MAX_DISAGREEMENTS]
        ],
        "more_disagreements": max(len(found) - MAX_DISAGREEMENTS, 0),
    }


def _parts(view: View, posterior: Posterior, action: int, likeliest: dict[str, Any]) -> list[dict[str, Any]]:
    """A variable that scatters over many values is left out."""
    problem, space, counts = view.problem, posterior.hypotheses.space, posterior.counts
    parts = []

    def add(name: str, leaves: list[Any], text: Callable[[Any], str], steps: Callable[[Any], float] = sum) -> None:
        listed = [(words.condition(problem, each.tests), text(each), round(steps(each.totals))) for each in leaves]
        weighed = likeliest.get(name, {}).get(problem.briefing.actions[action])
        parts.append({"name": name, "cases": listed, "weighed": weighed})

    goes_on = (counts.ending[counts.action == action] < 1).any()
    for column, variable in enumerate(problem.variables[: MAX_VARIABLES * goes_on]):
        if variable.is_range or len(variable.values) <= cases.MAX_TESTS:
            leaves = cases.variable_leaves(space, counts, action, column)
            if sum(each.totals[-1] for each in leaves) < sum(each.totals.sum() for each in leaves) / 2:
                add(variable.name, leaves, partial(words.outcomes, problem, column))
    add("reward", cases.reward_leaves(space, counts, action), words.reward_text, lambda totals: totals[0])
    if counts.ending.any():
        add("ending", cases.ending_leaves(space, counts, action), words.ending_text)
    return parts


def _lines(written: str, fitted: str) -> list[tuple[str, str]]:
    """Returns each line of the fitted program, and what stood there if fitting has changed it."""
    old, new = ast.unparse(ast.parse(written)).splitlines(), fitted.splitlines()
    was: dict[int, str] = {}
    for kind, start, end, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "replace" and end - start == last - first:
            was |= dict(zip(range(first, last), old[start:end], strict=True))
    return [(line, was.get(number, "").strip()) for number, line in enumerate(new)]
