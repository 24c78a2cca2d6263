"""Which agent a study has, and how it is brought to where the log ends."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dynallm.agents import AGENTS, Learner, Start, agent_named
from dynallm.agents.agent import Told
from dynallm.agents.classes import ClassName
from dynallm.agents.dyna_trust import BelieverOptions, believer
from dynallm.agents.planners import MAX_PAIRS, MAX_POOLED_PAIRS
from dynallm.agents.stepwise import Stepwise, no_model
from dynallm.compiled import Flags
from dynallm.errors import UserError, suggestion
from dynallm.learning.learner import Transition
from dynallm.lm.options import ModelOptions
from dynallm.roles.asking import Asking, drive
from dynallm.settings import Settings
from dynallm.study.log import Log
from dynallm.worlds import Briefing

DEFAULT_AGENT = "dyna-trust"
# These start again from what their model told them, without asking it.
BELIEVING = ("dyna-trust", "advice")
POOLING = (*BELIEVING, "planner-offset")


class Setup(NamedTuple):
    """What was chosen when a study was made.

    Attributes:
        agent: The agent's name.
        options: Those of its options that the user gave.
        seed: The root of its random numbers.
        briefing: The name of the description to tell the model.
        model: The model's name, if the agent has one.
        model_options: Where and how the model runs.
    """

    agent: str
    options: dict[str, Any]
    seed: int = 0
    briefing: str | None = None
    model: str | None = None
    model_options: dict[str, Any] | None = None

    @classmethod
    def chosen(cls, name: str, given: Mapping[str, Any], model: str | None, briefing: str | None) -> Setup:
        """Checks a user's choices."""
        agent = agent_named(name)
        if agent.uses_model and name not in BELIEVING:
            usable = ", ".join(key for key, each in AGENTS.items() if key in BELIEVING or not each.uses_model)
            raise UserError(f"{name} cannot go on without its model, and a study must. Choose from: {usable}.")
        given = {key: value for key, value in given.items() if key != name} | dict(given.get(name, {}))
        own = {key: value for key, value in given.items() if key in agent.options.model_fields}
        where = {key: value for key, value in given.items() if key in ModelOptions.model_fields and key not in own}
        if unknown := given.keys() - {*own, *where, "seed"}:
            hint = suggestion(min(unknown), [*agent.options.model_fields, "seed"])
            raise UserError(f"{name} has no option {min(unknown)!r}. {hint}")
        if type(seed := given.get("seed", 0)) is not int or seed < 0:
            raise UserError(f"The seed is {seed!r}. It must be a whole number, 0 or more.")
        if where.get("base_url") and not model:
            raise UserError("--base-url needs --model, the name under which the server knows the model.")
        checked = agent.options.parse(own, name)
        options = checked.model_dump(mode="json", exclude_unset=True)
        options |= {key: str(value.absolute()) for key, value in checked if isinstance(value, Path)}
        if not agent.uses_model:
            return cls(name, options, seed, briefing)
        where = ModelOptions.parse(where, "The model").model_dump(mode="json", exclude_unset=True)
        return cls(name, options, seed, briefing, model or agent.defaults["model"], where)

    def stored(self) -> dict[str, Any]:
        """Returns it as JSON data. A class is kept as the address from which it can be imported."""
        kind = self.agent.kind if isinstance(self.agent, ClassName) else None
        return self._asdict() | {"agent": f"{kind.__module__}:{kind.__qualname__}" if kind else self.agent}

    @property
    def settings(self) -> Settings:
        """All the agent's options."""
        agent = agent_named(self.agent)
        own = {key: value for key, value in agent.defaults.items() if key in agent.options.model_fields}
        return agent.options.parse(own | self.options, self.agent)

    def start(self, briefing: Briefing, steps: int) -> Start:
        """Returns the start for a log of some length. Each length has its own random numbers, so exploring goes on."""
        return Start(briefing, steps + 1, np.random.SeedSequence(self.seed, spawn_key=(steps,)))

    def check_room(self, pairs: int) -> None:
        """Refuses too many pairs of a state and an action. A planner gives every study its intervals."""
        if pairs > (most := MAX_POOLED_PAIRS if self.agent in POOLING else MAX_PAIRS):
            raise UserError(
                f"A study with {self.agent} takes at most {most:,} pairs of a state and an action, and this one has "
                f"{pairs:,}. Use fewer variables, narrower ranges or fewer bins."
            )

    def replayed(self, briefing: Briefing, allowed: Flags, log: Log, told: Told | None = None) -> Stepwise:
        """Returns the agent after it has observed a log."""
        self.check_room(allowed.size)
        start, options = self.start(briefing, len(log.state)), self.settings
        learner: Learner | Asking[Learner]
        if told and isinstance(options, BelieverOptions):
            learner = believer(start, options, list(told.beliefs), told.rules, list(told.invalid))
        else:
            learner = agent_named(self.agent).start(start, options)
        learner = learner if isinstance(learner, Learner) else drive(learner, no_model)
        learner.memory.core.allowed[:] = allowed
        stepwise = Stepwise(learner)
        stepwise.observe_all(log[: len(Transition._fields)])
        return stepwise
