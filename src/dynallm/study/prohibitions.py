"""A rules file's `never` rules, as a problem's `[[forbidden]]` entries. A study keeps to those without exception."""

from pathlib import Path
from typing import Any

import numpy as np

from dynallm.compiled import Flags
from dynallm.roles.clauses import holds
from dynallm.roles.information.rules_file import load_advice
from dynallm.study.problem import Problem
from dynallm.study.problem_file import keys_in, problem_text
from dynallm.study.scales import Numbers, Scale


def with_prohibitions(text: str, problem: Problem, rules: Path) -> str:
    """Returns a problem file with an entry for each `never` rule that it does not yet keep to."""
    bans: list[dict[str, Any]] = []
    for tests, kind, action, _ in load_advice(rules, problem.briefing):
        if kind == "never" and problem.allowed[holds(tests, problem.codes), action].any():
            when = {}
            for column, (name, scale) in enumerate(problem.scales.items()):
                if own := [each._replace(column=0) for each in tests if each.column == column]:
                    when[name] = _conditions(scale, holds(own, np.arange(len(scale.labels))[:, None]))
            bans.append({"action": problem.actions.labels[action], "when": when or None})
    keys = keys_in(text, problem.source)
    if not bans or "forbidden" not in keys or "[[forbidden]]" in text:
        return text + f"\n# From the `never` rules.{problem_text({'forbidden': bans})}" * bool(bans)
    # TOML cannot add an entry to a table or a list that is written in one piece.
    old = keys["forbidden"]
    return problem_text(keys | {"forbidden": [*(old if isinstance(old, list) else [old]), *bans]})


def _conditions(scale: Scale, marked: Flags) -> list[Any]:
    if not isinstance(scale, Numbers):
        return [scale.labels[each] for each in np.flatnonzero(marked)]
    runs = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).tolist()
    if scale.bins:
        return [{"min": scale.edges[first], "max": scale.edges[end]} for first, end in runs]
    return [{"min": scale.low + first, "max": scale.low + end - 1} for first, end in runs]
