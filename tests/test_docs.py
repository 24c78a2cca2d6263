"""Runs the manual's examples. `UPDATE_DOCS=1 pytest tests/test_docs.py` writes docs/options.md again."""

import doctest
import os
import re
import shlex
from pathlib import Path

import pytest

from dynallm.agents import AGENTS
from dynallm.experiment.spec import RunOptions
from dynallm.lm.options import ModelOptions
from dynallm.worlds import WorldOptions

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", ["tutorial.md", "worlds.md", "experiments.md"])
def test_the_examples_do_what_they_show(page, cli, write):
    names, examples = {}, 0
    for kind, title, body in BLOCK.findall((ROOT / "docs" / page).read_text(encoding="utf-8")):
        if title:
            write(title, body)
        for command, shown in re.findall(
            r"^\$ dynallm (.*)\n((?:[^$].*\n)*)", body * (kind == "console"), re.MULTILINE
        ):
            done, examples = cli(*shlex.split(command)), examples + 1
            assert done.returncode == 0, done.stderr
            assert doctest.OutputChecker().check_output(shown.strip() + "...", done.stdout.strip(), doctest.ELLIPSIS), (
                done.stdout
            )
        if kind == "pycon":
            test, messages = doctest.DocTestParser().get_doctest(body, names, page, page, 0), []
            outcome = doctest.DocTestRunner().run(test, out=messages.append, clear_globs=False)
            assert not outcome.failed, "".join(messages)
            names, examples = test.globs, examples + outcome.attempted
    assert examples >= 3


def options_page():
    lines = [
        "# Options",
        "",
        "Give any of these as `--set OPTION=VALUE`, or under `[set]` in a [spec file](experiments.md).",
    ]

    def row(name, field, *more):
        return " | ".join(
            ["", f"`{name}`", "" if field.default is None else f"`{field.default}`", field.description, *more, ""]
        ).strip()

    for title, settings in (("The design", RunOptions), ("Worlds", WorldOptions), ("Models", ModelOptions)):
        lines += ["", f"## {title}", "", "| Option | Default | Meaning |", "|---|---|---|"]
        lines += [row(name, field) for name, field in settings.model_fields.items()]
    lines += ["", "## Agents", "", "| Option | Default | Meaning | Agents |", "|---|---|---|---|"]
    for name, field in {
        name: field for agent in AGENTS.values() for name, field in agent.options.model_fields.items()
    }.items():
        lines.append(
            row(
                name,
                field,
                ", ".join(f"`{key}`" for key, agent in AGENTS.items() if name in agent.options.model_fields),
            )
        )
    return "\n".join(
        [*lines, "", "`model` and `briefing` may also be set for one agent, as in `dyna-llm.model=NAME`.", ""]
    )


def test_the_options_page_matches_the_settings():
    if os.environ.get("UPDATE_DOCS"):
        (ROOT / "docs" / "options.md").write_text(options_page())
    assert (ROOT / "docs" / "options.md").read_text() == options_page()


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
