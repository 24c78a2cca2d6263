"""A results folder, as tables."""

import csv
import io
import json
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dynallm.errors import UserError, suggestion
from dynallm.experiment.folder import replacing
from dynallm.experiment.store import Store
from dynallm.mdp import Policy
from dynallm.mdp.spreadsheet import as_text, write_sheet
from dynallm.report.measures import Series

if TYPE_CHECKING:
    import pandas as pd


class Results:
    """What a results folder holds.

    Attributes:
        out: The folder.
    """

    def __init__(self, out: str | Path) -> None:
        self.out = Path(out)
        with closing(Store(self.out, readonly=True)) as store:
            self._views, self._cells, self.facts = store.worlds(), store.cells(), store.facts()

    def __repr__(self) -> str:
        return f"Results({str(self.out)!r})"

    def _repr_html_(self) -> str:
        return str(self.table().to_html(index=False))

    def series(self) -> Iterator[Series]:
        """Yields the runs of each world and agent that has any."""
        with closing(Store(self.out, readonly=True)) as store:
            for cell in self._cells:
                if (series := Series.read(store, cell, self._views[cell.world])).seeds.size:
                    yield series

    @cached_property
    def results(self) -> list[dict[str, Any]]:
        """A summary for each world and agent, as `--json` prints it."""
        return [series.entry() for series in self.series()]

    @cached_property
    def probe(self) -> list[dict[str, Any]]:
        """A summary for each world, model, prompt style and type of question, if the folder holds a probe."""
        if "probe" not in self.facts:
            return []
        from dynallm.report.probing import summarise  # Importing pandas is slow.

        return summarise(self.facts["probe"])

    def table(self) -> "pd.DataFrame":
        """Returns the summaries as a DataFrame: those of the runs or, if there are none, of the probe."""
        import pandas as pd

        return pd.json_normalize(self.results or self.probe)

    def curves(self) -> "pd.DataFrame":
        """Returns every evaluation of every run as a DataFrame."""
        import pandas as pd

        return pd.concat(
            (
                pd.DataFrame(
                    {
                        "world": series.cell.world,
                        "agent": series.agent,
                        "seed": np.repeat(series.seeds, len(series.steps)),
                        "step": np.tile(series.steps, len(series.seeds)),
                        "return": series.returns.ravel(),
                        "seconds": series.seconds[:, :-1].ravel(),
                    }
                )
                for series in self.series()
            ),
            ignore_index=True,
        )

    def policy(self, world: str | None = None, agent: str | None = None, seed: int = 0) -> Policy:
        """Returns a run's final greedy policy. The world and the agent may be left out where there is only one."""
        cells = self._cells
        for kind, wanted in (("world", world), ("agent", agent)):
            names = list(dict.fromkeys(getattr(cell, kind) for cell in cells))
            if wanted not in names and (wanted is not None or len(names) != 1):
                raise UserError(f"Name one {kind} of {self.out}. {suggestion(wanted or '', names)}")
            cells = [cell for cell in cells if wanted in (None, getattr(cell, kind))]
        with closing(Store(self.out, readonly=True)) as store:
            run = next(store.runs(cells[0].id, seed), None)
        if run is None or run.seed != seed:
            raise UserError(
                f"{self.out} has no seed {seed} of {cells[0].agent} on {cells[0].world}. Seeds count from 0."
            )
        view = self._views[cells[0].world]
        return Policy.from_matrix(run.greedy / run.greedy.sum(axis=1, keepdims=True).clip(1), view.states, view.actions)

    def export(self) -> None:
        """Writes `curves.csv`, `spec.json` and the log of invalid answers, from the store."""
        with closing(Store(self.out, readonly=True)) as store:
            with replacing(self.out / "curves.csv") as file:
                file.write("world,agent,seed,step,return,seconds\n")
                for cell in self._cells:
                    names = io.StringIO()
                    csv.writer(names).writerow([as_text(cell.world), as_text(cell.agent)])
                    start = names.getvalue().removesuffix("\r\n").replace("%", "%%")
                    lines = "".join(f"{start},%d,{step},%.12g,%.6g\n" for step in cell.checkpoints)
                    values = np.empty((len(cell.checkpoints), 3))
                    for values[:, 0], _, values[:, 1], seconds in store.curves(cell.id):
                        values[:, 2] = seconds[:-1]
                        file.write(lines % tuple(values.ravel().tolist()))
            invalid = [
                (cell.world, cell.agent, run.seed, *each.values())
                for cell in self._cells
                if cell.usage.invalid
                for run in store.runs(cell.id)
                for each in run.notes.get("invalid", ())
            ]
            seeds = [len(store.seeds(cell.id)) for cell in self._cells]
        if invalid:
            write_sheet(
                self.out / "invalid_answers.csv",
                ("world", "agent", "seed", "step", "state", "action", "answer"),
                invalid,
            )
        cells = [
            {"world": cell.world, "label": cell.agent, "seeds": count, **cell.definition}
            for cell, count in zip(self._cells, seeds, strict=True)
        ]
        with replacing(self.out / "spec.json") as file:
            json.dump({"versions": self.facts.get("versions"), "runs": cells}, file, indent=1)
