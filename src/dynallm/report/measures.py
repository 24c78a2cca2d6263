"""The numbers that sum up the runs of one agent on one world."""

import math
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from dynallm.compiled import Floats, Ints
from dynallm.experiment.records import Finished, WorldView, tidy
from dynallm.experiment.store import Store, StoredCell

SOLVED_WITHIN = 0.1


@dataclass(frozen=True)
class Series:
    """The runs of one agent on one world. Arrays have a row for each seed."""

    folder: Path
    cell: StoredCell
    view: WorldView
    seeds: Ints
    online_returns: Floats
    returns: Floats
    seconds: Floats

    @classmethod
    def read(cls, store: Store, cell: StoredCell, view: WorldView) -> "Series":
        """Reads a cell's runs."""
        seeds, points = np.sort(store.seeds(cell.id)), len(cell.checkpoints)
        series = cls(
            store.folder,
            cell,
            view,
            seeds,
            np.empty(len(seeds)),
            np.empty((len(seeds), points)),
            np.empty((len(seeds), points + 1)),
        )
        for row, (_, online_return, returns, seconds) in zip(range(len(seeds)), store.curves(cell.id), strict=False):
            series.online_returns[row], series.returns[row], series.seconds[row] = online_return, returns, seconds
        return series

    def first_runs(self, count: int) -> list[Finished]:
        """Returns all that is kept of the first few runs."""
        with closing(Store(self.folder, readonly=True)) as store:
            return list(islice(store.runs(self.cell.id), count))

    @property
    def agent(self) -> str:
        """The agent's label."""
        return self.cell.agent

    @property
    def steps(self) -> Ints:
        """The real steps at which the runs were evaluated."""
        return self.cell.checkpoints

    @property
    def model(self) -> str | None:
        """The name of the language model, if there is one."""
        return str(self.cell.definition["model"]["name"]) if "model" in self.cell.definition else None

    @property
    def is_control(self) -> bool:
        """Whether it is a method with the model's part taken out or spoilt."""
        return self.cell.definition.get("control") is True

    def steps_to_solve(self, within: float = math.inf) -> Floats | None:
        """Returns each seed's first evaluated step from which it stays near the optimum; infinity if there is none.

        Only evaluations up to step `within` count. Returns None where the optimum is unknown.
        """
        steps = self.steps[self.steps <= within]
        if (optimum := self.view.optimum_at(steps)) is None:
            return None
        near = self.returns[:, : len(steps)] >= optimum - (SOLVED_WITHIN + 1e-11) * np.abs(optimum) - 1e-15
        stayed = np.logical_and.accumulate(near[:, ::-1], axis=1).sum(axis=1)
        return np.asarray(np.append(steps, np.inf)[len(steps) - stayed])

    @cached_property
    def median_steps(self) -> float:
        """The median steps to solve; infinite where that is unknown or not reached."""
        solving = self.steps_to_solve()
        return math.inf if solving is None else float(np.median(solving))

    def entry(self) -> dict[str, Any]:
        """Returns the summary that `--json` prints."""
        solving = self.steps_to_solve()
        optimum = self.view.optimum_at(self.steps[-1:])
        return {
            "world": self.cell.world,
            "agent": self.agent,
            "model": self.model,
            "seeds": len(self.seeds),
            "steps": self.cell.definition["steps"],
            "evaluation": "rollouts" if self.cell.definition["rollouts"] else "exact",
            "optimal_return": None if optimum is None else float(optimum[0]),
            "final_return": tidy(self.returns[:, -1].mean()),
            "steps_to_solve": self.median_steps if self.median_steps < math.inf else None,
            "solved": None if solving is None else float(np.isfinite(solving).mean()),
            "online_return": tidy(self.online_returns.mean()),
            "seconds": float(self.seconds[:, -1].sum()),
            "lm": asdict(self.cell.usage),
        }
