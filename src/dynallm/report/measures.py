"""The numbers that sum up the runs of one agent on one world."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from dynallm.compiled import Floats, Ints
from dynallm.experiment.records import Finished, WorldView, tidy
from dynallm.experiment.store import Store, StoredCondition
from dynallm.report import solved


@dataclass(frozen=True, eq=False)
class Series:
    """The runs of one agent on one world. Arrays have a row for each seed.

    Attributes:
        seconds: The time spent learning up to each checkpoint, and last of all up to the end.
        regret: Likewise. None without a table, or if any run is older than this measure.
        environment_steps: Summed over the seeds. None if any run is older than this measure.
    """

    folder: Path
    condition: StoredCondition
    view: WorldView
    seeds: Ints
    online_returns: Floats
    returns: Floats
    seconds: Floats
    regret: Floats | None = None
    environment_steps: int | None = None

    @classmethod
    def read(cls, store: Store, condition: StoredCondition, view: WorldView) -> Series:
        """Reads a condition's runs."""
        seeds, points = np.sort(store.seeds(condition.id)), len(condition.checkpoints)
        costs = list(islice(store.costs(condition.id), len(seeds)))
        counts = [each.environment_steps for each in costs if each.environment_steps is not None]
        series = cls(
            store.folder,
            condition,
            view,
            seeds,
            np.empty(len(seeds)),
            np.empty((len(seeds), points)),
            np.empty((len(seeds), points + 1)),
            np.array([each.regret for each in costs]) if costs and all(each.regret.size for each in costs) else None,
            sum(counts) if len(counts) == len(costs) else None,
        )
        for row, (_, online_return, returns, seconds) in zip(
            range(len(seeds)), store.curves(condition.id), strict=False
        ):
            series.online_returns[row], series.returns[row], series.seconds[row] = online_return, returns, seconds
        return series

    def first_runs(self, count: int) -> list[Finished]:
        """Returns all that is kept of the first few runs."""
        with closing(Store(self.folder, readonly=True)) as store:
            return list(islice(store.runs(self.condition.id), count))

    @property
    def agent(self) -> str:
        """The agent's label."""
        return self.condition.agent

    @property
    def steps(self) -> Ints:
        """The real steps at which the runs were evaluated."""
        return self.condition.checkpoints

    @property
    def model(self) -> str | None:
        """The name of the language model, if there is one."""
        return str(self.condition.definition["model"]["name"]) if "model" in self.condition.definition else None

    @property
    def is_control(self) -> bool:
        """Whether it is a method with the model's part taken out."""
        return self.condition.definition.get("control") is True

    @property
    def length(self) -> int:
        """The real steps of one run."""
        return int(self.condition.definition["steps"])

    @property
    def version(self) -> str:
        """The version of the agent's algorithm and, for a plug-in, a digest of its code."""
        definition = self.condition.definition
        return "-".join(filter(None, [str(definition.get("agent version", 1)), definition.get("agent code", "")[:8]]))

    @property
    def is_online(self) -> bool:
        """Whether the returns are those of the training episodes. They are NaN until the first one ends."""
        return self.condition.evaluation == "online"

    def returns_at(self, steps: Ints) -> Floats:
        """Returns each seed's latest evaluation by each of these steps."""
        return self.returns[:, np.searchsorted(self.steps, steps, side="right") - 1]

    def mean_returns(self, steps: Ints) -> Floats:
        """Returns the mean height of each seed's curve up to the last of these steps; NaN if it has no point."""
        returns = self.returns_at(steps[1:])
        widths = np.diff(steps) * np.isfinite(returns)
        with np.errstate(invalid="ignore"):
            return np.asarray((np.nan_to_num(returns) * widths).sum(axis=1) / widths.sum(axis=1))

    def steps_to_solve(self, steps: Ints | None = None) -> Floats | None:
        """Returns each seed's first evaluated step from which it stays near the optimum; infinity if there is none.

        Returns None where there is no optimum to reach, or the greedy policy was not evaluated.

        Args:
            steps: A coarser or shorter schedule to go by.
        """
        if not self.view.phases or self.is_online or solved.nothing_to_learn(self.view):
            return None
        if steps is None:
            return solved.first_solved(self.view, self.steps, self.returns)
        return solved.first_solved(self.view, steps, self.returns_at(steps))

    @cached_property
    def median_steps(self) -> float:
        """The median steps to solve; infinite where that is unknown or not reached."""
        solving = self.steps_to_solve()
        return math.inf if solving is None else float(np.median(solving))

    def entry(self) -> dict[str, Any]:
        """Returns the summary that `--json` prints."""
        solving = self.steps_to_solve()
        phase = self.view.phase_at(int(self.steps[-1])) if self.view.phases else {}
        return {
            "world": self.condition.world,
            "agent": self.agent,
            "agent_version": self.version,
            "model": self.model,
            "seeds": len(self.seeds),
            "steps": self.length,
            "environment_steps": self.environment_steps,
            "evaluation": self.condition.evaluation,
            "optimal_return": phase.get("optimum"),
            "uniform_return": phase.get("uniform"),
            "tolerance": None if solving is None else tidy(solved.tolerance(phase)),
            "final_return": _mean(self.returns[:, -1]),
            "steps_to_solve": self.median_steps if self.median_steps < math.inf else None,
            "solved": None if solving is None else float(np.isfinite(solving).mean()),
            "online_return": _mean(self.online_returns),
            "regret": None if self.regret is None else _mean(self.regret[:, -1]),
            "seconds": float(self.seconds[:, -1].sum()),
            "lm": asdict(self.condition.usage),
        }


def ranked(group: Sequence[Series]) -> list[Series]:
    """Sorts by the median steps to solve or, without one, by the median return. Controls come last."""

    def standing(series: Series) -> tuple[float, ...]:
        solving = series.steps_to_solve()
        if solving is not None and series.median_steps < math.inf:
            return (
                series.is_control,
                series.median_steps,
                -np.isfinite(solving).mean(),
                solving[solving < np.inf].mean(),
            )
        returns = series.mean_returns(series.steps) if series.is_online else series.returns[:, -1]
        known = np.where(np.isnan(returns), -np.inf, returns)
        return series.is_control, math.inf, -np.median(known), -known.mean(), -np.median(series.online_returns)

    return sorted(group, key=standing)


def _mean(values: Floats) -> float | None:
    """A mean that lacks some seeds would flatter the agent, so there is none then."""
    return tidy(values.mean()) if values.size and np.isfinite(values).all() else None
