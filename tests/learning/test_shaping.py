"""Shaping changes how fast the optimum is found, and never what it is."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dynallm import mdp
from dynallm.learning.learner import Core, Transition
from dynallm.learning.shaping import potential_of, shape
from dynallm.learning.temporal_difference import QLearner, Rates, q_learning
from dynallm.mdp import MDP

STATES, ACTIONS, OUTCOMES = 6, 3, 3
potentials = st.lists(st.floats(-1000, 1000), min_size=STATES, max_size=STATES).map(np.array)
cases = given(st.integers(0, 10**6), potentials, st.sampled_from([0.0, 0.5, 0.95, 1.0]))


def outcomes(seed):
    random = np.random.default_rng(seed)
    pair = np.repeat(np.arange(STATES * ACTIONS), OUTCOMES)
    chance = random.dirichlet(np.full(OUTCOMES, 3), STATES * ACTIONS).ravel()
    ends = np.arange(len(pair)) % OUTCOMES == 0
    return pair, random.integers(STATES, size=len(pair)), chance, random.normal(size=len(pair)), ends


def bonus(potential, gamma, state, following, ends):
    return gamma * np.where(ends, 0, potential[following]) - potential[state]


@cases
def test_any_potential_leaves_the_optimal_policy_unchanged(seed, potential, gamma):
    pair, following, chance, reward, ends = outcomes(seed)
    labels = {"states": list("abcdef"), "actions": list("xyz"), "gamma": gamma}
    plain, shaped = (
        mdp.solve(MDP.from_outcomes(pair, following, chance, reward + extra, ends, **labels))
        for extra in (0, bonus(potential, gamma, pair // ACTIONS, following, ends))
    )
    assert np.array_equal(shaped.policy, plain.policy)
    assert_allclose(shaped.values + potential, plain.values, atol=1e-4)


@cases
def test_starting_at_the_potential_is_the_same_as_adding_its_differences(seed, potential, gamma):
    pair, following, _, reward, ends = outcomes(seed)
    ours, textbook = (
        QLearner(Core.blank(STATES, ACTIONS, np.random.SeedSequence(0)), Rates(0.3, 0.1, gamma)) for _ in range(2)
    )
    shape(ours.core.q, np.ones((STATES, ACTIONS), bool), potential)
    for index in np.random.default_rng(seed).integers(len(pair), size=60):
        seen = Transition(*divmod(pair[index], ACTIONS), reward[index], following[index], ends[index])
        q_learning(ours, seen)
        extra = bonus(potential, gamma, seen.state, seen.next_state, seen.terminated)
        q_learning(textbook, seen._replace(reward=seen.reward + extra))
        assert_allclose(ours.core.q, textbook.core.q + potential[:, None], atol=1e-8)


def test_the_potential_is_the_value_of_walking_to_the_prize():
    assert_allclose(potential_of(np.array([0.0, 3.0]), -2, 0, 1), [0, -6])
    assert_allclose(potential_of(np.array([0.0, 2.0]), -1, 8, 0.5), [8, -1 - 0.5 + 2])
