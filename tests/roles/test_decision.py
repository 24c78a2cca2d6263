"""The decision-makers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted import Scripted, noise
from support.tea import RECIPE, WORLD, expert, notes

from dynallm import load_world
from dynallm.lm.client import Client
from dynallm.roles.asking import drive
from dynallm.roles.decision.reasoning import SearchOptions, Thinker
from dynallm.roles.transcript import Step, Transcript, likely_start
from dynallm.roles.wording import openings, spoken
from dynallm.worlds import Briefing


@pytest.fixture
def tea(write):
    return write("tea.toml", WORLD)


def chosen(tea, reasoning, model, **options):
    briefing = load_world(tea).briefing
    thinker = Thinker(Transcript(briefing, 0), SearchOptions(**options))
    return briefing.actions[drive(getattr(thinker, reasoning)(), Client(model).ask).argmax()]


def rating(ratings, liked):
    def scorer(prompt, option):
        plan = prompt.rsplit("Plan: ", 1)[-1].removesuffix("\nWorks:")
        if prompt.endswith("Works:"):
            return ratings.get(plan, -5) * (option == " yes\n")
        return liked.get(option[1:], 0) * ("Plan: " not in prompt)

    return scorer


def test_the_tree_backs_out_of_a_dead_end(tea):
    ratings = {"pour": 5, "fill kettle": 1, "fill kettle, add teabag": 1}
    model = Scripted(rating(ratings, {"pour": 3, "fill": 2}))
    assert [chosen(tea, "direct", model), chosen(tea, "tree", model, depth=1)] == ["pour", "pour"]
    assert chosen(tea, "tree", model) == "fill_kettle"
    assert any(each.prompt.endswith("Plan: pour, add teabag\nWorks:") for each in model.asked)


def test_the_graph_merges_and_refines(tea):
    replies = {"Merged plan:": " drink, pour\n", "Improved plan:": " fetch cup, add teabag\n"}
    model = Scripted(
        rating({"fetch cup, add teabag": 3}, {"pour": 3, "drink": 2}),
        lambda completion: replies.get(completion.prompt.splitlines()[-1], " boil kettle\n"),
    )
    assert chosen(tea, "graph", model) == "fetch_cup"
    shown = (
        "Plan: pour, boil kettle\nWorks: no\nPlan: drink, boil kettle\nWorks: no\nMerged plan: drink, pour\nImproved"
    )
    assert any(shown in each.prompt for each in model.asked)


def test_the_chain_chooses_after_its_thought(tea):
    model = Scripted(lambda prompt, option: 5.0 * ("thirsty" in prompt and "drink" in option), lambda _: " thirsty.")
    assert chosen(tea, "chain", model) == "drink"


def test_the_history_is_the_route_and_no_longer_than_the_recall(run, tea):
    run(world=tea, agent="llm-policy", model=(model := expert()), seeds=1, steps=3, recall=1)
    start = "kettle: full; cup: in cupboard; lamp: 0"
    assert model.asked[2].prompt.endswith(f"{start}.\nRobot: 1. boil kettle (kettle: boiled), 2.")


def test_a_run_asks_about_no_more_situations_than_it_may(run, tea):
    run(world=tea, agent="llm-policy", model=(model := Scripted(noise)), seeds=1, steps=200, situations=4)
    assert len(model.asked) == 4


def test_the_bandit_stops_asking_a_useless_model(run, tea):
    model = Scripted(lambda prompt, option: 30.0 * (option == " drink"))
    queries = notes(run(world=tea, agent="dyna-q+lagr-seq", model=model, seeds=1, steps=60))["queries"]
    assert queries["useful"] < queries["asked"] < queries["skipped"]


def test_a_surprise_enters_the_next_prediction(run, tea):
    model = expert()
    model.scorer = lambda prompt, option: {" drink": 9.0, " switch": 5.0}.get(option, 0.0)
    model.writer = lambda completion: " lamp = 1\n"
    results = run(world=tea, agent="rafa", model=model, seeds=1, steps=3, depth=1)
    assert notes(results)["surprises"] >= 1
    assert any("Action: drink\nChange: nothing\n\nNow: kettle" in each.prompt for each in model.asked)
    assert any(each.prompt.endswith("Change: lamp = 1\nNearer:") for each in model.asked)


def test_a_plan_is_chosen_step_by_step_from_the_start_that_the_model_expects(tea):
    briefing, ask = load_world(tea).briefing, Client(expert()).ask
    begun = Transcript(briefing, drive(likely_start(briefing), ask))
    assert briefing.states[begun.state] == "kettle=empty, cup=in_cupboard, lamp=0"
    plan = drive(begun.plan(9, {}), ask)
    assert [spoken(briefing.actions[each.action]) for each in plan] == [*RECIPE]
    assert briefing.states[begun.imagined(plan[:-1], {}).state] == "kettle=boiled, cup=brewed, lamp=0"


def test_a_plan_keeps_to_what_real_steps_have_shown():
    briefing = Briefing("", ["reboot(c1)", "move 1, then stop", "done"], ["up", "down", "out"], 1, 9)
    model = Scripted(lambda prompt, option: 2.0 * ("reboot" in option) + ("move" in option))
    plan = drive((begun := Transcript(briefing, 0)).plan(1, {1: Step(1, 1, 2)}, [0, 1, 1]), Client(model).ask)
    assert begun.imagined(plan, {}).steps == (Step(0, 1, 2),)
    assert len(model.asked) == 1


def test_an_option_is_cut_to_the_words_that_tell_it_apart():
    names = "fry_eggs", "turn_on_stove", "turn_on_radio", "turn_off_stove", "pour", "pour_milk", "move 1", "move 10"
    expected = " fry| turn on stove| turn on radio| turn off| pour (| pour milk| move 1 (| move 10"
    assert openings(names, " (") == tuple(expected.split("|"))


@given(st.lists(st.text("ab1 _.", min_size=1, max_size=5), min_size=1, max_size=8, unique_by=spoken))
def test_an_option_begins_its_own_name_and_no_other(names):
    texts = [f" {spoken(name)}," for name in names]
    for option, own in zip(openings(tuple(names), ","), texts, strict=True):
        assert [text for text in texts if text.startswith(option)] == [own]
