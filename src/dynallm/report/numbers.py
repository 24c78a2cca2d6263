"""How numbers are written in tables."""

import math


def number_text(value: float | None) -> str:
    """Writes a number for a table: three or four digits, and a dash for one that is unknown or infinite."""
    if value is None or not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}" if abs(value) >= 1 else f"{value:.3g}"
