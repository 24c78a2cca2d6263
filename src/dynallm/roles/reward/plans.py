"""`plan-shaping`: rewards along the model's plan, which a checker sends back (Bhambri et al. 2024)."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from dynallm.compiled import Flags, Floats
from dynallm.roles.clauses import clauses_text, differences
from dynallm.roles.information.verdicts import verdicts
from dynallm.roles.role import Playing, RoleOptions, Wait
from dynallm.roles.steering import Steering
from dynallm.roles.transcript import Planned, Step, Transcript, favoured
from dynallm.worlds import Briefing

MAX_STEPS, PARTIAL_STEPS = 12, 4
# The checker complains after so many steps for each action that have come no further along the plan,
PATIENCE = 0.5
# if a step that is still ahead has less than this chance to work.
MIN_CHANCE = 0.3
# A subgoal may be wrong, so it counts as this much of a step. An action off the plan has the second weight.
SUBGOAL, OFF_THE_PLAN = 0.3, 0.5


class PlanOptions(RoleOptions):
    """The options of `plan-shaping`."""

    plan: Literal["whole", "partial"] = Field(
        "whole", description="One plan to the goal, or a few steps at a time, which each check extends."
    )
    checks: int = Field(3, ge=0, le=100, description="The times that the checker may send the plan back.")


def plan_shaping(steering: Steering, options: PlanOptions) -> Playing:
    """Asks for a plan. While no episode ends well, it is revised from where its next step cannot be taken."""
    briefing, state = steering.briefing, (yield Wait(0))
    needed, begun = (yield from verdicts(briefing, state)).weights, Transcript(briefing, state)
    for check in range(1 + options.checks):
        length = MAX_STEPS if options.plan == "whole" and not check else PARTIAL_STEPS
        plan = yield from begun.plan(length, steering.known_steps, steering.prospects(begun.state).promise[begun.state])
        shown = _text(_subgoals(begun, plan, steering.known_steps), briefing)
        steering.show("Revised plan" if check else "Plan", shown)
        if (complaint := (yield from _followed(steering, begun, plan, needed, check < options.checks))) is None:
            return
        begun = complaint


def _followed(
    steering: Steering, begun: Transcript, written: Sequence[Planned], needed: Floats, checking: bool
) -> Generator[Wait, Any, Transcript | None]:
    """Shapes along a plan, up to the checker's complaint."""
    briefing, known, least, idle = steering.briefing, -1, np.inf, 0
    while steering.is_heeded:
        if known != len(real := steering.known_steps):  # An action that has worked has its real effect in the plan.
            known, plan = len(real), _subgoals(begun, written, real)
            steps_left, pending = progress(plan, briefing, begun.state)
            steering.shape("plan-shaping", SUBGOAL * steps_left)
            steering.prefer("plan-shaping", (favoured(plan, pending) + OFF_THE_PLAN) * needed)
        state = yield Wait(1)
        least, idle = min(least, steps_left[state]), 0 if steps_left[state] < least else idle + 1
        if checking and idle >= PATIENCE * len(briefing.actions):
            ahead = [step.action for step, left in zip(plan, pending[:, state], strict=True) if left]
            if complaint := checked(steering, state, ahead):
                return complaint
    return None


def checked(steering: Steering, state: int, ahead: Sequence[int]) -> Transcript | None:
    """Returns the real route to a state, and the plan's next action there marked as not possible. None if it is.

    The checker knows only what the real steps say of each action. Where nothing is left of the plan, it asks for more.
    """
    reached = Transcript(steering.briefing, state, steering.route)
    if not ahead:
        return reached
    return reached.then(ahead[0], state) if steering.prospects(state).chance[state, ahead[0]] < MIN_CHANCE else None


def _subgoals(begun: Transcript, plan: Sequence[Planned], known: Mapping[int, Step]) -> list[Planned]:
    steps = begun.imagined(plan, known).steps[len(begun.steps) :]
    changes = (differences(begun.briefing, step.state, step.next_state) for step in steps)
    return [each._replace(changes=own) for each, own in zip(plan, changes, strict=True)]


def _text(plan: Sequence[Planned], briefing: Briefing) -> str:
    return "\n".join(
        f"{clauses_text(each.changes, briefing) or 'no change'}, by {briefing.actions[each.action]}" for each in plan
    )


def progress(plan: Sequence[Planned], briefing: Briefing, start: int) -> tuple[Floats, Flags]:
    """Returns each state's steps to the end of a plan, and for each subgoal the states that have it still ahead.

    Each variable passes through the values that are planned for it. A number is as far on as the nearest of those, and
    a label that is not one of them is half way, with all of them ahead.
    A value that is passed twice counts as its first pass.
    """
    steps, pending = np.zeros(len(briefing.codes)), np.zeros((len(plan), len(briefing.codes)), bool)
    pending[[not each.changes for each in plan]] = True
    for column, codes in enumerate(briefing.codes.T):
        own = [(place, each.code) for place, step in enumerate(plan) for each in step.changes if each.column == column]
        stops = np.array([codes[start], *(code for _, code in own)])
        gaps = np.abs(codes[:, None] - stops)
        if briefing.variables[column].is_range:
            passed, detour = gaps.argmin(axis=1), gaps.min(axis=1) * bool(own)
        else:
            passed, detour = np.where(gaps.min(axis=1), len(own) / 2, gaps.argmin(axis=1)), 0
        steps += len(own) - passed + detour
        for number, (place, _) in enumerate(own):
            pending[place] |= (passed < number + 1) | (
                (gaps.min(axis=1) > 0) & (not briefing.variables[column].is_range)
            )
    return steps, pending
