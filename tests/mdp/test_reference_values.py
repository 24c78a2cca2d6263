"""Right answers from the thesis, Zhao (2025), Sutton and Barto (2018), pymdptoolbox and Gymnasium."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from dynallm import load_world, mdp
from dynallm.worlds import WorldOptions

METHODS = ["auto", "value-iteration", "policy-iteration", "modified-policy-iteration"]
SLIDES_POLICY = np.array([[0, 0, 0, 0], [0.5, 1, 0, 0], [0, 0, 0, 0], [0.5, 0, 1, 0], [0, 0, 0, 1]])
SLIDES_Q = [[6.65, 9, 6.65, 8, 7.65], [8, 10, 7.65, 8, 8], [7.65, 8, 8, 10, 9], [8, 8, 9, 8, 10]]


def slides_arrays():
    following = [0, 2, 0, 1, 0, 1, 3, 0, 1, 1, 0, 2, 2, 3, 2, 1, 3, 2, 3, 3]
    paid = [0, 2, 0, 0, 2, 0, 1, 2, 0, 0, 2, 0, 0, 1, 2, 0, 0, 2, 0, 1]
    return mdp.from_arrays(np.eye(4)[following], np.eye(3)[paid], [-1, 1, 0], gamma=0.9)


@pytest.mark.parametrize("method", ["closed-form", "iteration"])
@pytest.mark.parametrize("build", [slides_arrays, lambda: load_world("zhao-2x2").mdp])
def test_two_by_two(build, method):
    problem = build()
    assert_allclose(mdp.expected_reward(problem, SLIDES_POLICY), [-0.5, 1, 1, 1])
    assert_allclose(mdp.transition_matrix(problem, SLIDES_POLICY).toarray(), [[0, 0.5, 0.5, 0], *[[0, 0, 0, 1]] * 3])
    found = mdp.evaluate(problem, SLIDES_POLICY, method=method)
    assert np.abs(found.values - [8.5, 10, 10, 10]).max() <= found.error_bound <= 1e-6
    assert_allclose(mdp.action_values(problem, found.values), SLIDES_Q, atol=1e-6)
    assert_allclose(mdp.state_values(problem, SLIDES_POLICY, SLIDES_Q), [8.5, 10, 10, 10])
    assert_allclose(mdp.return_variance(problem, SLIDES_POLICY), [0.25, 0, 0, 0], atol=1e-9)


def test_a_trajectory_and_its_return():
    path = mdp.trajectory(load_world("zhao-2x2").mdp, [1, 1, 3, 4], 300)
    assert [(step.action, step.reward) for step in path[:3]] == [("down", 0), ("right", 1), ("stay", 1)]
    assert mdp.discounted_return(path, 0.9) == pytest.approx(9)


@pytest.mark.parametrize("method", METHODS)
def test_the_thesis_worlds(method):
    assert mdp.solve(load_world("shortcut").mdp, method=method).start_value == pytest.approx(-4, abs=1e-6)
    windy = mdp.solve(load_world("windy-shortcut").mdp, method=method)
    assert_allclose(windy.values[[16, 15, 17, 18]], [-17, -15, -18.5, -4], atol=1e-6)


def test_the_value_of_standing_on_the_windy_cliff():
    # Nobody stands on state 23, so it has no value here. One step up from it would be worth -61.
    windy = load_world("windy-shortcut").mdp
    values = mdp.solve(windy).values
    assert 0.5 * (-1 + values[18]) + 0.5 * (-100 + values[16]) == pytest.approx(-61)


@pytest.mark.parametrize(
    ("forbidden", "expected"),
    [
        (-1, "5.8 5.6 6.2 6.5 5.8 6.5 7.2 8.0 7.2 6.5 7.2 8.0 10 8.0 7.2 8.0 10 10 10 8.0 7.2 9.0 10 9.0 8.1"),
        (-10, "3.5 3.9 4.3 4.8 5.3 3.1 3.5 4.8 5.3 5.9 2.8 2.5 10 5.9 6.6 2.5 10 10 10 7.3 2.3 9.0 10 9.0 8.1"),
    ],
)
def test_zhao_five_by_five(write, forbidden, expected):
    from dynallm.worlds.loading import CATALOGUE

    text = (CATALOGUE / "zhao-5x5.toml").read_text().replace("forbidden = -1", f"forbidden = {forbidden}")
    assert_allclose(
        mdp.solve(load_world(write("zhao.toml", text)).mdp).values, np.array(expected.split(), float), atol=0.05
    )


@pytest.mark.parametrize("method", ["closed-form", "iteration"])
def test_sutton_and_barto_figure_4_1(write, method):
    problem = load_world(write("grid.toml", 'map = """\nGS..\n....\n....\n...G\n"""')).mdp
    expected = [0, -14, -20, -22, -14, -18, -20, -20, -20, -20, -18, -14, -22, -20, -14, 0]
    assert_allclose(mdp.evaluate(problem, "uniform", method=method).values, expected, atol=1e-6)


def test_dyna_maze():
    assert mdp.solve(load_world("dyna-maze").mdp).start_value == pytest.approx(0.95**13)


FOREST_P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
FOREST_R = np.array([[0, 0], [0, 1], [4, 2]])


@pytest.mark.parametrize(
    "build",
    [
        lambda: mdp.from_toolbox(FOREST_P, FOREST_R, gamma=0.9),
        lambda: mdp.from_toolbox([sparse.csr_matrix(each) for each in FOREST_P], FOREST_R, gamma=0.9),
        lambda: mdp.from_toolbox(FOREST_P, FOREST_R.T[:, :, None] * np.ones(3), gamma=0.9),
        lambda: mdp.from_quantecon(FOREST_R, FOREST_P.swapaxes(0, 1), 0.9),
        lambda: mdp.from_quantecon(
            FOREST_R.T.ravel(), sparse.csr_array(np.vstack(FOREST_P)), 0.9, [0, 1, 2] * 2, [0] * 3 + [1] * 3
        ),
    ],
)
def test_forest(build):
    assert_allclose(mdp.solve(build()).values, [26.244, 29.484, 33.484])


def test_quantecon_forbids_with_minus_infinity():
    problem = mdp.from_quantecon([[5, 10], [-1, -np.inf]], [[[0.5, 0.5], [0, 1]], [[0, 1], [0.5, 0.5]]], 0.95)
    assert problem.allowed.tolist() == [[True, True], [True, False]]
    assert_allclose(mdp.solve(problem).values, [-60 / 7, -20])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("name", "unlimited", "limited", "discounted"),
    [
        ("FrozenLake-v1", 14 / 17, 0.744190, 0.542026),
        ("CliffWalking-v1", -13, -13, -12.247898),
        ("Taxi-v4", 7.93, 7.93, 6.327464),
    ],
)
def test_gymnasium(name, unlimited, limited, discounted, method):
    import gymnasium

    world = load_world(name)
    for problem in (world.mdp, mdp.from_gymnasium(gymnasium.make(name), gamma=1)):
        assert mdp.solve(problem, method=method).start_value == pytest.approx(unlimited, abs=1e-6)
        assert mdp.solve(problem, horizon=world.briefing.max_steps).start_value == pytest.approx(limited, abs=1e-6)
        assert mdp.solve(replace(problem, gamma=0.99), method=method).start_value == pytest.approx(discounted, abs=2e-6)


@pytest.mark.parametrize("options", [{"method": method} for method in METHODS] + [{"horizon": 100}])
def test_a_greedy_policy_at_gamma_one_arrives(options):
    problem = load_world("FrozenLake-v1", WorldOptions(env={"is_slippery": False})).mdp
    assert mdp.trajectory(problem, mdp.solve(problem, **options).policy, 16)[-1].reward == 1


def test_the_die():
    die = mdp.Distribution.uniform("X", range(1, 7)).derive(Y=lambda x: int(x % 2 == 0), Z=lambda x: int(x <= 3))
    assert die.expectation("X") == pytest.approx(3.5)
    assert die.given(Y=1).expectation("X") == pytest.approx(4)
    assert_allclose(die.covariance_matrix(), [[35 / 12, 0.25, -0.75], [0.25, 0.25, -1 / 12], [-0.75, -1 / 12, 0.25]])
    assert die.variance("X") == pytest.approx(35 / 12)
    assert die.marginal("Y").masses == pytest.approx({(0,): 0.5, (1,): 0.5})
    assert not die.independent("X", "Y")
    assert die.independent("Y", "Z", given=["X"])
    assert die.derive(T=lambda x, y, z: x % 3).independent("Y", "T")
    chain = sum(die.given(Z=z, Y=1).probability(X=4) * die.given(Y=1).probability(Z=z) for z in (0, 1))
    assert chain == pytest.approx(1 / 3)
