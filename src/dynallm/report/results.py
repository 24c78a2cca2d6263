"""A results folder, as tables."""

from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dynallm.errors import UserError, suggestion
from dynallm.experiment.records import Finished
from dynallm.experiment.store import Store, StoredCondition
from dynallm.mdp import Policy
from dynallm.report.files import write_files
from dynallm.report.measures import Series
from dynallm.report.numbers import number_text, steps_text
from dynallm.report.solved import caveats
from dynallm.report.typesetting import Table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_FIGURES_SHOWN = 4


class Results:
    """What a results folder holds.

    Attributes:
        out: The folder.
    """

    def __init__(self, out: str | Path) -> None:
        self.out = Path(out)
        with closing(Store(self.out, readonly=True)) as store:
            self._views, self._conditions, self.facts = store.worlds(), store.conditions(), store.facts()

    def __repr__(self) -> str:
        return f"Results({str(self.out)!r})"

    def _repr_html_(self) -> str:
        from dynallm.report import canvas

        table = self.table()
        shown = table.drop(columns=[name for name in table if name.startswith("lm.")]).to_html(index=False, max_rows=60)
        worlds = list(dict.fromkeys(entry["world"] for entry in self.results))[:MAX_FIGURES_SHOWN]
        return str(shown) + "".join(f'<img src="{canvas.data_url(self.figure(world))}">' for world in worlds)

    def series(self) -> Iterator[Series]:
        """Yields the runs of each world and agent that has any."""
        with closing(Store(self.out, readonly=True)) as store:
            for condition in self._conditions:
                if (series := Series.read(store, condition, self._views[condition.world])).seeds.size:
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

    @cached_property
    def comparison(self) -> list[dict[str, Any]]:
        """Each method whose control was run too, beside that control and the best agent without a model."""
        if not any("control" in condition.definition for condition in self._conditions):
            return []
        from dynallm.report.comparison import Comparison  # Importing SciPy's statistics is slow.

        return [row for group in self._by_world.values() for row in Comparison(group).rows()]

    @cached_property
    def caveats(self) -> dict[str, list[str]]:
        """What must be said beside the figures, and the worlds of which it is true."""
        worlds: dict[str, list[str]] = {}
        for name, view in self._views.items():
            for text in caveats(view):
                worlds.setdefault(text, []).append(name)
        return worlds

    @property
    def _by_world(self) -> dict[str, list[Series]]:
        groups: dict[str, list[Series]] = {}
        for series in self.series():
            groups.setdefault(series.condition.world, []).append(series)
        return groups

    def table(self) -> pd.DataFrame:
        """Returns the summaries as a DataFrame: those of the runs or, if there are none, of the probe."""
        import pandas as pd

        return pd.json_normalize(self.results or self.probe)

    def curves(self) -> pd.DataFrame:
        """Returns every evaluation of every run as a DataFrame."""
        import pandas as pd

        return pd.concat(
            (
                pd.DataFrame(
                    {
                        "world": series.condition.world,
                        "agent": series.agent,
                        "seed": np.repeat(series.seeds, len(series.steps)),
                        "step": np.tile(series.steps, len(series.seeds)),
                        "return": series.returns.ravel(),
                        "seconds": series.seconds[:, :-1].ravel(),
                        "regret": np.nan if series.regret is None else series.regret[:, :-1].ravel(),
                    }
                )
                for series in self.series()
            ),
            ignore_index=True,
        )

    def figure(self, world: str | None = None) -> Figure:
        """Returns the learning curves on a world as a Matplotlib figure. It may be left out where there is only one."""
        from dynallm.report import canvas, curves  # Importing Matplotlib is slow.

        name = self._among(self._conditions, "world", world)[0].world
        if not (drawn := curves.best_few(self._by_world.get(name, []))):
            raise UserError(f"{self.out} has no finished run on {name}.")
        with canvas.drawing():
            figure = curves.learning_curves(drawn)
            figure.suptitle(name)
        return figure

    def plot(self, world: str | None = None, ax: Axes | None = None, regret: bool = False) -> Axes:
        """Draws the learning curves on a world, or the regret, on the given or on new axes, and returns those."""
        from dynallm.report import canvas, curves  # Importing Matplotlib is slow.

        name = self._among(self._conditions, "world", world)[0].world
        with canvas.drawing():
            axes, drawn = ax or canvas.panels(1, 1, 5, 3.2)[1][0], curves.best_few(self._by_world.get(name, []))
            if not (drawn and (curves.regret_curves if regret else curves.learning_curves)(drawn, axes)):
                raise UserError(f"{self.out} has no finished run on {name}{' with a regret' * regret}.")
        return axes

    def to_markdown(self) -> str:
        """Returns the steps to solve, the final return and the regret of each world and agent as a Markdown table."""
        return self._typeset().markdown()

    def to_latex(self) -> str:
        """Returns the same table as LaTeX, for the package booktabs."""
        return self._typeset().latex()

    def _typeset(self) -> Table:
        from dynallm.report.comparison import steps_entry  # Importing SciPy's statistics is slow.

        rows = []
        for series in self.series():
            entry = series.entry()
            steps = steps_text({**steps_entry("steps", series), "solvable": entry["solved"] is not None}, "steps")
            numbers = (number_text(entry[key]) for key in ("final_return", "optimal_return", "regret"))
            rows.append([entry["world"], entry["agent"], f"{entry['seeds']:,}", steps, *numbers])
        return Table(["World", "Agent", "Seeds", "Steps to solve", "Final return", "Optimum", "Regret"], rows, names=2)

    def policy(self, world: str | None = None, agent: str | None = None, seed: int = 0) -> Policy:
        """Returns a run's final greedy policy. The world and the agent may be left out where there is only one."""
        conditions = self._among(self._among(self._conditions, "world", world), "agent", agent)
        return self.run(conditions[0], seed).policy(self._views[conditions[0].world])

    def _among(self, conditions: list[StoredCondition], kind: str, wanted: str | None) -> list[StoredCondition]:
        names = list(dict.fromkeys(getattr(condition, kind) for condition in conditions))
        if wanted not in names and (wanted is not None or len(names) != 1):
            raise UserError(f"Name one {kind} of {self.out}. {suggestion(wanted or '', names)}")
        return [condition for condition in conditions if wanted in (None, getattr(condition, kind))]

    def run(self, condition: StoredCondition, seed: int) -> Finished:
        """Returns all that is kept of one run."""
        with closing(Store(self.out, readonly=True)) as store:
            run = next(store.runs(condition.id, seed), None)
        if run is None or run.seed != seed:
            raise UserError(
                f"{self.out} has no seed {seed} of {condition.agent} on {condition.world}. Seeds count from 0."
            )
        return run

    def export(self) -> None:
        """Writes `curves.csv`, `spec.json`, the log of invalid answers and any rules, from the store."""
        with closing(Store(self.out, readonly=True)) as store:
            write_files(store, self.out)
