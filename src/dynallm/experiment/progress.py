"""Progress bars on standard error."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from rich import progress
from rich.console import Console

Advance = Callable[[str, float], None]
MOST_BARS = 12


@contextmanager
def progress_bars(totals: Mapping[str, float], shown: bool) -> Iterator[Advance]:
    """Shows a bar, with the time remaining, for each named amount of work. Many names share one bar."""
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("remaining"),
        progress.TimeRemainingColumn(),
    )
    if not shown or not totals:
        yield lambda name, amount: None
        return
    with progress.Progress(
        *columns, console=Console(stderr=True), redirect_stdout=False, speed_estimate_period=120
    ) as bars:
        if len(totals) > MOST_BARS:
            tasks = dict.fromkeys(totals, bars.add_task("all runs", start=False, total=sum(totals.values())))
        else:
            tasks = {name: bars.add_task(name, start=False, total=total) for name, total in totals.items()}

        def advance(name: str, amount: float) -> None:
            bars.start_task(tasks[name])
            bars.advance(tasks[name], amount)

        yield advance
