import json
import shutil

import pandas as pd
import pytest
from support.scripted import Scripted, reader
from support.studies import DRY, KIOSK, KIOSK_PROGRAM, kiosk_log

import dynallm
from dynallm import UserError
from dynallm.worlds.simulation import enumeration

LEVER = {"gamma": 0.9, "actions": ["low", "high"], "variables": {"state": ["here"]}}


def pulls(**rewards):
    steps = [{"action": name, "reward": each} for name, own in rewards.items() for each in own]
    return pd.DataFrame(steps).assign(state="here", next_state="here")


def writer(*programs):
    """Gives each program for one batch of questions."""
    left = list(programs)

    class Writer(Scripted):
        def generate(self, completions):
            code = left.pop(0) if len(left) > 1 else left[0]
            self.writer = lambda asked: f"```python\n{code.strip()}\n```"
            return super().generate(completions)

    return Writer()


@pytest.mark.parametrize(("gamma", "value"), [(0.9, 20), (0.999, 2000)])
def test_a_process_without_a_time_limit_never_ends(make, gamma, value):
    reply = make(LEVER | {"gamma": gamma}, log=pulls(low=[0.9, 1.1] * 50, high=[1.9, 2.1] * 100)).ask("here")
    high, low = reply["actions"]["high"], reply["actions"]["low"]
    assert (high["value"], high["value"] - low["value"]) == pytest.approx((value, 1), rel=0.01)
    assert high["low"] < value < high["high"]
    assert (reply.action, reply.best, reply.transitions, high["tried"], low["tried"]) == ("high", "high", 300, 200, 100)
    assert str(reply) == "Take high: it is over 99% likely to be best, tried 200 times in this state."


def test_the_steps_left_count_under_a_time_limit(make):
    problem = {"max_steps": 10, "actions": ["rent", "sell"], "variables": {"state": ["own"]}}
    log = pd.DataFrame({"action": ["rent", "sell"] * 50, "reward": [1, 5] * 50, "terminal": [0, 1] * 50})
    study = make(problem, log=log.assign(state="own", next_state="own"))
    assert study.ask("own")["actions"]["rent"]["value"] == pytest.approx(14, rel=0.02)
    assert [study.ask("own", elapsed)["action"] for elapsed in (0, 8, 9)] == ["rent", "rent", "sell"]
    with pytest.raises(UserError, match="0 to 9"):
        study.ask("own", 10)


def test_exploring_is_told_apart_from_the_best_guess(make):
    reply = make(LEVER, "r-max", set={"known_after": 9}, log=pulls(low=[4, 5] * 10, high=[1])).ask("here")
    assert (reply.action, reply.best) == ("high", "low")
    assert "try high (" in reply.sentence
    assert "only a guess" in make().ask(DRY).sentence


def test_asking_changes_nothing_and_several_states_are_answered_alike(make):
    study, states = make(agent="psrl", log=kiosk_log(40)), [{"stock": each, "weather": "wet"} for each in range(10)]
    together = study.ask(states)
    shutil.rmtree(study.folder / ".cache")
    assert [dynallm.Study.open(study.folder).ask(each) for each in states[::-1]] == together[::-1]
    (study.folder / ".cache" / "outlook.npz").write_bytes(b"PK damaged")
    assert dynallm.Study.open(study.folder).ask(pd.DataFrame(states)) == together


def test_a_long_log_keeps_its_plan_until_a_step_surprises(make):
    study = make(LEVER, log=pulls(low=[0, 2] * 2000, high=[1, 3] * 2000))
    study.ask("here")
    study.tell("here", "high", 2, "here")
    kept = dynallm.Study.open(study.folder).ask("here")
    assert (kept.planned_on, kept.transitions, kept.actions["high"]["tried"]) == (8000, 8001, 4001)
    study.tell("here", "high", -1e5, "here")
    assert (study.ask("here").planned_on, study.ask("here").best) == (8002, "low")
    study.undo()
    study.tell("here", "high", 2, "here")
    assert study.ask("here").best == "high"


def test_a_model_s_program_helps_and_is_not_needed_again(make):
    model = writer(KIOSK_PROGRAM)
    study = make(agent=None, model=model, log=kiosk_log(15))
    asked, exact = len(model.asked), make(agent="planner", log=kiosk_log(5000)).view().values.value
    shutil.rmtree(study.folder.parent / "cache")
    (study.folder / "answers.sqlite").unlink()
    path = study.folder / "problem.toml"
    own = dynallm.Study.open(study.folder).view()
    errors = [abs(each.values.value - exact).mean() for each in (own, make(log=kiosk_log(15)).view())]
    assert errors[0] < errors[1] / 2
    path.write_text(path.read_text().replace("max = 9", "max = 12"))
    assert len(dynallm.Study.open(study.folder).view().notes["simulators"]) == 1
    assert len(model.asked) == asked


