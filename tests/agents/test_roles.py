"""The roles: what they gain with good answers, what they survive with bad ones, and how they combine."""

import json
import sqlite3
import zlib
from contextlib import closing

import numpy as np
import pytest
from support.scripted import Scripted, learned, noise
from support.tea import WORLD, expert, notes

import dynallm
from dynallm import UserError
from dynallm.agents import AGENTS, ROLES, learners
from dynallm.worlds import Briefing, Variable

METHODS = [name for name, agent in AGENTS.items() if "control" in agent.options.model_fields]
LEARNING = [name for name in METHODS if name != "llm-policy"]


@pytest.fixture
def tea(write):
    return write("tea.toml", WORLD)


@pytest.mark.parametrize("agent", [name for name in METHODS if name != "llm-features"])
def test_good_answers_lead_to_the_goal_at_once(run, tea, agent):
    """A random walk takes about 90 steps, and the shortest way 6."""
    steps = 20 if agent in ("reward-program", "envgen") else 6
    design = {"world": tea, "agent": agent, "model": expert(), "seeds": 3, "steps": steps, "eval_every": steps}
    method, control = run(**design, set={"control": [False, True]}).series()
    assert np.median(method.online_returns) >= 20 - steps
    assert method.online_returns.mean() > control.online_returns.mean()
    assert control.condition.usage.calls == 0


@pytest.mark.parametrize("agent", LEARNING)
def test_bad_answers_do_not_keep_it_from_the_optimum(run, write, agent):
    world = write("w.toml", WORLD.replace("chance(1.0)", "chance(0.7)"))
    options = {"answers": "shuffled", "patience": 0.3}
    (entry,) = run(world=world, agent=agent, model=expert(), seeds=1, steps=700, eval_every=700, set=options).results
    assert entry["final_return"] == pytest.approx(entry["optimal_return"], abs=0.01)


@pytest.mark.parametrize("agent", ["saycan", "dyna-q+plan-shaping", "dyna-program", "advice"])
def test_the_control_is_the_learner_itself(run, tea, agent):
    design = {"world": tea, "seeds": 1, "steps": 30, "eval_every": 10}
    alone = run(**design, agent="dyna-q" if "+" in agent else "planner-offset")
    control = run(**design, agent=agent, model=Scripted(), set={"control": True})
    assert learned(control)[0]["return"] == learned(alone)[0]["return"]
    assert learned(control)[1] == learned(alone)[1]


@pytest.mark.parametrize(("states", "name"), [(9, "planner-offset"), (10**6, "planner"), (3 * 10**6, "dyna-q")])
def test_a_role_brings_the_best_learner_that_has_room(states, name):
    briefing = Briefing("", ["a", "b"], range(states), 1.0, 5, (Variable("x", range(states)),), np.empty((0, 1)))
    assert learners.name_of_best(briefing) == AGENTS["saycan"].control(briefing) == name


@pytest.mark.parametrize("role", ["llm-reward", "plan-shaping", "saycan", "warm-start", "envgen"])
def test_a_role_steers_a_learner_that_does_not_plan(run, tea, role):
    (series,) = run(world=tea, agent=f"dyna-q+{role}", model=expert(), seeds=3, steps=40).series()
    assert (series.online_returns >= 20 - 40).all()


@pytest.mark.parametrize(("name", "earned"), [("dyna-program+warm-start", 14), ("warm-start+dyna-program", -6)])
def test_the_first_role_named_has_its_way(run, tea, name, earned):
    model = expert()
    model.scorer = lambda prompt, option: 30.0 * ("switch" in option)
    results = run(world=tea, agent=f"planner-offset+{name}", model=model, seeds=1, steps=6)
    assert results.results[0]["online_return"] == earned


def test_roles_combine_and_keep_their_options(run, tea):
    name = "dyna-trust+plan-shaping+saycan"
    options = {name: {"plan": "partial", "trust": 0.7, "floor": 0.5, "programs": 1}}
    results = run(world=tea, agent=name, model=expert(), seeds=1, steps=20, set=options)
    assert {"simulators", "written"} <= set(notes(results))
    assert results.results[0]["solved"] == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("psrl+envgen", "envgen cannot steer psrl"),
        ("dyna-trust+dyna-program", "Put one of these first: planner-offset"),
        ("saycan+dyna-q", "dyna-q is not a role"),
        ("dyna-q+saycn", "saycan"),
        ("saycan+saycan", "twice"),
        ("dyna-q+", "no agent ''"),
    ],
)
def test_a_combination_that_cannot_work_is_refused(run, name, cause):
    with pytest.raises(UserError, match=cause):
        run(world="shortcut", agent=name, model=Scripted())


