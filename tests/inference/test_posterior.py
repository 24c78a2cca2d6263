"""The posterior against closed forms, and what its hypotheses carry over to pairs that were never tried."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import counting
from support.counting import forecast

from dynallm import load_world
from dynallm.inference import exceptions, restaurant
from dynallm.inference.counts import unit_of
from dynallm.inference.criticism import every_other_pair
from dynallm.inference.endings import Endings
from dynallm.inference.linear import ridge
from dynallm.inference.posterior import Hypotheses, Posterior
from dynallm.inference.programs import Program
from dynallm.inference.space import space_of
from dynallm.inference.weights import weigh
from dynallm.worlds import Briefing, Variable
from dynallm.worlds.simulation import paths_of

LINE = Briefing("", ["a", "b"], [*map(str, range(12))], 0.9, 50, (Variable("x", range(12)),), np.arange(12)[:, None])
counted = partial(counting.counted, briefing=LINE)


def posterior(steps, *bodies, pooled=True, briefing=LINE, trust=0.8):
    space = space_of(briefing)
    programs = [Program(paths_of(f"def step(x, action):\n    {body}", briefing), space) for body in bodies]
    return Posterior(Hypotheses(space, pooled, programs), counted(steps, briefing=briefing), trust)


def test_weights_follow_bayes_rule():
    weights, evidence = weigh(np.array([[1.0], [3.0]]), np.log([[0.9], [0.1]]), np.array([True]))
    assert weights.ravel() == pytest.approx([0.75, 0.25])
    assert evidence == pytest.approx(np.log([0.3]))


def test_the_likelihood_of_one_context_is_dirichlet_multinomial():
    """A second dish is drawn from a parent that has served the first once."""
    found = posterior([(5, 0, 0, 6)] * 3 + [(5, 0, 0, 7)] * 2)
    first, second = (restaurant.base_probability(restaurant.CHANGE, 5, each, 12) for each in (6, 7))
    likelihoods = []
    for own, above in restaurant.CONCENTRATIONS[0]:
        masses = [own * first, own * above * second / (1 + above)]
        likelihoods.append(stats.dirichlet_multinomial.pmf([3, 2, 0], [*masses, own - sum(masses)], 5) / 10)
    part, names = found.parts[0], [each.words for each in found.parts[0].family.hypotheses]
    index = names.index("its change is the same in every state")
    likelihood = part.weights[index, 0] * np.exp(part.evidence[0]) / part.family._plain[index, 0]
    assert likelihood == pytest.approx(restaurant.CONCENTRATION_PRIOR[0] @ likelihoods)


@pytest.mark.parametrize("mode", range(3))
@pytest.mark.parametrize("value", [0, 3, 6])
def test_a_base_distribution_sums_to_one(mode, value):
    assert sum(restaurant.base_probability(mode, value, each, 7) for each in range(7)) == pytest.approx(1)


def test_a_pairs_own_counts_enter_as_in_a_dirichlet_posterior(monkeypatch):
    monkeypatch.setattr(exceptions, "ROUNDS", 0)
    share, variance = exceptions.pooled_share(counted([(0, 0, 0, 1)] * 7 + [(0, 0, 0, 2)]), np.array([0.2, 0.8]))
    alphas = exceptions.CONCENTRATIONS
    weights = [stats.dirichlet_multinomial.pmf([7, 1], [0.2 * each, 0.8 * each], 8) for each in alphas]
    weights *= exceptions.CONCENTRATION_PRIOR
    assert share[:2] == pytest.approx([np.average(alphas / (alphas + 8), weights=weights), 1])
    assert variance[0] == pytest.approx(np.average(1 / (alphas + 9), weights=weights))


def test_regression_matches_the_normal_equations_and_refitting():
    random = np.random.default_rng(0)
    columns, values, noise = random.normal(size=(9, 3)), random.normal(size=9), random.uniform(0.1, 2, 9)

    def solved(rows):
        weighted = columns[rows].T / noise[rows]
        return np.linalg.solve(weighted @ columns[rows] + np.eye(3), weighted @ values[rows])

    coefficients, errors = ridge(columns, values, noise)
    assert coefficients == pytest.approx(solved(slice(None)))
    assert errors == pytest.approx([values[row] - columns[row] @ solved(np.arange(9) != row) for row in range(9)])


def test_a_wrong_chance_gets_its_beta_posterior():
    (fit,) = posterior([(3, 0, 0, 4)] * 90 + [(3, 0, 0, 3)] * 10, "return x + (1 if chance(0.2) else 0), 0, False").fits
    assert fit.chances == pytest.approx([(90 + 0.9) / 103], abs=1e-3)


def test_counts_keep_the_mean_and_the_scatter_of_noisy_rewards():
    rewards = np.random.default_rng(0).normal(3, 2, 50)
    counts = counted([(0, 0, each, 1) for each in rewards])
    assert (*counts.reward, *counts.scatter) == pytest.approx((rewards.mean(), 50 * rewards.var()))


@pytest.mark.parametrize(
    ("rewards", "can_end", "unit"),
    [([-1] * 9 + [-100], True, 1), ([0] * 9 + [1], True, 0.1), ([5, 5], False, 0), ([-99, -100, -101], False, 2 / 3)],
)
def test_the_unit_is_what_an_ordinary_step_has_at_stake(rewards, can_end, unit):
    assert unit_of(np.array(rewards, float), can_end) == pytest.approx(unit)


STEPS = st.lists(
    st.tuples(st.integers(0, 11), st.integers(0, 1), st.sampled_from([-7, 0, 2.5]), st.integers(0, 11), st.booleans()),
    max_size=25,
)


@settings(max_examples=25)
@given(STEPS, st.booleans())
def test_any_log_gives_distributions_whatever_its_order(steps, pooled):
    bodies = ["return x + randint(0, 2), -x, x == 9"] * pooled
    first, second = (posterior(each, *bodies, pooled=pooled).prediction for each in (steps, steps[::-1]))
    assert first.model.by_pair(1.0) == pytest.approx(1)
    assert all(np.isfinite(each).all() for each in (*first.model, *first[1:]))
    assert ((first.model.ending >= 0) & (first.model.ending <= 1 + 1e-12)).all()
    assert first.model.by_pair(first.model.reward) == pytest.approx(second.model.by_pair(second.model.reward), abs=1e-6)


@pytest.mark.parametrize("pooled", [False, True])
def test_enough_data_overrules_any_hypothesis(pooled):
    steps = (
        [(state, 0, 1, state + 1) for state in range(11) if state != 4] + [(4, 0, -5, 0)] * 300 + [(4, 0, 5, 9)] * 100
    )
    chances, reward = forecast(posterior(steps, *["return x + 1, 1, False"] * pooled, pooled=pooled), 4, 0)
    assert (chances[0], chances[9], reward) == pytest.approx((0.75, 0.25, -2.5), abs=0.03)


def test_a_change_and_a_linear_reward_carry_over_and_are_clipped():
    found = posterior([(state, 0, 3 * state, state + 2) for state in (0, 2, 3, 5, 6)])
    assert forecast(found, 8, 0)[0][10] > 0.9
    assert forecast(found, 10, 0)[0][11] > 0.9
    assert forecast(found, 8, 0)[1] == pytest.approx(24, abs=1)


def test_each_part_of_a_program_is_weighed_by_its_own_record():
    steps = [(state, 0, state % 3, state * 5 % 12) for state in range(8)]
    found = posterior(steps, "return x * 5 % 12, 7, False", "return x, x % 3, False")
    assert found.shares()[:, :2, 0] == pytest.approx(np.eye(2), abs=0.15)
    chances, reward = forecast(found, 11, 0)
    assert (chances[7], reward) == pytest.approx((1, 2), abs=0.1)


def test_a_program_with_wrong_numbers_still_says_which_states_are_alike():
    steps = [(state, 0, 0, state + (3 if state % 2 else 1)) for state in range(1, 6)]
    assert forecast(posterior(steps, "return x + (2 if x % 2 else 0), 0, False"), 7, 0)[0][10] > 0.5


def test_a_wall_met_from_one_side_is_expected_from_another(write):
    briefing = load_world(write("w.toml", 'map = """S..\n.#.\n..G"""')).briefing
    up, down, left, right = range(4)
    walk = [
        (0, right, 1),
        (1, right, 2),
        (2, left, 1),
        (1, down, 1),
        (1, left, 0),
        (0, down, 3),
        (3, down, 6),
        (6, up, 3),
    ]
    found = posterior([(state, action, -1, to) for state, action, to in walk], briefing=briefing)
    assert forecast(found, 3, right)[0][3] > 2 * forecast(found, 6, right)[0][6]
    assert forecast(found, 6, right)[0][7] > 0.6


