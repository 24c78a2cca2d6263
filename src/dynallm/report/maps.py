"""Figures on a world's map."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from dynallm.compiled import Flags, Floats
from dynallm.report.canvas import DPI, drawing, panels, shortened
from dynallm.worlds import World
from dynallm.worlds.drawing import cell_colours
from dynallm.worlds.grid import MOVES

MOST_CELLS_WITH_NUMBERS = 130
MOST_CELLS_WITH_ARROWS = 2500
MOST_BARS = 40


class MapPolicy(NamedTuple):
    """Each state's value and best actions, under a title."""

    title: str
    values: Floats
    greedy: Flags


def policy_maps(layout: Sequence[str], directions: Sequence[str], policies: Sequence[MapPolicy]) -> Figure:
    """Draws arrows and values. A world with a key gets a second map for the states that hold it."""
    shape = len(layout), len(layout[0])
    layers = len(policies[0].values) // (shape[0] * shape[1])
    across = 2 if shape[1] > 6 else 4
    width = 9.5 / across if len(policies) * layers > 1 else 6.0
    figure, axes = panels(len(policies) * layers, across, width, min(width * shape[0] / shape[1], 6) + 0.35)
    for index, each in enumerate(axes):
        policy, layer = policies[index // layers], index % layers
        values, greedy = policy.values.reshape(layers, *shape)[layer], policy.greedy.reshape(layers, *shape, -1)[layer]
        stands = greedy.any(axis=2)
        draw_shaded(each, layout, values, stands, shortened(policy.title, 32) + " (with key)" * layer)
        numbered = values.size <= MOST_CELLS_WITH_NUMBERS
        for row, column in np.argwhere(stands) if numbered else ():
            each.text(
                column, row + 0.44, f"{values[row, column]:.3g}", ha="center", va="bottom", size=6.5, in_layout=False
            )
        if values.size <= MOST_CELLS_WITH_ARROWS:
            rows, columns, actions = np.nonzero(greedy)
            down, right = np.array([MOVES[direction] for direction in directions])[actions].T
            reach = 0.28 if numbered else 0.42
            each.quiver(
                columns,
                rows - 0.12 * numbered,
                reach * right,
                reach * down,
                angles="xy",
                scale_units="xy",
                scale=1,
                units="xy",
                width=0.035,
                headwidth=4,
                headlength=4,
                headaxislength=3.6,
                minlength=2.5,
            )
    return figure


def draw_shaded(
    axes: Any, layout: Sequence[str], values: Floats, shaded: Flags, title: str, palette: str = "Blues"
) -> None:
    """Draws the map with some cells shaded by a value, darker for higher, and the special cells lettered."""
    image, symbols = cell_colours(layout) / 255, np.array([list(row) for row in layout])
    if shaded.any():
        level = (values[shaded] - values[shaded].min()) / (np.ptp(values[shaded]) or 1)
        image[shaded] = colormaps[palette](0.04 + 0.5 * level)[:, :3]
    axes.imshow(image, interpolation="nearest")
    axes.set(xticks=[], yticks=[], title=title)
    axes.spines[:].set_visible(True)
    for row, column in np.argwhere(~np.isin(symbols, [".", "#"])) if symbols.size <= MOST_CELLS_WITH_ARROWS else ():
        axes.text(column - 0.44, row - 0.44, symbols[row, column], va="top", size=7, weight="bold", in_layout=False)


def draw_beliefs(goal_axes: Any, hazard_axes: Any, layout: Sequence[str], goal: Floats, hazard: Floats) -> None:
    """Shades where the model put the goal and the danger, under the letters of the true map."""
    open_cells = np.array([list(row) for row in layout]) != "#"
    for axes, belief, title, palette in (
        (goal_axes, goal, "Believed goal", "Greens"),
        (hazard_axes, hazard, "Believed danger", "Reds"),
    ):
        values = belief.reshape(-1, *open_cells.shape).sum(axis=0)
        # A belief that hardly varies is drawn flat, and not stretched over the whole palette.
        flat = np.ptp(values) < 0.5 * values.min()
        draw_shaded(axes, layout, values * (not flat), open_cells, title + " (none)" * bool(flat), palette)


def save_solution(world: World, values: Floats, greedy: Flags, path: Path) -> None:
    """Saves a solution on the map or, without one, as a bar for each of the first states."""
    with drawing():
        if layout := world.phases[0].layout:
            figure = policy_maps(layout, world.directions, [MapPolicy(world.name, values, greedy)])
        else:
            states = np.flatnonzero(greedy.any(axis=1))[:MOST_BARS]
            figure, (axes,) = panels(1, 1, 7, 1 + 0.25 * len(states))
            bars = axes.barh(
                range(len(states)), values[states], tick_label=[shortened(world.briefing.states[s]) for s in states]
            )
            axes.bar_label(
                bars, [shortened(" or ".join(np.array(world.briefing.actions)[greedy[s]])) for s in states], padding=3
            )
            axes.set(xlabel="value", title=shortened(world.name), ylim=(len(states) - 0.5, -0.5))
            axes.margins(x=0.2)
        figure.savefig(path, dpi=DPI)
