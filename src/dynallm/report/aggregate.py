"""Agents across worlds, for a paper."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from dynallm.errors import UserError, suggestion
from dynallm.report import stratified
from dynallm.report.numbers import number_text
from dynallm.report.scores import WORDS, Measure, Scores
from dynallm.report.stratified import Estimate
from dynallm.report.typesetting import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEVELS = 101


class Aggregate:
    """The interquartile mean and the probability of improvement, with stratified 95% intervals.

    Each `plot_` method draws on the given Matplotlib axes, or on new ones, and returns them.

    Attributes:
        measure: What was scored.
        scores: By agent and world, the score of each run.
        left_out: The worlds that could not be scored, and why.
        against: The agent that the others are compared with.
    """

    def __init__(self, scores: Scores, measure: Measure, against: str | None, plain: list[str]) -> None:
        self.measure, (self.scores, self.left_out) = measure, scores
        self._sign = -1 if measure == "steps" else 1
        best = max(plain or self.scores, key=lambda agent: self._sign * self.iqm[agent].value)
        self.against = self._known(against or best)

    @cached_property
    def iqm(self) -> dict[str, Estimate]:
        """Each agent's interquartile mean."""
        return {agent: stratified.interquartile_mean([*own.values()]) for agent, own in self.scores.items()}

    def improvement(self, agent: str, other: str | None = None) -> Estimate:
        """Returns the chance that a run of one agent beats one of another, by default `against`, on a random world."""
        pair = (self.scores[self._known(name)].values() for name in (agent, other or self.against))
        return stratified.probability_of_improvement(*([self._sign * runs for runs in own] for own in pair))

    @cached_property
    def improvements(self) -> dict[str, Estimate]:
        """Each other agent's probability of improvement on `against`."""
        return {agent: self.improvement(agent) for agent in self.scores if agent != self.against}

    def summary(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        agents = [
            {
                "agent": agent,
                "iqm": self.iqm[agent]._asdict(),
                "improvement": self.improvements[agent]._asdict() if agent != self.against else None,
                "means": {world: float(runs.mean()) for world, runs in own.items()},
            }
            for agent, own in self.scores.items()
        ]
        return {"measure": self.measure, "against": self.against, "agents": agents, "left_out": self.left_out}

    def typeset(self) -> Table:
        """Returns each agent's mean score on each world, and below them the two statistics."""
        worlds, digits = self.scores[self.against], 0 if self.measure == "steps" else 2
        rows = [[name, *(f"{own[name].mean():z,.{digits}f}" for own in self.scores.values())] for name in worlds]
        rows.append(["IQM", *(_text(each, digits) for each in self.iqm.values())])
        rows.append([f"P(beats {self.against})", *(_text(self.improvements.get(each), 2) for each in self.scores)])
        return Table([WORDS[self.measure].capitalize(), *self.scores], rows, totals=2)

    def to_markdown(self) -> str:
        """Returns the table as Markdown."""
        return self.typeset().markdown()

    def to_latex(self) -> str:
        """Returns the table as LaTeX, for the package booktabs."""
        return self.typeset().latex()

    _repr_markdown_ = to_markdown

    def plot_iqm(self, ax: Axes | None = None) -> Axes:
        """Draws each agent's interquartile mean, with its interval."""
        return self._intervals(ax, self.iqm, f"IQM of the {WORDS[self.measure]}")

    def plot_improvement(self, ax: Axes | None = None) -> Axes:
        """Draws each other agent's probability of improvement, with its interval."""
        axes = self._intervals(ax, self.improvements, f"probability of beating {self.against}")
        axes.axvline(0.5, color="black", lw=1, ls="--")
        axes.set_xlim(-0.02, 1.02)
        return axes

    def plot_profile(self, ax: Axes | None = None) -> Axes:
        """Draws the performance profiles: the share of runs that do better than each score."""
        from dynallm.report import canvas  # Importing Matplotlib is slow.

        pooled = np.concatenate([runs for own in self.scores.values() for runs in own.values()])
        # Scores far below the uniform policy's would squeeze all the others into a corner.
        levels = np.linspace(max(pooled.min(), min(-1, np.median(pooled))), pooled.max(), LEVELS)
        with canvas.drawing():
            axes, lines = ax or canvas.panels(1, 1, 5, 3.2)[1][0], list[Any]()
            for agent, own in self.scores.items():
                share, ends = stratified.profile([self._sign * runs for runs in own.values()], self._sign * levels)
                lines += axes.plot(levels, share, color=self._colour(agent))
                if ends is not None:
                    axes.fill_between(levels, *ends, color=self._colour(agent), alpha=0.15, lw=0)
            axes.set_xlabel(WORDS[self.measure])
            axes.set(ylabel="share of runs that do better", ylim=(-0.02, 1.02))
            axes.legend(lines, [canvas.shortened(agent) for agent in self.scores])
        return axes

    def _intervals(self, ax: Axes | None, estimates: Mapping[str, Estimate], label: str) -> Axes:
        from dynallm.report import canvas  # Importing Matplotlib is slow.

        with canvas.drawing():
            axes = ax or canvas.panels(1, 1, 5, 0.9 + 0.35 * len(estimates))[1][0]
            for row, (agent, (value, low, high)) in enumerate(estimates.items()):
                if low is not None and high is not None:
                    axes.barh(row, high - low, 0.6, low, color=self._colour(agent), alpha=0.75)
                axes.plot([value, value], [row - 0.3, row + 0.3], color="black")
            axes.use_sticky_edges = False
            axes.set_yticks(
                range(len(estimates)), [canvas.shortened(agent, 30) for agent in estimates], parse_math=False
            )
            axes.set_ylim(max(len(estimates), 1) - 0.5, -0.5)
            axes.set_xlabel(label, parse_math=False)
        return axes

    def _colour(self, agent: str) -> str:
        from dynallm.report.canvas import COLOURS

        return COLOURS[list(self.scores).index(agent) % len(COLOURS)]

    def _known(self, agent: str) -> str:
        if agent not in self.scores:
            raise UserError(f"There are no scores of {agent!r}. {suggestion(agent, self.scores)}")
        return agent


def _text(estimate: Estimate | None, digits: int) -> str:
    if estimate is None:
        return number_text(None)
    value, *ends = (f"{each:z,.{digits}f}" for each in estimate if each is not None)
    return value + f" ({' to '.join(ends)})" * bool(ends)
