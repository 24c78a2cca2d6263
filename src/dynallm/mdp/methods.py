"""Value iteration, policy iteration and modified policy iteration.

Each yields ever better values, with their backup and greedy choices, until the caller's error bound is satisfied.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from dynallm.compiled import Floats, Ints
from dynallm.mdp.bounds import Rounding
from dynallm.mdp.choices import Chain, Choices, greedy
from dynallm.mdp.graph import mixes_fast, predecessors_of
from dynallm.mdp.sweeps import MAX_SWEEPS, NotConvergedError, Sweeper
from dynallm.mdp.undiscounted import ShortestPathProblem

DIRECT_SOLVE_STATES = 1000
EVALUATION_SWEEPS = 50


class Iterate(NamedTuple):
    """Values, their Bellman backup, and the greedy choices."""

    values: Floats
    improved: Floats
    chosen: Ints


def value_iteration(
    choices: Choices, gamma: float, tolerance: float, path: ShortestPathProblem | None, max_sweeps: int = MAX_SWEEPS
) -> Iterator[Iterate]:
    """Ordered Gauss-Seidel sweeps, to a smaller threshold each time."""
    sweeper = Sweeper(choices, gamma, path.predecessors if path else predecessors_of(choices), max_sweeps)
    values, rounding = sweeper.first_guess(), Rounding(choices)
    threshold = tolerance * (0.9 * (1 - gamma) or 1 / (8 * np.sqrt(choices.states)))
    for _ in range(20):
        sweeper.settle(values, max(threshold, rounding(values) / 4))
        yield Iterate(values, *greedy(choices, values, gamma))
        threshold /= 16
    raise NotConvergedError("Value iteration")


def policy_iteration(choices: Choices, gamma: float, path: ShortestPathProblem | None) -> Iterator[Iterate]:
    """Howard's method. A choice gives way only to a clearly better one, so equal actions cannot make it cycle."""
    chosen = path.proper if path else greedy(choices, np.zeros(choices.states), gamma)[1]
    chain, rounding, seen = Chain(choices), Rounding(choices), set()
    while (key := hash(chosen.tobytes())) not in seen:
        seen.add(key)
        chain.follow(chosen)
        values = closed_form(chain.choices, gamma)
        improved, best = greedy(choices, values, gamma)
        kept = chain.backup(values, gamma)
        chosen = np.where(improved > kept + 4 * (rounding(values) + np.abs(kept - values).max()), best, chosen)
        if path:
            taken = np.zeros(len(choices.reward), bool)
            taken[chosen[chosen >= 0]] = True
            path.require_ending(taken, "it can collect reward in a loop for ever")
    yield Iterate(values, improved, chosen)


def modified_policy_iteration(choices: Choices, gamma: float, path: ShortestPathProblem | None) -> Iterator[Iterate]:
    """Puterman and Shin's method. Evaluation stops once it is well ahead of the last improvement."""
    chain, values = Chain(choices), np.zeros(choices.states)
    if path:
        chain.follow(path.proper)
        values = closed_form(chain.choices, gamma)
    shifts = gamma < 1 and not choices.ending.any()
    for _ in range(MAX_SWEEPS // 10):
        improved, chosen = greedy(choices, values, gamma)
        yield Iterate(values, improved, chosen)
        target = np.ptp(improved - values) * np.clip(4 * chain.follow(chosen), 1e-3, 0.3)
        values = improved
        for sweep in range(EVALUATION_SWEEPS):
            values, before = chain.backup(values, gamma), values
            if shifts and sweep % 2 and np.ptp(values - before) <= target:
                break
    raise NotConvergedError("Modified policy iteration")


def closed_form(chain: Choices, gamma: float) -> Floats:
    """Solves (I - gamma P) v = r for a chain with one choice a state."""
    system = sparse.eye_array(chain.states, format="csr") - gamma * chain.matrix()
    if chain.states > DIRECT_SOLVE_STATES and mixes_fast(chain):
        # The factors of such a matrix are dense, and a Krylov method needs few steps on it.
        values, failed = linalg.lgmres(system, chain.reward, rtol=1e-13, maxiter=200)
        if not failed or np.abs(system @ values - chain.reward).max() <= 100 * Rounding(chain)(values):
            return np.asarray(values)
    return np.asarray(linalg.spsolve(system.tocsc(), chain.reward))
