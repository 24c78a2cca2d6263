"""The example that ships. `UPDATE_DOCS=1 pytest tests/study/test_example.py` simulates its log again."""

import os
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest

import dynallm
from dynallm.agents.registry import SMALL_MODEL
from dynallm.study.folder import EXAMPLE

ORCHARD = Path(__file__).with_name("orchard.toml")


def simulated_log(days=300):
    """A grower who waters only once the soil is dry, and on one day in four does something else."""
    environment, briefing = dynallm.make_env(ORCHARD), dynallm.load_world(ORCHARD).briefing
    random, (state, _) = np.random.default_rng(0), environment.reset(seed=0)
    lines = ["Simulated days of an invented orchard", "date,moisture,sky,action,reward,next_moisture,next_sky"]
    for day in range(days):
        moisture, sky = briefing.values_of(state).values()
        habit = 2 if moisture <= 1 and sky != "rain" else int(moisture <= 3)
        action = int(random.integers(2 if sky == "rain" else 3)) if random.random() < 0.25 else habit
        state, reward, *_ = environment.step(action)
        cells = date(2026, 1, 1) + timedelta(day), moisture, sky, briefing.actions[action], int(reward)
        lines.append(",".join(map(str, (*cells, *briefing.values_of(state).values()))))
    return "\n".join([*lines, ""])


def test_the_log_is_what_the_orchard_simulates():
    if os.environ.get("UPDATE_DOCS"):
        EXAMPLE.with_suffix(".csv").write_text(simulated_log())
    assert EXAMPLE.with_suffix(".csv").read_text() == simulated_log()


def test_the_policy_deploys_and_is_near_the_optimum(make):
    study = make("example", log="example")
    study.report()
    assert dynallm.Policy.load(study.folder / "policy.csv").action("moisture=0, sky=sun") == "flood"
    best, own = (dynallm.solve(ORCHARD, policy=each).start_value for each in (None, study.folder / "policy.csv"))
    assert 0.9 * best < own <= best + 1e-6


@pytest.mark.real_model
def test_a_real_model_is_asked_once_and_its_answers_are_kept(make, real_model):
    study = make("example", "dyna-trust", model=real_model, set={"programs": 1}, log="example")
    assert study.summary()["model"] == SMALL_MODEL
    assert (study.folder / "answers.sqlite").is_file()
    assert dynallm.Study.open(study.folder).ask({"moisture": 2, "sky": "sun"})["best"] == "flood"
