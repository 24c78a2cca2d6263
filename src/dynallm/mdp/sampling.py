"""Seeded random numbers for kernels, and draws from an MDP's table."""

import numpy as np
from numpy.typing import NDArray

from dynallm.compiled import Floats, inlined, wide
from dynallm.mdp.model import Table

Stream = NDArray[np.uint64]


def stream(seed: np.random.SeedSequence) -> Stream:
    """Returns a fresh stream of random numbers."""
    return np.asarray(seed.generate_state(1, np.uint64), np.uint64)


@inlined
def uniform(random: Stream) -> float:
    """Draws from [0, 1) with SplitMix64 (Steele, Lea and Flood 2014), whose whole state is one array element."""
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    mixed = (random[0] ^ (random[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@inlined
def below(random: Stream, count: int) -> int:
    """Draws one of 0 to count - 1."""
    return int(uniform(random) * count)


@inlined
def pick(probability: Floats, first: int, end: int, chance: float) -> int:
    """Returns the index in `first:end` that a uniform draw selects."""
    picked = first
    for index in range(first, end - 1):
        chance -= probability[index]
        picked += chance >= 0
    return picked


@inlined
def start_state(table: Table, chance: float) -> int:
    """Returns the start that a uniform draw selects."""
    return wide(table.start_states[pick(table.start_probability, 0, len(table.start_states), chance)])


@inlined
def step(table: Table, state: int, action: int, chance: float) -> tuple[int, float, bool]:
    """Returns the next state, reward and ending that a uniform draw selects."""
    pair = state * table.allowed.shape[1] + action
    outcome = pick(table.probability, table.first[pair], table.first[pair + 1], chance)
    return wide(table.next_state[outcome]), float(table.reward[outcome]), bool(table.terminated[outcome])
