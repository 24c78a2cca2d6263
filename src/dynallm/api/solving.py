"""`dynallm.solve`."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dynallm import mdp
from dynallm.api.files import check_output
from dynallm.compiled import Floats
from dynallm.errors import UserError
from dynallm.files.writing import write_sheet
from dynallm.mdp.evaluation import PolicyLike, policy_matrix
from dynallm.mdp.frequencies import Evidence
from dynallm.mdp.solvers import TOLERANCE, Method
from dynallm.worlds import World, WorldLike, WorldOptions, load_world
from dynallm.worlds.audit import checked_table

HEADER = ("state", "value", "action", "probability")
FIGURE_TYPES = (".png", ".pdf", ".svg")


@dataclass(frozen=True, eq=False)
class Solved:
    """A world's exact values. Cells that nobody can stand on, such as walls, are left out of `values` and `policy`.

    Attributes:
        world: The world.
        solution: The values and actions as arrays, with their error bound.
        matrix: The probability of each action in each state.
        seconds: The time that solving took, without reading the world.
    """

    world: World
    solution: mdp.Solution
    matrix: Floats
    seconds: float

    @property
    def start_value(self) -> float:
        """The value of the start."""
        return self.solution.start_value

    @property
    def environment_steps(self) -> int:
        """The steps taken to check a table that an environment claims."""
        return self.world.claim.audit_steps if self.world.claim else 0

    @property
    def error_bound(self) -> float:
        """No value is further than this from the table's. It says nothing of the process behind a log."""
        return self.solution.error_bound

    @property
    def evidence(self) -> Evidence | None:
        """What the values rest on, if the world is a log and they are therefore estimates."""
        return self.world.phases[0].mdp.evidence

    @cached_property
    def values(self) -> dict[str, float]:
        """The value of each state, by label."""
        table, labels = self.world.phases[0].mdp.table, self.world.briefing.states
        real = table.allowed.sum(axis=1) > 0
        real[table.next_state] = True
        return {
            labels[state]: value
            for state, value in zip(np.flatnonzero(real).tolist(), self.solution.values[real].tolist(), strict=True)
        }

    @cached_property
    def policy(self) -> dict[str, str]:
        """The best action, or an evaluated policy's likeliest, in each state that has any."""
        briefing, actions = self.world.briefing, self.solution.policy.tolist()
        return {
            state: briefing.actions[action]
            for state, action in zip(briefing.states, actions, strict=True)
            if action >= 0
        }


def solve(
    world: WorldLike,
    *,
    gamma: float | None = None,
    horizon: int | None = None,
    policy: Path | PolicyLike | None = None,
    method: Method = "auto",
    tolerance: float = TOLERANCE,
    set: Mapping[str, Any] | None = None,
    csv: str | Path | None = None,
    figure: str | Path | None = None,
) -> Solved:
    """Solves a world exactly, or evaluates a policy on it. A world that changes is solved as it starts.

    Args:
        world: Any world with a table.
        gamma: The discount factor, in place of the world's own.
        horizon: The number of steps. None solves the unlimited problem.
        policy: "uniform", a policy's CSV file, or anything that `dynallm.mdp.evaluate` takes.
        method: The solver.
        tolerance: The error bound to reach.
        set: Options of the world, such as `env`.
        csv: A file for the values and the policy. It can be edited, and given back as `policy`.
        figure: A PNG, PDF or SVG file for them.
    """
    outputs = csv and check_output(csv, ",".join(HEADER)), figure and check_output(figure)
    if figure and Path(figure).suffix.lower() not in FIGURE_TYPES:
        raise UserError(f"The figure {figure} must end in one of {', '.join(FIGURE_TYPES)}.")
    loaded = load_world(
        world, WorldOptions.parse({**(set or {}), **({} if gamma is None else {"gamma": gamma})}, "The options")
    )
    if isinstance(policy, Path) or (isinstance(policy, str) and policy != "uniform"):
        if csv and Path(csv).resolve() == Path(policy).resolve():
            raise UserError(f"--csv would replace the policy {policy}. Choose another name.")
        policy = mdp.Policy.load(policy)
    problem, started = checked_table(loaded), time.perf_counter()
    if policy is None:
        solution = mdp.solve(problem, horizon=horizon, method=method, tolerance=tolerance)
    else:
        how: Any = {"auto": "auto", "policy-iteration": "closed-form"}.get(method, "iteration")
        solution = mdp.evaluate(problem, policy, horizon=horizon, method=how, tolerance=tolerance)
    seconds = time.perf_counter() - started
    solved = Solved(loaded, solution, policy_matrix(problem, solution.policy if policy is None else policy), seconds)
    if outputs[0]:
        table = mdp.Policy.from_matrix(solved.matrix, problem.states, problem.actions).table
        rows = (
            (state, value, *choice)
            for state, value in solved.values.items()
            for choice in table.get(state, {"": ""}).items()
        )
        write_sheet(Path(outputs[0]), HEADER, rows)
    if outputs[1]:
        from dynallm.report.maps import save_solution  # Importing Matplotlib is slow.

        save_solution(loaded, solution.values, solved.matrix > 0, Path(outputs[1]))
    return solved
