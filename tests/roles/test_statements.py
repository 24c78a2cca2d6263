"""The language of conditions and advice."""

import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted import Scripted, learned
from support.tea import ADVICE, WORLD, expert, notes

from dynallm import Study, UserError
from dynallm.lm import Answer
from dynallm.roles.asking import drive
from dynallm.roles.clauses import Clause, Unreadable, changed
from dynallm.roles.information.statements import Statement, preference_of, simulator_of, statement_in, statement_text
from dynallm.roles.tampering import tampered
from dynallm.worlds import Briefing, Variable
from dynallm.worlds.simulation import paths_of
from dynallm.worlds.variables import all_codes, all_labels

VARIABLES = Variable("front door", ("wide_open", "shut, and locked")), Variable("keys", range(-1, 3))
HOUSE = Briefing("", ("go_out", "do nothing"), all_labels(VARIABLES), 1, 9, VARIABLES, all_codes(VARIABLES))
DOOR, KEYS = st.builds(Clause, st.just(0), st.just("="), st.integers(0, 1)), st.integers(0, 3)
TESTS = st.lists(DOOR | st.builds(Clause, st.just(1), st.sampled_from(["=", "!=", "<", ">="]), KEYS), max_size=3)
CHANGES = st.lists(
    DOOR | st.builds(Clause, st.just(1), st.sampled_from(["=", "+=", "-="]), KEYS), min_size=1, max_size=2
)


@given(TESTS, st.sampled_from(["do", "never", "makes"]), st.just(0), CHANGES)
def test_a_statement_reads_back_as_itself(tests, kind, action, changes):
    statement = Statement(tuple(tests), kind, action, tuple(changes) * (kind == "makes"))
    assert statement_in(statement_text(statement, HOUSE), HOUSE) == statement


def test_it_is_read_as_people_type_it():
    typed = statement_in("  When Front_Door is “wide open”,  keys>=0 : NEVER Go Out. ", HOUSE)
    assert typed == Statement((Clause(0, "=", 0), Clause(1, ">=", 1)), "never", 0)
    assert statement_in("do nothing makes keys += 1", HOUSE) == Statement((), "makes", 1, (Clause(1, "+=", 1),))


@given(st.lists(st.sampled_from(["if ", "keys", " = ", "1", ":", "do ", " makes ", "go out", '"', " and ", "\n", "<"])))
def test_any_other_text_is_refused(parts):
    with contextlib.suppress(Unreadable):
        assert statement_in("".join(parts), HOUSE).action == 0


def test_effects_become_a_simulator_that_is_believed_only_about_them():
    statement = statement_in("if front door = wide open: go out makes keys -= 2", HOUSE)
    code, weights = simulator_of([statement], HOUSE)
    assert weights.tolist() == [[0, 0], [1, 0], [0, 0], [0, 0]]
    assert paths_of(code, HOUSE).codes[::2, 1].tolist() == [0, 0, 0, 1, 0, 1, 2, 3]
    assert changed(statement.changes, HOUSE, np.arange(4)).tolist() == [0, 0, 0, 1]


def test_a_prohibition_beats_advice():
    statements = [statement_in(each, HOUSE) for each in ("do go out", "if keys < 0: never go out")]
    assert preference_of(statements, HOUSE)[:2].argmax(axis=1).tolist() == [1, 0]


def test_spoilt_text_names_other_things():
    def role():
        return (yield [None])[0].text

    texts = {
        drive(tampered(role(), "shuffled", np.random.default_rng(seed), HOUSE), lambda _: [Answer("do go out now")])
        for seed in range(9)
    }
    assert texts == {"do go out now", "do do nothing now"}


def test_advice_is_saved_as_rules_that_give_the_same_run(run, write):
    design = {"world": write("tea.toml", WORLD), "agent": "advice", "seeds": 1, "steps": 20}
    model = expert()
    model.writer = lambda _: "pour makes cup = brewed\nif cup = dirty: do pour\n" + ADVICE
    first = run(**design, model=model, text="Mind the kettle.")
    assert "Mind the kettle." in model.asked[0].prompt
    assert first.results[0]["lm"]["invalid"] == 1
    (file,) = (first.out / "rules").iterdir()
    assert '"if kettle = boiled and cup = in_cupboard: do fetch_cup",' in file.read_text()
    assert learned(run(**design, model=Scripted(), rules=file)) == learned(first)


@pytest.mark.parametrize(
    ("advice", "cause"),
    [
        ('["do por"]', "Did you mean 'pour'"),
        ('["if cup = dirty: do pour"]', "cup cannot be 'dirty'"),
        ('["if cup > out: do pour"]', "> has no meaning"),
        ('["pour it"]', "a rule is `do ACTION`"),
        ('"do pour"', "advice"),
    ],
)
def test_faulty_advice_is_refused_before_anything_runs(run, write, advice, cause):
    with pytest.raises(UserError, match=cause):
        run(world=write("tea.toml", WORLD), agent="advice", rules=write("mine.toml", f"advice = {advice}"))


@pytest.mark.parametrize("own", ["", 'forbidden = { action = "rest", when = { door = "ajar", logs = 0 } }'])
def test_a_study_keeps_to_a_prohibition(write, own):
    problem = write(
        "stove.toml",
        f"""actions = ["heat", "rest", "vent"]\n{own}\n[variables]\ndoor = ["ajar", "open", "shut"]
logs = {{ min = -1, max = 3 }}\ndegrees = {{ min = 0.0, max = 1.0, bins = 10 }}""",
    )
    lines = ["if door != ajar and logs != 1 and logs < 3: never heat", "if degrees > 2 and degrees <= 6: never vent"]
    design = {"agent": "advice", "set": {"rules": write("mine.toml", f"advice = {lines}")}}
    study = Study.create(problem, "study", **design)
    door, logs, degrees = study.problem.codes.T
    banned = [(door > 0) & np.isin(logs - 1, [-1, 0, 2]), (door == 0) & (logs == 1) & bool(own), abs(degrees - 4.5) < 2]
    assert (study.problem.allowed == ~np.transpose(banned)).all()
    assert study.ask({"door": "shut", "logs": 2, "degrees": 0.3})["action"] == "rest"
    text = (kept := study.folder / "problem.toml").read_text()
    Study.create(kept, "study", update=True, **design)
    assert kept.read_text() == text


def test_the_verdicts_and_the_plan_mend_a_loose_translation(run, write):
    model = expert()
    model.writer = lambda _: "do switch lamp\nnever pour\nif lamp = 1: do drink\nEND"
    results = run(world=write("tea.toml", WORLD), agent="advice", model=model, seeds=1, steps=1)
    lines = notes(results)["written"][0]["text"].splitlines()
    assert {"if cup = ready: do pour", "if lamp = 1: do drink", "never empty_kettle"} <= set(lines)
    assert not {"do switch_lamp", "never pour"} & set(lines)


@pytest.mark.parametrize("words", ["Do not go out.", "don\u2019t \u2018go out\u2019"])
def test_a_prohibition_in_everyday_words_is_not_taken_for_its_opposite(words):
    assert statement_in(words, HOUSE) == statement_in("never go out", HOUSE)
