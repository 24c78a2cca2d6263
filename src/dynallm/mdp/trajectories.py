"""Sampled trajectories and their returns."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dynallm.mdp import sampling
from dynallm.mdp.evaluation import PolicyLike, policy_matrix
from dynallm.mdp.model import MDP


class Step(NamedTuple):
    """One transition, in labels."""

    state: str
    action: str
    reward: float
    next_state: str


def trajectory(
    mdp: MDP, policy: PolicyLike, steps: int, *, start: str | int | None = None, seed: int = 0
) -> list[Step]:
    """Follows a policy until the episode ends, for at most `steps` steps."""
    matrix, random = policy_matrix(mdp, policy), np.random.default_rng(seed)
    state = sampling.start_state(mdp.table, random.random()) if start is None else mdp.state_index(start)
    path: list[Step] = []
    ended = not mdp.allowed[state].any()
    while not ended and len(path) < steps:
        action = int(random.choice(len(mdp.actions), p=matrix[state]))
        following, reward, ended = sampling.step(mdp.table, state, action, random.random())
        path.append(Step(mdp.states[state], mdp.actions[action], reward, mdp.states[following]))
        state = following
    return path


def discounted_return(rewards: Iterable[float | Step], gamma: float) -> float:
    """Returns r1 + gamma r2 + gamma^2 r3 + ..., of rewards or of a trajectory."""
    return sum((gamma**t * (each.reward if isinstance(each, Step) else each) for t, each in enumerate(rewards)), 0.0)