def test_a_role_steers_an_environment_as_it_does_a_table(run, write):
    file = write("w.toml", 'map = """S..\n.#.\n..G"""\ndescription = "Go."')
    design = {"agent": "lagr-seq+warm-start", "seeds": 1, "steps": 150, "eval_every": 150, "model": Scripted(noise)}
    table, stepped = (
        run(world=world, **design, set={"evaluation": "rollouts"}) for world in (file, lambda: dynallm.make_env(file))
    )
    assert table.results[0]["final_return"] == stepped.results[0]["final_return"] == -4


PLUGIN = """
from dynallm.agents import AGENTS, Role, RoleOptions
def play(steering, options):
    yield []
    steering.guided.lead[:, -1] = 1
AGENT, ROLE = AGENTS["dyna-q"], Role("Always the last action.", RoleOptions, play, "actions")
"""


def test_another_package_adds_an_agent_and_a_role(run, write, install):
    write("mine.py", PLUGIN)
    install(
        {
            "dynallm.agents": {"my-agent": "mine:AGENT", "broken": "mine:ABSENT"},
            "dynallm.roles": {"last-action": "mine:ROLE"},
        }
    )
    world = write("w.toml", 'map = "S...G"\n[rewards]\nstep = 0\ngoal = 1')
    results = run(
        world=world, agent=["my-agent", "last-action", "my-agent+last-action"], model=Scripted(), seeds=1, steps=40
    )
    assert [entry["online_return"] for entry in results.results][1:] == [10, 10]
    with pytest.raises(UserError, match="Cannot load broken from mine:ABSENT"):
        run(world=world, agent="broken")
    assert {"my-agent", "last-action"} <= {agent["name"] for agent in dynallm.list()["agents"]}


def test_one_command_compares_every_method_and_runs_each_control_once(tea):
    options = {"seeds": 1, "steps": 10, "programs": 1, "rafa": {"optimism": 0.5}}
    results = dynallm.compare(tea, model=expert(), set=options, out="out", progress=False, report=False)
    assert {row["method"].split()[0] for row in results.comparison} >= {*METHODS, *ROLES}
    assert all(row["best"] and row["tokens"] for row in results.comparison)
    controls = {each.agent.split()[0] for each in results.series() if each.is_control}
    assert controls == {"llm-policy", "rafa"}
    assert "planner-search" in {each.agent for each in results.series()}
    json.dumps(results.comparison, allow_nan=False)


def test_the_roles_search_is_an_agent_that_needs_no_model(run):
    search, plain = run(world="workshop", agent=["planner-search", "planner-offset"], seeds=3, steps=100).series()
    assert search.model is None
    assert search.online_returns.mean() > plain.online_returns.mean()


def test_a_learner_with_other_settings_is_no_control(run, tea):
    design = {"world": tea, "agent": ["saycan", "planner-offset"], "model": expert(), "seeds": 1, "steps": 5}
    assert len(run(**design).comparison) == 1
    assert run(**design, set={"saycan": {"optimism": 1}}).comparison == []


@pytest.mark.real_model
@pytest.mark.parametrize("agent", METHODS)
def test_every_method_puts_the_real_task_to_a_real_model(run, tea, real_model, agent):
    small = {"situations": 2, "checks": 0, "candidates": 1, "rounds": 1, "cycles": 1, "repairs": 0, "breadth": 1}
    small |= {"reasoning": ["chain", "tree", "graph"]} if agent == "llm-policy" else {}
    options = {key: value for key, value in small.items() if key in AGENTS[agent].options.model_fields}
    results = run(world=tea, agent=agent, model=real_model, seeds=1, steps=10, eval_every=10, set=options)
    assert all(entry["lm"]["tokens_used"] > 100 for entry in results.results)
    with closing(sqlite3.connect(results.out / "answers.sqlite")) as kept:
        asked = b"".join(zlib.decompress(each) for (each,) in kept.execute("SELECT question FROM answers"))
    assert (b"cup: ready" if agent == "llm-features" else b"Make tea and drink it.") in asked
