"""The look of all figures, and how they are saved."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# Okabe and Ito's colours, which most colour-blind readers can tell apart, and three more.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F", "#8C564B", "#6A3D9A", "#A6A600")
STYLE: Any = {
    "text.parse_math": False,  # A name with dollar signs in it stays text.
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}
DPI = 110


@contextmanager
def drawing() -> Iterator[None]:
    """Applies the style without touching the user's own Matplotlib settings."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panels(count: int, across: int, width: float, height: float) -> tuple[Figure, list[Any]]:
    """Returns a figure and its axes, each of the given size in inches."""
    across = min(across, count)
    down = -(-count // across)
    figure = Figure((across * width, down * height), layout="constrained")
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(count)]


def shortened(label: str, most: int = 44) -> str:
    """Cuts the middle out of a label that would not fit."""
    return label if len(label) <= most else f"{label[: most // 2 - 1]}…{label[-most // 2 :]}"


def data_url(figure: Figure, png: Path | None = None) -> str:
    """Returns a figure as a PNG in a data URL, and also writes it to `png`."""
    buffer = io.BytesIO()
    with drawing():
        figure.savefig(buffer, format="png", dpi=DPI)
    if png:
        png.write_bytes(buffer.getvalue())
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def save(figure: Figure, stem: Path) -> str:
    """Writes a PNG and a PDF, and returns the PNG as a data URL."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    url = data_url(figure, stem.with_name(f"{stem.name}.png"))
    figure.set_layout_engine("none")  # The layout is settled, and working it out is most of the cost.
    figure.savefig(stem.with_name(f"{stem.name}.pdf"))
    return url
