import numpy as np
import pytest
from support.scripted import Scripted, noise, reader

from dynallm import mdp
from dynallm.learning.planning.beliefs import BELIEF_KINDS, reweighed

FINE = {"eval_every": 1, "eval_growth": 0.05}
OPPOSITES = {"up": "down", "down": "up", "left": "right", "right": "left"}
CHANCY = {
    "a rare prize": {0: {0: [(1, 0, 1, True)], 1: [(0.2, 0, 10, True), (0.8, 0, 0, True)]}},
    "a rare loss": {0: {0: [(1, 0, -10, True)], 1: [(0.97, 0, -1, True), (0.03, 0, -100, True)]}},
    "a river": {
        s: {
            0: [(1, max(s - 1, 0), 0.05 * (s == 0), False)],
            1: [(0.35, min(s + 1, 5), s == 5, False), (0.6, s, s == 5, False), (0.05, max(s - 1, 0), 0, False)],
        }
        for s in range(6)
    },
}


def medians(results):
    return [entry["steps_to_solve"] for entry in results.results]


def trust(results):
    from contextlib import closing

    from dynallm.experiment.store import Store

    with closing(Store(results.out, readonly=True)) as store:
        return dict(zip(BELIEF_KINDS, np.mean([run.trust[-1] for run in store.runs(1)], axis=0), strict=True))


@pytest.mark.parametrize("world", ["shortcut", "windy-shortcut", "dyna-maze", "key-door"])
def test_each_control_beats_the_one_before(run, world):
    dyna_q, planner, offset = medians(
        run(world=world, agent=["dyna-q", "planner", "planner-offset"], seeds=15, steps=8000, set=FINE)
    )
    assert offset < planner < dyna_q / 2


@pytest.mark.parametrize("name", CHANCY)
def test_the_planner_is_sound_under_chance(run, name):
    (entry,) = run(world=mdp.from_gymnasium(CHANCY[name], gamma=1), agent="planner", seeds=20, steps=20_000).results
    assert entry["solved"] == 1


@pytest.mark.parametrize("world", ["Taxi-v4", "zhao-5x5", "FrozenLake-v1"])
def test_real_data_overrules_the_offsets(run, world):
    assert run(world=world, agent="planner-offset", seeds=5, steps=4000).results[0]["solved"] == 1


def test_a_wall_made_up_by_bad_luck_is_tried_again(run, write):
    """Some tries at the gap are blown into the wall beside it, so some seeds take the gap for a wall too."""
    cells = "..#..\nS...G\n..#..\n..#..\n....."
    world = write("gap.toml", f'map = """{cells}"""\n[wind]\ndirection = "up"\nprobability = 0.3')
    assert run(world=world, agent="planner-offset", seeds=200, steps=3000).results[0]["solved"] == 1


def test_a_right_reading_helps_and_earns_trust(run):
    results = run(
        world="dyna-maze",
        agent=["dyna-trust", "planner-offset"],
        model=reader("top row, right column"),
        steps=400,
        set=FINE,
    )
    helped, alone = medians(results)
    assert 2 * helped <= alone
    assert min(trust(results)["goal"], trust(results)["effects"]) > 0.9


def test_shuffled_answers_remove_the_gain(run):
    options = {**FINE, "dyna-trust.answers": "shuffled"}
    helped, alone = medians(
        run(
            world="dyna-maze",
            agent=["dyna-trust", "planner-offset"],
            model=reader("top row, right column"),
            steps=400,
            set=options,
        )
    )
    assert 0.7 < helped / alone < 1.4


@pytest.mark.parametrize(
    "model",
    [reader("bottom row, left column", "liar", OPPOSITES), Scripted(noise, name="noise")],
    ids=["liar", "noise"],
)
def test_the_optimum_is_reached_whatever_the_model_says(run, model):
    worlds = ["shortcut", "windy-shortcut", "dyna-maze", "cliff-walking", "four-rooms", "key-door"]
    assert [
        entry["solved"] for entry in run(world=worlds, agent="dyna-trust", model=model, seeds=8, steps=4000).results
    ] == [1] * 6


def test_a_lie_loses_trust(run):
    weights = trust(
        run(
            world="dyna-maze",
            agent="dyna-trust",
            model=reader("bottom row, left column", "liar", OPPOSITES),
            seeds=5,
            steps=300,
        )
    )
    assert max(weights["goal"], weights["effects"]) < 0.1


def test_a_true_reading_that_hides_a_better_goal_is_tested(run, write):
    world = write(
        "two.toml",
        'description = "An exit."\nmap = """\n..........G\n...........\n..S........\n...........\nG..........\n"""',
    )
    (entry,) = run(world=world, agent="dyna-trust", model=reader("top row, right column"), seeds=10, steps=400).results
    assert entry["final_return"] == entry["optimal_return"] == -4


def test_the_model_is_asked_again_only_after_a_surprise(run, write):
    for number, (cells, again) in enumerate((("S....\n.....\n....G", False), ("S.#..\n..#..\n....G", True))):
        model = reader("bottom row, right column", str(number))
        run(
            world=write("w.toml", f'description = "An exit."\nmap = """{cells}"""'),
            agent="dyna-trust",
            model=model,
            seeds=3,
            steps=100,
        )
        assert any("Cells:" in question.prompt for question in model.asked) == again


def test_trust_follows_bayes_rule():
    assert reweighed(0.5, 0.9, 0.3) == pytest.approx(0.75)
    assert 0 < reweighed(0.001, 0.0, 1.0) < 0.001


@pytest.mark.real_model
def test_a_small_real_model_does_no_harm(run, real_model):
    results = run(world="shortcut", agent=["dyna-trust", "planner-offset"], model=real_model, steps=300, set=FINE)
    helped, alone = results.results
    assert helped["solved"] == alone["solved"] == 1
    assert helped["steps_to_solve"] <= 1.6 * alone["steps_to_solve"]
    assert 10 < helped["lm"]["calls"] < 60
