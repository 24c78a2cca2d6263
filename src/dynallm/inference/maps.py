"""What is known about maps, as a hypothesis about the whole next state.

An action aims at a cell by one of a few moves, the same everywhere (Leffler, Littman and Edmunds 2007). That cell lets
the agent in, blocks it, or sends it elsewhere, whichever side it is entered from.
"""

from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats, Ints
from dynallm.inference.counts import Counts, lower_median, sums
from dynallm.inference.successors import Edges

UNITS = slice(1, 5)
# Dirichlet priors: over an action's moves, and over a cell's being open, blocking or sending elsewhere.
MOVE_PRIOR = np.array([0.02] + [0.05] * 4 + [0.002] * 8)
KIND_PRIOR = np.array([6.0, 1.0, 0.2])
OPEN, BLOCKS, SENDS = range(3)
UNEXPLAINED, ROUNDS, MIN_MOVE = 1e-3, 4, 0.02
# A cell that is less likely than this to be open is not searched for the goal.
MIN_OPEN = 0.15
# A cell beside an obstacle is likelier to be one, by this factor on its odds.
BESIDE_OBSTACLE = 2.0


class Hints(NamedTuple):
    """What an outside source expects of a map. The blank hints expect nothing.

    Attributes:
        moves: For each action and each move of the map's lattice, the steps that count as already seen.
        goal: For each state, a weight in proportion to its chance of being the goal.
        obstacle: For each state, a factor on the odds that it is not open.
    """

    moves: Floats
    goal: Floats
    obstacle: Floats

    @classmethod
    def blank(cls, states: int, actions: int) -> Hints:
        """Returns hints that say nothing."""
        return cls(np.zeros((actions, len(MOVE_PRIOR))), np.ones(states), np.ones(states))


class Survey(NamedTuple):
    """What is believed about a map.

    Attributes:
        edges: The probability of each pair's successors.
        evidence: The leave-one-out log-likelihood of each action's data.
        aimed: The cell that each pair most likely aims at.
        doubt: For each pair, one over one more than the steps that its prediction rests on.
        unknown: For each state, the chance that it is open though it has never been entered.
        moves: The probability of each move for each action.
    """

    edges: Edges
    evidence: Floats
    aimed: Ints
    doubt: Floats
    unknown: Floats
    moves: Floats


def survey(target: Ints, counts: Counts, hints: Hints) -> Survey:
    """Infers the moves and the cells by expectation propagation, in which no row vouches for itself."""
    states, actions = len(target), len(hints.moves)
    state, lent = counts.pair // actions, counts.lent[:, None]
    entered = np.zeros(states, bool)
    entered[state] = entered[counts.next_state] = True
    aims, stayed = target[state], np.equal(state, counts.next_state)[:, None]
    direct, closed = aims == counts.next_state[:, None], ~entered[aims]
    by_action = np.eye(actions)[counts.action].T
    # Each row's log-odds on each cell that it may have aimed at, and its share of each move.
    messages, shares = np.zeros(aims.shape), direct * ~stayed * (MOVE_PRIOR + hints.moves)[counts.action]
    shares /= shares.sum(axis=1, keepdims=True).clip(UNEXPLAINED)
    kind = np.where(stayed, BLOCKS, SENDS)
    prior = _kind_odds(np.zeros((states, 3)), entered, target, hints)
    support = np.zeros((states, 3))
    for _ in range(ROUNDS):
        seen = MOVE_PRIOR + hints.moves + by_action @ (lent * shares)
        moves = seen[counts.action] - np.minimum(lent, 1) * shares
        moves /= moves.sum(axis=1, keepdims=True)
        odds = prior * np.exp(support.clip(max=30))
        own = odds[aims, kind]
        cavity = prior[aims, kind] * np.exp((support[aims, kind] - messages).clip(max=30))
        explained = moves * np.where(closed, cavity / (odds.sum(axis=1)[aims] - own + cavity), direct)
        likelihood = explained.sum(axis=1, keepdims=True) + UNEXPLAINED
        shares = explained / likelihood
        messages = closed * lent * np.log1p(moves / (likelihood - explained))
        support = sums((3 * aims + kind).ravel(), messages.ravel(), 3 * states).reshape(states, 3)
    odds = prior * np.exp(support.clip(max=30))
    odds = _kind_odds(
        odds / odds.sum(axis=1, keepdims=True) * support.any(axis=1, keepdims=True), entered, target, hints
    )
    odds *= np.exp(support.clip(max=30))
    kinds = np.where(entered[:, None], np.eye(3)[OPEN], odds / odds.sum(axis=1, keepdims=True))
    sends_to, sent = np.full(states, -1), np.flatnonzero((state != counts.next_state) & (direct.sum(axis=1) == 0))
    sends_to[aims[sent, shares[sent].argmax(axis=1)]] = counts.next_state[sent]
    seen = MOVE_PRIOR + hints.moves + by_action @ (lent * shares)
    moves = seen / seen.sum(axis=1, keepdims=True)
    aimed, unknown = target[:, moves.argmax(axis=1)], kinds[:, OPEN] * ~entered
    doubt = np.maximum(unknown[aimed], 1 / (1 + by_action @ counts.lent))
    evidence = by_action @ (lent * np.log(likelihood))[:, 0]
    return Survey(_edges(target, moves, kinds, sends_to), evidence, aimed.ravel(), doubt.ravel(), unknown, moves)


def goal_chances(surveyed: Survey, counts: Counts, hints: Hints, place: Ints) -> Floats:
    """Returns the chance that each state is at the map's goal, up to a factor. All are 0 once one has been found.

    Args:
        surveyed: What is known of the cells.
        counts: The data.
        hints: Where the goal is expected.
        place: For each state, the number of its row and column.
    """
    usual = lower_median(counts.reward)
    found = ((counts.reward > usual) | ((counts.ending > 0) & (counts.reward == usual) & (usual < 0))).any()
    visited = np.bincount(place, surveyed.unknown == 0) > 0
    return np.asarray(hints.goal * (~visited[place] & (surveyed.unknown > MIN_OPEN) & ~found))


def _kind_odds(found: Floats, entered: Flags, target: Ints, hints: Hints) -> Floats:
    """Returns the odds of each kind of cell, from how common each has been and from what lies beside it."""
    totals = (
        KIND_PRIOR + np.eye(3)[OPEN] * entered.sum() + np.append(0, (found[:, 1:] * (found[:, 1:] > 0.5)).sum(axis=0))
    )
    odds = totals / totals.sum() * BESIDE_OBSTACLE ** (found * np.array([0, 1, 1]))[target[:, UNITS]].sum(axis=1)
    odds[:, 1:] *= hints.obstacle[:, None]
    return np.asarray(odds)


def _edges(target: Ints, moves: Floats, kinds: Floats, sends_to: Ints) -> Edges:
    action, move = np.nonzero(moves >= MIN_MOVE)
    state, aims = np.arange(len(target))[:, None], target[:, move]
    weight = (moves[action, move] / sums(action, moves[action, move], len(moves))[action]) * kinds.T[:, aims]
    landing = np.stack(np.broadcast_arrays(aims, state, np.where(sends_to[aims] < 0, state, sends_to[aims])))
    pair, kept = np.broadcast_to(state * len(moves) + action, landing.shape), weight > 1e-3
    return Edges(pair[kept], landing[kept], weight[kept])