def test_a_hazard_is_not_taken_for_a_free_way_out():
    """Action 1 has ended at a price in three states. In the others it may end too, but not for nothing."""
    steps = [(x, 0, -1, x + 1) for x in range(10)] + [(10, 0, -1, 11, True)]
    steps += [(x, 1, -100, x, True) for x in (1, 2, 3)] + [(x, 1, -1, x) for x in (4, 5, 6, 7)]
    model = posterior(steps).prediction.model
    ending, reward = (model.by_pair(each)[2 * 9 + 1] for each in (model.ending, model.reward))
    assert ending < 0.1 + 2 * (-1 - reward) / 99


def test_no_action_is_held_out_whole():
    counts = counted([(x, action, 0, x + way) for x in range(8) for action in range(2) for way in range(2)])
    assert np.bincount(counts.action[every_other_pair(counts)]).tolist() == [8, 8]


def test_a_rare_cost_that_no_line_explains_carries_over_to_another_action():
    steps = [(x, action, -0.2 * x, x) for x in range(12) for action in range(2) for _ in range(6) if x or not action]
    steps += [(0, 0, -24, to) for to in (0, 1, 2)] * 2 + [(1, 1, -0.2, 0)]
    assert forecast(posterior(steps), 0, 1)[1] < -3


def test_one_rare_cost_is_feared_nearby_and_not_far_off():
    steps = [(x, action, -0.2 * x, x) for x in range(1, 12) for action in range(2) for _ in range(6)]
    found = posterior([*steps, (1, 0, -24, 0)])
    deviation = np.sqrt(found.prediction.reward_variance)
    assert forecast(found, 0, 1)[1] < -1
    assert deviation[1] > 10 * deviation[2 * 8]
    assert forecast(found, 8, 1)[1] == pytest.approx(-1.6, abs=0.1)


