"""A study at one moment, and all that follows from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dynallm.agents.agent import Told
from dynallm.agents.naming import name_of
from dynallm.agents.planners import MAX_POOLED_PAIRS
from dynallm.agents.stepwise import Stepwise
from dynallm.compiled import Ints
from dynallm.errors import UserError
from dynallm.inference.posterior import Posterior
from dynallm.planning.planner import Planner
from dynallm.planning.uncertainty import ActionValues, action_values
from dynallm.study.consulting import recalled
from dynallm.study.log import Log, Rows
from dynallm.study.outlook import most_tried_best
from dynallm.study.problem import Problem
from dynallm.study.setup import Setup


@dataclass(frozen=True, eq=False)
class View:
    """Each part is worked out when it is first read."""

    problem: Problem
    rows: Rows
    setup: Setup
    told: Told | None

    @classmethod
    def of(
        cls, problem: Problem, rows: Rows, setup: dict[str, Any], told: dict[str, Any] | None, kind: type | None
    ) -> View:
        """Revives what is stored. `kind` stands for the class that the study names."""
        if kind and ":" not in setup["agent"]:
            raise UserError(
                f"This study's agent is {setup['agent']}. To replace it, create the study with update=True."
            )
        chosen = Setup(**setup)._replace(agent=name_of(kind or setup["agent"]))
        return cls(problem, rows, chosen, recalled(told, problem.briefing) if told else None)

    @property
    def agent(self) -> str:
        """The agent's name."""
        return str(self.setup.agent)

    @property
    def model(self) -> str | None:
        """The name of the model that wrote its programs, if one did."""
        return None if self.setup.options.get("rules") else self.setup.model

    @cached_property
    def log(self) -> Log:
        """The steps, as the agent sees them."""
        return self.rows.indexed(self.problem)

    @cached_property
    def learner(self) -> Stepwise:
        """The agent, after it has observed the log."""
        return self.setup.replayed(self.problem.briefing, self.problem.allowed, self.log, self.told)

    @cached_property
    def planner(self) -> Planner:
        """The agent's planner. For an agent that has none, the best one without a model stands in."""
        if own := self.learner.learner.planner:
            return own
        other = Setup("planner-offset" if self.problem.allowed.size <= MAX_POOLED_PAIRS else "planner", {})
        planner = other.replayed(self.problem.briefing, self.problem.allowed, self.log).learner.planner
        assert planner is not None
        return planner

    @cached_property
    def posterior(self) -> Posterior:
        """What the log says of the planner's hypotheses."""
        return self.planner.posterior()

    @cached_property
    def values(self) -> ActionValues:
        """Each action's value in each state, and how sure that is. The best is the planner's policy."""
        return action_values(self.posterior, self.problem.allowed, self.planner.values(self.posterior).q)

    @cached_property
    def policy(self) -> Ints:
        """The action that the agent would deploy in each state."""
        return most_tried_best(self.learner.policy(), self.visits)

    @cached_property
    def visits(self) -> Ints:
        """How often each action was taken in each state."""
        shape = self.problem.allowed.shape
        return np.bincount(self.log.state * shape[1] + self.log.action, minlength=shape[0] * shape[1]).reshape(shape)

    @cached_property
    def notes(self) -> dict[str, Any]:
        """What the agent states of its beliefs."""
        return self.learner.learner.notes()
