"""Trees against rules that are known, and what they carry over to pairs that were never tried."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.counting import counted, forecast

from dynallm.inference.forest import Forest
from dynallm.inference.posterior import Hypotheses, Posterior
from dynallm.inference.space import space_of
from dynallm.inference.trees import MAX_ROWS, Features, Transitions, Tree
from dynallm.worlds import Briefing, Variable


def space_with(**variables):
    codes = np.array(list(product(*(range(len(values)) for values in variables.values()))))
    listed = tuple(Variable(*each) for each in variables.items())
    return space_of(Briefing("", ["a", "b"], [*map(str, range(len(codes)))], 0.9, 50, listed, codes))


TANK = space_with(level=range(40), month=range(12), price=("low", "normal", "high"))


def steps_in(space, count, seed=0):
    random = np.random.default_rng(seed)
    return Transitions(*(random.integers(each, size=count) for each in (len(space.codes), 2, len(space.codes))))


def fitted(steps, values, **options):
    return Tree(Features.of(TANK, outcome_known=True), steps, np.ones(len(values)), 1.0 * values, 0.05, **options)


def predicted(tree, steps):
    return tree.means[tree.leaves(steps)]


@pytest.mark.parametrize(
    "rule",
    [
        lambda before, action, after: 3 * (before[1] <= 3),
        lambda before, action, after: 5 * (before[2] == 1) * action,
        lambda before, action, after: -2 * (after[1] > before[1]),
        lambda before, action, after: action * (before[1] > 5) * (1 + after[2]),
    ],
)
@pytest.mark.parametrize("count", [400, 3 * MAX_ROWS])
def test_a_rule_is_recovered_exactly(rule, count):
    seen, unseen = steps_in(TANK, count), steps_in(TANK, 200, seed=1)
    values, truth = (rule(TANK.codes[x.state].T, x.action, TANK.codes[x.next_state].T) for x in (seen, unseen))
    assert predicted(fitted(seen, values), unseen) == pytest.approx(truth)


def test_the_outcomes_of_one_pair_part_ways_at_a_test_of_the_next_state():
    def rule(steps):
        return 9 * steps.action + (TANK.codes[steps.next_state, 2] == 1)

    seen, unseen = steps_in(TANK, 200), steps_in(TANK, 200, seed=1)
    unseen = unseen._replace(state=unseen.state[::10].repeat(10), action=unseen.action[::5].repeat(5))
    assert predicted(fitted(seen, rule(seen)), unseen) == pytest.approx(rule(unseen))


def test_noise_is_not_split():
    steps, values = steps_in(TANK, 300), np.random.default_rng(1).normal(4, 2, 300)
    assert predicted(fitted(steps, values), steps) == pytest.approx(np.full(300, values.mean()))


@pytest.mark.parametrize(("gap", "highest"), [(0.0, 10), (0.5, 15), (0.99, 19)])
def test_a_threshold_lies_where_it_is_asked_to_between_the_values_seen(gap, highest):
    def at(levels):
        return Transitions(36 * levels, 0 * levels, 36 * levels)

    seen = np.repeat([10, 20], 5)
    assert predicted(fitted(at(seen), seen > 10, gap=gap), at(np.arange(40))) == pytest.approx(
        1 * (np.arange(40) > highest)
    )


def test_the_steps_share_out_the_prior_of_the_splits():
    steps, features = steps_in(TANK, 300), Features.of(TANK, outcome_known=True)
    tree = fitted(steps, TANK.codes[steps.state, 1] > 3)
    month = np.flatnonzero((features.table["variable"] == 1) & (features.table["before"] == 1))[0]
    assert tree.log_priors()[tree.leaves(steps)].sum() == pytest.approx(features.prior[month] - np.log(11))


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.integers(-5, 5), min_size=1, max_size=60), st.integers(0, 100))
def test_each_leaf_holds_the_mean_of_its_steps(values, seed):
    steps, values = steps_in(TANK, len(values), seed), np.array(values)
    tree = fitted(steps, values)
    for leaf in np.unique(leaves := tree.leaves(steps)):
        assert tree.counts[leaf] == (leaves == leaf).sum()
        assert tree.means[leaf] == pytest.approx(values[leaves == leaf].mean(), abs=1e-9)


def test_a_forest_cannot_foresee_a_pair_that_it_holds_out():
    counts = counted([(state, 0, 100 * (state == 0), state) for state in range(30)], TANK.briefing)
    forest = Forest(Features.of(TANK, outcome_known=True), counts, 2, counts.reward, 0.05)
    assert forest.held_out[0] == pytest.approx(0, abs=1e-9)


def test_a_reward_behind_a_threshold_carries_over_to_states_never_seen():
    def paid(state):
        level, _, price = TANK.codes[state]
        return (level >= 8) * [2, 8, 24][price]

    seen, unseen = np.split(np.random.default_rng(0).permutation(len(TANK.codes))[:140], [100])
    found = Posterior(Hypotheses(TANK), counted([(each, 0, paid(each), each) for each in seen], TANK.briefing))
    assert found.likeliest()["reward"]["a"]["hypothesis"] == "it follows a decision tree"
    assert np.mean([abs(forecast(found, each, 0)[1] - paid(each)) < 1 for each in unseen]) >= 0.9


def test_a_condition_on_three_of_ten_variables_carries_over():
    space = space_with(**{f"switch_{each}": ("off", "on") for each in range(10)})

    def following(state):
        return state ^ int(space.codes[state, [1, 4, 6]].all())

    seen, unseen = np.split(np.random.default_rng(0).permutation(1024)[:300], [150])
    found = Posterior(Hypotheses(space), counted([(each, 0, 0, following(each)) for each in seen], space.briefing))
    assert min(forecast(found, each, 0)[0].get(following(each), 0) for each in unseen) > 0.8
