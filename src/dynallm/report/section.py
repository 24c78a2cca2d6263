"""The part of the report that is about one world."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dynallm.report import canvas, curves, maps
from dynallm.report.comparison import comparison
from dynallm.report.files import file_name
from dynallm.report.measures import Series
from dynallm.report.statistics import median_interval
from dynallm.report.verdict import gain_by_part, verdict

MOST_BELIEFS_DRAWN = 3
MOST_WRITERS_SHOWN = 12
MOST_POLICY_ROWS = 40
MOST_RUNS_AVERAGED = 200


class Section:
    """What `page.html` shows of a world. It has tables from the start, and figures once they are drawn."""

    def __init__(self, group: list[Series], number: int, folder: Path) -> None:
        self.name, self.view = group[0].cell.world, group[0].view
        self.rows = [_row(series) for series in group]
        self.verdict, self.gain, self.comparison = verdict(group), gain_by_part(group), comparison(group)
        self.written = list(islice(_written(group), MOST_WRITERS_SHOWN))
        self.figures: dict[str, str] = {}
        self.beliefs: list[dict[str, Any]] = []
        self.policies: list[Any] = []
        self._drawn, self._stem = curves.best_few(group), folder / f"{number}-{file_name(self.name)}"
        self.omitted = len(group) - len(self._drawn)

    def draw(self, details: bool) -> None:
        """Draws and saves the learning curves and, with `details`, all the other figures."""
        self.figures["curves"] = self._saved(curves.learning_curves(self._drawn), "curves")
        if not details:
            return
        self.figures["steps"] = self._saved(curves.steps_and_time(self._drawn), "steps-and-time")
        self.figures["thesis"] = self._saved(curves.thesis_views(self._drawn), "thesis-views")
        layout = self.view.phase_at(int(self._drawn[0].steps[-1]))["layout"] if self.view.phases else []
        firsts = [(series, series.first_runs(1)[0]) for series in self._drawn]
        self._show_policies(layout, [maps.MapPolicy(series.agent, run.values, run.greedy) for series, run in firsts])
        believers = [(series, run.notes) for series, run in firsts if "rules" in run.notes]
        self.beliefs = [
            {
                "agent": series.agent,
                "told": _told(series.cell.definition),
                "rules": notes["rules"],
                "figure": self._saved(_beliefs(layout, series, notes), f"beliefs-{index}"),
            }
            for index, (series, notes) in enumerate(believers[:MOST_BELIEFS_DRAWN], 1)
        ]

    def _show_policies(self, layout: Sequence[str], policies: list[maps.MapPolicy]) -> None:
        if layout:
            self.figures["policies"] = self._saved(maps.policy_maps(layout, self.view.directions, policies), "policies")
            return
        actions = np.array(self.view.actions)
        for state in np.flatnonzero(policies[0].greedy.any(axis=1))[:MOST_POLICY_ROWS]:
            choices = [(each.title, actions[each.greedy[state]].tolist(), each.values[state]) for each in policies]
            self.policies.append((self.view.states[state], choices))

    def _saved(self, figure: Figure, kind: str) -> str:
        return canvas.save(figure, self._stem.with_name(f"{self._stem.name}-{kind}"))


def _row(series: Series) -> dict[str, Any]:
    steps = series.steps_to_solve()
    return {**series.entry(), "interval": None if steps is None else median_interval(steps)}


def _written(group: list[Series]) -> Iterator[dict[str, Any]]:
    """Yields the plans and programs of each agent's first run, and the answers that it had to reject."""
    for series in group:
        notes = series.first_runs(1)[0].notes if "control" in series.cell.definition else {}
        if "written" in notes or "invalid" in notes:
            yield {"agent": series.agent, "kept": notes.get("written", []), "rejected": notes.get("invalid", [])}


def _told(definition: dict[str, Any]) -> str:
    if definition.get("rules"):
        return f"These rules come from the file {definition['rules']}."
    words = definition["description"] if definition.get("text") is None else definition["text"]
    return f"It was told: {words or 'nothing but the names of the actions.'}"


def _beliefs(layout: Sequence[str], series: Series, notes: dict[str, Any]) -> Figure:
    figure, axes = canvas.panels(3 if layout else 1, 3, 3.2 if layout else 6, 2.6)
    if layout:
        maps.draw_beliefs(axes[0], axes[1], layout, np.array(notes["goal"]), np.array(notes["hazard"]))
    curves.draw_trust(axes[-1], series, np.mean([run.trust for run in series.first_runs(MOST_RUNS_AVERAGED)], axis=0))
    return figure
