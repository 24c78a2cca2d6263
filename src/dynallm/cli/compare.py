"""`dynallm compare`."""

from typing import Annotated

from typer import Option

import dynallm
from dynallm.cli import flags
from dynallm.cli.printing import print_results


def compare(
    world: flags.Worlds = None,
    agent: Annotated[list[str] | None, Option(metavar="A", help="A method. By default all. Repeats.")] = None,
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    assignments: flags.Assignments = None,
    out: flags.Out = None,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """Which way of using a model helps? Runs each method, its control, and the agents without a model."""
    options = flags.options_of(assignments)
    print_results(
        lambda: dynallm.compare(
            world or None, agent or None, model, base_url=base_url, set=options, out=out, cache=not no_cache
        ),
        as_json,
        each_run=False,
    )
