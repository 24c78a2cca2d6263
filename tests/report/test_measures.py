import numpy as np
import pytest

from dynallm.experiment.records import WorldView
from dynallm.experiment.store import StoredCell
from dynallm.lm.client import Usage
from dynallm.report.measures import Series
from dynallm.report.statistics import mean_interval, median_interval
from dynallm.report.verdict import compare, verdict


def series(returns, name="a", optimum=-10.0):
    returns = np.array(returns, float)
    phases = [] if optimum is None else [{"step": 0, "optimum": optimum, "layout": []}]
    cell = StoredCell(
        1, "w", name, {"agent": name, "steps": 30, "rollouts": 0}, 10 * np.arange(returns.shape[1]), Usage()
    )
    view = WorldView("", [], [], [], 1, 100, phases)
    return Series(
        None,
        cell,
        view,
        np.arange(len(returns)),
        np.zeros(len(returns)),
        returns,
        np.ones((len(returns), returns.shape[1] + 1)),
    )


def solving_at(steps, name):
    return series([[-10 if 10 * point >= step else -99 for point in range(11)] for step in steps], name)


def test_a_seed_must_stay_solved():
    runs = series([[-99, -11, -10, -10], [-10, -10, -11.01, -10], [-10, -10, -10, -99]])
    assert runs.steps_to_solve().tolist() == [10, 30, np.inf]
    assert (runs.entry()["steps_to_solve"], runs.entry()["solved"]) == (30, pytest.approx(2 / 3))
    assert series([[-99, -10], [-99, -99]]).entry()["steps_to_solve"] is None


def test_a_clear_difference_is_stated():
    assert compare(solving_at([20] * 8, "a"), solving_at([60] * 8, "b")).startswith(
        "a needed 3.0 times fewer steps than b"
    )
    assert "more than 100 steps" in compare(solving_at([999] * 8, "a"), solving_at([60] * 8, "b"))


@pytest.mark.parametrize(
    ("first", "second"),
    [([20, 50, 30, 70], [40, 30, 60, 50]), ([10, 10], [90, 90]), ([20] * 9, [20] * 9), ([999] * 9, [999] * 9)],
)
def test_noise_is_called_noise(first, second):
    assert "within noise" in compare(solving_at(first, "a"), solving_at(second, "b"))


def test_an_unknown_optimum_is_said():
    lines = verdict([series([[0, 1]] * 8, "a", None), series([[0, 2]] * 8, "b", None)])
    assert "optimum is unknown" in lines[0]
    assert lines[1].startswith("b did better than a")


def test_intervals_cover_the_truth():
    samples = np.random.default_rng(0).normal(size=(40, 400))
    low, high = mean_interval(samples)
    assert 0.9 < np.mean((low < 0) & (high > 0)) < 0.98
    low, high = np.array([median_interval(column) for column in samples.T]).T
    assert 0.93 < np.mean((low < 0) & (high > 0)) < 0.99
