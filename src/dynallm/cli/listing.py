"""`dynallm list`."""

import typer

import dynallm
from dynallm.cli import flags
from dynallm.cli.printing import print_json, print_table


def listing(as_json: flags.Json = False) -> None:
    """List the worlds and the agents."""
    known = dynallm.list()
    if as_json:
        return print_json(known)
    for kind, entries in known.items():
        print_table((kind.capitalize(), ""), ((entry["name"], entry["summary"]) for entry in entries))
        typer.echo()
    typer.echo("A world can also be generated-N, a .toml or .csv file, or a Gymnasium id.")
