"""A simulator as evidence: what it predicts, and the chances that fit the data best."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import betaln, expit

from dynallm.compiled import Floats, Ints, kernel
from dynallm.inference.counts import Counts, sums
from dynallm.inference.space import Space, numbered
from dynallm.mdp.paths import Paths

# A path that gets one variable wrong still says something about the others.
NEAR_MISS = 1e-4
# A chance that is not as written has a Beta prior worth this many draws, and this much of a uniform one.
GUESS_DRAWS, FLAT_DRAWS = 2.0, 0.5


@kernel
def _given(
    first: Ints,
    predicted: Ints,
    probability: Floats,
    values: Floats,
    pair: Ints,
    outcome: Ints,
    codes: Ints,
    miss: float,
    means: Floats,
    likelihood: Floats,
) -> None:
    for row in range(len(pair)):
        total = 0.0
        for path in range(first[pair[row]], first[pair[row] + 1]):
            weight = probability[path]
            for variable in range(codes.shape[1]):
                weight *= 1.0 if predicted[path, variable] == codes[outcome[row], variable] else miss
            total += weight
            for column in range(values.shape[1]):
                means[row, column] += weight * values[path, column]
        likelihood[row] = total
        for column in range(values.shape[1]):
            means[row, column] /= max(total, 1e-300)


class Program:
    """A simulator's paths, laid out for inference. All seeds share it.

    Args:
        paths: What it predicts.
        space: The world's variables.
        weights: From 0 to 1, how far to believe it about each part (the variables, the reward, the ending) and action.

    Attributes:
        arriving: For each next state, those of the reward's terms, and last the ending, that it alone decides. They
            hold wherever a step really leads, even if the program expected another state.
        on_the_way: For each path, the others.
    """

    def __init__(self, paths: Paths, space: Space, weights: Floats | None = None) -> None:
        self.weights = np.ones((space.codes.shape[1] + 2, space.actions)) if weights is None else weights
        self.paths, self.space = paths, space
        self.first, self.codes = paths.first.astype(np.int64), np.ascontiguousarray(paths.codes, np.int64)
        self.pair = np.repeat(np.arange(space.pairs), np.diff(self.first))
        self.action = self.pair % space.actions
        self.next_state = space.states_with(self.codes)
        self.as_written = paths.probabilities()
        self.draws = paths.draws.reshape(len(self.pair), 2 * len(paths.chances)).astype(float)
        self.terms = np.ascontiguousarray(paths.terms, float)
        self.signals = np.column_stack([self.terms.sum(axis=1), paths.terminated])
        parts = np.column_stack([self.terms, paths.terminated])
        self.arriving = np.column_stack([self._by_arrival(each) for each in parts.T])
        self.on_the_way = np.ascontiguousarray(parts * ~self.arriving.any(axis=0))
        self._pattern = numbered(self.draws @ _noise(self.draws.shape[1]))
        self._patterns = self.draws[np.unique(self._pattern, return_index=True)[1]]

    def _by_arrival(self, values: Floats) -> Floats:
        """Returns a value of the paths for each next state if that, and not the action, decides it. Otherwise zeros."""
        valid, states = self.next_state >= 0, len(self.space.codes)
        arriving, values = self.next_state[valid], values[valid]
        if _table(self.action[valid], values, self.space.actions) is not None:
            return np.zeros(states)
        if (by_state := _table(arriving, values, states)) is None:
            return np.zeros(states)
        reached = np.unique(arriving)
        tables = ((_table(each.group[reached], by_state[reached], each.size), each) for each in self.space.groupings)
        return next(table[each.group] for table, each in tables if table is not None)

    def alike(self, values: Floats | Ints) -> Ints:
        """Groups the pairs for which some value of the paths has the same distribution."""
        kinds = numbered(values)
        digest = sums(self.pair, self.as_written * _noise(int(kinds.max(initial=0)) + 1)[kinds], self.space.pairs)
        return numbered(digest.round(9))

    @cached_property
    def branches(self) -> Ints:
        """Groups each action's pairs by which variables can change, which terms are paid, and whether it can end."""
        changed = self.codes != self.space.codes[self.pair // self.space.actions]
        marks = np.column_stack([changed, self.terms != 0, self.paths.terminated]).T
        possible = np.column_stack([sums(self.pair, each, self.space.pairs) > 0 for each in marks])
        action = np.arange(self.space.pairs) % self.space.actions
        return numbered(numbered(possible @ _noise(len(marks))) * self.space.actions + action)

    @cached_property
    def mean_terms(self) -> Floats:
        """For each term of the reward (row), its mean in each pair, as written."""
        means = [sums(self.pair, self.as_written * term, self.space.pairs) for term in self.terms.T]
        return np.reshape(means, (-1, self.space.pairs))

    @cached_property
    def effects(self) -> sparse.csr_array:
        """Pairs by the values of all variables: the chance, as written, that a variable changes to that value."""
        path, variable = np.nonzero(
            (self.codes != self.space.codes[self.pair // self.space.actions]) & (self.codes >= 0)
        )
        first = np.cumsum([0, *(len(each.values) for each in self.space.briefing.variables)])
        at = self.pair[path], first[variable] + self.codes[path, variable]
        return sparse.csr_array((self.as_written[path], at), (self.space.pairs, first[-1]))

    @cached_property
    def summed(self) -> list[Floats]:
        """`on_the_way` and `arriving`, with the terms added up."""
        return [np.column_stack([each[:, :-1].sum(axis=1), each[:, -1]]) for each in (self.on_the_way, self.arriving)]

    def given(
        self, probability: Floats, values: Floats, pair: Ints, next_state: Ints, miss: float = NEAR_MISS
    ) -> tuple[Floats, Floats]:
        """Returns the mean of the paths' values given each outcome, and that outcome's probability."""
        means, likelihood = np.zeros((len(pair), values.shape[1])), np.empty(len(pair))
        _given(self.first, self.codes, probability, values, pair, next_state, self.space.codes, miss, means, likelihood)
        return means, likelihood

    def fit(self, counts: Counts, rounds: int = 1) -> Fit:
        """Fits the chances by expectation-maximisation. Each is, at even odds, as written or merely a guess."""
        written = self.paths.chances.clip(1e-6, 1 - 1e-6)
        chances, probability = self.paths.chances, self.as_written
        prior = GUESS_DRAWS * np.column_stack([written, 1 - written]) + FLAT_DRAWS
        for _ in range(rounds if len(written) and len(counts.pair) else 0):
            after, before = (
                self.given(probability, self.draws, counts.pair, counts.next_state, miss)[0].reshape(
                    -1, len(written), 2
                )
                for miss in (NEAR_MISS, 1.0)
            )
            # A draw that leaves no trace in the next state would only echo the present estimate.
            telling = np.abs(after - before).sum(axis=2) > 1e-6
            drawn = np.einsum("rc,rck->ck", counts.times[:, None] * telling, after)
            total = prior + drawn
            as_written = expit(
                drawn[:, 0] * np.log(written) + drawn[:, 1] * np.log1p(-written) - betaln(*total.T) + betaln(*prior.T)
            )
            chances = as_written * written + (1 - as_written) * total[:, 0] / total.sum(axis=1)
            logs = np.log(np.column_stack([chances, 1 - chances])).ravel()
            probability = self.paths.weight * np.exp(self._patterns @ logs)[self._pattern]
        return Fit(self, chances, probability)


class Fit(NamedTuple):
    """A program, its fitted chances, and the probability of each path under them."""

    program: Program
    chances: Floats
    probability: Floats

    def given(self, values: Floats, pair: Ints, next_state: Ints) -> tuple[Floats, Floats]:
        """Returns the mean of the paths' values given each outcome, and that outcome's probability."""
        return self.program.given(self.probability, values, pair, next_state)

    def parts(self, pair: Ints, next_state: Ints) -> Floats:
        """Returns the expected value of each term of the reward, and last of the ending, given each outcome."""
        return np.asarray(self.given(self.program.on_the_way, pair, next_state)[0] + self.program.arriving[next_state])

    def signals(self, pair: Ints, next_state: Ints) -> tuple[Floats, Floats]:
        """Returns the expected reward and ending given each outcome, and that outcome's probability."""
        on_the_way, arriving = self.program.summed
        means, likelihood = self.given(on_the_way, pair, next_state)
        return means + arriving[next_state], likelihood

    def rewards(self, factors: Floats, pair: Ints, next_state: Ints) -> Floats:
        """Returns the expected reward given each outcome, with a factor for each action (row) on each term."""
        program = self.program
        own = np.take_along_axis(program.on_the_way[:, :-1] @ factors.T, program.action[:, None], axis=1)
        arriving = (program.arriving[:, :-1] @ factors.T)[next_state, pair % len(factors)]
        return np.asarray(self.given(own, pair, next_state)[0][:, 0] + arriving)


def _table(keys: Ints, values: Floats, size: int) -> Floats | None:
    """Returns the value that goes with each key, and 0 for one that is absent. Returns None if a key has two."""
    table = np.zeros(size)
    table[keys] = values
    return table if (table[keys] == values).all() else None


def _noise(size: int) -> Floats:
    """Numbers with no pattern, so that different sums of them differ."""
    return np.random.default_rng(0).random(size)
