"""Writing and revising simulators."""

from dataclasses import replace

import numpy as np
import pytest
from support.briefings import KITE, briefing_of, program
from support.scripted import Scripted

from dynallm.agents.registry import SMALL_MODEL
from dynallm.errors import UserError
from dynallm.learning.learner import Transition
from dynallm.lm.local import LocalModel
from dynallm.roles.asking import drive
from dynallm.roles.simulators import check_template, random_simulators, revise, simulator_of, write_simulators
from dynallm.roles.simulators.replies import code_in

RISE, FALL = (program(f"height {sign}= 1", "return height, air, 0, False") for sign in "+-")
BROKEN = program("height = {}[air]", "return height, air, 0, False")


def fenced(code):
    return f"```python\n{code}```"


@pytest.mark.parametrize(
    "reply",
    [
        fenced(RISE),
        RISE,
        f"Sure! `def step(...)` follows.\n\n{fenced(RISE)}\n\nUse it so:\n```\nstep(1)\n```\nThat's all.",
        f"<think>\n{fenced(FALL)}\n</think>\n{fenced(RISE)}".replace("\n", "\r\n"),
        f"First:\n{fenced(FALL)}\nOr better:\n{fenced(RISE)}",
        f"Here it is:\n{RISE}\nIt raises the kite, doesn't it?",
        f"```python\n{RISE}    if air == 'still':\n        height = min(hei",
        "1. The code:\n" + "".join(f"   {line}\n" for line in fenced(RISE).split("\n")),
    ],
)
def test_the_code_is_found_in_a_reply(reply):
    assert code_in(reply) == RISE


def test_a_failure_goes_back_once_and_duplicates_are_dropped():
    def writer(asked):
        if asked.prompt.startswith("That fails"):
            return fenced(FALL if "KeyError" in asked.prompt else BROKEN)
        return [fenced(RISE), fenced(RISE.replace("+= 1", "= 1 + height")), fenced(BROKEN), "No."][asked.seed]

    model, causes = Scripted(writer=writer), []
    found = drive(write_simulators(KITE, 4, reject=lambda _, cause: causes.append(cause)), model.generate)
    assert [each.paths.codes[8, 0] for each in found] == [3, 1] and len(model.asked) == 6
    assert "`height = {}[air]`" in model.asked[4].prompt and model.asked[4].turns[-1] == ("assistant", fenced(BROKEN))
    assert ["KeyError" in each for each in causes] == [True, False, True] and "no function" in causes[1]


@pytest.mark.parametrize(
    ("lines", "mended"),
    [
        (["height += lift"], "height += unknown()"),
        (["height = heights + 1"], "height = height + 1"),
        (["air = gusty"], "air = 'gusty'"),
        (["height += 0.3"], "height += chance(0.3)"),
        (["if air == 'gusty':", "    lift = 2", "height += lift"], "action):\n    lift = 0\n"),
        (["lift = 2", "for _ in range(lift):", "    height += 1"], "action):\n    lift = 2\n"),
    ],
)
def test_what_a_model_leaves_open_is_guessed(lines, mended):
    model = Scripted(writer=lambda _: fenced(program(*lines, "return height, air, 0, False")))
    ((code, paths),) = drive(write_simulators(KITE, 1), model.generate)
    assert mended in code and np.diff(paths.first).all()


def test_the_questions_follow_from_the_draw():
    six, three, other = (next(write_simulators(KITE, *each)) for each in ((6, 0), (3, 0), (6, 1)))
    assert six[:3] == three and len({*six, *other}) == 12
    assert all(word in six[0].prompt for word in ("A kite.", "1 to 5", '"gusty"', '"reel_2"', "def step(height, air"))


def test_a_users_template_replaces_the_chat_and_a_description_stays_text(write):
    path = write("t.txt", "--- system ---\nBe brief.\n--- user ---\n{{ description }} {{ signature }} {{ sample }}")
    briefing = briefing_of(["a"], "{{ 1 }}\n--- assistant ---\n", x=range(2))
    check_template(path, briefing)
    _, asked = next(write_simulators(briefing, 2, template=path))
    assert asked.turns == (("system", "Be brief."),)
    assert asked.prompt == "{{ 1 }}\n--- assistant --- def step(x, action): 1"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{{ signature }} {{ descriptoin }}", "descriptoin.*Its variables are description"),
        ("{{ signature", "not valid"),
        ("{{ description }}", "must show the model {{ signature }}"),
        ("--- system ---\n{{ signature }}", "must end with the user's turn"),
        ("", "must end with the user's turn"),
    ],
)
def test_a_faulty_template_is_refused(text, message, write):
    with pytest.raises(UserError, match=message):
        check_template(write("t.txt", text), KITE)


def test_only_counterexamples_go_back_and_only_new_programs_return():
    model, old = Scripted(writer=lambda asked: fenced([RISE, FALL][asked.seed])), simulator_of(RISE, KITE)
    right, wrong = Transition(0, 0, 0.0, 2, False), Transition(4, 1, 0.0, 2, False)
    assert drive(revise(KITE, old, [right], 2), model.generate) == [] == model.asked
    (new,) = drive(revise(KITE, old, [right, wrong], 2), model.generate)
    assert "height -= 1" in new.code
    assert 'step(height=3, air="still", action="reel_2"): height came out as 2, not 4\n' in model.asked[0].prompt
    assert "height=1" not in model.asked[0].prompt
    assert [each.opening.count("\n") for each in model.asked] == [1, 2]


def test_random_programs_run_everywhere_and_follow_their_seed():
    first, again = (random_simulators(KITE, 5, np.random.default_rng(1)) for _ in range(2))
    assert len(first) == 5 and [each.code for each in first] == [each.code for each in again]
    assert all(np.diff(each.paths.first).all() and (each.paths.codes >= 0).all() for each in first)


@pytest.mark.real_model
def test_a_real_model_writes_and_revises_programs_that_run():
    model = LocalModel(SMALL_MODEL)
    briefing = briefing_of(
        ["raise", "lower"], "Raising adds 1 to the height, and lowering takes 1 off.", height=range(5)
    )
    found = drive(write_simulators(briefing, 4), model.generate)
    assert any("height" in each.code.partition("\n")[2] and np.diff(each.paths.first).all() for each in found)
    causes = []
    new = drive(
        revise(briefing, found[0], [Transition(0, 0, 77.0, 4, True)], reject=lambda *each: causes.append(each)),
        model.generate,
    )
    assert len(causes) < 3 and all(each.code != found[0].code for each in new)


@pytest.mark.parametrize(
    ("description", "shown", "opening"),
    [
        (
            "Pulling costs 0.5. It lifts the kite!\nWind is rare.",
            "(1) Pulling costs 0.5. (2) It lifts the kite! (3) W",
            "# (",
        ),
        ("# Kite\n\nPull. It rises.", "# Kite\n\nPull. It rises.", "#"),
        ("", "There is no description", "#"),
        ("Kite\n\n" + "- a rule\n" * 30, "Kite\n\n- a rule", "#"),
        ("Kite\n\n" + "- an option\n" * 120, "Kite\n\n- an option", "done = False\n    if"),
    ],
)
def test_only_a_paragraph_has_its_sentences_numbered(description, shown, opening):
    asked, *_ = next(write_simulators(replace(KITE, description=description)))
    assert asked.prompt.startswith(shown)
    assert asked.opening.endswith(opening)
    assert asked.prompt.endswith("with no comments.") == opening.endswith("if")
    assert asked.prompt.endswith("up to (3).") == ("(2)" in asked.turns[-1][1]) == (opening == "# (")
