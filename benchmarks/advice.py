"""Prints the tables on a study's advice in docs/results.md. Stopped half way, it continues where it was.

python benchmarks/advice.py [PART ...] [--out FOLDER] [--worlds NAME ...] [--seeds N] [--agents NAME ...]

The parts are loss, rows, intervals, claims and sepsis. The last needs `pip install --no-deps icu-sepsis`.
"""

import argparse
import json
from dataclasses import replace
from functools import cache, wraps
from importlib.metadata import distribution
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from logs import Truth, as_told
from scipy.stats import gmean
from spibb import estimated, spibb
from tables import header, row, scratch

import dynallm
from dynallm.mdp import MDP
from dynallm.report.study.gain import examiner, judged
from dynallm.study.outlook import most_tried_best
from dynallm.worlds import suite

BEHAVIOURS, DRAWS, SOLVED_WITHIN, SURE = ("random", "mediocre"), 3, 0.1, 0.9
SHORT, SIZES = 150, (30, 300, 3000)
CURVE = (10, 15, 20, 30, 45, 70, 100, SHORT, 220, 300, 450, 700, 1000, 1500, 2200, 3000, 4500, 7000, 10_000)
SPIBB = list(product((1, 2, 3, 5, 10, 20), ("zero", "mean")))
AGENTS = {
    "counting": {"agent": "planner"},
    "no model": {"agent": "planner-offset"},
    "default": {},
    "wrong description": {"briefing": "wrong"},
}


def kept(measure):
    """Each result is a file, which is not made again."""

    @wraps(measure)
    def recalled(*key):
        path = asked.out / measure.__name__ / f"{'-'.join(Path(str(each)).stem for each in key)}.json"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".partial").write_text(json.dumps(measure(*key), default=float))
            path.with_suffix(".partial").replace(path)
        return json.loads(path.read_text())

    return recalled


@cache
def truth_of(name):
    world = dynallm.load_world(name)
    return world.briefing, Truth(world.mdp, world.briefing.max_steps)


@cache
def logged(name, kind, seed):
    truth, random = truth_of(name)[1], np.random.default_rng([seed, BEHAVIOURS.index(kind)])
    behaviour = truth.behaviour(kind, random)
    return behaviour, truth.log(behaviour, random, CURVE[-1])


@cache
def study_of(name, agent, draw):
    options = {"draw": draw} if draw else {}
    return dynallm.Study.create(name, scratch(), set=options, **AGENTS[agent])


def views(name, agent, kind, seed, sizes):
    """Yields the study as it would be after each of some numbers of rows. Seeds take the draws of programs in turn."""
    study = study_of(name, agent, seed % DRAWS if agent == "default" else 0)
    study.tell(log=as_told(logged(name, kind, seed)[1][: max(sizes)], briefing := truth_of(name)[0]))
    view = study.view()
    study.undo()
    assert (view.problem.codes == briefing.codes).all()
    return (replace(view, rows=view.rows.take(slice(size))) for size in sizes)


@kept
def curve(name, agent, kind, seed):
    return [truth_of(name)[1].lost(view.policy) for view in views(name, agent, kind, seed, CURVE)]


@kept
def bootstrapped(name, kind, seed):
    """SPIBB's loss in each setting: when told the behaviour's probabilities, and when it estimates them."""
    (briefing, truth), (behaviour, log) = truth_of(name), logged(name, kind, seed)
    return [
        [truth.lost(spibb(log[:SHORT], baseline, briefing.gamma, briefing.max_steps, *each)) for each in SPIBB]
        for baseline in (behaviour, estimated(log[:SHORT], behaviour.shape))
    ]


def checked(view, truth, behaviour):
    """Holds a study's intervals and its verdict against the truth."""
    values, q = (np.array(view.values)[:, truth.reachable], truth.q[truth.reachable])
    (value, low, high, chance), rounding = values, 1e-6 * np.abs(q).max()
    sure, verdict = chance >= SURE, judged(view, examiner(view))
    advised, gain = truth.value(view.policy), truth.value(view.policy) - truth.value(behaviour)
    return {
        "lost by best": truth.lost(most_tried_best(view.values.value, view.visits)),
        "lost by policy": truth.lost(view.policy),
        "covered": ((low - rounding <= q) & (q <= high + rounding)).mean(),
        "width": np.median(high - low) / truth.span,
        "error": np.median(np.abs(value - q)) / truth.span,
        "sure": sure.any(axis=1).mean(),
        "sure and right": (sure & (q >= q.max(axis=1, keepdims=True) - rounding)).any(axis=1).mean(),
        "better": gain > rounding,
        "claimed": verdict["better"],
        "wrong": verdict["better"] and gain <= 0,
        "gain covered": verdict["gain"]["low"] - rounding <= gain <= verdict["gain"]["high"] + rounding,
        "true": advised,
        **verdict["advised"],
    }


@kept
def certainty(name, agent, kind, seed):
    truth, behaviour = truth_of(name)[1], logged(name, kind, seed)[0]
    return [checked(view, truth, behaviour) for view in views(name, agent, kind, seed, SIZES)]


def over_seeds(measure, *key):
    return np.array([measure(*key, seed) for seed in range(asked.seeds)])


def learners():
    return [each for each in asked.agents if each != "wrong description"]


