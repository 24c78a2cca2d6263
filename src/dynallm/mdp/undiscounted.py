"""What gamma 1 needs: a well-posed form of the problem, and an error bound that does not divide by 1 - gamma."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from dynallm.compiled import Flags, Floats, Ints
from dynallm.errors import UserError
from dynallm.mdp.bounds import Rounding
from dynallm.mdp.choices import Choices
from dynallm.mdp.graph import end_components, predecessors_of, routes_to


class NeverEndsError(UserError):
    """At gamma 1, a state's return has no finite value."""

    def __init__(self, state: str, why: str) -> None:
        super().__init__(
            f"State {state!r} never ends: {why}, so at gamma 1 its return has no finite value. "
            "Use a gamma below 1 or a horizon, or give the state a way to end."
        )


class ShortestPathProblem:
    """A problem at gamma 1 as a stochastic shortest path problem (Bertsekas and Tsitsiklis 1991).

    Each set of states among which the agent can move for ever with no reward becomes one state, which may stop with
    nothing. After that every state must be able to end, and going on for ever must lose.

    Attributes:
        choices: The merged problem. States keep their numbers; all of a set but one are left without choices.
        predecessors: Those of the merged problem.
        proper: A choice for each state under which every episode ends.
    """

    def __init__(self, original: Choices, labels: Sequence[str]) -> None:
        self.labels = labels
        self.choices, self.predecessors = original, predecessors_of(original)
        self._original_predecessors = self.predecessors
        self._free, component = end_components(original, original.reward == 0, self.predecessors)
        self._leader = np.unique(component, return_index=True)[1][component]
        if self._free.any():
            self._merge(original)
        self.proper = self.require_ending(
            self.choices.usable(), "no actions that may be taken lead from it to an ending"
        )

    def _merge(self, original: Choices) -> None:
        owners = self.predecessors.owner
        kept = np.flatnonzero(original.usable() & ~self._free)
        stops = np.unique(self._leader[owners[self._free]])
        owner = np.concatenate([self._leader[owners[kept]], stops])
        order = np.argsort(owner, kind="stable")
        matrix = sparse.vstack([original.matrix()[kept], sparse.csr_array((len(stops), original.states))], "csr")[order]
        matrix.indices = self._leader[matrix.indices]
        self._origin = np.concatenate([kept, np.full(len(stops), -1)])[order]
        self.choices = Choices.from_matrix(
            np.searchsorted(owner[order], np.arange(original.states + 1)),
            matrix,
            np.where(self._origin < 0, 0.0, original.reward[self._origin]),
            np.where(self._origin < 0, 1.0, original.ending[self._origin]),
        )
        self.predecessors = predecessors_of(self.choices)

    def require_ending(self, usable: Flags, why: str) -> Ints:
        """Returns a usable choice for each state under which all episodes end, or names a state where none does."""
        routes = routes_to(usable & (self.choices.ending > 0), usable, self.predecessors)
        owners = self.predecessors.owner[usable]
        if (stuck := owners[routes.distance[owners] < 0]).size:
            raise NeverEndsError(self.labels[stuck[0]], why)
        return routes.choice

    def may_gain_for_ever(self) -> bool:
        """Says whether some loop holds a positive reward. Only policy iteration can tell if that loop gains."""
        gains = (self.choices.reward > 0) & (self.choices.ending == 0)
        return bool(
            gains.any() and (end_components(self.choices, self.choices.usable(), self.predecessors)[0] & gains).any()
        )

    def advantages(self, values: Floats) -> Floats:
        """Returns q - v for each choice."""
        gap: Floats = self.choices.reward + self.choices.matrix() @ values - values[self.predecessors.owner]
        return gap

    def error_bound(
        self, values: Floats, improved: Floats, longest: Callable[[Choices], Floats]
    ) -> tuple[float, float]:
        """Returns a bound on the error of the values, and the part of it that is due to rounding.

        Let w fall by at least d in expectation under each nearly greedy choice, and let e bound the residual. Then
        v - w e / d is below the greedy policy's value, and v + w e / d is above the optimum once no other choice
        improves on it.
        """
        choices, owner = self.choices, self.predecessors.owner
        noise = Rounding(choices)(values)
        residual = float(np.abs(improved - values).max()) + noise
        advantage = self.advantages(values) + noise
        near = advantage >= -2 * residual
        while True:
            looping = end_components(choices, near, self.predecessors)[0]
            if looping.any():
                if residual > 100 * noise:
                    return np.inf, 0.0
                raise NeverEndsError(self.labels[owner[looping.argmax()]], "it lies on a loop whose rewards cancel out")
            steps = longest(choices._replace(reward=np.where(near, 1.0, -np.inf)))
            fall = steps[owner] - choices.matrix() @ steps
            scale = residual / fall[near].min()
            overlooked = ~near & (advantage > scale * fall)
            if not overlooked.any():
                return float(scale * steps.max()), float(scale * steps.max() * noise / (residual or 1))
            near |= overlooked

    def restore(self, values: Floats, chosen: Ints) -> tuple[Floats, Ints]:
        """Maps values and choices back. Within a merged set, the policy walks to the state that holds the best exit."""
        if not self._free.any():
            return values, chosen
        exits = np.zeros_like(self._free)
        origins = self._origin[chosen[chosen >= 0]]
        exits[origins[origins >= 0]] = True
        policy = routes_to(exits, self._free, self._original_predecessors).choice
        staying = np.flatnonzero(self._free & (policy[self._original_predecessors.owner] < 0))
        policy[self._original_predecessors.owner[staying]] = staying
        return values[self._leader], policy
