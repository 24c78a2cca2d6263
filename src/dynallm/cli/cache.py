"""`dynallm cache`."""

from pathlib import Path
from typing import Annotated

import typer

import dynallm
from dynallm.cli import flags
from dynallm.cli.printing import print_json, print_table


def cache(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A results folder, in place of your cache.")
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Delete the answers in your cache.")] = False,
    model: Annotated[str | None, typer.Option(metavar="M", help="Clear or list only this model's answers.")] = None,
    entries: Annotated[bool, typer.Option("--entries", help="Print every prompt and answer, as JSON.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Show or clear stored model answers."""
    found = dynallm.cache(folder, clear=clear, model=model, entries=entries)
    if as_json or entries:
        return print_json(found)
    typer.echo(f"{found['path']}: {found['bytes'] / 1e6:.1f} MB")
    rows = ((" ".join(each["model"].values()), each["answers"], each["tokens"]) for each in found["models"])
    print_table(("model", "answers", "tokens"), rows)
