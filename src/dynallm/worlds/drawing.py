"""How a map looks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→", "stay": "○"}
COLOURS = {
    ".": (245, 245, 240),
    "#": (70, 70, 78),
    "S": (205, 225, 245),
    "G": (60, 170, 110),
    "C": (205, 80, 60),
    "H": (140, 60, 50),
    "X": (240, 175, 70),
    "T": (120, 205, 215),
    "K": (240, 215, 70),
    "D": (150, 110, 70),
}
AGENT_COLOUR = (30, 80, 190)


def as_text(layout: Sequence[str], agent: tuple[int, int]) -> str:
    """Returns the map with @ on the agent's cell."""
    rows = [list(row) for row in layout]
    rows[agent[0]][agent[1]] = "@"
    return "".join("".join(row) + "\n" for row in rows)


def cell_colours(layout: Sequence[str]) -> NDArray[np.uint8]:
    """Returns an image of the map with one pixel a cell."""
    palette = np.zeros((128, 3), np.uint8)
    palette[[ord(symbol) for symbol in COLOURS]] = list(COLOURS.values())
    return palette[np.frombuffer("".join(layout).encode(), np.uint8).reshape(len(layout), -1)]


def as_image(layout: Sequence[str], agent: tuple[int, int]) -> NDArray[np.uint8]:
    """Returns an RGB image of the map with a square on the agent's cell."""
    size = int(np.clip(640 // max(len(layout), len(layout[0])), 1, 48))
    image = cell_colours(layout).repeat(size, axis=0).repeat(size, axis=1)
    top, left, margin = agent[0] * size, agent[1] * size, size // 4
    image[top + margin : top + size - margin, left + margin : left + size - margin] = AGENT_COLOUR
    return image
