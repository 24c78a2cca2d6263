"""The report: one HTML file that needs no network, and its figures as PNG and PDF."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from dynallm.experiment.folder import replacing
from dynallm.experiment.records import Finished
from dynallm.experiment.store import Store
from dynallm.report import canvas, curves, maps
from dynallm.report.comparison import comparison
from dynallm.report.files import file_name
from dynallm.report.measures import Series
from dynallm.report.numbers import number_text
from dynallm.report.probing import research_answers
from dynallm.report.results import Results
from dynallm.report.statistics import median_interval
from dynallm.report.verdict import gain_by_part, verdict

MOST_WORLDS_DRAWN = 8
MOST_AGENTS_DRAWN = len(canvas.COLOURS)
MOST_BELIEFS_DRAWN = 3
MOST_WRITERS_SHOWN = 12
MOST_POLICY_ROWS = 40
MOST_RUNS_AVERAGED = 200


def write_report(sources: Sequence[Results], out: Path) -> Path:
    """Writes `report.html` and `figures/` into `out`. With several sources, each agent is marked with its folder."""
    groups: dict[tuple[str, str], list[Series]] = {}
    origins: dict[int, Path] = {}
    for source in sources:
        for stored in source.series():
            label = f"{stored.agent} ({source.out})" if len(sources) > 1 else stored.agent
            series = replace(stored, cell=replace(stored.cell, agent=label))
            groups.setdefault((series.cell.world, series.cell.definition["world digest"]), []).append(series)
            origins[id(series)] = source.out
    everything = [series for group in groups.values() for series in group]
    facts = sources[0].facts
    with canvas.drawing():
        worlds = [_world(number, group, origins, out) for number, group in enumerate(groups.values(), 1)]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["number"] = number_text
    page = environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8")).render(
        worlds=worlds,
        remarks=[source.facts["remark"] for source in sources if "remark" in source.facts],
        failures=[line for source in sources for line in source.facts.get("failures", ())],
        probe=[row for source in sources for row in source.probe],
        answers=research_answers(facts["probe"], everything) if "probe" in facts and everything else [],
        explanations=[each for source in sources for each in source.facts.get("explanations", ())],
        published=facts.get("published"),
        versions=facts.get("versions", []),
    )
    out.mkdir(parents=True, exist_ok=True)
    with replacing(out / "report.html") as file:
        file.write(page)
    return out / "report.html"


def _world(number: int, group: list[Series], origins: dict[int, Path], out: Path) -> dict[str, Any]:
    view, name = group[0].view, group[0].cell.world
    rows = [
        {**series.entry(), "interval": None if (steps := series.steps_to_solve()) is None else median_interval(steps)}
        for series in group
    ]
    world = {
        "name": name,
        "view": view,
        "rows": rows,
        "verdict": verdict(group),
        "gain": gain_by_part(group),
        "comparison": comparison(group),
        "written": list(islice(_written(group, origins), MOST_WRITERS_SHOWN)),
        "figures": {},
    }
    world |= {"beliefs": [], "policies": [], "omitted": max(len(group) - MOST_AGENTS_DRAWN, 0)}
    if number > MOST_WORLDS_DRAWN:
        return world

    def saved(figure: Figure, kind: str) -> str:
        return canvas.save(figure, out / "figures" / f"{number}-{file_name(name)}-{kind}")

    drawn = curves.best_few(group)
    runs: list[list[Finished]] = []
    for series in drawn:
        with closing(Store(origins[id(series)], readonly=True)) as store:
            runs.append(list(islice(store.runs(series.cell.id), MOST_RUNS_AVERAGED if series.model else 1)))
    figures = {
        "curves": saved(curves.learning_curves(drawn), "curves"),
        "steps": saved(curves.steps_and_time(drawn), "steps-and-time"),
        "thesis": saved(curves.thesis_views(drawn), "thesis-views"),
    }
    layout = view.phase_at(int(drawn[0].steps[-1]))["layout"] if view.phases else []
    policies = [
        maps.MapPolicy(series.agent, own[0].values, own[0].greedy) for series, own in zip(drawn, runs, strict=True)
    ]
    if layout:
        figures["policies"] = saved(maps.policy_maps(layout, view.directions, policies), "policies")
    else:
        acting = np.flatnonzero(policies[0].greedy.any(axis=1))[:MOST_POLICY_ROWS]
        world["policies"] = [
            (
                view.states[state],
                [
                    (each.title, np.array(view.actions)[each.greedy[state]].tolist(), each.values[state])
                    for each in policies
                ],
            )
            for state in acting
        ]
    believers = [(series, own) for series, own in zip(drawn, runs, strict=True) if "rules" in own[0].notes]
    world["beliefs"] = [
        {
            "agent": series.agent,
            "told": _told(series.cell.definition),
            "rules": own[0].notes["rules"],
            "figure": saved(_beliefs(layout, series, own), f"beliefs-{index}"),
        }
        for index, (series, own) in enumerate(believers[:MOST_BELIEFS_DRAWN], 1)
    ]
    return world | {"figures": figures}


def _written(group: list[Series], origins: dict[int, Path]) -> Iterator[dict[str, Any]]:
    """Yields the plans and programs of each agent's first run, and the answers that it had to reject."""
    for series in group:
        if "control" in series.cell.definition:
            with closing(Store(origins[id(series)], readonly=True)) as store:
                notes = next(store.runs(series.cell.id)).notes
            if "written" in notes or "invalid" in notes:
                yield {"agent": series.agent, "kept": notes.get("written", []), "rejected": notes.get("invalid", [])}


def _told(definition: dict[str, Any]) -> str:
    if definition.get("rules"):
        return f"These rules come from the file {definition['rules']}."
    words = definition["description"] if definition.get("text") is None else definition["text"]
    return f"It was told: {words or 'nothing but the names of the actions.'}"


def _beliefs(layout: Sequence[str], series: Series, runs: list[Finished]) -> Figure:
    figure, axes = canvas.panels(3 if layout else 1, 3, 3.2 if layout else 6, 2.6)
    if layout:
        maps.draw_beliefs(axes[0], axes[1], layout, np.array(runs[0].notes["goal"]), np.array(runs[0].notes["hazard"]))
    curves.draw_trust(axes[-1], series, np.mean([run.trust for run in runs], axis=0))
    return figure
