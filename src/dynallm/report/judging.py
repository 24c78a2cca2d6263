"""The one place that decides whether an agent beats another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from dynallm.compiled import Floats
from dynallm.report.measures import Series
from dynallm.report.statistics import SIGNIFICANCE, chance_of_less, holm_level, least_p_value, p_value

# Figures that agree to this many digits differ only by the order in which they were added up.
DIGITS = 11


class Outcome(StrEnum):
    """What a comparison shows of its first agent."""

    WINS = "wins"
    LOSES = "loses"
    TIE = "within noise"
    MIXED = "mixed"
    TOO_FEW = "too few seeds"
    CANNOT_TELL = "cannot tell"


class Measure(StrEnum):
    """What is compared, seed by seed."""

    STEPS = "steps to solve"
    RETURN = "return"
    EPISODES = "episode return"
    REWARD = "online return"


@dataclass(frozen=True, eq=False)
class Contrast:
    """Two agents' figures on one measure, taken alike up to `step`. There are none if they share no measure."""

    first: Series
    second: Series
    measure: Measure
    step: int
    own: Floats
    other: Floats

    @classmethod
    def of(cls, first: Series, second: Series) -> Contrast:
        """Takes the first measure that both agents have, on the coarser of their schedules, as far as both ran."""
        both, within = (first, second), min(first.steps[-1], second.steps[-1])
        grid = min((each.steps[each.steps <= within] for each in both), key=lambda steps: (len(steps), steps.tolist()))
        step = int(grid[-1])
        if step and not (first.is_online or second.is_online):
            own, other = first.steps_to_solve(grid), second.steps_to_solve(grid)
            if own is not None and other is not None and min(np.median(own), np.median(other)) < math.inf:
                return cls(first, second, Measure.STEPS, step, own, other)
            return cls(first, second, Measure.RETURN, step, *_rounded([each.returns_at(grid)[:, -1] for each in both]))
        if step and first.is_online and second.is_online:
            means = [each.mean_returns(grid) for each in both]
            if np.isfinite(np.concatenate(means)).all():
                return cls(first, second, Measure.EPISODES, step, *_rounded(means))
        if first.length == second.length:
            return cls(first, second, Measure.REWARD, first.length, *_rounded([each.online_returns for each in both]))
        return cls(first, second, Measure.REWARD, step, np.empty(0), np.empty(0))

    @property
    def medians(self) -> tuple[float, float]:
        """The first agent's median, and the second's."""
        return float(np.median(self.own)), float(np.median(self.other))

    @cached_property
    def ahead(self) -> float:
        """The share of all pairs of seeds in which the first agent is the better, with ties counted half."""
        less = float(chance_of_less(self.own, self.other))
        return less if self.measure is Measure.STEPS else 1 - less

    @property
    def gain(self) -> float | None:
        """The second agent's median steps over the first's, where both solved the world."""
        if self.measure is not Measure.STEPS or max(self.medians) == math.inf:
            return None
        return max(self.medians[1], 1) / max(self.medians[0], 1)


@dataclass(frozen=True)
class Judgement:
    """A comparison, and what it shows."""

    contrast: Contrast
    outcome: Outcome


def judge(pairs: Sequence[tuple[Series, Series]], family: int = 0) -> list[Judgement]:
    """Decides some comparisons together, by Mann-Whitney tests with Holm's correction.

    Args:
        pairs: The agents to compare, each pair on one world.
        family: The number of pairs from which these were picked, if that was done after seeing the results.
    """
    contrasts = [Contrast.of(*pair) for pair in pairs]
    tests = {each: p_value(each.own, each.other) for each in contrasts if not _untestable(each, SIGNIFICANCE)}
    # A test that cannot succeed makes no false claim, so the others need not pay for it.
    level = holm_level(list(tests.values()), family - (len(contrasts) - len(tests)))
    return [
        Judgement(each, _untestable(each, level) or (_direction(each) if tests[each] < level else Outcome.TIE))
        for each in contrasts
    ]


def _untestable(contrast: Contrast, level: float) -> Outcome | None:
    sizes = len(contrast.own), len(contrast.other)
    if not all(sizes):
        return Outcome.CANNOT_TELL
    if min(sizes) > 1 and len(np.union1d(contrast.own, contrast.other)) == 1:
        return Outcome.CANNOT_TELL
    return Outcome.TOO_FEW if min(sizes) == 1 or least_p_value(*sizes) >= level else None


def _direction(contrast: Contrast) -> Outcome:
    """The test looks at all the ranks, and the tables show medians. Where the two disagree, neither agent wins."""
    own, other = contrast.medians
    better = contrast.ahead > 0.5
    if own != other and better != ((own < other) == (contrast.measure is Measure.STEPS)):
        return Outcome.MIXED
    return Outcome.WINS if better else Outcome.LOSES


def _rounded(samples: list[Floats]) -> tuple[Floats, Floats]:
    own, other = (np.array([float(f"{value:.{DIGITS}g}") for value in each]) for each in samples)
    return own, other
