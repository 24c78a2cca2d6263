"""A study's policy as a picture and a table, shaded by how likely each action is to be the best."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from dynallm.compiled import Floats, Ints
from dynallm.report import canvas
from dynallm.report.numbers import rounded_like
from dynallm.study.answers import SURE
from dynallm.study.view import View

MAX_ROWS, MAX_PANELS, MAX_TICKS, MAX_DOTS = 300, 12, 16, 3000
# An action that is no likelier to be best than any other has this much of its colour.
PALEST = 0.12
OTHER = "#444444"


def section(view: View) -> dict[str, Any]:
    """Returns what the page shows. Of many states, the table has those with the most steps. Unseen ones are last."""
    problem, states, steps = view.problem, np.arange(len(view.policy)), view.visits.sum(axis=1)
    chance, colours = view.values.probability_best[states, view.policy], _colours(view)
    even = 1 / problem.allowed.sum(axis=1)
    depth = PALEST + (1 - PALEST) * np.where(even < 1, (chance - even) / (1 - even).clip(1e-9), 1).clip(0)
    shades = 1 - depth[:, None] * (1 - np.array([to_rgb(each) for each in colours])[view.policy])
    listed, labels = np.sort(np.argsort(-steps, kind="stable")[:MAX_ROWS]), list(problem.labels.values())
    listed, rows = listed[np.argsort(steps[listed] == 0, kind="stable")], []
    for state, action in zip(listed.tolist(), view.policy[listed].tolist(), strict=True):
        value, low, high = (each[state, action] for each in view.values[:3])
        rows.append(
            {
                "state": [own[code] for own, code in zip(labels, problem.codes[state], strict=True)],
                "action": problem.briefing.actions[action],
                "shade": f"{colours[action]}{round(150 * depth[state]):02x}",
                "chance": chance[state],
                "value": rounded_like((value, low, high), high - low),
                "tried": view.visits[state, action],
                "steps": steps[state],
                "logged": problem.briefing.actions[view.visits[state].argmax()] if steps[state] else "",
            }
        )
    varying = [column for column, own in enumerate(labels) if len(own) > 1]
    figure, note = _plane(view, varying, shades, colours) if len(varying) > 1 else _strip(view, varying, colours)
    return {
        "picture": canvas.data_url(figure),
        "note": note,
        "rows": rows,
        "more": len(states) - len(rows),
        "seen": int(np.count_nonzero(steps)),
        "sure": float(steps @ (chance >= SURE) / max(int(steps.sum()), 1)),
        "changed": float(1 - view.visits[states, view.policy].sum() / max(int(steps.sum()), 1)),
    }


def _colours(view: View) -> list[str]:
    """If there are too few to go round, the actions that are advised least share one."""
    actions = view.problem.allowed.shape[1]
    own = np.sort(np.argsort(-np.bincount(view.policy, minlength=actions), kind="stable")[: len(canvas.COLOURS)])
    given = dict(zip(own.tolist(), canvas.COLOURS, strict=False))
    return [given.get(action, OTHER) for action in range(actions)]


def _plane(view: View, varying: list[int], shades: Floats, colours: list[str]) -> tuple[Figure, str]:
    """The two variables with the most values are the axes, and each combination of the others has a panel."""
    problem, steps = view.problem, view.visits.sum(axis=1)
    names, labels = list(problem.labels), list(problem.labels.values())
    across, up, *rest = sorted(varying, key=lambda column: -len(labels[column]))
    rest, shape = sorted(rest), (len(labels[up]), len(labels[across]))
    keys = np.ravel_multi_index([0 * steps, *problem.codes[:, rest].T], [1, *(len(labels[each]) for each in rest)])
    panel = np.unique(keys, return_inverse=True)[1]
    shown = np.sort(np.argsort(-np.bincount(panel, steps), kind="stable")[:MAX_PANELS])
    columns = min(len(shown), 2 if len(shown) == 4 else 3)
    width = min(9.6 / columns, 2.5 + 0.6 * shape[1])
    figure, panels = canvas.panels(len(shown), columns, width, min(1.2 + 0.3 * shape[0], 0.85 * width))
    for axes, number in zip(panels, shown, strict=True):
        own, image = np.flatnonzero(panel == number), np.ones((*shape, 3))
        x, y = problem.codes[own, across], problem.codes[own, up]
        image[y, x] = shades[own]
        axes.imshow(image, origin="lower", aspect="auto", interpolation="nearest")
        if len(own) <= MAX_DOTS:
            axes.scatter(
                x[steps[own] > 0], y[steps[own] > 0], min(9, 80 * width / max(shape) / 4), "black", linewidths=0
            )
        title = ", ".join(f"{names[each]} = {labels[each][problem.codes[own[0], each]]}" for each in rest)
        axes.set_title(canvas.shortened(title, round(13 * width)))
        _label(axes.xaxis, names[across], labels[across], width)
        _label(axes.yaxis, names[up], labels[up], width)
    used = np.unique(view.policy).tolist()
    keyed = {colours[each]: problem.briefing.actions[each] if colours[each] != OTHER else "others" for each in used}
    patches = [Patch(color=colour) for colour in keyed]
    texts = [canvas.shortened(name, 18) for name in keyed.values()]
    figure.set_figheight(figure.get_figheight() + 0.3 * -(-len(keyed) // (in_line := min(5, 2 * columns + 1))))
    figure.legend(patches, texts, loc="outside upper center", ncols=in_line)
    note = "The action to take: the paler, the less sure it is to be the best. A dot marks a state in the log."
    if more := panel.max() + 1 - len(shown):
        note += f" The panels are those with the most steps; {more:,} more are left out."
    return figure, note


def _strip(view: View, varying: list[int], colours: list[str]) -> tuple[Figure, str]:
    """With one variable there is room for every action."""
    problem, column = view.problem, varying[0] if varying else 0
    (name, labels), actions = list(problem.labels.items())[column], problem.briefing.actions
    code: Ints = problem.codes[:, column]
    image, ink = np.ones((len(actions), len(labels), 3)), 1 - np.array([to_rgb(each) for each in colours])
    image[:, code] = 1 - view.values.probability_best.T[..., None] * ink[:, None]
    width = min(9.6, 3.5 + 0.6 * len(labels))
    figure, (axes,) = canvas.panels(1, 1, width, min(1.2 + 0.3 * len(actions), 6))
    axes.imshow(image, aspect="auto", interpolation="nearest")
    if len(code) <= MAX_DOTS:
        axes.scatter(code, view.policy, np.clip(1500 / len(code), 2, 30), "black", marker="D", linewidths=0)
    _label(axes.xaxis, name, labels, width)
    _label(axes.yaxis, "action", list(actions), 2 * width)
    return figure, "The deeper the colour, the likelier that action is to be the best. A diamond marks the one to take."


def _label(axis: Any, name: str, labels: list[str], inches: float) -> None:
    most = min(round(MAX_TICKS * inches / 4.8), 2 * MAX_TICKS)
    ticks = range(0, len(labels), -(-len(labels) // most))
    texts = [canvas.shortened(labels[each], 16) for each in ticks]
    crowded = axis.axis_name == "x" and len(texts) * (1 + max(map(len, texts))) > 12 * inches
    axis.set_ticks(ticks, texts, **({"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}))
    axis.set_label_text(canvas.shortened(name, 30))
