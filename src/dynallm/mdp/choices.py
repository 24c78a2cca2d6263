"""The form of a problem that the solvers work on, and the Bellman backups over it."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dynallm.compiled import Flags, Floats, Ints, inlined, kernel


class Choices(NamedTuple):
    """Each state's choices, each with an expected reward and the probabilities of going on to other states.

    A policy's chain is the same thing with one choice a state.

    Attributes:
        first: State `s` owns the choices `first[s]:first[s + 1]`.
        first_successor: Choice `c` owns the entries `first_successor[c]:first_successor[c + 1]`.
        successor: The state of each entry.
        probability: The chance of arriving there with the episode still going.
        reward: Each choice's expected reward; minus infinity where it is not allowed.
        ending: Each choice's chance of ending the episode.
    """

    first: Ints
    first_successor: Ints
    successor: Ints
    probability: Floats
    reward: Floats
    ending: Floats

    @classmethod
    def from_matrix(cls, first: Ints, matrix: Any, reward: Floats, ending: Floats) -> "Choices":
        """Takes the probabilities from a CSR matrix with a row for each choice."""
        offsets, indices = (np.asarray(array, np.int32) for array in (matrix.indptr, matrix.indices))
        return cls(first.astype(np.int32), offsets, indices, matrix.data, reward, ending)

    @property
    def states(self) -> int:
        """The number of states."""
        return len(self.first) - 1

    def matrix(self) -> Any:
        """Returns the probabilities as a sparse matrix of choices by states. It shares this object's memory."""
        return sparse.csr_array(
            (self.probability, self.successor, self.first_successor), (len(self.reward), self.states)
        )

    def owners(self) -> Ints:
        """Returns the state that each choice belongs to."""
        return np.repeat(np.arange(self.states, dtype=np.int32), np.diff(self.first))

    def usable(self) -> Flags:
        """Returns which choices are allowed."""
        return self.reward > -np.inf


@inlined
def choice_value(choices: Choices, choice: int, values: Floats, gamma: float) -> float:
    """Returns r + gamma * P v for one choice."""
    total = 0.0
    # Unsigned indices spare Numba its test for a negative index.
    for k in range(np.uint32(choices.first_successor[choice]), np.uint32(choices.first_successor[choice + 1])):
        total += choices.probability[k] * values[np.uint32(choices.successor[k])]
    return float(choices.reward[choice] + gamma * total)


@kernel
def backup(choices: Choices, values: Floats, gamma: float, improved: Floats, best: Ints) -> None:
    """Applies the Bellman optimality operator. `best` gets each state's first best choice, or -1 if it has none."""
    for state in range(len(values)):
        top, chosen = -np.inf, -1
        for choice in range(choices.first[state], choices.first[state + 1]):
            value = choice_value(choices, choice, values, gamma)
            chosen = choice if value > top else chosen
            top = max(top, value)
        improved[state], best[state] = (top if chosen >= 0 else 0.0), chosen


def greedy(choices: Choices, values: Floats, gamma: float) -> tuple[Floats, Ints]:
    """Returns the backed-up values and the choices that attain them."""
    improved, best = np.empty_like(values), np.empty(len(values), np.int32)
    backup(choices, values, gamma, improved, best)
    return improved, best


def chain_of(choices: Choices, chosen: Ints) -> Choices:
    """Returns the chain that takes one choice in each state. A state marked -1 ends at once with nothing."""
    acts = chosen >= 0
    sizes = np.where(acts, choices.first_successor[chosen + 1] - choices.first_successor[chosen], 0)
    offsets = np.concatenate([[0], np.cumsum(sizes)], dtype=np.int32)
    chain = Choices(
        np.arange(len(chosen) + 1, dtype=np.int32),
        offsets,
        np.empty(offsets[-1], np.int32),
        np.empty(offsets[-1]),
        np.where(acts, choices.reward[chosen], 0.0),
        np.where(acts, choices.ending[chosen], 1.0),
    )
    _copy_rows(choices, chosen, chain)
    return chain


@kernel
def _copy_rows(choices: Choices, chosen: Ints, chain: Choices) -> None:
    for state in range(len(chosen)):
        shift = choices.first_successor[chosen[state]] - chain.first_successor[state]
        for k in range(chain.first_successor[state], chain.first_successor[state + 1]):
            chain.successor[k], chain.probability[k] = choices.successor[k + shift], choices.probability[k + shift]