def test_a_stock_that_loses_another_variable_does_so_at_values_never_seen():
    variables = Variable("queue", range(20)), Variable("servers", range(1, 7))
    codes = np.array([(queue, servers) for queue in range(20) for servers in range(6)])
    briefing = Briefing("", ["a"], [*map(str, range(120))], 0.9, 50, variables, codes)
    seen = [(9, 0), (12, 1), (7, 2), (15, 0), (11, 2), (14, 1), (5, 3)]
    steps = [(6 * queue + code, 0, 0, 6 * (queue - (code + 1) + 2) + code) for queue, code in seen]
    assert forecast(posterior(steps, briefing=briefing), 6 * 17 + 5, 0)[0][6 * (17 - 6 + 2) + 5] > 0.8


def test_a_prize_for_arriving_is_expected_however_the_state_is_reached():
    """The program has the wrong stride, so it never pays for the step from 9."""
    body = "x = min(x + 1, 11)\n    return x, 50 * (x == 11), x == 11"
    found = posterior([(x, action, 0, x + 2) for x in range(8) for action in range(2)], body)
    chances, reward = forecast(found, 9, 0)
    assert chances[11] > 0.9
    assert reward > 5


@pytest.mark.parametrize(("agreeing", "expected"), [(3, 0.3 * 10), (1, 0)])
def test_an_untested_prize_outlives_its_programs_if_most_of_them_name_it(agreeing, expected):
    steps = [(x, action, x * x % 5, x) for x in range(11) for action in range(2)]
    bodies = [f"return x, -1 + {10 * (each < agreeing)} * (x == 11 and action == 'a'), False" for each in range(3)]
    found = posterior(steps, *bodies, trust=0.001)
    assert forecast(found, 11, 0)[1] - forecast(found, 11, 1)[1] == pytest.approx(expected, abs=0.1)


def test_a_prize_that_came_with_an_ending_is_not_expected_without_one():
    model = posterior([(x, 0, -1, x + 1) for x in range(11)] + [(11, 1, 49, 11, True)]).prediction.model
    ending, reward = (model.by_pair(each)[2 * 3 + 1] for each in (model.ending, model.reward))
    assert ending < 0.5
    assert reward <= -1 + 50 * ending + 1e-9


def test_a_prize_cannot_repeat_even_if_some_endings_pay_next_to_nothing():
    """Tried until it succeeds, a step that is predicted to pay 19 pays that once, and -1 for each other try."""
    endings = Endings.of(counted([(0, 0, -1, 1), (0, 1, -0.5, 0, True), (11, 1, 49, 11, True)]), unit=1.0)
    paid = endings.given_success(np.array([19.0, 19.0, 19.0, -7.0]), success=np.array([0, 0.25, 1, 0.25]))
    assert paid == pytest.approx([-1, 4, 19, -7])


def test_a_prize_for_matching_labels_carries_over_to_other_labels_and_actions():
    """The action "a" has led to every mismatch and to two of the five matches. The action "b" has won nothing."""
    colours = tuple("pqrst")
    variables, codes = (Variable("have", colours), Variable("want", colours)), np.argwhere(np.ones((5, 5)))
    briefing = Briefing("", ["a", "b"], [*map(str, range(25))], 0.9, 50, variables, codes)
    steps = []
    for state, (have, want) in enumerate(codes.tolist()):
        for action in (0, 1):
            won = (after := (have + 1 + action) % 5) == want
            if not won or (action == 0 and want < 2):
                steps.append((state, action, 20 if won else -1, 5 * after + want, won))
    chances, reward = forecast(posterior(steps, briefing=briefing), 5 * 2 + 4, 1)
    assert chances[5 * 4 + 4] > 0.9
    assert reward > 15


def test_on_ice_the_prize_goes_with_the_cell_reached_and_not_the_one_aimed_at():
    """Only a step to the right has won it, but a step down can slip there too."""
    world = load_world("toy-frozen-lake")
    table, steps = world.mdp.table, []
    for pair in set(range(60)) - {4 * 14 + 1, 4 * 14 + 3}:
        for row in range(*table.first[pair : pair + 2]) if pair // 4 not in (5, 7, 11, 12) else ():
            steps += [(*divmod(pair, 4), table.reward[row], table.next_state[row], table.terminated[row])] * 5
    assert 0.2 < forecast(posterior(steps, briefing=world.briefing), 14, 1)[1] < 0.4
