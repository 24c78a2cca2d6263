"""Learning which moves each action makes, from all the states where it was tried."""

from typing import Any

import numpy as np

from dynallm.compiled import inlined, inner
from dynallm.learning.planning.beliefs import CHANCE, EFFECTS, GOAL, score
from dynallm.learning.planning.lattice import STAY
from dynallm.learning.planning.memory import MOST_OFFSETS, Planner
from dynallm.learning.planning.outcomes import chance_by, chance_of, is_jump, is_setback

RAREST_OFFSET = 0.02
FAILURES_THAT_REFUTE = 2
MISREADING = 0.02


@inlined
def move_of(planner: Planner, outcome: Any) -> int:
    """Returns the shortest move that gives an outcome, or -1 for a jump."""
    if not is_setback(planner, outcome):
        for move in range(len(planner.upstream)):
            if planner.lattice.target[outcome.state, move] == outcome.next_state:
                return move
    return -1


@inner
def score_move(planner: Planner, index: int) -> None:
    """Scores the beliefs about effects and chance on an outcome, before the offsets learn from it."""
    outcome, beliefs = planner.experience.outcomes[index], planner.beliefs
    offsets, move = planner.offsets[outcome.action], move_of(planner, outcome)
    moves = len(planner.upstream)
    if not offsets.moved:
        believed = plain = told = 0.0
        for intended in range(moves):
            told += beliefs.effects[outcome.action, intended]
            believed += beliefs.effects[outcome.action, intended] * beliefs.scatter[intended, max(move, 0)]
            plain += beliefs.scatter[intended, max(move, 0)] * (1 <= intended <= 4) / 4
        if move > STAY:
            offsets.moved = True
            if told and plain:
                score(planner, EFFECTS, believed + MISREADING, plain)
                # A description that is wrong about the actions, or misread, is less likely to be right about the goal.
                score(planner, GOAL, min(believed + MISREADING, plain), plain)
        elif planner.experience.pairs[outcome.state, outcome.action].visits == 1:
            offsets.failures += 1
    elif move > STAY and offsets.intended >= 0 and beliefs.scatter[offsets.intended, offsets.intended] < 1:
        seen = 0.0
        for other in range(moves):
            seen += planner.tallies[outcome.action, other].count
        count, weight = planner.tallies[outcome.action, move].count, planner.tuning.chance_weight
        believed = (count + weight * beliefs.scatter[offsets.intended, move] + MISREADING) / (seen + weight)
        score(planner, CHANCE, believed, (count + MISREADING) / max(seen, 1.0))


@inner
def fit_offsets(planner: Planner) -> None:
    """One step of expectation-maximisation: shares each outcome among the offsets that can explain it."""
    tallies = planner.tallies
    for action in range(len(tallies)):
        for tally in tallies[action]:
            tally.count = tally.origins = 0.0
    for outcome in planner.experience.outcomes[1 : planner.experience.size[0] + 1]:
        offsets, jumped, move = planner.offsets[outcome.action], is_jump(planner, outcome), move_of(planner, outcome)
        explained = chance_of(planner, outcome, jumped, -1)
        if (move > STAY and jumped) or (move == STAY and not explained and offsets.size):
            tallies[outcome.action, move].count += outcome.count
            tallies[outcome.action, move].origins += 1
        elif explained:
            for k in range(offsets.size):
                target = planner.lattice.target[outcome.state, offsets.move[k]]
                share = offsets.chance[k] * chance_by(planner, outcome, jumped, target, 0.0) / explained
                tally = tallies[outcome.action, offsets.move[k]]
                # A bump fits any offset that is already there, so it is no witness for one.
                witness = offsets.move[k] == move and share > 0.5
                tally.count += share * outcome.count
                tally.origins += witness
    for move in range(len(planner.upstream)):
        planner.upstream[move] = False
    for action in range(len(tallies)):
        _choose_offsets(planner, action)


@inner
def _intended_move(planner: Planner, action: int) -> int:
    """Returns the move that the action most likely intends, or -1 if neither evidence nor a trusted belief says."""
    beliefs, trust, offsets = planner.beliefs, planner.core.trust[EFFECTS], planner.offsets[action]
    best, top = -1, -np.inf
    for intended in range(len(planner.upstream)):
        prior = trust * beliefs.effects[action, intended] + (1 - trust) / 4
        if not offsets.moved and (
            not beliefs.effects[action, intended] or prior < 0.5 or offsets.failures >= FAILURES_THAT_REFUTE
        ):
            continue
        fit = np.log(prior)
        for move in range(1, len(planner.upstream)):
            fit += planner.tallies[action, move].origins * np.log(beliefs.scatter[intended, move] + 1e-3)
        if fit > top:
            best, top = intended, fit
    return best


@inner
def _choose_offsets(planner: Planner, action: int) -> None:
    offsets, chances, tallies = planner.offsets[action], planner.chances[action], planner.tallies[action]
    intended = offsets.intended = _intended_move(planner, action)
    trust = planner.core.trust[CHANCE]
    total = 0.0
    for move in range(len(chances)):
        told = planner.beliefs.scatter[intended, move] if intended >= 0 else 0.0
        plain = move == intended
        expected = trust * told + (1 - trust) * plain if trust > 0.2 else 1.0 * plain
        # One state alone may hold a key or a trapdoor. It takes two to show that an action makes a move,
        # except for a move across the map in a world that has shown chance.
        by_chance = planner.now[0].varied > 0 and planner.lattice.on_map[move]
        accepted = expected > 0 or tallies[move].origins >= (1 if by_chance else 2)
        prior = planner.tuning.chance_weight * trust * expected if told != plain else 1e-3 * expected
        chances[move] = tallies[move].count + prior if accepted else 0.0
        total += chances[move]
    offsets.size, kept = 0, 0.0
    for move in range(len(chances)):
        if chances[move] > RAREST_OFFSET * total and offsets.size < MOST_OFFSETS:
            offsets.move[offsets.size] = move
            offsets.size += 1
            kept += chances[move]
            for back in range(1, len(chances)):
                planner.upstream[back] |= planner.lattice.undoes[move, back]
    for k in range(offsets.size):
        offsets.chance[k] = chances[offsets.move[k]] / kept
