"""`plan-shaping`: a potential that rises along the model's plan (Bhambri et al. 2024)."""

import re
from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import Field

from dynallm.compiled import Floats, Ints
from dynallm.lm import Completion
from dynallm.roles.asking import Asking, prompt
from dynallm.roles.generator.priors import likeliest_state
from dynallm.roles.information.rules import read_goal
from dynallm.roles.steering import Playing, RoleOptions, Steering, Wait

Cell = tuple[int, int]
WAYPOINT = re.compile(r"\(\s*(-?[0-9]{1,6})\s*,\s*(-?[0-9]{1,6})\s*\)")
PLAN_TOKENS = 80
MOST_PARTS = 6
# A part of a plan gets this many times its length in real steps, before the model is asked again.
PATIENCE = 4


class PlanOptions(RoleOptions):
    """The options of `plan-shaping`."""

    plan: Literal["whole", "partial"] = Field(
        "whole", description="One plan to the goal, or one leg at a time, each asked for when the last is done."
    )


def plan_shaping(steering: Steering, options: PlanOptions) -> Playing:
    """Asks for a route as its turning points. The control draws them at random."""
    assert steering.briefing.features is not None
    places = steering.briefing.features[:, :2]
    here = _cell(places[(yield Wait(0))])
    for _ in range(MOST_PARTS):
        if options.control:
            route = [_cell(each) for each in steering.random.choice(places, 2)]
        else:
            route = yield from _proposed(steering, here)
        route = [cell for cell in route if cell != here]
        if not route:
            return
        steering.shape("plan-shaping", steps_along([here, *(route if options.plan == "whole" else route[:1])], places))
        if options.plan == "whole" or len(route) == 1:
            return
        for _ in range(PATIENCE * int(np.abs(np.subtract(here, route[0])).sum())):
            if _cell(places[(yield Wait(1))]) == route[0]:
                break
        here = route[0]


def _proposed(steering: Steering, here: Cell) -> Asking[list[Cell]]:
    briefing = steering.briefing
    assert briefing.features is not None and briefing.map_shape is not None
    rows, columns = briefing.map_shape
    goal = likeliest_state((yield from read_goal(briefing)), briefing.features)
    text = prompt(__file__, "plans.txt").render(
        task=briefing.description,
        rows=rows,
        columns=columns,
        start=here,
        goal=None if goal is None else _cell(briefing.features[goal]),
    )
    (answer,) = yield [Completion(text, PLAN_TOKENS, r"\S.*\n")]
    route = [(int(row), int(column)) for row, column in WAYPOINT.findall(answer.text)]
    if not route or not all(0 <= row < rows and 0 <= column < columns for row, column in route):
        steering.reject(answer.text, "The plan leaves the map." if route else "The plan names no cell.")
        return []
    steering.show("Plan", answer.text.strip())
    return route


def steps_along(route: list[Cell], places: Ints) -> Floats:
    """Returns each place's steps to the end of a route, by joining it at the nearest point."""
    steps, nearest, left = np.zeros(len(places)), np.full(len(places), np.inf), 0
    for end, start in pairwise(reversed(route)):
        joined = np.clip(places, np.minimum(start, end), np.maximum(start, end))
        away = np.abs(places - joined).sum(axis=1)
        steps = np.where(away < nearest, away + np.abs(joined - end).sum(axis=1) + left, steps)
        nearest, left = np.minimum(nearest, away), left + abs(start[0] - end[0]) + abs(start[1] - end[1])
    return steps


def _cell(features: Ints) -> Cell:
    return int(features[0]), int(features[1])
