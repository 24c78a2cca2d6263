"""Renewing all that the planner derives from its whole experience. It happens at ever longer intervals."""

from typing import Any

import numpy as np

from dynallm.compiled import inlined, inner
from dynallm.learning.planning.beliefs import UNKNOWN
from dynallm.learning.planning.forecast import classify, forecast, goal_odds, hope_after, is_goal
from dynallm.learning.planning.memory import HOPEFUL, SOBER, Planner
from dynallm.learning.planning.offsets import fit_offsets
from dynallm.learning.planning.outcomes import infer_cell, is_setback, weigh_pair
from dynallm.learning.planning.values import enqueue

REFIT_GROWTH = 1.1
FITTING_ROUNDS = 2


@inner
def refit(planner: Planner) -> None:
    """Refits rewards, hopes, offsets and cells, and marks every value for a backup."""
    now = planner.now[0]
    usual = now.usual
    _summarise_rewards(planner)
    _set_hopes(planner)
    if len(planner.upstream):
        _fit_map(planner)
    for state in range(len(planner.cells)):
        if abs(usual - now.usual) > now.noise:
            # Values rise to their level in one sweep, but sink to it a step at a time.
            planner.values[SOBER, state] = min(now.usual, 0.0) / (1 - now.gamma[SOBER])
        enqueue(planner, state, HOPEFUL)
        enqueue(planner, state, SOBER)
    now.next_refit, now.surprises = max(now.steps + 1, int(now.steps * REFIT_GROWTH)), 0


@inner
def _summarise_rewards(planner: Planner) -> None:
    """Finds the reward of an ordinary step, and how much it varies."""
    now, outcomes = planner.now[0], planner.experience.outcomes[1 : planner.experience.size[0] + 1]
    leader, lead = 0.0, 0
    for outcome in outcomes:  # Boyer and Moore's majority vote.
        if not outcome.terminated:
            leader = (
                leader if lead and not (lead == 1 and outcome.reward > leader and len(outcomes) < 4) else outcome.reward
            )
            lead += 1 if outcome.reward == leader else -1
    votes = count = total = squares = 0.0
    for outcome in outcomes:
        if not outcome.terminated:
            votes, count = votes + (outcome.reward == leader), count + 1
            total, squares = total + outcome.reward, squares + outcome.reward**2
    if votes * 4 >= count:
        now.usual, now.noise = leader, 1e-9 * abs(leader)
    else:
        now.usual = total / count
        now.noise = 3 * np.sqrt(max(squares / count - now.usual**2, 0.0))


@inner
def _set_hopes(planner: Planner) -> None:
    """Sets the reward that the unknown is hoped to hold. It grows without bound, so no gap stays untested for good."""
    now, tuning, experience = planner.now[0], planner.tuning, planner.experience
    prize = income = 0.0
    now.found_goal = False
    for outcome in experience.outcomes[1 : experience.size[0] + 1]:
        if outcome.terminated:
            prize = max(prize, outcome.reward)
            now.found_goal |= is_goal(planner, outcome.reward)
        else:
            income = max(
                income, outcome.reward * outcome.count / experience.pairs[outcome.state, outcome.action].visits
            )
    best = max(prize, income / (1 - now.gamma[HOPEFUL]))
    unit = max(best, 5 * abs(now.usual)) or 1.0
    best += unit * (best == 0 and now.usual == 0)
    growth = unit * tuning.curiosity * np.sqrt(now.idle / (now.tried + 1))
    now.heaven, now.windfall = best + growth, best + tuning.restlessness * growth
    chance = (now.varied + 0.5) / (now.repeated + 1)
    now.doubt, now.quota = tuning.doubt * chance, tuning.thoroughness * np.sqrt(chance * now.idle / (now.tried + 1))
    now.pair_value = hope_after(planner, tuning.pair_delay * planner.lattice.span / (1 + now.level))
    now.fallback = min(now.usual, 0.0) * min(now.max_steps, 1 / (1 - now.gamma[SOBER]))
    for offsets in planner.offsets:
        offsets.trial_value = now.usual + now.gamma[HOPEFUL] * hope_after(
            planner, tuning.retry_delay * offsets.failures
        )


@inner
def _fit_map(planner: Planner) -> None:
    now, cells, experience = planner.now[0], planner.cells, planner.experience
    outcomes = experience.outcomes[1 : experience.size[0] + 1]
    for cell in cells:
        cell.arrivals, cell.reward = 0, now.usual
    for outcome in outcomes:
        note_arrival(planner, outcome, outcome.count)
    for cell in cells:
        cell.arrivals = max(cell.arrivals, cell.start)
    for _ in range(FITTING_ROUNDS):
        fit_offsets(planner)
        for state in range(len(cells)):
            infer_cell(planner, state)
    for outcome in outcomes:
        weigh_pair(planner, outcome.state, outcome.action)
    now.top_goal = 0.0
    for state in range(len(cells)):
        classify(planner, state)
        if cells[state].kind == UNKNOWN:
            now.top_goal = max(now.top_goal, goal_odds(planner, state))
    for state in range(len(cells)):
        forecast(planner, state)


@inlined
def note_arrival(planner: Planner, outcome: Any, count: int) -> None:
    """Counts steps into a cell, unless they were bumps or falls."""
    if outcome.next_state != outcome.state and not is_setback(planner, outcome):
        cell = planner.cells[outcome.next_state]
        cell.arrivals += count
        cell.reward += (outcome.reward - cell.reward) * count / cell.arrivals
        cell.terminal = outcome.terminated
