"""Guessing what a model meant, where a person's program would be refused. Data will weigh the guess like the rest."""

import ast
import builtins
from difflib import get_close_matches

from dynallm.roles.simulators.reordering import reorder
from dynallm.worlds import Briefing
from dynallm.worlds.simulation.syntax import RESERVED, expression, number, parse, rewrite, statement, step_of, within

NEARLY_THE_SAME = 0.85


def with_guesses(code: str, briefing: Briefing) -> str:
    """Returns the program with a value for every name that it reads, and a chance for each fraction of a count."""
    tree = parse(code)
    step, before = step_of(tree), ast.dump(tree)
    variables = list(zip((each.arg for each in step.args.args), briefing.variables, strict=False))
    counts = {name for name, each in variables if each.is_range}
    labels = {*briefing.actions, *(label for _, each in variables if not each.is_range for label in each.values)}
    own, bound = sorted(_bound(step)), {*RESERVED, *vars(builtins), *_bound(tree)}
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    called |= {node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute | ast.Subscript)}

    def guessed(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Name(name) if name not in bound and node not in called:
                misspelt = get_close_matches(name, own, n=1, cutoff=NEARLY_THE_SAME)
                return expression(repr(name) if name in labels else misspelt[0] if misspelt else "unknown()")
            case ast.AugAssign(ast.Name(name), ast.Add() | ast.Sub(), value) if name in counts:
                if 0 < (number(value) or 0) < 1:
                    node.value = expression("chance(_0)", value)
        return None

    rewrite(step, guessed)
    reorder(step, briefing.actions)
    step.body[:0] = [statement(f"{name} = 0") for name in _sometimes_unset(step) if name not in RESERVED]
    return code if ast.dump(tree) == before else ast.unparse(ast.fix_missing_locations(tree)) + "\n"


def _bound(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.alias(name, other):
                names.add(other or name)
    return names


def _sometimes_unset(step: ast.FunctionDef) -> list[str]:
    """Returns the names that `step` assigns, and on some way through its `if`s reads before that."""
    own = {node.id for node in within(step) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    unset: set[str] = set()

    def read(node: ast.AST) -> set[str]:
        return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} & own

    def after(body: list[ast.stmt], known: set[str]) -> set[str]:
        for node in body:
            if isinstance(node, ast.If):
                unset.update(read(node.test) - known)
                known = after(node.body, known) & after(node.orelse, known)
            else:
                made = set() if isinstance(node, ast.AugAssign) else _bound(node)
                unset.update(read(node) - known - made)
                known = own if isinstance(node, ast.Return | ast.Raise) else known | made
        return known

    after(step.body, {each.arg for each in step.args.args})
    return sorted(unset)
