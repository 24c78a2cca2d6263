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
    "environment_steps",
    "steps_to_solve",
    "solved",
    "final_return",
    "optimal_return",
    "regret",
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
COMPARISON_COLUMNS = (
    "world",
    "method",
    "steps",
    "control",
    "against it",
    "best_without_a_model",
    "against it",
    "tokens",
    "seconds",
)


def print_json(data: dict[str, Any]) -> None:
    """Prints one JSON object."""
    typer.echo(json.dumps(data, allow_nan=False))


def printable(text: str) -> str:
    """Control characters in a user's or a model's text are shown, not obeyed."""
    return text if text.isprintable() else repr(text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Prints aligned columns, never cut short."""
    from dynallm.report.numbers import number_text

    def text(cell: Any) -> str:
        return printable(cell) if isinstance(cell, str) else number_text(cell)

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


def print_results(work: Callable[[], Results], as_json: bool, each_run: bool = True) -> None:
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
    _print(results, as_json, {}, each_run)


def _print(results: Results, as_json: bool, problem: dict[str, str], each_run: bool = True) -> None:
    remark = {"remark": results.facts["remark"]} if "remark" in results.facts else {}
    if as_json:
        parts = {key: rows for key in ("probe", "comparison", "caveats") if (rows := getattr(results, key))}
        return print_json({"out": str(results.out), "results": results.results, **parts, **remark, **problem})
    for columns, rows in ((RUN_COLUMNS, results.results), (PROBE_COLUMNS, results.probe)):
        if rows and (each_run or not results.comparison):
            print_table(columns, ([row[key] for key in columns] for row in rows))
    if results.comparison:
        typer.echo("")
        print_table(COMPARISON_COLUMNS, map(comparison_cells, results.comparison))
    caveats = [printable(f"{', '.join(worlds)}: {text}") for text, worlds in results.caveats.items()]
    page = results.out / "report.html"
    current = page.exists() and not problem and page.stat().st_mtime >= (results.out / "curves.csv").stat().st_mtime
    typer.echo("\n".join(["", *remark.values(), *caveats, f"Report: {page}" if current else f"Results: {results.out}"]))


def comparison_cells(row: dict[str, Any]) -> list[Any]:
    """Returns a row of `Results.comparison` as it is printed."""
    from dynallm.report.numbers import outcome_text, steps_text

    best = f"{row['best']}: {steps_text(row, 'best_steps')}" if row["best"] else "-"
    control = [steps_text(row, "control_steps"), outcome_text(row, "control")]
    own = [row["world"], row["method"], steps_text(row, "steps")]
    return [*own, *control, best, outcome_text(row, "best"), row["tokens"], row["seconds"]]
