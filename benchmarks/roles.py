"""Each role against its control, through `dynallm compare`, on worlds that no role was tuned on.

python benchmarks/roles.py FOLDER [METHOD ...]     runs what the folder lacks, and prints the table
python benchmarks/roles.py bad [METHOD ...]        runs each method with random answers, on a world with chance
python benchmarks/roles.py time                    times each method alone, with an empty cache
"""

import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from scipy.stats import gmean
from tables import command, header, row

import dynallm
from dynallm.api.designs import METHODS
from dynallm.worlds import suite

COMMON_SENSE = suite("common-sense-held-out")
# The seeds and the steps on each world.
DESIGNS = {"workshop": (10, 600), "household": (6, 600), "toy-cliff-walking": (6, 600), "minigrid-door-key": (3, 400)}
QUIETLY = {"eval_every": 5, "eval_growth": 0.1, "report": False, "progress": False}
SEARCH, FLOOR = "planner-search", 10


def measure(folder, methods, world):
    """Returns the median steps of each method and of its control. An unsolved median counts as the whole run."""
    seeds, steps = DESIGNS[world]
    design = {"seeds": seeds, "steps": steps, **QUIETLY}
    results = dynallm.compare(world, methods, out=folder / world, **design)
    rows, (search,) = results.comparison, (each for each in results.results if each["agent"] == SEARCH)
    alone = rows[0] | {"method": SEARCH, "steps": search["steps_to_solve"]}
    return {
        each["method"]: [max(FLOOR, each[key] or steps) for key in ("steps", "control_steps")]
        for each in (alone, *rows)
    }


def table(measured):
    gains = [f"Gain {over}, {on}" for over in ("over the control", "over the stronger") for on in ("two", "all")]
    header("Method", *measured, *gains)
    for method in next(iter(measured.values())):
        own = {world: rows[method] for world, rows in measured.items()}
        controls = {world: control for world, (_, control) in own.items()}
        stronger = {world: min(control, measured[world][SEARCH][0]) for world, control in controls.items()}
        means = (
            gmean([other[world] / own[world][0] for world in some])
            for other in (controls, stronger)
            for some in (COMMON_SENSE, own)
        )
        row(method, *("{:.0f} / {:.0f}".format(*each) for each in own.values()), *(f"{each:.2f}" for each in means))


def with_bad_answers(methods):
    header("Random answers on `crafting`", "Seeds solved in 1,000 steps", "Median steps")
    for method in methods:
        with TemporaryDirectory() as out:
            design = {"seeds": 2, "steps": 1000, "answers": "random", "out": out, **QUIETLY}
            (entry,) = dynallm.run(world="crafting", agent=method, **design).results
        row(f"`{method}`", f"{entry['solved']:.0%}", str(entry["steps_to_solve"]))


def alone():
    command("run", "--world=kitchen", "--agent=saycan", "--set=control=true", "--seeds=1")  # It compiles.
    header("10 seeds of `workshop`", "Seconds, start-up and report included")
    for agent, forms in METHODS.items():
        for values in product(*forms.values()):
            flags = [f"--set={key}={value}" for key, value in zip(forms, values, strict=True)]
            seconds = command("run", "--world=workshop", f"--agent={agent}", "--seeds=10", "--no-cache", *flags)
            row(" ".join([f"`{agent}`", *values]), f"{seconds:.0f}")


if __name__ == "__main__":
    what, *named = sys.argv[1:]
    if what == "time":
        alone()
    elif what == "bad":
        with_bad_answers(named or [each for each in METHODS if each != "llm-policy"])
    else:
        table({world: measure(Path(what), named or list(METHODS), world) for world in DESIGNS})
