"""Optimal values and policies, each with an error bound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from dynallm.compiled import Floats, Ints
from dynallm.errors import UserError, suggestion
from dynallm.mdp import methods
from dynallm.mdp.bounds import Bracket, Rounding
from dynallm.mdp.choices import Chain, Choices, greedy
from dynallm.mdp.graph import mixes_fast
from dynallm.mdp.limits import MAX_HORIZON
from dynallm.mdp.model import MDP
from dynallm.mdp.sweeps import MAX_SWEEPS, NotConvergedError, Sweeper
from dynallm.mdp.undiscounted import ShortestPathProblem

Method = Literal["auto", "value-iteration", "policy-iteration", "modified-policy-iteration"]
TOLERANCE = 1e-6
MAX_SCHEDULE = 20_000_000
SWEEPS_BEFORE_SWITCHING = 2000


@dataclass(frozen=True, eq=False)
class Solution:
    """State values with a guarantee.

    Attributes:
        values: The value of each state.
        policy: The index of a best action in each state, or -1 in a terminal one. With a horizon, the first action.
        start_value: The value of the start.
        error_bound: No value is further than this from the truth, rounding included.
        method: The method that produced the values.
        schedule: With a horizon, the policy at each step. None when that would pass 20 million entries.
    """

    values: Floats
    policy: Ints
    start_value: float
    error_bound: float
    method: str
    schedule: Ints | None = None


class Optimum(NamedTuple):
    """A solution in terms of choices."""

    values: Floats
    chosen: Ints
    error_bound: float
    method: str
    schedule: Ints | None = None


def solve(mdp: MDP, *, horizon: int | None = None, method: Method = "auto", tolerance: float = TOLERANCE) -> Solution:
    """Returns the optimal values and policy.

    Args:
        mdp: The problem. Use `dataclasses.replace(mdp, gamma=...)` for another discount.
        horizon: The number of steps, solved by backward induction. None solves the unlimited problem.
        method: "auto" picks by the size of the problem and the shape of its graph.
        tolerance: The error bound to reach. Where rounding does not allow it, the result states a larger one.

    Raises:
        UserError: At gamma 1, a state never ends; or the chosen method converges too slowly.
    """
    best = optimise(mdp.choices, mdp.gamma, mdp.states, horizon, method, tolerance)

    def actions(chosen: Ints) -> Ints:
        return np.where(chosen < 0, -1, chosen % len(mdp.actions))

    schedule = None if best.schedule is None else actions(best.schedule)
    return Solution(
        best.values, actions(best.chosen), mdp.at_start(best.values), best.error_bound, best.method, schedule
    )


def optimise(
    choices: Choices, gamma: float, labels: Sequence[str], horizon: int | None, method: Method, tolerance: float
) -> Optimum:
    """Solves a problem given as choices. See `solve`."""
    if method not in get_args(Method):
        raise UserError(f"There is no method {method!r}. {suggestion(method, get_args(Method))}")
    if not tolerance > 0:
        raise UserError(f"The tolerance is {tolerance}, but it must be above 0.")
    if horizon is not None:
        return _backward_induction(choices, gamma, horizon)
    path = ShortestPathProblem(choices, labels) if gamma == 1 else None
    choices = path.choices if path else choices
    if path and path.may_gain_for_ever():
        method = "policy-iteration"
    if method != "auto":
        return _converge(choices, gamma, path, method, tolerance, MAX_SWEEPS)
    try:
        return _converge(choices, gamma, path, _fastest(choices, gamma), tolerance, SWEEPS_BEFORE_SWITCHING)
    except NotConvergedError:
        return _converge(choices, gamma, path, "policy-iteration", tolerance, 0)


def _fastest(choices: Choices, gamma: float) -> Method:
    if choices.states <= 100:
        return "policy-iteration"
    if not mixes_fast(choices):
        return "value-iteration"
    return "policy-iteration" if gamma == 1 or choices.ending.any() else "modified-policy-iteration"


def _converge(
    choices: Choices, gamma: float, path: ShortestPathProblem | None, method: Method, tolerance: float, max_sweeps: int
) -> Optimum:
    iterates: Iterator[methods.Iterate]
    if method == "value-iteration":
        iterates = methods.value_iteration(choices, gamma, tolerance, path, max_sweeps)
    elif method == "policy-iteration":
        iterates = methods.policy_iteration(choices, gamma, path)
    else:
        iterates = methods.modified_policy_iteration(choices, gamma, path)

    def longest_episodes(counting: Choices) -> Floats:
        assert path is not None
        steps = np.zeros(choices.states)
        try:
            Sweeper(counting, 1.0, path.predecessors, SWEEPS_BEFORE_SWITCHING).settle(steps, 0.25)
        except NotConvergedError:
            steps = next(methods.policy_iteration(counting, 1.0, ShortestPathProblem(counting, path.labels))).values
        return steps

    bracket = None if path else Bracket(choices, gamma)
    for iterate in iterates:
        values, improved, chosen = iterate
        if bracket:
            estimate, bound, floor = bracket(values, improved)
        elif path:
            if method == "modified-policy-iteration" and np.abs(improved - values).max() > max(
                tolerance, Rounding(choices)(values)
            ):
                continue
            estimate, (bound, floor) = values, path.error_bound(values, improved, longest_episodes)
        if bound <= max(tolerance, 4 * floor):
            break
    if path:
        estimate, chosen = path.restore(estimate, chosen)
    return Optimum(estimate, chosen, bound, method)


def _backward_induction(choices: Choices, gamma: float, horizon: int) -> Optimum:
    if not 1 <= horizon <= MAX_HORIZON:
        raise UserError(f"The horizon is {horizon}, but it must lie between 1 and {MAX_HORIZON:,}.")
    schedule = np.empty((horizon, choices.states), np.int32) if horizon * choices.states <= MAX_SCHEDULE else None
    values, chain, rounding = np.zeros(choices.states), Chain(choices), Rounding(choices)
    chosen, largest = np.full(choices.states, -1, np.int32), 0.0
    for left in range(1, horizon + 1):
        improved, best = greedy(choices, values, gamma)
        # A state whose value has stopped rising keeps its choice: among equals, that is the one that arrives soonest.
        moved = (improved != values) | (chosen < 0)
        if left > 1 and (~moved & (best != chosen)).any():
            chain.follow(chosen)
            moved |= chain.backup(values, gamma) < improved
        chosen = np.where(moved, best, chosen)
        settled = np.array_equal(improved, values)
        values, largest = improved, max(largest, rounding(improved))
        if schedule is not None:
            schedule[0 if settled else horizon - left : horizon - left + 1] = chosen
        if settled:
            break
    return Optimum(values, chosen, largest * horizon, "backward-induction", schedule)
