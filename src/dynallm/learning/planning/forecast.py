"""What a cell that was never entered is likely to be, and how much that should delay a plan through it."""

import numpy as np

from dynallm.compiled import Floats, inlined, inner
from dynallm.learning.planning.beliefs import CONTEXT, FLOOR, GOAL, HAZARD, HAZARDS, UNKNOWN, WALL, score
from dynallm.learning.planning.memory import HOPEFUL, SOBER, Planner

MAP_MOVES = 4
SURE = 0.9
TWIN_PATTERNS = 4
# While quiet episodes go by, the planner first drops its delays, and then looks for a better goal.
LEVEL_WITHOUT_DELAYS, LEVEL_OF_SECOND_SEARCH = 1, 2


@inlined
def is_goal(planner: Planner, reward: float) -> bool:
    """Says whether ending with this reward beats going on."""
    now = planner.now[0]
    return bool(reward > now.usual + now.noise or (now.usual < 0 and reward >= now.usual - now.noise))


@inlined
def delayed(planner: Planner, keep: float, value: float, which: int) -> float:
    """Returns what a value is worth after a delay of ordinary steps that discount it to the share `keep`."""
    now = planner.now[0]
    return float(keep * value + (1 - keep) * min(now.usual, 0.0) / (1 - now.gamma[which]))


@inlined
def hope_after(planner: Planner, steps: float) -> float:
    """Returns the hoped-for reward, delayed by some steps."""
    return delayed(planner, planner.now[0].gamma[HOPEFUL] ** steps, planner.now[0].heaven, HOPEFUL)


@inlined
def goal_odds(planner: Planner, state: int) -> float:
    """Returns the prior weight of a state being the goal. Ruling other states out does not change the ratios."""
    return float(planner.tuning.trust * planner.beliefs.goal[state] + (1 - planner.tuning.trust) / len(planner.cells))


@inlined
def _share(pattern: Floats, kind: int) -> float:
    return float(pattern[kind] / (pattern[FLOOR] + pattern[WALL] + pattern[HAZARD]))


@inner
def classify(planner: Planner, state: int) -> bool:
    """Updates a cell's kind, scores the beliefs about it when that is first known, and returns whether it was."""
    cell, now = planner.cells[state], planner.now[0]
    before = cell.kind
    if cell.arrivals:
        harmless = is_goal(planner, cell.reward) if cell.terminal else cell.reward >= now.usual - now.noise
        cell.kind = FLOOR if harmless else HAZARD
    elif cell.wall > SURE:
        cell.kind = WALL
    elif cell.jump > SURE:
        cell.kind = HAZARD if cell.jump_reward < now.usual - now.noise else FLOOR
    if before != UNKNOWN or cell.kind == UNKNOWN:
        return False
    beliefs, pattern = planner.beliefs, planner.patterns[cell.pattern]
    learned = _share(pattern, cell.kind)
    if beliefs.context[cell.line, cell.kind]:
        score(planner, CONTEXT, beliefs.context[cell.line, cell.kind], learned)
    risk = _share(pattern, HAZARD)
    score(
        planner, HAZARDS, beliefs.hazard[state] if cell.kind == HAZARD else 1.0, 1 + risk * (beliefs.hazard[state] - 1)
    )
    if not now.found_goal:
        believed, plain = beliefs.goal[state] / max(1 - now.goal_mass, 1e-9), 1 / (len(planner.cells) - now.known)
        found = cell.arrivals > 0 and cell.terminal and cell.kind == FLOOR
        score(planner, GOAL, believed if found else 1 - believed, plain if found else 1 - plain)
    now.goal_mass += beliefs.goal[state]
    now.known += 1
    pattern[cell.kind] += 1
    return True


