"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

WORLD = "A catalogue name, a .toml or .csv path, or a Gymnasium id."

Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Worlds = Annotated[list[str] | None, Option("--world", metavar="W", help=f"{WORLD} Repeats.")]
Models = Annotated[
    list[str] | None,
    Option("--model", metavar="M", help="A Hugging Face name or a folder; with --base-url, a server's model. Repeats."),
]
Model = Annotated[str | None, Option("--model", metavar="M", help="A Hugging Face name or a folder.")]
BaseUrl = Annotated[
    str | None, Option(metavar="URL", help="An OpenAI-compatible server, such as http://localhost:8000/v1.")
]
Out = Annotated[Path | None, Option(metavar="DIR", help="The results folder. By default a new one under results/.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="OPTION=VALUE", help="Any other option. Repeats.")]
NoCache = Annotated[bool, Option("--no-cache", help="Do not read or write your answer cache.")]
NoReport = Annotated[bool, Option("--no-report", help="Skip the page and the figures.")]
MaxCalls = Annotated[int | None, Option(metavar="N", help="Stop, resumably, before more model calls than this.")]
MaxTokens = Annotated[int | None, Option(metavar="N", help="Stop, resumably, before more model tokens than this.")]


def options_of(assignments: list[str] | None) -> dict[str, Any]:
    """Reads the values of --set."""
    from dynallm.experiment.spec import parse_assignments  # It imports Numba, which --help must not wait for.

    return parse_assignments(assignments or ())
