"""The reward designers."""

import csv

import pytest
from support.scripted import Scripted, learned
from support.tea import RECIPE, REWARD, WORLD, expert, notes

from dynallm import load_world
from dynallm.lm import Completion
from dynallm.roles.clauses import clauses_in
from dynallm.roles.reward.plans import progress
from dynallm.roles.reward.programs import candidate_of
from dynallm.roles.transcript import Planned
from dynallm.worlds.sandbox import call

FAULTS = {
    "return 1 +": "",
    "return 1 / 0": "ZeroDivisionError",
    "while True:\n        pass": "Timeout",
    "return [0] * 10**10": "MemoryError",
    "return open('bait.txt').read()": "PermissionError",
    "import dynallm\n    return lamp": "",
    "return float('nan')": "finite number",
    "return {'a': 'north'}": "finite number",
    "return 10**400": "finite number",
    "return 3": "same reward",
}


@pytest.fixture
def tea(write):
    return write("tea.toml", WORLD)


def test_the_clock_and_chance_are_fixed():
    code = "import random, time\ndef f(x):\n    time.sleep(60)\n    return x + random.random() + time.time()"
    assert call(code, "f", ((1,),)) == call(code + "\n", "f", ((1,),))
    assert call("def f(a, b):\n    return a * b", "f", ((2, 3), ("a", 2))) == ([6, "aa"], "")


@pytest.mark.parametrize(("body", "cause"), FAULTS.items())
def test_a_faulty_reward_is_counted_and_shown_and_changes_nothing(run, write, tea, body, cause):
    write("bait.txt", "7")
    model = Scripted(writer=lambda _: f"```python\ndef reward(kettle, cup, lamp):\n    {body}\n```")
    design = {"world": tea, "seeds": 1, "steps": 30}
    results = run(**design, agent="dyna-q+reward-program", model=model, set={"candidates": 1, "rounds": 2})
    assert learned(results)[1] == learned(run(**design, agent="dyna-q"))[1]
    with (results.out / "invalid_answers.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 2
    assert all(body in row["answer"] and row["cause"] and cause in row["cause"] for row in rows)
    assert model.asked[-1].prompt.startswith("That fails")


def test_a_reward_is_measured_in_its_own_ordinary_steps(tea):
    briefing = load_world(tea).briefing
    code = "def reward(kettle, cup, lamp):\n    return {'k': 50 * ['full', 'boiled'].index(kettle), 'l': 50 * lamp}"
    steps = dict(zip(briefing.states, candidate_of(code, briefing).steps_left.tolist(), strict=True))
    assert [steps[f"kettle={each}, cup=out, lamp=0"] for each in ("empty", "full", "boiled")] == [2, 2, 1]


def test_the_statistics_of_training_go_back_to_the_model(run, write):
    idle = (
        "```python\ndef reward(kettle, cup, lamp):\n    return {'lamp': 9 * lamp, 'tea': cup == 'brewed' and lamp}\n```"
    )
    model = Scripted(expert().scorer, lambda completion: REWARD if "In training" in completion.prompt else idle)
    world = write("hard.toml", WORLD.replace("chance(1.0)", "chance(0.001)"))
    results = run(world=world, agent="reward-program", model=model, seeds=1, steps=70, eval_every=70, candidates=1)
    first, second = [each.prompt for each in model.asked if isinstance(each, Completion)][:2]
    assert 'kettle: "empty", "full", "boiled"\ncup: "in_cupboard", "out", "ready", "brewed"' in first
    assert "fill_kettle" not in first
    assert "lamp: 0 to 9, of at most 9" in second
    assert [each["text"] in REWARD for each in notes(results)["written"]] == [False, True]


def test_goals_are_asked_for_in_the_present_state(run, tea):
    results = run(world=tea, agent="llm-reward", model=(model := expert()), seeds=1, steps=6, goals=1)
    assert notes(results)["written"][0]["text"] == "fill kettle"
    assert model.asked[2].prompt.endswith("1. fill kettle (kettle: full), 2. boil kettle (kettle: boiled), 3.")


def test_progress_along_a_plan(tea):
    briefing = load_world(tea).briefing
    plan = [Planned(0, clauses_in(each, briefing), None) for each in ("cup = out", "lamp = 1", "cup = brewed", "")]
    steps, pending = progress(plan, briefing, briefing.states.index("kettle=empty, cup=in_cupboard, lamp=0"))
    at = [briefing.states.index(f"kettle=full, cup={cup}, lamp=1") for cup in ("in_cupboard", "out", "ready", "brewed")]
    assert steps[at].tolist() == [2, 1, 1, 0]
    assert pending[:, at[1]].tolist() == [False, False, True, True]


def test_the_checker_names_the_step_that_the_learner_cannot_take(run, tea):
    model, hasty = expert(), expert({action: each for action, each in RECIPE.items() if action != "add teabag"})
    wise = model.scorer
    model.scorer = lambda prompt, option: (wise if "not possible yet" in prompt else hasty.scorer)(prompt, option)
    results = run(world=tea, agent="plan-shaping", model=model, seeds=1, steps=40, eval_every=40)
    complaints = [each.prompt.rsplit("Robot:", 1)[1] for each in model.asked if "not possible yet" in each.prompt]
    assert complaints
    assert all("(kettle: boiled)" in each and "(not possible yet)" in each.split(", ")[-2] for each in complaints[:1])
    assert (next(results.series()).online_returns > -40).all()
