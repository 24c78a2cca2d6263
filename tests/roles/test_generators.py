"""`dyna-program`, `envgen` and `llm-features`."""

import numpy as np
import pytest
from support.scripted import Scripted
from support.tea import PROGRAM, RECIPE, WORLD, expert, notes

from dynallm import load_world
from dynallm.lm import Answer
from dynallm.lm.client import Client
from dynallm.roles.asking import drive
from dynallm.roles.information.features import summaries


@pytest.fixture
def tea(write):
    return write("tea.toml", WORLD)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (' and cup == "brewed"', "", "cannot produce these real steps"),
        ('cup = "brewed"', 'cup = "ready"', "no actions lead to the goal's reward"),
    ],
    ids=["fit", "optimism"],
)
def test_a_program_is_repaired_until_it_fits_and_can_reach_a_reward(run, tea, old, new, complaint):
    def writer(completion):
        return f"```python\n{PROGRAM if complaint in completion.prompt else PROGRAM.replace(old, new)}```"

    results = run(world=tea, agent="dyna-program", model=Scripted(writer=writer), seeds=1, steps=15, eval_every=15)
    assert [each["title"] for each in notes(results)["written"]] == ["Program", "Repaired program"]
    assert results.results[0]["online_return"] >= 20 - 15


def test_a_practice_world_is_written_for_what_has_never_worked(run, tea):
    hasty = expert({action: each for action, each in RECIPE.items() if action != "boil kettle"})
    results = run(world=tea, agent="envgen", model=hasty, seeds=1, steps=13, eval_every=13)
    weak = hasty.asked[-1].prompt.rsplit("tried in vain to: ", 1)[1].partition(".")[0].split(", ")
    assert "drink" in weak and not {"switch lamp", "fill kettle"} & set(weak)
    assert "if cup = out: add_teabag makes cup = ready" in notes(results)["written"][0]["text"]


def test_summaries_of_a_history_carry_over_to_orders_that_were_never_heard(run):
    class Gourmet(Scripted):
        def embed(self, texts):
            kinds = [set(each.split(",")) for each in MENU]
            parts = [each.prompt.split(", ") for each in texts]
            return [Answer(scores=(len(each) / 2, *(1.0 * bool(kind & {*each}) for kind in kinds))) for each in parts]

    design = {"world": "waiter", "agent": "llm-features", "seeds": 2, "steps": 200, "eval_every": 200}
    helped, alone = run(**design, model=Gourmet(), control=[False, True], patience=0.2).results
    assert helped["final_return"] > alone["final_return"] + 0.15


MENU = [
    "soup,porridge,yoghurt,custard,broth,cereal,pudding,sorbet",
    "steak,pork chop,schnitzel,roast beef,lamb cutlet,venison,gammon,sirloin",
]


def test_a_large_world_is_summed_up_from_its_values():
    briefing, model = load_world("home-battery").briefing, Scripted()
    features = drive(summaries(briefing, 5), Client(model).ask)
    assert len(model.asked) == sum(len(each.values) for each in briefing.variables)
    assert np.unique(features, axis=0).shape == (len(briefing.states), 5)
