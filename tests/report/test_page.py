import csv
import json

import pytest
from support.scripted import Scripted, reader

import dynallm

NASTY = '=<img src=x onerror="document.title=1">{{ 6 * 7 }} $\\bad$ %s'


def test_the_page_shows_everything_offline(run, browse):
    agents = ["dyna-q", "planner", "planner-offset", "dyna-trust"]
    out = run(
        world="shortcut",
        agent=agents,
        model=reader("middle row, right column"),
        seeds=10,
        steps=120,
        eval_every=2,
        report=True,
    ).out
    page = browse(out / "report.html")
    text = page.inner_text("body")
    for phrase in ("fewer steps than planner-offset", "Generalisation", "The model's bill", "middle row, right column"):
        assert phrase in text
    page.evaluate(
        "document.querySelector('.results td').textContent = 'planner-offset+reward-program [control]'.repeat(2)"
    )
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every(box => box.scrollWidth <= box.clientWidth)")
    assert (
        page.locator("img").count() == len(list(out.glob("figures/*.png"))) == len(list(out.glob("figures/*.pdf"))) >= 6
    )


def test_names_descriptions_and_answers_stay_text(run, write, browse):
    text = json.dumps(NASTY)
    world = write(
        "w.toml", f'name = {text}\ndescription = {text}\nmap = "S.G"\n[actions]\n{text} = "right"\nback = "left"'
    )
    results = run(
        world=world,
        agent="dyna-trust",
        model=Scripted(writer=lambda _: NASTY, name=NASTY),
        seeds=2,
        steps=15,
        report=True,
    )
    page = browse(results.out / "report.html")
    assert page.title() == "dynallm report"
    assert page.inner_text("body").count(NASTY) >= 6
    assert (results.out / "curves.csv").read_text().splitlines()[1].startswith("\"'=<img")
    assert set(results.curves()["world"]) == {NASTY}


def test_plans_programs_explanations_and_advice_stay_text(run, write, browse):
    model = Scripted(writer=lambda completion: f"{NASTY} (0, 2)\n")
    design = {"agent": ["plan-shaping", "reward-program", "advice"], "set": {"text": NASTY, "control": [False, True]}}
    out = run(world=write("w.toml", 'map = "S.G"'), model=model, seeds=2, steps=15, **design).out
    dynallm.explain(out, model=model)
    page = browse(out / "report.html")
    assert page.title() == "dynallm report"
    assert page.text_content("body").count(NASTY) >= 6
    assert page.locator("pre *, li s *").count() == 0
    with (out / "invalid_answers.csv").open(newline="") as file:
        assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)


def test_a_rejected_formula_stays_text_in_the_spreadsheet(run):
    out = run(world="shortcut", agent="dyna-llm-thesis", model=Scripted(writer=lambda _: "=1+1"), seeds=1, steps=2).out
    assert ",'=1+1," in (out / "invalid_answers.csv").read_text()


@pytest.mark.parametrize(
    ("world", "phrase"),
    [
        ("treatment", "<tr><td>critical<"),
        ("key-door", "108 states"),
        ("blocking-maze", "changes in mid-run"),
    ],
)
def test_every_kind_of_world_is_reported(run, world, phrase):
    assert phrase in (run(world=world, agent="dyna-q", seeds=1, steps=30, report=True).out / "report.html").read_text()


def test_folders_and_sweeps_are_compared(run):
    folders = [
        run(world="shortcut", agent="dyna-q", seeds=8, set={"planning_steps": steps}).out for steps in ([0, 1], 50)
    ]
    page = dynallm.report(*folders, out="both").read_text()
    assert f"fewer steps than dyna-q [planning_steps=0] ({folders[0]})" in page
