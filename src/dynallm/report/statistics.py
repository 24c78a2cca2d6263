"""Intervals and tests. Returns are heavy-tailed and unsolved seeds are infinite, so nothing here assumes normality."""

import numpy as np
from scipy import stats

from dynallm.compiled import Floats

RESAMPLES = 1000
TAILS = (0.025, 0.975)
SIGNIFICANCE = 0.05


def mean_interval(samples: Floats) -> Floats:
    """Returns the lower and upper ends of the 95% bootstrap interval of the mean over the first axis."""
    random, count = np.random.default_rng(0), len(samples)
    # A resample's mean is a weighted one, which spares a copy of every curve for every resample.
    means = [
        np.bincount(random.integers(count, size=count), minlength=count) @ samples / count for _ in range(RESAMPLES)
    ]
    return np.asarray(np.quantile(means, TAILS, axis=0))


def median_interval(samples: Floats) -> Floats:
    """Returns a 95% interval of the median from order statistics, or the whole range for too few samples."""
    below = max(int(stats.binom.ppf(TAILS[0], len(samples), 0.5)) - 1, 0)
    return np.sort(samples)[[below, -1 - below]]


def differ(first: Floats, second: Floats) -> bool:
    """Says whether a two-sided Mann-Whitney test tells two samples apart."""
    ranks = stats.rankdata(np.concatenate([first, second]))
    return bool(np.ptp(ranks) and stats.mannwhitneyu(ranks[: len(first)], ranks[len(first) :]).pvalue < SIGNIFICANCE)


def chance_of_less(first: Floats, second: Floats) -> float:
    """Returns the chance that a draw from the first sample is below one from the second, with ties counted half."""
    ranks = stats.rankdata(np.concatenate([second, first]))[: len(second)]
    return float((ranks.mean() - (len(second) + 1) / 2) / len(first))
