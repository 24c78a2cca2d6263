"""What the commands print."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import typer

import dynallm
from dynallm.errors import Incomplete

if TYPE_CHECKING:
    from dynallm.report.results import Results

RUN_COLUMNS = (
    "world",
    "agent",
    "seeds",
    "steps",
    "steps_to_solve",
    "solved",
    "final_return",
    "optimal_return",
    "seconds",
)
PROBE_COLUMNS = (
    "world",
    "model",
    "style",
    "type",
    "questions",
    "accuracy",
    "log_loss",
    "calibration_error",
    "invalid",
    "seconds",
)


def print_json(data: dict[str, Any]) -> None:
    """Prints one JSON object."""
    typer.echo(json.dumps(data, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Prints aligned columns, never cut short. Control characters in a label are shown, not obeyed."""
    from dynallm.report.numbers import number_text

    def text(cell: Any) -> str:
        return (cell if cell.isprintable() else repr(cell)) if isinstance(cell, str) else number_text(cell)

    body = list(rows)
    lines = [[name.replace("_", " ") for name in header], *([text(cell) for cell in row] for row in body)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    numeric = [not any(isinstance(row[index], str) for row in body) for index in range(len(header))]
    for line in lines:
        cells = (
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(line, widths, numeric, strict=True)
        )
        typer.echo("  ".join(cells).rstrip())


def print_results(work: Callable[[], "Results"], as_json: bool) -> None:
    """Does the work and prints its results, or as many as it got."""
    try:
        results = work()
    except KeyboardInterrupt:
        typer.echo("Interrupted. All finished runs are stored, and the same command continues.", err=True)
        raise
    except Incomplete as error:
        if error.out:
            _print(dynallm.Results(error.out), as_json, {"incomplete": str(error)})
        raise
    _print(results, as_json, {})


def _print(results: "Results", as_json: bool, problem: dict[str, str]) -> None:
    remark = {"remark": results.facts["remark"]} if "remark" in results.facts else {}
    if as_json:
        probe = {"probe": results.probe} if results.probe else {}
        return print_json({"out": str(results.out), "results": results.results, **probe, **remark, **problem})
    for columns, rows in ((RUN_COLUMNS, results.results), (PROBE_COLUMNS, results.probe)):
        if rows:
            print_table(columns, ([row[key] for key in columns] for row in rows))
    page = results.out / "report.html"
    current = page.exists() and not problem and page.stat().st_mtime >= (results.out / "curves.csv").stat().st_mtime
    typer.echo("\n".join(["", *remark.values(), f"Report: {page}" if current else f"Results: {results.out}"]))
