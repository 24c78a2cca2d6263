import json

import pandas as pd
import pytest
from support.scripted import Scripted

import dynallm
from dynallm import UserError
from dynallm.experiment.spec import make_spec, parse_assignments


def test_a_list_makes_a_sweep_for_the_agents_that_have_the_option(run, write, tmp_path):
    (tmp_path / "lab").mkdir()
    write("lab/hall.toml", 'map = "S..G"')
    text = """
world = "hall.toml"
agent = ["q-learning", "dyna-q"]
seeds = 9
[set]
gamma = [1, 0.5]
planning_steps = [0, 5]
q-learning.alpha = 0.5
"""
    results = run(write("lab/spec.toml", text), seeds=2, steps=30)
    assert [
        (entry["world"], entry["agent"], entry["seeds"], entry["optimal_return"]) for entry in results.results[2:4]
    ] == [
        ("hall [gamma=1]", "dyna-q [planning_steps=5]", 2, -3),
        ("hall [gamma=0.5]", "q-learning", 2, -1.75),
    ]
    stored = json.loads((results.out / "spec.json").read_text())
    assert [each["alpha"] for each in stored["runs"]] == [0.5, 0.1, 0.1] * 2
    assert "numba" in stored["versions"][0]


def test_the_defaults_are_the_thesis_table(run):
    results = run(world="shortcut", agent=["dyna-q", "dyna-llm"], model=Scripted())
    assert [(entry["seeds"], entry["steps"]) for entry in results.results] == [(40, 601), (10, 301)]
    curves = results.curves()
    assert list(curves.columns) == ["world", "agent", "seed", "step", "return", "seconds", "regret"]
    assert curves.query("agent == 'dyna-q' and seed == 0")["step"].tolist() == list(range(0, 601, 15))
    assert curves.groupby(["agent", "seed"])["seconds"].is_monotonic_increasing.all()


def test_a_long_run_is_evaluated_less_often_and_at_its_end(run):
    steps = run(world="shortcut", agent="q-learning", seeds=1, steps=1_000_000).curves()["step"]
    assert (len(steps) < 600, steps.iloc[-1]) == (True, 1_000_000)


def test_briefings_and_models_are_swept(run):
    models = [Scripted(name="a"), Scripted(name="b")]
    results = run(
        world="shortcut", agent=["planner", "dyna-trust"], model=models, briefing=["none", "wrong"], seeds=1, steps=1
    )
    assert [entry["agent"] for entry in results.results][:2] == ["planner", "dyna-trust [briefing=none, model=a]"]
    prompts = "".join(question.prompt for question in models[1].asked)
    assert "exit is in the bottom left" in prompts
    assert "exit is halfway down" not in prompts


def test_assignments():
    given = [
        "alpha=0.5",
        "dyna-q.planning_steps=[1, 2]",
        "env.is_slippery=False",
        "evaluation=rollouts",
        "description=42",
    ]
    assert parse_assignments(given) == {
        "alpha": 0.5,
        "dyna-q": {"planning_steps": [1, 2]},
        "env": {"is_slippery": False},
        "evaluation": "rollouts",
        "description": "42",
    }


def test_a_data_frame_is_a_world(run):
    rows = {"state": ["a"], "action": ["go"], "next_state": ["b"], "probability": [1], "reward": [7]}
    frame = pd.DataFrame(rows)
    for world in (frame, [frame, "shortcut", frame]):
        assert run(world=world, agent="q-learning", seeds=1, steps=3).results[0]["final_return"] == 7


def test_paths_in_a_spec_file_are_relative_to_it(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/mine.txt").touch()
    (tmp_path / "study/spec.toml").write_text('[set]\ndyna-trust.prompt = "mine.txt"')
    assert make_spec("study/spec.toml", {}).set == {"dyna-trust": {"prompt": "study/mine.txt"}}


def test_two_worlds_of_one_name_are_refused(run, write):
    with pytest.raises(UserError, match="2 worlds are named 'shortcut'"):
        run(world=["shortcut", write("shortcut.toml", 'map = "SG"')], agent="planner")


@pytest.mark.real_model
def test_a_dry_run_is_near_the_real_bill(run, real_model, tmp_path):
    design = {"world": "shortcut", "agent": "dyna-llm", "model": real_model, "seeds": 2, "steps": 30}
    (estimate,) = dynallm.estimate(**design)
    assert {each.parent.name for each in tmp_path.rglob("*") if each.is_file()} <= {"machines"}
    bill = run(**design).results[0]["lm"]
    assert estimate["calls"] == pytest.approx(bill["calls"], rel=0.3)
    assert estimate["prompt_tokens"] == pytest.approx(bill["prompt_tokens"], rel=0.4)
    assert estimate["seconds"] > 0


def test_an_option_is_a_keyword_a_key_of_the_file_or_in_set(run, write, cli):
    design = {"world": "shortcut", "agent": "dyna-q", "seeds": 1, "steps": 9}
    expected = run(**design, set={"gamma": 0.5, "alpha": 1})
    for results in (
        run(**design, gamma=0.5, alpha=1),
        run(write("s.toml", "gamma = 0.5\nalpha = 0.3"), **design, alpha=1),
    ):
        assert (results.out / "spec.json").read_text() == (expected.out / "spec.json").read_text()
    assert expected.results[0]["optimal_return"] == -1.875
    assert "--set gamma=VALUE" in cli("run", "--gamma", "0.5").stderr


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"gama": 0.5}, "Did you mean 'gamma'"),
        ({"wrokers": 1}, "Did you mean 'workers'"),
        ({"kappa": 1}, "belongs to dyna-q-plus"),
        ({"set": {"out": "here"}}, "the flag --out"),
        ({"agent": None, "agents": "dyna-q"}, "no key 'agents'"),
    ],
)
def test_a_stray_keyword_is_told_where_it_belongs(run, given, message):
    with pytest.raises(UserError, match=message):
        run(**{"world": "shortcut", "agent": "dyna-q", **given})


def test_a_spec_file_cannot_say_where_or_how_it_runs(run, write):
    with pytest.raises(UserError, match="the flag --scheduler"):
        run(write("s.toml", 'scheduler = "127.0.0.1:1"'), world="shortcut", agent="dyna-q")


@pytest.mark.parametrize("agent", ["dyna-trust", "advice"])
def test_an_agent_that_asks_nothing_needs_no_model(run, write, monkeypatch, agent):
    monkeypatch.setattr("dynallm.lm.checkpoint.revision_of", lambda *_: pytest.fail("The model was looked for."))
    rules = write("rules.py", "def step(s, action):\n    return 0, False")
    (entry,) = run(world="river-swim", agent=agent, rules=rules, seeds=1, steps=5).results
    assert (entry["model"], entry["lm"]["calls"]) == ("no model", 0)
