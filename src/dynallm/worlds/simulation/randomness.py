"""Translating calls of Python's and NumPy's `random` into the draws that can be enumerated."""

import ast
import re

from dynallm.worlds.simulation.syntax import DRAWS, ProgramError, expression, is_call, number, rewrite, statement

PREFIX = re.compile(r"^((np|numpy)\.)?random\.")
# A continuous draw becomes one of a few evenly spaced values.
TRANSLATIONS = {
    ("random", 0): "randint(0, 19) / 20",
    ("rand", 0): "randint(0, 19) / 20",
    ("uniform", 2): "_0 + (_1 - _0) * randint(0, 4) / 4",
    ("gauss", 2): "_0 + _1 * (binomial(4, 1 / 2) - 2)",
    ("normal", 2): "_0 + _1 * (binomial(4, 1 / 2) - 2)",
    ("poisson", 1): "binomial(4 * _0 + 4, _0 / round(4 * _0 + 4))",
    ("randrange", 1): "randint(0, _0 - 1)",
    ("randrange", 2): "randint(_0, _1 - 1)",
    ("randint", 1): "randint(0, _0 - 1)",
    ("chance", 0): "chance(0.5)",
}
EXACT = ("randrange", "randint")
MAX_DRAW_CHARACTERS = 2000


def translate(tree: ast.Module, strict: bool) -> None:
    """Rewrites the draws in place. If `strict`, only where nothing is approximated."""
    own = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}

    def called(node: ast.AST) -> str:
        name = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
        return "" if name in own else PREFIX.sub("", name)

    def is_unit(node: ast.expr) -> bool:
        bounds = [number(each) for each in node.args] if isinstance(node, ast.Call) else None
        return (called(node), bounds) in (("random", []), ("rand", []), ("uniform", [0, 1]), ("chance", []))

    def compared(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as operator], [right]):
                if is_unit(left) or is_unit(right):
                    below = isinstance(operator, ast.Lt | ast.LtE) == is_unit(left)
                    return expression("chance(_0)" if below else "not chance(_0)", right if is_unit(left) else left)
            case ast.Subscript(ast.Call() as call, ast.Constant(0)) if called(call) == "choices":
                weights = [each.value for each in call.keywords if each.arg == "weights"]
                return ast.Call(expression("choice"), [*call.args, *weights], [])
        return None

    def drawn(node: ast.AST) -> ast.AST | None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [each.name for each in node.names] if isinstance(node, ast.Import) else [node.module]
            return None if modules == ["math"] else ast.Import([ast.alias("math")]) if "math" in modules else ast.Pass()
        if not isinstance(node, ast.Call):
            return None
        name, written = called(node), ast.unparse(node.func)
        if written.startswith(("np.", "numpy.")) and (name, len(node.args)) == ("randint", 2):
            name = "randrange"  # NumPy leaves out the upper end.
        if (template := TRANSLATIONS.get((name, len(node.args)))) and (name in EXACT or not strict):
            # Parts may repeat, so draws within draws would grow without bound.
            if len(text := ast.unparse(expression(template, *node.args))) > MAX_DRAW_CHARACTERS:
                raise ProgramError(f"this {written}() is too long. Give its arguments names", node.lineno)
            return ast.parse(text, mode="eval").body
        if name in DRAWS:
            node.func, node.args = expression(name), node.args + [each.value for each in node.keywords]
            node.keywords = []
            if (
                is_call(node, "chance")
                and node.args
                and 1 < (percent := number(node.args[0]) or 0) <= 100
                and not strict
            ):
                node.args = [ast.Constant(percent / 100)]
        elif PREFIX.match(written):
            raise ProgramError(f"{written}() cannot be enumerated. Use {', '.join(DRAWS)}", node.lineno)
        return None

    tree.body = [node for node in tree.body if not (isinstance(node, ast.FunctionDef) and node.name in DRAWS)]
    own -= set(DRAWS)
    rewrite(tree, compared)
    rewrite(tree, drawn)
    tree.body = [node for node in tree.body if not isinstance(node, ast.Pass)]
    named = {type(node) for node in ast.walk(tree) if "math" in (getattr(node, "id", ""), getattr(node, "name", ""))}
    if named == {ast.Name} and not strict:
        tree.body.insert(0, statement("import math"))