def loss():
    """SPIBB has the setting that is best on the tuning half, for each kind of log."""
    for kind in BEHAVIOURS:
        best = np.mean([over_seeds(bootstrapped, name, kind) for name in suite("tuning")], axis=(0, 1)).argmin(axis=1)
        header(f"Lost after {SHORT} {kind} rows", "The log", "SPIBB, told", "SPIBB", *learners())
        table = []
        for name in asked.worlds:
            own = np.mean([truth_of(name)[1].lost(logged(name, kind, seed)[0]) for seed in range(asked.seeds)])
            ours = (over_seeds(curve, name, agent, kind).mean(axis=0)[CURVE.index(SHORT)] for agent in learners())
            table.append([own, *over_seeds(bootstrapped, name, kind).mean(axis=0)[[0, 1], best], *ours])
            row(Path(name).stem, *(f"{abs(each):.0%}" for each in table[-1]))
        row("**Mean**", *(f"**{each:.0%}**" for each in np.mean(table, axis=0)))
        print(f"\nSPIBB's settings: {[SPIBB[each] for each in best]}")


def rows_to_solve(losses):
    """The median rows from which on the policy stays within the tolerance. An unsolved log counts as the longest."""
    stays = np.logical_and.accumulate(losses[:, ::-1] <= SOLVED_WITHIN, axis=1).sum(axis=1)
    return float(np.median(np.array(CURVE)[-stays.clip(1)]))


def rows():
    header("Rows to solve", *(f"{agent}, {kind}" for kind in BEHAVIOURS for agent in learners()))
    table = []
    for name in asked.worlds:
        table.append(
            [[rows_to_solve(over_seeds(curve, name, each, kind)) for each in learners()] for kind in BEHAVIOURS]
        )
        row(Path(name).stem, *(f"{'>' * (each >= CURVE[-1])}{each:,.0f}" for own in table[-1] for each in own))
    means = gmean(table)
    row(f"**Times fewer than {learners()[0]}**", *(f"**{each:.1f}**" for each in (means[:, :1] / means).ravel()))


def checks(agent):
    return pd.DataFrame(
        {"world": name, "rows": size, **found}
        for name, kind, seed in product(asked.worlds, BEHAVIOURS, range(asked.seeds))
        for size, found in zip(SIZES, certainty(name, agent, kind, seed), strict=True)
    ).astype(dict.fromkeys(("claimed", "wrong"), float))


def intervals():
    sizes, sure = ("Width", "Error"), ("States said to be sure", "Of those, right")
    header("Agent", "Rows", "Covered", "In the worst world", *sizes, *sure, "Lost by `best`", "Lost by the policy")
    for agent in asked.agents:
        for size, own in checks(agent).groupby("rows"):
            worlds = own.groupby("world")
            covered, sizes = worlds["covered"].mean(), gmean(worlds[["width", "error"]].mean())
            worst = f"{covered.min():.0%} ({Path(covered.idxmin()).stem})"
            sure = f"{own['sure'].mean():.0%}", f"{own['sure and right'].sum() / max(own['sure'].sum(), 1e-9):.0%}"
            lost = (f"{own[key].mean():.0%}" for key in ("lost by best", "lost by policy"))
            row(agent, f"{size:,}", f"{covered.mean():.0%}", worst, *(f"{each:.2f}" for each in sizes), *sure, *lost)


def claims():
    header("Agent", "Rows", "Logs", "Truly better", "Said to be better", "Wrongly", "The gain's interval holds")
    for agent in asked.agents:
        for size, own in checks(agent).groupby("rows"):
            counted = (f"{own[key].sum():.0f}" for key in ("better", "claimed", "wrong"))
            row(agent, f"{size:,}", len(own), *counted, f"{own['gain covered'].mean():.0%}")


@cache
def hospital():
    """ICU-Sepsis (Choudhary, Gupta and Thomas 2024), and its clinicians' policy. The last three states are endings."""
    data = np.load(distribution("icu-sepsis").locate_file("icu_sepsis/envs/assets/dynamics.npz"))
    chances, rewards = data["tx_mat"], data["r_mat"]
    states, actions = (
        [f"{kind}{each}" for each in range(size)] for kind, size in zip("sa", chances.shape, strict=False)
    )
    state, action, after = at = np.nonzero(chances[:-3])
    outcomes = state * len(actions) + action, after, chances[at], rewards[at], after >= len(states) - 3
    mdp = MDP.from_outcomes(*outcomes, states=states, actions=actions, gamma=1.0, start=data["d_0"])
    return Truth(mdp, 500), data["expert_policy"]


@kept
def treated(agent, seed):
    truth, clinicians = hospital()
    problem = {"gamma": 1.0, "actions": list(truth.mdp.actions), "variables": {"state": list(truth.mdp.states)}}
    study = dynallm.Study.create(problem, scratch(), **AGENTS[agent])
    study.tell(log=as_told(truth.log(clinicians, np.random.default_rng(seed), episodes=10_000), study.problem.briefing))
    return checked(study.view(), truth, clinicians) | {"clinicians": truth.value(clinicians)}


def sepsis():
    header(
        "Agent",
        "Log",
        "Clinicians",
        "The policy",
        "Stated",
        "90% interval",
        "Said to be better",
        "Action values covered",
    )
    for agent, seed in product(("counting", "no model"), range(min(asked.seeds, 5))):
        found = treated(agent, seed)
        values = (f"{found[key]:.3f}" for key in ("clinicians", "true", "value"))
        interval = f"{found['low']:.3f} to {found['high']:.3f}"
        row(agent, seed + 1, *values, interval, "yes" if found["claimed"] else "no", f"{found['covered']:.1%}")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (loss, rows, intervals, claims, sepsis)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--out", type=Path, default="results/advice")
    parser.add_argument("--worlds", nargs="+", default=suite("held-out"))
    parser.add_argument("--agents", nargs="+", default=list(AGENTS), choices=AGENTS)
    parser.add_argument("--seeds", type=int, default=6)
    asked = parser.parse_args()
    for part in asked.parts:
        parts[part]()
