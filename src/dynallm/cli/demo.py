"""`dynallm demo`."""

from typing import Annotated

from typer import Option

import dynallm
from dynallm.cli import flags
from dynallm.cli.printing import print_results


def demo(
    out: flags.Out = None,
    model: Annotated[
        str | None, Option(metavar="M", help="One model for all agents, in place of their defaults.")
    ] = None,
    no_cache: flags.NoCache = False,
    as_json: flags.Json = False,
) -> None:
    """See in a few minutes where a language model helps and where it does not. Downloads 3.7 GB once."""
    print_results(lambda: dynallm.demo(out, model=model, cache=not no_cache), as_json)
