"""Discrete Gymnasium spaces as indices."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
from gymnasium import Env, Space, spaces

from dynallm.compiled import Ints
from dynallm.errors import UserError


class Indexing:
    """Numbers the members of a Discrete, MultiDiscrete or Tuple-of-Discrete space, the last part running fastest."""

    def __init__(self, space: Space[Any], what: str) -> None:
        self.scalar = isinstance(space, spaces.Discrete)
        if isinstance(space, spaces.MultiDiscrete):
            parts = list(zip(space.start.ravel(), space.nvec.ravel(), strict=True))
        else:
            members: Any = space.spaces if isinstance(space, spaces.Tuple) else [space]
            if not all(isinstance(member, spaces.Discrete) for member in members):
                raise UserError(
                    f"Its {what} space is {space}, but dynallm needs discrete {what}s: Discrete, MultiDiscrete or a "
                    "Tuple of Discrete. Wrap the environment so that it bins continuous values."
                )
            parts = [(member.start, member.n) for member in members]
        self._space = space
        self._ranges = [range(int(start), int(start + size)) for start, size in parts]
        self.size = math.prod(len(values) for values in self._ranges)

    def keys(self) -> Iterator[Any]:
        """Yields the members in order, as integers or tuples."""
        return iter(self._ranges[0] if self.scalar else product(*self._ranges))

    def members(self) -> list[Any]:
        """Returns the members in order, in the type that the space uses."""
        if isinstance(self._space, spaces.MultiDiscrete):
            return [np.array(key, self._space.dtype).reshape(self._space.shape) for key in self.keys()]
        return list(self.keys())

    def labels(self) -> list[str]:
        """Returns a label for each member."""
        return [str(key).replace(" ", "") for key in self.keys()]

    def features(self) -> Ints:
        """Returns each member's parts, counted from 0."""
        return np.indices([len(values) for values in self._ranges], np.int32).reshape(-1, self.size).T.copy()

    def encoder(self) -> Callable[[Any], int]:
        """Returns the function from a member to its index. It raises KeyError for anything else."""
        indices = {key: index for index, key in enumerate(self.keys())}
        if isinstance(self._space, spaces.MultiDiscrete):
            return lambda member: indices[tuple(np.asarray(member).ravel().tolist())]
        return (lambda member: indices[int(member)]) if self.scalar else (lambda member: indices[tuple(member)])


class IndexedEnv:
    """A Gymnasium environment as a `Simulator`."""

    def __init__(self, env: Env[Any, Any], encode: Callable[[Any], int], actions: list[Any]) -> None:
        self._env, self._encode, self._actions = env, encode, actions

    def reset(self, seed: int | None = None) -> tuple[int, Any]:
        """Starts an episode."""
        observation, info = self._env.reset(seed=seed)
        try:
            return self._encode(observation), info.get("action_mask")
        except KeyError:
            raise self._outside(observation) from None

    def step(self, action: int) -> tuple[int, float, bool, bool, Any]:
        """Takes one action."""
        observation, reward, terminated, truncated, info = self._env.step(self._actions[action])
        try:
            return self._encode(observation), float(reward), terminated, truncated, info.get("action_mask")
        except KeyError:
            raise self._outside(observation) from None

    def close(self) -> None:
        """Closes the environment."""
        self._env.close()

    def _outside(self, observation: Any) -> UserError:
        return UserError(f"The environment returned {observation!r}, which is not in {self._env.observation_space}.")
