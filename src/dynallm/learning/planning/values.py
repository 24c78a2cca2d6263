"""The planner's Bellman backups, repeated only where something changed."""

import numpy as np

from dynallm.compiled import inlined, inner, wide
from dynallm.learning.planning.forecast import delayed
from dynallm.learning.planning.memory import HOPEFUL, SOBER, Planner
from dynallm.learning.planning.outcomes import is_setback

# A change below this share of one step's cost is not passed on.
TOLERANCE = (0.02, 0.002)
MOST_SWEEPS = 500


@inlined
def _predicted(planner: Planner, state: int, action: int, which: int) -> tuple[float, float]:
    """Returns the reward and the value after it that the offsets and the cells predict for a pair."""
    offsets, now, values = planner.offsets[action], planner.now[0], planner.values[which]
    reward = after = 0.0
    for k in range(offsets.size):
        target = planner.lattice.target[state, offsets.move[k]]
        cell, chance = planner.cells[target], offsets.chance[k]
        if target == state:
            reward += chance * now.usual
            after += chance * values[state]
        elif cell.arrivals:
            reward += chance * cell.reward
            after += 0.0 if cell.terminal else chance * values[target]
        else:
            inside = max(delayed(planner, cell.keep[which], values[target], which), cell.as_goal[which])
            thrown = 0.0 if cell.jump_ends else values[cell.jump_state]
            reward += chance * (cell.free * now.usual + cell.wall * cell.wall_reward + cell.jump * cell.jump_reward)
            after += chance * (cell.free * inside + cell.wall * values[state] + cell.jump * thrown)
    return reward, after


@inlined
def _vouched_for(planner: Planner, state: int, action: int) -> float:
    """Returns the visits that the offsets stand in for.

    They cannot vouch for an obstacle that bad luck may have made up, unless the pair itself has met a hazard or has
    yet to risk one.
    """
    offsets, pair, wall, hazard = planner.offsets[action], planner.experience.pairs[state, action], False, False
    index = pair.last
    while index:
        if is_setback(planner, planner.experience.outcomes[index]):
            return planner.tuning.pooling
        index = planner.experience.outcomes[index].same_pair
    for k in range(offsets.size):
        cell = planner.cells[planner.lattice.target[state, offsets.move[k]]]
        wall, hazard = wall or cell.wall > 0, hazard or cell.jump > 0.5
    return 0.0 if (pair.visits > 0 if hazard else wall) else planner.tuning.pooling


@inlined
def pair_value(planner: Planner, state: int, action: int, which: int) -> float:
    """Returns a pair's hopeful or sober value."""
    now, pair, offsets = planner.now[0], planner.experience.pairs[state, action], planner.offsets[action]
    gamma = now.gamma[which]
    if not pair.visits and not offsets.size:
        if which == HOPEFUL and planner.beliefs.remaining[state]:
            return delayed(planner, gamma ** planner.beliefs.remaining[state], offsets.trial_value, which)
        return float(offsets.trial_value if which == HOPEFUL else now.fallback)
    regular, value = planner.regular[state, action] if pair.visits else 1.0, 0.0
    if regular:
        reward, after = _predicted(planner, state, action, which)
        value = regular * (reward + gamma * after)
        if which == HOPEFUL and not pair.visits:
            # No prediction is beyond testing, but one of a loss waits until there is more to hope for.
            value = max(value, reward + gamma * now.pair_value)
    index = pair.last
    while index:
        outcome = planner.experience.outcomes[index]
        after = 0.0 if outcome.terminated else planner.values[which, outcome.next_state]
        value += (1 - regular) * outcome.count / pair.visits * (outcome.reward + gamma * after)
        index = outcome.same_pair
    if which == HOPEFUL:
        # A few unlucky draws must not condemn a pair, so each is owed ever more visits, at an ever lower rate.
        if pair.visits < now.quota and pair.visits + regular * _vouched_for(planner, state, action) < now.quota:
            return float(max(value, now.usual + gamma * now.heaven))
        unseen = (1 - regular) * now.doubt / (now.doubt + pair.visits)
        value += unseen * max(now.usual + gamma * now.windfall - value, 0.0)
    return value


@inlined
def enqueue(planner: Planner, state: int, which: int) -> None:
    """Marks a state's value as in need of a backup."""
    if not planner.queued[which, state]:
        planner.queued[which, state] = True
        slot = planner.ring[which, 0] + planner.ring[which, 1]
        planner.queue[which, slot - len(planner.cells) * (slot >= len(planner.cells))] = state
        planner.ring[which, 1] += 1


@inlined
def enqueue_upstream(planner: Planner, state: int, which: int) -> None:
    """Marks the states whose values depend on this one."""
    target = planner.lattice.target
    for back in range(len(planner.upstream)):
        if planner.upstream[back]:
            enqueue(planner, wide(target[state, back]), which)
    enqueue(planner, state, which)
    index = planner.experience.last_into[state]
    while index:
        outcome = planner.experience.outcomes[index]
        enqueue(planner, wide(outcome.state), which)
        index = outcome.same_next


@inner
def touch(planner: Planner, state: int) -> None:
    """Notes that what is known about entering or leaving a state has changed."""
    for which in (HOPEFUL, SOBER):
        enqueue_upstream(planner, state, which)


@inner
def action_values(planner: Planner, state: int, which: int, row: np.ndarray) -> None:
    """Fills a row with a state's action values."""
    for action in range(len(row)):
        row[action] = pair_value(planner, state, action, which)


@inner
def settle(planner: Planner, which: int) -> None:
    """Backs up the marked states, and those that they affect, until all agree. Work past a cap waits."""
    now, ring, states = planner.now[0], planner.ring[which], len(planner.cells)
    for _ in range(MOST_SWEEPS * states):
        if not ring[1]:
            break
        state = wide(planner.queue[which, ring[0]])
        ring[0], ring[1] = (ring[0] + 1) * (ring[0] + 1 < states), ring[1] - 1
        planner.queued[which, state] = False
        cell = planner.cells[state]
        if not cell.free and not planner.experience.last_into[state] and not cell.start:
            continue
        top = -np.inf
        for action in range(len(planner.offsets)):
            if planner.core.allowed[state, action]:
                top = max(top, pair_value(planner, state, action, which))
        step_cost = abs(now.usual) + (1 - now.gamma[which]) * abs(top)
        if abs(top - planner.values[which, state]) > TOLERANCE[which] * step_cost + 1e-200:
            planner.values[which, state] = top
            enqueue_upstream(planner, state, which)