def test_what_the_model_read_of_a_map_is_kept(make):
    goals = {"top row, right column": {"up", "right"}, "bottom row, left column": {"down", "left"}}
    for goal, ways in goals.items():
        study = make("shortcut", None, model=reader(goal, goal), set={"programs": 0})
        assert dynallm.Study.open(study.folder).ask({"row": 2, "column": 2})["action"] in ways


def test_a_program_is_not_run_again_by_every_command(make, monkeypatch):
    study = make(agent=None, model=writer(KIOSK_PROGRAM), log=kiosk_log(15))
    enumeration._cached.cache_clear()
    first = study.view().values.value
    enumeration._cached.cache_clear()
    monkeypatch.setattr("dynallm.worlds.sandbox.session", None)
    assert (dynallm.Study.open(study.folder).view().values.value == first).all()


@pytest.mark.parametrize("at_init", [False, True])
def test_a_contradicted_program_goes_back_to_the_model(make, at_init):
    jumps = [(at, "go", (at * at + 3) % 101) for at in range(101)]
    log = pd.DataFrame(jumps * 2, columns=["x", "action", "next_x"]).assign(reward=0)
    wrong, right = (f"def step(x, action):\n    return {each}, 0, False" for each in ("x", "(x * x + 3) % 101"))
    model = writer(wrong, right)
    problem = {"actions": ["go"], "variables": {"x": {"min": 0, "max": 100}}}
    study = make(problem, None, model=model, log=log if at_init else None)
    study.tell(log)
    assert study.revise(model)["added"] == (not at_init)
    assert "came out as" in model.asked[-1].prompt
    best = study.view().notes["simulators"][0]
    assert ("% 101" in best["code"], best["step"]) == (True, 202)
    asked = len(model.asked)
    assert (study.revise(model)["added"], len(model.asked)) == (0, asked)


def test_a_new_description_is_read_on_revision(make):
    model = writer(KIOSK_PROGRAM, KIOSK_PROGRAM.replace("3 * sold", "5 * sold"))
    study = make(agent=None, model=model)
    path = study.folder / "problem.toml"
    path.write_text(path.read_text().replace("each morning", "at dawn"))
    assert study.revise(model)["programs"] == 2
    assert "at dawn" in model.asked[-1].prompt
    with pytest.raises(UserError, match="no model"):
        make(KIOSK).revise()


def test_the_commands(cli, write):
    kiosk_log(30).to_csv("log.csv", index=False)
    made = cli("study", "init", "log.csv", "s", "--agent=planner", "--description=A kiosk.", "--set=optimism=1")
    assert 'weather = ["dry", "wet"]' in made.stdout
    before, after = ["--state", "stock=3", "--state", "weather=dry"], ["--next", "stock=5", "--next", "weather=wet"]
    told = cli("study", "tell", "s", *before, "--action", "order_4", "--reward", "-6", *after, "--terminated")
    assert told.stdout == "Stored 1 step. The log has 31.\n"
    reply = json.loads(cli("study", "ask", "s", *before, "--json").stdout)
    assert reply == dynallm.Study.open("s").ask(DRY)
    assert set(reply["actions"]["order_4"]) == {"value", "low", "high", "probability_best", "tried"}
    for several in (
        [*before, "--state=weather=wet, stock=4"],
        ["--states", write("q.csv", "stock,weather\n3,dry\n4,wet")],
    ):
        first, second = json.loads(cli("study", "ask", "s", *several, "--json").stdout)["answers"]
        assert (first, second["state"]) == (reply, {"stock": 4, "weather": "wet"})
    assert cli("study", "ask", "s", *before).stdout.startswith(reply["sentence"])
    assert json.loads(cli("study", "undo", "s", "--json").stdout)["transitions"] == 30
    assert cli("study", "report", "s").returncode == 0
    for mistake, cause in (["ask", "s"], "--state stock=VALUE"), (["ask", "t", *before], "holds no study"):
        assert (done := cli("study", *mistake)).returncode == 2
        assert cause in done.stderr


def test_the_best_guess_is_the_policy_and_keeps_to_what_the_log_has_met(make):
    """Running hotter has always paid more, but the log stops at 3, and has shown that a step can cost 50."""
    problem = {"gamma": 0.9, "actions": ["down", "up"], "variables": {"heat": {"min": 0, "max": 9}}}
    steps = [(heat, "up", heat + 1) for heat in range(3)] + [(heat, "down", heat - 1) for heat in (3, 2, 1)]
    log = pd.DataFrame(steps * 20, columns=["heat", "action", "next_heat"])
    log["reward"] = log["next_heat"].where(log["heat"] != 0, -50)
    study = make(problem, "planner-offset", log=log)
    best = [each.best for each in study.ask([{"heat": heat} for heat in range(10)])]
    assert best == [problem["actions"][each] for each in study.view().policy]
    assert best[2:5] == ["up", "down", "down"]
