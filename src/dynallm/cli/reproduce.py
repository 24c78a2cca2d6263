"""`dynallm reproduce`."""

from typing import Annotated

from typer import Option

import dynallm
from dynallm.cli import flags
from dynallm.cli.printing import print_results


def reproduce(
    model: flags.Models = None,
    quick: Annotated[
        bool, Option("--quick", help="A smaller design: minutes on a CPU, where the full one takes hours.")
    ] = False,
    base_url: flags.BaseUrl = None,
    assignments: flags.Assignments = None,
    out: flags.Out = None,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """Run both experiments of the Dyna-LLM thesis."""
    options = flags.options_of(assignments)
    print_results(
        lambda: dynallm.reproduce(model, quick=quick, base_url=base_url, set=options, out=out, cache=not no_cache),
        as_json,
    )
