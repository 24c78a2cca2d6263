"""Each method beside its own control, and beside the best agent without a model."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dynallm.report.measures import Series
from dynallm.report.statistics import chance_of_less, differ, median_interval


def with_controls(group: Sequence[Series]) -> Iterator[tuple[Series, Series]]:
    """Yields each method on one world whose control was run too, and that control."""
    controls = [each for each in group if each.is_control]
    for method in group if controls else ():
        if method.cell.definition.get("control") is False:
            wanted = {**method.cell.definition, "control": True}
            yield from ((method, each) for each in controls if each.cell.definition == wanted)


def comparison(group: Sequence[Series]) -> list[dict[str, Any]]:
    """Returns a row for each such method. A gain is the other's median steps over its own."""
    best = min((each for each in group if not each.model), key=lambda each: each.median_steps, default=None)
    return [
        {
            "world": method.cell.world,
            "method": method.agent,
            **_steps("steps", method),
            **_against("control", method, control),
            "best": best and best.agent,
            **_against("best", method, best),
            "tokens": method.cell.usage.tokens_used,
            "seconds": float(method.seconds[:, -1].sum()),
            "invalid": method.cell.usage.invalid,
        }
        for method, control in with_controls(group)
    ]


def _steps(key: str, series: Series | None) -> dict[str, Any]:
    steps = series.steps_to_solve() if series else None
    figures = [math.inf] * 3 if steps is None else [np.median(steps), *median_interval(steps)]
    median, *interval = (float(each) if each < math.inf else None for each in figures)
    return {key: median, f"{key}_interval": interval}


def _against(key: str, method: Series, other: Series | None) -> dict[str, Any]:
    gain = outcome = None
    if other:
        measure, within = "", min(method.steps[-1], other.steps[-1])
        own, theirs = method.steps_to_solve(within), other.steps_to_solve(within)
        if own is None or theirs is None or min(np.median(own), np.median(theirs)) == math.inf:
            own, theirs, measure = -method.returns[:, -1], -other.returns[:, -1], " on return"
        elif max(np.median(own), np.median(theirs)) < math.inf:
            gain = max(float(np.median(theirs)), 1) / max(float(np.median(own)), 1)
        outcome = ("wins" if chance_of_less(own, theirs) > 0.5 else "loses") + measure
        outcome = outcome if differ(own, theirs) else "within noise"
    return {**_steps(f"{key}_steps", other), f"{key}_gain": gain, f"against_{key}": outcome}
