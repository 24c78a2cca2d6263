"""A joint distribution of a few discrete random variables."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dynallm.compiled import Floats
from dynallm.errors import UserError, suggestion

SUM_TOLERANCE = 1e-6
Values = tuple[Any, ...]


class Distribution:
    """A joint probability mass function over named variables.

    Args:
        variables: The variables' names.
        masses: Each tuple of values with its probability. Repeated tuples add up.

    Example:
        >>> die = Distribution.uniform("X", range(1, 7)).derive(Y=lambda X: int(X % 2 == 0))
        >>> round(die.given(Y=1).expectation("X"), 9)
        4.0
    """

    def __init__(
        self, variables: Sequence[str], masses: Mapping[Values, float] | Iterable[tuple[Values, float]]
    ) -> None:
        self.variables = tuple(variables)
        merged: dict[Values, float] = defaultdict(float)
        for values, mass in masses.items() if isinstance(masses, Mapping) else masses:
            if not isinstance(values, tuple) or len(values) != len(self.variables) or not mass >= 0:
                raise UserError(f"{values!r} needs a tuple of values for {self.variables} and a probability from 0 up.")
            merged[values] += float(mass)
        if abs(sum(merged.values()) - 1) > SUM_TOLERANCE:
            raise UserError(f"The probabilities sum to {sum(merged.values()):.7g}, not 1.")
        self.masses = {values: mass for values, mass in merged.items() if mass}

    def __repr__(self) -> str:
        return f"Distribution({self.variables}, {self.masses})"

    @classmethod
    def uniform(cls, variable: str, values: Iterable[Any]) -> Distribution:
        """Returns one variable whose values are equally likely."""
        listed = list(values)
        return cls((variable,), [((value,), 1 / len(listed)) for value in listed])

    def derive(self, **functions: Callable[..., Any]) -> Distribution:
        """Adds variables. Each function is called with the values of the present variables, in order."""
        return Distribution(
            (*self.variables, *functions),
            [((*values, *(f(*values) for f in functions.values())), mass) for values, mass in self.masses.items()],
        )

    def marginal(self, *variables: str) -> Distribution:
        """Sums out all other variables."""
        return Distribution(variables, self._project(variables))

    def probability(self, **values: Any) -> float:
        """Returns the probability that the named variables take these values."""
        return sum((mass for key, mass in self._project(values) if key == tuple(values.values())), 0.0)

    def given(self, **values: Any) -> Distribution:
        """Returns the distribution conditional on these values."""
        total = self.probability(**values)
        if not total:
            raise UserError(f"Cannot condition on {values}: its probability is 0.")
        rows = zip(self.masses, self._project(values), strict=True)
        return Distribution(
            self.variables, [(row, mass / total) for row, (key, mass) in rows if key == tuple(values.values())]
        )

    def independent(self, first: str, second: str, given: Sequence[str] = ()) -> bool:
        """Says whether two variables are independent, conditional on each value of the `given` ones."""
        names = (given,) if isinstance(given, str) else given
        for condition in self.marginal(*names).masses:
            part = self.given(**dict(zip(names, condition, strict=True)))
            joint = part.marginal(first, second).masses
            if not all(
                math.isclose(joint.get(a + b, 0.0), p * q, rel_tol=1e-9)
                for a, p in part.marginal(first).masses.items()
                for b, q in part.marginal(second).masses.items()
            ):
                return False
        return True

    def expectation(self, variable: str) -> float:
        """Returns E[variable]."""
        return math.fsum(value * mass for (value,), mass in self._project([variable]))

    def covariance(self, first: str, second: str) -> float:
        """Returns E[(first - E first)(second - E second)]."""
        mean_a, mean_b = self.expectation(first), self.expectation(second)
        return math.fsum((a - mean_a) * (b - mean_b) * mass for (a, b), mass in self._project([first, second]))

    def variance(self, variable: str) -> float:
        """Returns the covariance of a variable with itself."""
        return self.covariance(variable, variable)

    def covariance_matrix(self, *variables: str) -> Floats:
        """Returns the covariances of the named variables, or of all."""
        names = variables or self.variables
        return np.array([[self.covariance(a, b) for b in names] for a in names])

    def _project(self, variables: Iterable[str]) -> list[tuple[Values, float]]:
        for name in variables:
            if name not in self.variables:
                raise UserError(f"There is no variable {name!r}. {suggestion(name, self.variables)}")
        columns = [self.variables.index(name) for name in variables]
        return [(tuple(values[column] for column in columns), mass) for values, mass in self.masses.items()]
