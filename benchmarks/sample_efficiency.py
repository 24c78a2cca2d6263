"""Prints the tables of steps to solve in docs/results.md. Stopped half way, it continues where it was.

python benchmarks/sample_efficiency.py [PART ...] [--out FOLDER] [--worlds NAME ...] [--seeds N]

The parts are suite, random, true-rules, wrong, none and maps.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from steps import measure, median, regret, shown
from tables import header, row

from dynallm import load_world
from dynallm.worlds import suite
from dynallm.worlds.simulation import fitted, paths_of, repaired

STEPS, DRAWS = 3000, 3
BASELINES = ["psrl", "r-max", "ucbvi"]
PLAIN = [*BASELINES, "planner", "planner-offset", "planner-search"]
MAPS = [f"generated-{seed}" for seed in range(2000, 2006)]


def plain(asked):
    return measure(asked.out / "plain", asked.worlds, PLAIN, seeds=asked.seeds, steps=STEPS)


def with_range(asked, world):
    """The baselines, told the least and the greatest reward as the published algorithms are."""
    paid = load_world(world).mdp.table.reward
    told = {"min_reward": float(paid.min()), "max_reward": float(paid.max())}
    return measure(asked.out / f"told-{world}", [world], BASELINES, seeds=asked.seeds, steps=STEPS, **told)[world]


def main_table(asked):
    """The seeds are shared out among the draws of programs."""
    alone, seeds = plain(asked), -(-asked.seeds // DRAWS)
    draws = [
        measure(asked.out / f"draw-{each}", asked.worlds, "dyna-trust", seeds=seeds, steps=STEPS, draw=each, seed=each)
        for each in range(DRAWS)
    ]
    agents = (f"`{each}`" for each in (*PLAIN, "dyna-trust"))
    header("World", "Best told baseline", *agents, "By draw", "Gain", "Regret", "`planner-offset`'s gain")
    ratios = []
    for world, own in alone.items():
        trusting = [each[world]["dyna-trust"] for each in draws]
        told = list(with_range(asked, world).values())
        ratios.append(
            (
                min(map(median, [*own.values(), *told])) / median(*trusting),
                regret(*trusting) / min(map(regret, [*own.values(), *told])),
                min(map(median, [*map(own.get, BASELINES), *told])) / median(own["planner-offset"]),
            )
        )
        steps = shown(min(told, key=median)), *(shown(own[each]) for each in PLAIN), shown(*trusting)
        row(world, *steps, ", ".join(map(shown, trusting)), *(f"{each:.2f}" for each in ratios[-1]))
    row("**Geometric mean**", *[""] * (len(PLAIN) + 3), *(f"**{each:.2f}**" for each in gmean(ratios)))


def without_numbers(world):
    """A world's own simulator, in which every plain chance is a half and every term of the reward has a size of 1."""
    paths = paths_of(code := repaired(world.simulator, world.briefing), world.briefing)
    sizes = np.sqrt((paths.terms**2).sum(axis=0) / (paths.terms != 0).sum(axis=0).clip(1))
    return fitted(code, np.full(len(paths.chances), 0.5), 1 / np.where(sizes > 0, sizes, 1))


def variant(asked, part):
    """Steps as a multiple of `planner-offset`'s."""
    ratios = {}
    for world, own in plain(asked).items():
        options = {"answers": "random"} if part == "random" else {"briefing": part}
        if part == "true-rules":
            options = {"rules": asked.out / f"{world}.py"}
            options["rules"].write_text(without_numbers(load_world(world)))
        found = measure(asked.out / part, [world], "dyna-trust", seeds=asked.seeds // 2, steps=STEPS, **options)
        ratios[world] = median(found[world]["dyna-trust"]) / median(own["planner-offset"])
    header("`dyna-trust` with", *ratios, "Geometric mean")
    row(part, *(f"{each:.2f}" for each in ratios.values()), f"**{gmean(list(ratios.values())):.2f}**")


def maps(asked):
    found = measure(asked.out / "maps", MAPS, ["planner-offset", "dyna-trust"], seeds=asked.seeds // 2, steps=600)
    header("World", "`planner-offset`", "`dyna-trust`", "Gain")
    gains = [median(own["planner-offset"]) / median(own["dyna-trust"]) for own in found.values()]
    for (world, own), gain in zip(found.items(), gains, strict=True):
        row(world, shown(own["planner-offset"]), shown(own["dyna-trust"]), f"{gain:.2f}")
    row("**Geometric mean**", "", "", f"**{gmean(gains):.2f}**")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["suite", "random", "true-rules", "wrong", "none", "maps"])
    parser.add_argument("--out", type=Path, default="results/sample-efficiency")
    parser.add_argument("--worlds", nargs="+", default=suite("held-out"))
    parser.add_argument("--seeds", type=int, default=20)
    asked = parser.parse_args()
    for part in asked.parts:
        {"suite": main_table, "maps": maps}.get(part, lambda asked, part=part: variant(asked, part))(asked)
