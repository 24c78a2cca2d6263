"""How the offsets and the cells together explain an outcome.

An action aims at a cell by one of its offsets. That cell then lets the agent in, blocks it, or sends it elsewhere.
"""

from typing import Any

import numpy as np

from dynallm.compiled import inlined, inner, wide
from dynallm.learning.planning.memory import Planner

# What an unknown cell is taken to be before any evidence, when explaining outcomes.
PRIOR_FREE, PRIOR_WALL, PRIOR_JUMP = 0.7, 0.25, 0.05
# When one cell is judged, what was inferred about the others is held loosely. Two cells that a pair may both aim at
# could otherwise take each other's roles, and each would then be the proof of the other.
RESERVE = 0.3
UNEXPLAINED = 1e-4
EXCEPTION_LOG_ODDS = -4.0


@inlined
def is_setback(planner: Planner, outcome: Any) -> bool:
    """Says whether an outcome looks like a fall: back at a start, with an unusually low reward."""
    now = planner.now[0]
    return bool(
        planner.cells[outcome.next_state].start and outcome.reward < now.usual - now.noise and not outcome.terminated
    )


@inlined
def is_jump(planner: Planner, outcome: Any) -> bool:
    """Says whether an outcome is neither a stay nor an arrival by one of its action's offsets."""
    offsets = planner.offsets[outcome.action]
    ordinary = outcome.next_state == outcome.state
    for k in range(offsets.size):
        ordinary |= planner.lattice.target[outcome.state, offsets.move[k]] == outcome.next_state
    return is_setback(planner, outcome) or not ordinary


@inlined
def chance_by(planner: Planner, outcome: Any, jumped: bool, target: int, reserve: float) -> float:
    """Returns the probability of an outcome, given that its action aimed at `target`.

    `reserve` is the weight that the prior keeps against what has been inferred about a cell.
    """
    cell = planner.cells[target]
    if target == outcome.state or cell.arrivals:
        return 1.0 if target == outcome.next_state and not jumped else 0.0
    prior = 1.0 if cell.free == 1 else reserve
    if jumped:
        return float(prior * PRIOR_JUMP + (1 - prior) * cell.jump * (cell.jump_state == outcome.next_state))
    return float((prior * PRIOR_WALL + (1 - prior) * cell.wall) * (outcome.next_state == outcome.state))


@inlined
def chance_of(planner: Planner, outcome: Any, jumped: bool, excluded: int) -> float:
    """Returns the probability of an outcome, leaving out the offsets that aim at `excluded`."""
    offsets, total = planner.offsets[outcome.action], 0.0
    for k in range(offsets.size):
        target = planner.lattice.target[outcome.state, offsets.move[k]]
        if target != excluded:
            total += offsets.chance[k] * chance_by(planner, outcome, jumped, target, RESERVE * (excluded >= 0))
    return total


@inner
def infer_cell(planner: Planner, target: int) -> None:
    """Weighs free, wall and jump for a cell that was never entered, from every tried pair that can aim at it."""
    cell, now = planner.cells[target], planner.now[0]
    cell.free, cell.wall, cell.jump = 1.0, 0.0, 0.0
    if cell.arrivals:
        return
    free, wall, jump = np.log(PRIOR_FREE), np.log(PRIOR_WALL), np.log(PRIOR_JUMP)
    cell.wall_reward, suspect, jumps = now.usual, False, False
    for back in range(1, len(planner.upstream)):
        state = planner.lattice.target[target, back]
        repeated = state == target
        for earlier in range(1, back):
            repeated |= planner.upstream[earlier] and planner.lattice.target[target, earlier] == state
        if repeated or not planner.upstream[back]:
            continue
        for action in range(len(planner.offsets)):
            offsets, aim = planner.offsets[action], 0.0
            for k in range(offsets.size):
                aim += offsets.chance[k] * (planner.lattice.target[state, offsets.move[k]] == target)
            index = planner.experience.pairs[state, action].last if aim else 0
            while index:
                outcome = planner.experience.outcomes[index]
                jumped = is_jump(planner, outcome)
                stayed = outcome.next_state == state and not jumped
                rest = chance_of(planner, outcome, jumped, wide(target)) + UNEXPLAINED
                free += outcome.count * np.log(rest)
                wall += outcome.count * np.log(rest + aim * stayed)
                jump += outcome.count * np.log(rest + aim * jumped)
                if jumped:
                    cell.jump_state, cell.jump_reward, cell.jump_ends = (
                        outcome.next_state,
                        outcome.reward,
                        outcome.terminated,
                    )
                elif stayed:
                    cell.wall_reward = outcome.reward
                suspect, jumps = suspect or jumped or stayed, jumps or jumped
                index = outcome.same_pair
    if suspect:
        top = max(free, wall, jump)
        free, wall, jump = np.exp(free - top), np.exp(wall - top), np.exp(jump - top) * jumps
        # A sliver of hope would make a wall a slow door, and a sliver of fear would make floor a costly one.
        least = 0.02 * max(free, wall, jump)
        free, wall, jump = free * (free > least), wall * (wall > least), jump * (jump > least)
        if free + wall + jump:
            cell.free, cell.wall, cell.jump = (
                free / (free + wall + jump),
                wall / (free + wall + jump),
                jump / (free + wall + jump),
            )


@inner
def weigh_pair(planner: Planner, state: int, action: int) -> None:
    """Sets how far a tried pair follows the offsets. An outcome that they cannot explain hands it to its own counts."""
    pair = planner.experience.pairs[state, action]
    against, index, distinct = EXCEPTION_LOG_ODDS, pair.last, 0
    while index:
        outcome = planner.experience.outcomes[index]
        explained = chance_of(planner, outcome, is_jump(planner, outcome), -1)
        cell = planner.cells[outcome.next_state]
        if outcome.next_state != state and not is_jump(planner, outcome):
            explained *= (
                outcome.terminated == cell.terminal and abs(outcome.reward - cell.reward) <= planner.now[0].noise
            )
        against += outcome.count * np.log(outcome.count / pair.visits / (explained + 1e-9))
        index, distinct = outcome.same_pair, distinct + 1
    against -= (distinct - 1) * np.log(pair.visits) / 2
    share = planner.tuning.pooling / (planner.tuning.pooling + pair.visits)
    planner.regular[state, action] = share / (1 + np.exp(min(against, 50.0))) if planner.offsets[action].size else 0.0
