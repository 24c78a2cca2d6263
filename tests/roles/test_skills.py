"""What the real steps say of each action, and the search that goes by it."""

from types import SimpleNamespace

import numpy as np
import pytest
from support.tea import WORLD

from dynallm import load_world
from dynallm.compiled import records
from dynallm.roles.skills import Skills


@pytest.fixture
def after(write):
    """Returns the prospects after some steps, as a function of a state and an action in words."""
    briefing = load_world(write("tea.toml", WORLD)).briefing

    def state(words):
        return briefing.states.index("kettle={}, cup={}, lamp={}".format(*words.split()))

    def prospects(*steps):
        seen = records(len(steps), state=int, action=int, next_state=int, reward=float, terminated=bool, count=int)
        seen[:] = [(state(s), briefing.actions.index(a), state(to or s), -1, False, 1) for s, a, to in steps]
        visits = np.zeros((len(briefing.states), len(briefing.actions)), int)
        np.add.at(visits, (seen["state"], seen["action"]), 1)
        record = SimpleNamespace(briefing=briefing, outcomes=seen, visits=visits, usual_reward=-1)
        record.worked, record.asks_in_new_states = lambda each: each["state"] != each["next_state"], False
        ahead = Skills(record, state("empty in_cupboard 0")).prospects(int(seen["next_state"][-1]))

        def of(words, action):
            chance, following, promise = (each[state(words), briefing.actions.index(action)] for each in ahead)
            return SimpleNamespace(chance=chance, promise=promise, to=briefing.states[following] * int(following >= 0))

        return of

    return prospects


def test_a_failure_counts_most_in_the_states_that_are_most_alike(after):
    of = after(("empty out 0", "pour", None))
    chances = [of(each, "pour").chance for each in ("empty out 0", "empty out 1", "full ready 1")]
    assert 0 < 10 * chances[0] < chances[1] < chances[2] < of("full ready 1", "drink").chance


def test_a_condition_and_an_effect_carry_over_to_other_states(after):
    failures = [(each, "boil_kettle", None) for each in ("empty out 0", "empty ready 1")]
    successes = [(f"full {each}", "boil_kettle", f"boiled {each}") for each in ("out 0", "ready 1")]
    of = after(*failures, *successes)
    assert of("full brewed 1", "boil_kettle").to == "kettle=boiled, cup=brewed, lamp=1"
    assert of("full brewed 1", "boil_kettle").chance > 0.9
    assert of("empty brewed 1", "boil_kettle").chance < 0.05


def test_a_new_value_promises_more_than_a_new_state_and_a_step_that_was_made_nothing(after):
    of = after(("empty in_cupboard 0", "fill_kettle", "full in_cupboard 0"))
    assert of("empty in_cupboard 0", "fill_kettle").promise == 0
    assert 0 < of("empty in_cupboard 1", "fill_kettle").promise < of("full in_cupboard 0", "fetch_cup").promise / 10
