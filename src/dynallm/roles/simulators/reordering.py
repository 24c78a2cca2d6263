"""Putting a model's rules where they can take effect. It writes them in the order of the text, not of the step."""

import ast
from collections.abc import Iterator, Sequence

from dynallm.worlds.simulation.syntax import expression, statement


def reorder(step: ast.FunctionDef, actions: Sequence[str]) -> None:
    """Revives the branches that no action can reach, and tests for the ending once the variables have changed."""
    *variables, action = (each.arg for each in step.args.args)
    if action not in _assigned(step):
        step.body = [part for node in step.body for part in _revived(node, action, actions)]
    for node in list(step.body):
        place, last = step.body.index(node), len(step.body) - isinstance(step.body[-1], ast.Return)
        later = step.body[place + 1 : last]
        changed = {name for each in later for name in _assigned(each)}
        reads = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} - {"reward", "done"}
        if _only_ends(node) and reads & changed & set(variables) and action not in reads and not _needs_ending(later):
            step.body[place:last] = [*later, node]


def _revived(node: ast.stmt, action: str, actions: Sequence[str]) -> list[ast.stmt]:
    """An `elif` whose actions have all been dealt with is a further rule for them. It is tested on the state before."""
    left, before, after, parent = set(actions), list[ast.stmt](), list[ast.stmt](), node
    for branch in list(_chain(node)):
        outcomes = {each: _decided(branch.test, action, each) for each in actions}
        if any(outcomes[each] is not False for each in left) or branch is node:
            left, parent = left - {each for each in left if outcomes[each]}, branch
        elif any(each is not False for each in outcomes.values()) and isinstance(parent, ast.If):
            name, parent.orelse = f"applies_{branch.lineno}", branch.orelse
            before.append(tested := statement(f"{name} = 0"))
            vars(tested)["value"] = branch.test
            after.append(ast.If(expression(name), branch.body, []))
        else:
            parent = branch
    return [*before, node, *after]


def _chain(node: ast.stmt) -> Iterator[ast.If]:
    while isinstance(node, ast.If):
        yield node
        node = node.orelse[0] if len(node.orelse) == 1 else ast.Pass()


def _decided(test: ast.expr, name: str, action: str) -> bool | None:
    """Returns the value of a test under an action, or None if that alone does not decide it."""
    match test:
        case ast.Compare(ast.Name(left), [ast.Eq()], [ast.Constant(str(label))]) if left == name:
            return label == action
        case ast.Compare(ast.Name(left), [ast.In()], [ast.List(labels) | ast.Tuple(labels)]) if left == name:
            return _decided(ast.BoolOp(ast.Or(), [expression(f"{name} == _0", each) for each in labels]), name, action)
        case ast.BoolOp(operator, parts):
            found, decisive = {_decided(each, name, action) for each in parts}, isinstance(operator, ast.Or)
            return decisive if decisive in found else None if None in found else not decisive
    return None


def _assigned(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}


def _only_ends(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and {"done"} <= _assigned(node) <= {"reward", "done"}


def _needs_ending(body: list[ast.stmt]) -> bool:
    """Whether some statements return early or look at `done`, so that its test has to stay before them."""
    return any(
        isinstance(each, ast.Return)
        or (isinstance(each, ast.Name) and each.id == "done" and isinstance(each.ctx, ast.Load))
        for node in body
        for each in ast.walk(node)
    )
