"""The form of a problem that the solvers work on, and the Bellman backups over it."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dynallm.compiled import Flags, Floats, Ints, inlined, kernel, on_all_cores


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
    def from_matrix(cls, first: Ints, matrix: Any, reward: Floats, ending: Floats) -> Choices:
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
def _backup(start: int, end: int, choices: Choices, values: Floats, gamma: float, improved: Floats, best: Ints) -> None:
    for state in range(np.uint32(start), np.uint32(end)):
        top, chosen = -np.inf, -1
        for choice in range(np.uint32(choices.first[state]), np.uint32(choices.first[state + 1])):
            value = choice_value(choices, choice, values, gamma)
            chosen = int(np.int32(choice)) if value > top else chosen
            top = max(top, value)
        improved[state], best[state] = (top if chosen >= 0 else 0.0), chosen


def greedy(choices: Choices, values: Floats, gamma: float) -> tuple[Floats, Ints]:
    """Applies the Bellman optimality operator. Also returns each state's first best choice, or -1 if it has none."""
    improved, best = np.empty_like(values), np.empty(len(values), np.int32)
    on_all_cores(_backup, choices.states, len(choices.successor), choices, values, gamma, improved, best)
    return improved, best


class Chain:
    """The chain that takes one choice in each state. A state marked -1 ends at once with nothing.

    Each state has room for its longest choice, so a new policy costs only the rows that differ.
    """

    def __init__(self, choices: Choices) -> None:
        self._source, self._chosen = choices, np.full(choices.states, -1, np.int32)
        room = np.zeros(choices.states + 1, np.int32)
        _longest_rows(choices, room)
        states = np.arange(choices.states + 1, dtype=np.int32)
        entries = np.zeros(room[-1], np.int32), np.zeros(room[-1])
        self.choices = Choices(states, room, *entries, np.zeros(choices.states), np.ones(choices.states))

    def follow(self, chosen: Ints) -> float:
        """Switches to a policy, and returns the share of states in which it differs."""
        changed = np.flatnonzero(chosen != self._chosen)
        self._chosen = chosen.astype(np.int32)
        on_all_cores(_copy_rows, len(changed), 10 * len(changed), changed, self._source, self._chosen, self.choices)
        return len(changed) / len(chosen)

    def backup(self, values: Floats, gamma: float) -> Floats:
        """Returns r + gamma P v."""
        improved = np.empty_like(values)
        on_all_cores(_backup_chain, len(values), len(self.choices.successor), self.choices, values, gamma, improved)
        return improved


@kernel
def _longest_rows(choices: Choices, offsets: Ints) -> None:
    for state in range(len(offsets) - 1):
        longest = 0
        for choice in range(choices.first[state], choices.first[state + 1]):
            longest = max(longest, choices.first_successor[choice + 1] - choices.first_successor[choice])
        offsets[state + 1] = offsets[state] + longest


@kernel
def _copy_rows(start: int, end: int, states: Ints, choices: Choices, chosen: Ints, chain: Choices) -> None:
    for state in states[start:end]:
        choice, first = chosen[state], chain.first_successor[state]
        source = choices.first_successor[choice]
        size = choices.first_successor[choice + 1] - source if choice >= 0 else 0
        for k in range(chain.first_successor[state + 1] - first):
            chain.successor[first + k] = choices.successor[source + k] if k < size else state
            chain.probability[first + k] = choices.probability[source + k] if k < size else 0.0
        chain.reward[state], chain.ending[state] = (
            (choices.reward[choice], choices.ending[choice]) if choice >= 0 else (0.0, 1.0)
        )


@kernel
def _backup_chain(start: int, end: int, chain: Choices, values: Floats, gamma: float, improved: Floats) -> None:
    for state in range(np.uint32(start), np.uint32(end)):
        improved[state] = choice_value(chain, state, values, gamma)
