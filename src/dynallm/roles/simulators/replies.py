"""From a model's reply to a simulator that runs."""

import ast
import re
import textwrap
import warnings
from typing import NamedTuple

from dynallm.mdp.paths import Paths
from dynallm.worlds import Briefing
from dynallm.worlds.simulation import ProgramError, paths_of, repaired

THOUGHT = re.compile(r"(?s)\A.*</think>")
FENCE = re.compile(r"(?m)^[ \t]*(?:```|~~~).*\n?")
STEP = re.compile(r"(?m)^[ \t]*def step\(")
MAX_REPLY_CHARACTERS, MAX_LINES_DROPPED = 100_000, 40


class Simulator(NamedTuple):
    """A repaired program, and all that it can do in one world."""

    code: str
    paths: Paths


def simulator_of(code: str, briefing: Briefing) -> Simulator:
    """Repairs and enumerates a program, or raises `ProgramError`."""
    paths = paths_of(code, briefing)
    return Simulator(repaired(code, briefing), paths)


def code_in(reply: str) -> str:
    """Returns the last program in a reply, without the prose around it or a last statement that was cut off."""
    text = THOUGHT.sub("", reply[-MAX_REPLY_CHARACTERS:]).replace("\r\n", "\n")
    parts = FENCE.split(text)
    blocks = [part for part in parts[1::2] if STEP.search(part)]
    bare = [part[found.start() :] for part in parts[::2] if (found := STEP.search(part))]
    if not blocks and not bare:
        raise ProgramError("the reply holds no function `step`")
    lines = textwrap.dedent((blocks or bare)[-1]).rstrip().split("\n")
    # Only what is unfinished may go: a fault within a closed block is the model's to mend.
    closed = bool(blocks) and len(parts) % 2 == 1
    for dropped in range(0 if closed else min(MAX_LINES_DROPPED, len(lines) - 1)):
        if _parses(kept := "\n".join(lines[: len(lines) - dropped])):
            return kept.rstrip() + "\n"
    return "\n".join(lines) + "\n"


def _parses(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return False
    return True
