"""Where the search for exceptions goes, and when it lets up."""

import numpy as np
import pytest

from dynallm import load_world
from dynallm.agents import Start
from dynallm.compiled import kernel
from dynallm.learning.learner import Transition
from dynallm.planning.actor import Actor, Schedule, act, observe
from dynallm.planning.induction import Plan


def test_it_explores_deeply_where_nothing_carries_over(run):
    """R-max needs about 200 steps."""
    results = run(world="deep-sea", agent="planner-offset", seeds=2, steps=400, eval_every=400)
    assert results.results[0]["solved"] == 1


def test_a_cost_does_not_hide_the_only_way_to_a_prize(run, write):
    code = """
def step(place, action):
    if action == "knock":
        return place, 20 if place == 5 else -30, place == 5
    return (place + 1) % 8, -1, False
"""
    text = f"actions = ['walk', 'knock']\nstart = {{ place = 0 }}\nsimulator = '''{code}'''\n"
    world = write("w.toml", text + "[variables]\nplace = { min = 0, max = 7 }")
    results = run(world=world, agent="planner-offset", seeds=2, steps=40, eval_every=40)
    assert results.results[0]["final_return"] == pytest.approx(15)


def test_rules_that_prove_right_lower_the_regret(run, write):
    rules = write("true.py", load_world("smithy").simulator)
    design = {"world": "smithy", "seeds": 1, "steps": 600, "eval_every": 600}
    helped = run(**design, agent="advice", set={"rules": rules}).results[0]["regret"]
    assert helped < 0.25 * run(**design, agent="planner-offset").results[0]["regret"]


def test_rules_with_the_right_effects_and_no_conditions_still_speed_the_search(run, write):
    """One of twelve levers opens the gate, from one place. The rules know which lever, but not where."""
    code = """
def step(place, gate, action):
    if action == "walk":
        place = (place + 1) % 12
    if action == "lever_7" and {}:
        gate = "open"
    return place, gate, {}, {}
"""
    actions = ["walk", *(f"lever_{each}" for each in range(12))]
    real = code.format("place == 10", "float(gate == 'open')", "gate == 'open'")
    text = f"actions = {actions}\nstart = {{ place = 0, gate = 'shut' }}\nsimulator = '''{real}'''\n"
    world = write("w.toml", text + "[variables]\nplace = { min = 0, max = 11 }\ngate = ['shut', 'open']")
    design = {"world": world, "seeds": 3, "steps": 60, "eval_every": 60}
    rules = write("rules.py", code.format("True", 0, False))
    assert run(**design, agent="dyna-trust", set={"rules": rules}).results[0]["solved"] == 1
    assert run(**design, agent="planner-offset").results[0]["solved"] < 1


def test_a_pair_that_was_new_is_not_repeated_while_no_plan_may_be_made():
    briefing = load_world("hanoi").briefing
    actor = Actor.blank(Start(briefing, 10, np.random.SeedSequence(0)).core(), 10, 50)
    q = np.tile(np.arange(6.0), (27, 1))
    actor.follow(Plan(q, np.zeros((0, 27, 6), bool)), Schedule(np.ones(q.size), 9, 9, 9))
    taken = []
    for _ in range(3):
        taken.append(kernel(act)(actor, 0))
        kernel(observe)(actor, Transition(0, taken[-1], 0.0, 1, False))
    assert taken == [5, 4, 3]


def test_costs_are_heeded_where_each_action_has_its_own_price(run, write):
    """Idling is free and commonplace, but that is no sign of a hidden prize. All the pairs would cost about 6,000."""
    code = """
def step(hour, action):
    return (hour + 1) % 60, {"idle": 0, "low": -40, "high": -60}[action], False
"""
    text = f"actions = ['idle', 'low', 'high']\nstart = {{ hour = 0 }}\ngamma = 0.9\nsimulator = '''{code}'''\n"
    world = write("w.toml", text + "[variables]\nhour = { min = 0, max = 59 }")
    assert run(world=world, agent="planner-offset", seeds=1, steps=150, eval_every=150).results[0]["regret"] < 2000


def test_the_search_for_a_prize_goes_to_the_action_that_has_never_worked(run, write):
    """Trying all five actions in each of the 36 cells would take 180 steps."""
    code = """
def step(x, y, action):
    x = min(max(x + (action == "east") - (action == "west"), 0), 5)
    y = min(max(y + (action == "south") - (action == "north"), 0), 5)
    found = action == "dig" and (x, y) == (2, 3)
    return x, y, 10 if found else -1, found
"""
    text = (
        f"actions = ['north', 'south', 'east', 'west', 'dig']\nstart = {{ x = 0, y = 0 }}\nsimulator = '''{code}'''\n"
    )
    world = write("w.toml", text + "[variables]\nx = { min = 0, max = 5 }\ny = { min = 0, max = 5 }")
    assert run(world=world, agent="planner-offset", seeds=3, steps=120, eval_every=120).results[0]["solved"] == 1