@inner
def look_around(planner: Planner, state: int) -> int:
    """Finds the longest run of obstacles that leads up to a cell, and counts its unknown neighbours."""
    cell, target = planner.cells[state], planner.lattice.target
    cell.line = cell.pattern = 0
    unknown = longest = 0
    for move in range(1, min(2 * planner.lattice.moves.shape[1], MAP_MOVES) + 1):
        here, line, run, nearest = state, 0, 0, planner.cells[target[state, move]].kind
        unknown += target[state, move] != state and nearest == UNKNOWN
        for depth in range(3):
            kind = planner.cells[target[here, move]].kind if target[here, move] != here else UNKNOWN
            run += run == depth and kind == nearest and kind >= WALL
            here, line = target[here, move], line * 4 + kind
        if run and 2 * run + (nearest == HAZARD) > longest:
            longest, cell.line, cell.pattern = 2 * run + (nearest == HAZARD), line, 1 + 2 * (nearest - WALL) + (run > 1)
    for move in range(MAP_MOVES + 1, 2 * planner.lattice.moves.shape[1] + 1):
        twin = planner.cells[target[state, move]]
        if target[state, move] != state and twin.kind != UNKNOWN:
            cell.line, cell.pattern = 0, TWIN_PATTERNS + twin.kind
    return unknown


@inner
def forecast(planner: Planner, state: int) -> None:
    """Mixes the learned patterns with the trusted beliefs, and turns the result into a cell's delays."""
    cell, now, tuning, trust = planner.cells[state], planner.now[0], planner.tuning, planner.core.trust
    if cell.arrivals:
        return
    unknown = look_around(planner, state)
    pattern, told = planner.patterns[cell.pattern], planner.beliefs.context[cell.line]
    weight = trust[CONTEXT] if told[FLOOR] else 0.0
    own = (1 - weight) / (pattern[FLOOR] + pattern[WALL] + pattern[HAZARD])
    wall, risk = own * pattern[WALL] + weight * told[WALL], own * pattern[HAZARD] + weight * told[HAZARD]
    factor = 1 + trust[HAZARDS] * (planner.beliefs.hazard[state] - 1)
    risk = risk * factor / (1 + risk * (factor - 1))
    # Only what makes a cell worse than open ground counts, or every long way would lose to a short one.
    ground = planner.patterns[0]
    everywhere = (tuning.wall_delay * ground[WALL] + tuning.hazard_delay * ground[HAZARD]) / (
        ground[FLOOR] + ground[WALL] + ground[HAZARD]
    )
    delay = max(tuning.wall_delay * wall + tuning.hazard_delay * risk - everywhere, 0.0) + planner.beliefs.detour[state]
    cell.keep[HOPEFUL] = now.gamma[HOPEFUL] ** (
        delay if now.level < LEVEL_WITHOUT_DELAYS or not now.found_goal else 0.0
    )
    cell.keep[SOBER] = now.gamma[SOBER] ** (delay + tuning.unseen_delay)
    cell.as_goal[HOPEFUL] = cell.as_goal[SOBER] = -np.inf
    if not now.found_goal:
        unlikely = planner.lattice.span * max(np.log(now.top_goal / goal_odds(planner, state)), 0.0)
        pull = tuning.goal_pull * min(trust[GOAL] / tuning.trust, 1.0) ** tuning.impatience
        # Under other features the same place has been seen, and it was no goal.
        seen = 2.0 * planner.lattice.span * (cell.pattern > TWIN_PATTERNS)
        cell.as_goal[HOPEFUL] = hope_after(planner, pull * unlikely + seen + delay + tuning.tidiness * unknown)
        # Until a goal is found, the best policy to report heads for the likeliest place.
        cell.as_goal[SOBER] = (
            delayed(planner, now.gamma[SOBER] ** (2 * unlikely + seen), now.heaven, SOBER)
            if planner.beliefs.aims
            else -np.inf
        )
    elif now.level >= LEVEL_OF_SECOND_SEARCH:
        cell.as_goal[HOPEFUL] = hope_after(planner, delay)
