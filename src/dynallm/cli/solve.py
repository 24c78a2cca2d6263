"""`dynallm solve`."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import dynallm
from dynallm.cli import flags
from dynallm.cli.printing import print_json, print_table

if TYPE_CHECKING:
    from dynallm.api.solving import Solved

MAX_ROWS, MAX_COLUMNS = 200, 30


def solve(
    world: Annotated[str, typer.Argument(metavar="W", help=flags.WORLD)],
    gamma: Annotated[
        float | None, Option(metavar="G", help="The discount factor, in place of the world's own.")
    ] = None,
    horizon: Annotated[int | None, Option(metavar="H", help="The number of steps. Unlimited by default.")] = None,
    policy: Annotated[str | None, Option(metavar="uniform|FILE", help="Evaluate this policy instead.")] = None,
    method: Annotated[
        str, Option(help="auto, value-iteration, policy-iteration or modified-policy-iteration.")
    ] = "auto",
    tolerance: Annotated[float, Option(help="The error bound to reach.")] = 1e-6,
    assignments: flags.Assignments = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the values and the policy here.")] = None,
    figure: Annotated[Path | None, Option(metavar="FILE", help="Draw them in this PNG, PDF or SVG file.")] = None,
    as_json: flags.Json = False,
) -> None:
    """Print a world's exact values and best policy."""
    given: Any = {"method": method, "tolerance": tolerance, "set": flags.options_of(assignments)}
    solved = dynallm.solve(world, gamma=gamma, horizon=horizon, policy=policy, csv=csv, figure=figure, **given)
    if as_json:
        facts: dict[str, Any] = {
            "world": solved.world.name,
            "gamma": solved.world.briefing.gamma,
            "horizon": horizon,
            "environment_steps": solved.environment_steps,
            "method": solved.solution.method,
        }
        facts |= {key: getattr(solved, key) for key in ("start_value", "error_bound", "seconds", "values", "policy")}
        if solved.evidence:
            facts |= {"error_bound": None, "evidence": solved.evidence._asdict(), "note": str(solved.evidence)}
        return print_json(facts)
    layout = solved.world.phases[0].layout
    if layout and len(layout) <= MAX_ROWS and len(layout[0]) <= MAX_COLUMNS:
        _print_map(solved, layout)
    else:
        rows = ((state, value, solved.policy.get(state, "(terminal)")) for state, value in solved.values.items())
        print_table(("state", "value", "action"), islice(rows, MAX_ROWS))
        typer.echo(
            f"... and {len(solved.values) - MAX_ROWS:,} more. --csv writes all.\n"
            if len(solved.values) > MAX_ROWS
            else ""
        )
    if solved.environment_steps:
        typer.echo(f"The table held for {solved.environment_steps:,} random steps. `--set env_table=trust` takes none.")
    if solved.evidence:
        return typer.echo(f"Start value about {solved.start_value:.4g}. {solved.evidence}")
    typer.echo(f"Start value {solved.start_value:.8g}, within {solved.error_bound:.1g} ({solved.solution.method}).")


def _print_map(solved: Solved, layout: tuple[str, ...]) -> None:
    from dynallm.report.numbers import number_text
    from dynallm.worlds.drawing import ARROWS

    symbols, cells = "".join(layout), []
    for state, (value, chances) in enumerate(zip(solved.solution.values, solved.matrix, strict=True)):
        arrows = "".join(ARROWS[way] for way, chance in zip(solved.world.directions, chances, strict=True) if chance)
        symbol = symbols[state % len(symbols)]
        cells.append(f"{symbol.strip('.')} {number_text(round(value, 9))} {arrows}".strip() if arrows else symbol)
    width = max(map(len, cells))
    for first in range(0, len(cells), len(layout[0])):
        heading = "\nWith the key:\n" if first == len(symbols) else ""
        typer.echo(heading + "  ".join(cell.rjust(width) for cell in cells[first : first + len(layout[0])]))
    typer.echo()
