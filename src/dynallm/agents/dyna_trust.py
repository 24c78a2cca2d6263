"""The planner with a language model as its source of beliefs about what has not been tried."""

from typing import Any

from pydantic import Field

from dynallm.agents.agent import Learner, Start, lattice_of
from dynallm.agents.planners import TUNED, PlannerOptions, planner_memory
from dynallm.learning.learner import Transition
from dynallm.learning.planning.planner import PLANNER
from dynallm.roles.asking import Asking, Tampering, tampered
from dynallm.roles.generator.context import predict_lines
from dynallm.roles.generator.priors import beliefs_from
from dynallm.roles.information.rules import read_rules
from dynallm.worlds import Briefing


class TrustOptions(PlannerOptions):
    """The options of `dyna-trust`."""

    trust: float = Field(TUNED.trust, gt=0, lt=1, description="The weight of the model's beliefs before any evidence.")
    answers: Tampering = Field("model", description="For ablations: `shuffled` or `random` spoils the model's answers.")


def lacks(briefing: Briefing, options: TrustOptions) -> str | None:
    """The rules speak of directions and regions."""
    return None if briefing.map_shape else "states that lie on a map, with a row and a column. Use `planner`"


def dyna_trust(start: Start, options: TrustOptions) -> Asking[Learner]:
    """Reads the description once, and asks again only after a surprise."""
    briefing, lattice, random = start.briefing, lattice_of(start.briefing), start.random()
    assert briefing.features is not None
    rules = yield from tampered(read_rules(briefing), options.answers, random)
    beliefs = beliefs_from(rules, briefing.features, lattice)
    memory = planner_memory(start, options, lattice, beliefs)

    def after_surprise(seen: Transition) -> Asking[None]:
        return tampered(
            predict_lines(briefing.description, memory.wanted, memory.beliefs.context), options.answers, random
        )

    def notes() -> dict[str, Any]:
        return {
            "rules": {subject: rule._asdict() for subject, rule in rules.by_subject().items()},
            "goal": beliefs.goal.round(6).tolist(),
            "hazard": beliefs.hazard.round(2).tolist(),
        }

    return Learner(PLANNER, memory, after_surprise, notes)
