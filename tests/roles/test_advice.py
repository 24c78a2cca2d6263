import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted import Scripted, learned, noise, reader

import dynallm
from dynallm import UserError, load_world
from dynallm.roles.information.rules import REGIONS
from dynallm.roles.information.rules_file import parse_rules

DESIGN = {"world": "four-rooms", "agent": "advice", "seeds": 3, "steps": 200}


@pytest.mark.parametrize("model", [reader("bottom row, right column"), Scripted(noise)])
def test_the_saved_file_gives_the_same_run_without_the_model(run, model):
    first = run(**DESIGN, model=model, set={"text": "Head south-east."})
    assert any("Head south-east." in question.prompt for question in model.asked)
    (file,) = (first.out / "rules").iterdir()
    silent = Scripted()
    assert learned(run(**DESIGN, model=silent, set={"rules": file})) == learned(first)
    assert not silent.asked


def test_an_edit_is_followed_and_never_overwritten(run):
    first = run(**DESIGN, model=reader("top row, right column"))
    (file,) = (first.out / "rules").iterdir()
    file.write_text(edited := file.read_text().replace('goal = "top row, right column"', 'goal = "Cell 9,9"'))
    dynallm.report(first.out)
    assert file.read_text() == edited
    second = run(**DESIGN, model=Scripted(), set={"rules": file})
    assert second.results[0]["steps_to_solve"] < (first.results[0]["steps_to_solve"] or 200)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('goal = "top rwo, left column"', "top row, left column"),
        ('goal = "cell 40, 2"', "off the map"),
        ('gaol = "x"', "no key 'gaol'"),
        ("[goal]\n'top row, left column' = 0", "weight above 0"),
        ("[actions]\nnorth = 'up'", "no action 'north'"),
        ("[actions]\nup = 'up'\ngoal = 'top row, left column'", "no action 'goal'"),
        ("# Nothing.", "holds no rule"),
        ("chance = 3", "chance"),
        ("goal = top", "not valid TOML"),
    ],
)
def test_a_faulty_file_is_refused_before_anything_runs(run, write, text, cause, tmp_path):
    with pytest.raises(UserError, match=cause):
        run(**DESIGN, model=Scripted(), set={"rules": write("rules.toml", text)}, out="out")
    assert not (tmp_path / "out").exists()


@given(st.dictionaries(st.sampled_from(REGIONS), st.floats(0.01, 100), min_size=1))
def test_weights_become_probabilities(weights):
    readings = parse_rules({"goal": weights}, "", load_world("shortcut").briefing).goal.readings
    assert readings == pytest.approx({key: value / sum(weights.values()) for key, value in weights.items()})
