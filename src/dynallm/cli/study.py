"""`dynallm study`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import dynallm
from dynallm.cli import flags
from dynallm.cli.printing import print_json, print_table, printable
from dynallm.errors import UserError

app = typer.Typer(
    help="Decide for a real process, from a paragraph and a log, with no simulator.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Folder = Annotated[Path, Argument(metavar="DIR", help="The study's folder.")]
Log = Annotated[
    str | None, Option(metavar="FILE", help="A CSV, Excel or Parquet file, a Minari dataset's folder, or `example`.")
]
COLUMNS = ("value", "low", "high", "probability_best", "tried")


@app.command()
def init(
    problem: Annotated[
        str, Argument(help="A problem file; a log, from which one is drafted; any world; or `example`.")
    ],
    folder: Folder,
    agent: Annotated[
        str | None, Option(metavar="A", help="dyna-trust by default; planner-offset needs no model. Or module:Class.")
    ] = None,
    model: flags.Model = None,
    briefing: Annotated[str | None, Option(metavar="NAME", help="The description to tell the model, or none.")] = None,
    description: Annotated[str | None, Option(metavar="TEXT", help="The process in words.")] = None,
    log: Log = None,
    base_url: flags.BaseUrl = None,
    assignments: flags.Assignments = None,
    update: Annotated[
        bool, Option("--update", help="Replace the problem, agent and model of a study, and keep its log.")
    ] = False,
    as_json: flags.Json = False,
) -> None:
    """Start a study. A model reads the description now, and is not needed after that."""
    chosen: Any = {"agent": agent, "model": model, "briefing": briefing, "base_url": base_url, "update": update}
    options = flags.options_of(assignments)
    summary = dynallm.Study.create(problem, folder, description=description, log=log, set=options, **chosen).summary()
    if summary["drafted"] and not as_json:
        typer.echo("\n".join(map(printable, [*Path(summary["problem"]).read_text("utf-8").splitlines(), ""])))
    _say(summary, as_json)


@app.command()
def tell(
    folder: Folder,
    log: Log = None,
    state: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Before the step. Repeats.")] = None,
    action: Annotated[str | None, Option(metavar="A", help="The action that was taken, advised or not.")] = None,
    reward: Annotated[str | None, Option(metavar="R", help="What it earned. A cost is negative.")] = None,
    following: Annotated[
        list[str] | None, Option("--next", metavar="NAME=VALUE", help="After the step. Repeats.")
    ] = None,
    terminated: Annotated[bool, Option("--terminated", help="The process really ended.")] = False,
    truncated: Annotated[bool, Option("--truncated", help="The episode was merely cut short.")] = False,
    new: Annotated[bool, Option("--new", help="Count the whole log, even if it looks told before.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Store one step, or the steps of a log that are new."""
    study = dynallm.Study.open(folder)
    before, after = _state(study, state, "--state"), _state(study, following, "--next")
    _say(study.tell(before, action, reward, after, terminated, truncated, log=log, new=new), as_json)


@app.command()
def ask(
    folder: Folder,
    state: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Repeats. A name that comes again begins another state."),
    ] = None,
    states: Annotated[Path | None, Option(metavar="FILE", help="A table with a column for each variable.")] = None,
    elapsed: Annotated[int, Option(metavar="N", help="With max_steps, the steps that this episode has taken.")] = 0,
    as_json: flags.Json = False,
) -> None:
    """Say what to do in one state or several, and how sure that is."""
    study = dynallm.Study.open(folder)
    if bool(state) == bool(states):
        wanted = " ".join(f"--state {name}=VALUE" for name in study.problem.scales)
        raise UserError(f"Give either {wanted}, or a table of states with --states.")
    asked = states or _states(study, state or [], "--state")
    several = not isinstance(asked, list) or len(asked) > 1
    replies = study.ask(asked, elapsed)
    if as_json:
        return print_json({"answers": replies} if several else replies[0])
    for number, reply in enumerate(replies):
        if several:
            typer.echo("\n" * bool(number) + printable(", ".join(f"{k}={v}" for k, v in reply["state"].items())))
        typer.echo(f"{printable(reply['sentence'])}\n")
        ranked = sorted(reply["actions"].items(), key=lambda each: -each[1]["value"])
        print_table(("action", *COLUMNS), ([name, *(each[key] for key in COLUMNS)] for name, each in ranked))
    typer.echo(f"\nFrom {replies[0]['transitions']:,} steps. Low and high bound a 90% interval.")


@app.command()
def undo(folder: Folder, as_json: flags.Json = False) -> None:
    """Take back the last tell."""
    _say(dynallm.Study.open(folder).undo(), as_json)


@app.command()
def report(folder: Folder, as_json: flags.Json = False) -> None:
    """Write report.html, policy.csv and log.csv in the study's folder."""
    _say(dynallm.Study.open(folder).report(), as_json)


@app.command()
def revise(folder: Folder, model: flags.Model = None, as_json: flags.Json = False) -> None:
    """Ask the model again, if the log contradicts its programs or the description has changed."""
    _say(dynallm.Study.open(folder).revise(model), as_json)


def _say(reply: dict[str, Any], as_json: bool) -> None:
    return print_json(reply) if as_json else typer.echo(printable(reply["sentence"]))


def _state(study: dynallm.Study, given: list[str] | None, flag: str) -> dict[str, str] | None:
    if len(found := _states(study, given or [], flag)) > 1:
        raise UserError(f"{flag} gives a variable twice. Tell one step at a time, or a log.")
    return found[0] if found else None


def _states(study: dynallm.Study, given: list[str], flag: str) -> list[dict[str, str]]:
    """One flag may hold several variables, as in "stock=3, weather=dry". A lone variable needs no name."""
    names, found = list(study.problem.scales), list[dict[str, str]]()
    for text in given:
        if len(names) == 1 and text.partition("=")[0].strip() != names[0] and ("=" not in text or names == ["state"]):
            text = f"{names[0]}={text}"
        for part in re.split(rf"[,\s]\s*(?=(?:{'|'.join(map(re.escape, names))})\s*=)", text):
            name, equals, value = (each.strip() for each in part.partition("="))
            if not equals:
                raise UserError(f"{flag} {text} has no name and value. Write it as {flag} {names[0]}=VALUE.")
            if not found or name in found[-1]:
                found.append({})
            found[-1][name] = value
    return found
