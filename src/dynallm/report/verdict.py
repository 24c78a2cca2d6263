"""What the runs on one world show, in plain words."""

import math
from collections.abc import Sequence

import numpy as np

from dynallm.report.comparison import comparison, with_controls
from dynallm.report.measures import Series
from dynallm.report.statistics import chance_of_less, differ

MOST_COMPARISONS, MOST_CONTROLS_NAMED = 6, 4
# Each agent adds one thing to the one before it.
LADDER = (
    ("planning", "dyna-q", "planner"),
    ("generalisation", "planner", "planner-offset"),
    ("language", "planner-offset", "dyna-trust"),
)


def ranked(group: Sequence[Series]) -> list[Series]:
    """Sorts by steps to solve, and then by the final return."""
    return sorted(group, key=lambda series: (series.median_steps, -series.returns[:, -1].mean()))


def verdict(group: Sequence[Series]) -> list[str]:
    """Compares each agent with a model to the best without one or, lacking either kind, the best to the rest."""
    few = [each.agent for each in group if len(each.seeds) < 2]
    if 0 < len(few) < len(group):
        others = [each for each in group if each.agent not in few]
        return [*verdict(others), f"One seed is too few to compare: {', '.join(few)}."]
    controlled = [compare(method, control) for method, control in with_controls(group)]
    if len(controlled) > MOST_CONTROLS_NAMED:
        outcomes = [row["against_control"] for row in comparison(group)]
        won, lost = outcomes.count("wins"), outcomes.count("loses")
        controlled = [f"Of {len(outcomes)} methods, {won} needed fewer steps than their own control, and {lost} more."]
    order = ranked([each for each in group if not each.is_control] or group)
    plain, helped = [each for each in order if not each.model], [each for each in order if each.model]
    best = order[0]
    if not best.view.phases:
        lines = [f"The optimum is unknown, because this world has no exact table. {best.agent} ended highest."]
    elif best.median_steps < math.inf:
        lines = [f"{best.agent} solved this world soonest: in a median of {best.median_steps:,.0f} steps."]
    else:
        lines = ["No agent solved this world in most of its runs. More steps may change that."]
    if not (plain and helped):
        lines += [compare(best, other) for other in order[1 : 1 + MOST_COMPARISONS]]
        return lines + controlled
    lines.append(f"The best agent here without a model is {plain[0].agent}.")
    lines += [compare(each, plain[0]) for each in helped[:MOST_COMPARISONS]]
    by_name = {each.agent: each for each in plain}
    if (dyna_q := by_name.get("dyna-q")) and dyna_q is not plain[0]:
        lines += [compare(each, dyna_q) for each in helped[:MOST_COMPARISONS]]
    if not any(each.cell.definition["agent"].startswith("planner") for each in plain):
        lines.append("Neither planner was run, and they are usually the strongest agents without a model.")
    return lines + controlled


def compare(first: Series, second: Series) -> str:
    """Compares two agents over the steps that both took: by steps to solve or, if neither solved, by return."""
    shared = int(np.intersect1d(first.steps, second.steps)[-1])
    within = min(first.steps[-1], second.steps[-1])
    own, other = first.steps_to_solve(within), second.steps_to_solve(within)
    if own is not None and other is not None and min(medians := (np.median(own), np.median(other))) < math.inf:
        shown = [f"{median:,.0f}" if median < math.inf else f"more than {within:,}" for median in medians]
        figures = f"a median of {shown[0]} steps to solve against {shown[1]}"
        if not differ(own, other):
            return f"The difference between {first.agent} and {second.agent} is within noise: {figures}."
        sooner = chance_of_less(own, other) > 0.5
        ratio = max(medians) / min(medians) if min(medians) > 0 and max(medians) < math.inf else 1.0
        size = f"{ratio:.1f} times " if ratio >= 1.05 and sooner == (medians[0] < medians[1]) else ""
        return f"{first.agent} needed {size}{'fewer' if sooner else 'more'} steps than {second.agent}: {figures}."
    own, other = (each.returns[:, np.searchsorted(each.steps, shared)] for each in (first, second))
    figures = f"a median return of {np.median(own):,.4g} against {np.median(other):,.4g} after {shared:,} steps"
    if not differ(own, other):
        return f"The difference between {first.agent} and {second.agent} is within noise: {figures}."
    return (
        f"{first.agent} did {'worse' if chance_of_less(own, other) > 0.5 else 'better'} than {second.agent}: {figures}."
    )


def gain_by_part(group: Sequence[Series]) -> list[tuple[str, str]]:
    """Splits the gain of `dyna-trust` over Dyna-Q into its parts, as far as the agents between them were run."""
    by_name = {each.agent: each for each in group}
    parts = [
        (part, compare(by_name[after], by_name[before]))
        for part, before, after in LADDER
        if {before, after} <= set(by_name)
    ]
    return parts if "dyna-trust" in by_name else []
