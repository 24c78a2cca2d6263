"""Sparse Markov decision processes: building them, evaluating policies and solving them exactly."""

from dynallm.mdp.builders import from_arrays, from_gymnasium, from_quantecon, from_toolbox
from dynallm.mdp.distribution import Distribution
from dynallm.mdp.evaluation import (
    action_values,
    evaluate,
    expected_reward,
    return_variance,
    state_values,
    transition_matrix,
)
from dynallm.mdp.model import MDP
from dynallm.mdp.policy import Policy
from dynallm.mdp.solvers import Solution, solve
from dynallm.mdp.table import from_csv
from dynallm.mdp.trajectories import discounted_return, trajectory

__all__ = [
    "MDP",
    "Distribution",
    "Policy",
    "Solution",
    "action_values",
    "discounted_return",
    "evaluate",
    "expected_reward",
    "from_arrays",
    "from_csv",
    "from_gymnasium",
    "from_quantecon",
    "from_toolbox",
    "return_variance",
    "solve",
    "state_values",
    "trajectory",
    "transition_matrix",
]
