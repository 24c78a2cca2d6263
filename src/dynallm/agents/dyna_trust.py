"""The planner with a language model as its source of beliefs about what has not been tried."""

from dataclasses import replace
from typing import Any

from pydantic import Field

from dynallm.agents.agent import Learner, Start, lattice_of
from dynallm.agents.planners import TUNED, PlannerOptions, planner_memory
from dynallm.learning.learner import Transition
from dynallm.learning.planning.planner import PLANNER
from dynallm.roles.asking import Asking, Tampering, tampered
from dynallm.roles.generator.context import predict_lines
from dynallm.roles.generator.priors import beliefs_from
from dynallm.roles.information.rules import Rules, read_rules


class BelieverOptions(PlannerOptions):
    """The options of a planner that is given rules."""

    trust: float = Field(TUNED.trust, gt=0, lt=1, description="The weight of the model's beliefs before any evidence.")


class TrustOptions(BelieverOptions):
    """The options of `dyna-trust`."""

    answers: Tampering = Field("model", description="For ablations: `shuffled` or `random` spoils the model's answers.")


def believer(start: Start, options: BelieverOptions, rules: Rules, consults: bool = False) -> Learner:
    """Starts the planner with the beliefs that some rules stand for."""
    lattice = lattice_of(start.briefing)
    assert start.briefing.features is not None
    beliefs = beliefs_from(rules, start.briefing.features, lattice)._replace(consults=consults)
    notes: dict[str, Any] = {
        "rules": {subject: rule._asdict() for subject, rule in rules.by_subject().items()},
        "goal": beliefs.goal.round(6).tolist(),
        "hazard": beliefs.hazard.round(2).tolist(),
    }
    return Learner(PLANNER, planner_memory(start, options, lattice, beliefs), notes=notes.copy)


def dyna_trust(start: Start, options: TrustOptions) -> Asking[Learner]:
    """Reads the description once, and asks again only after a surprise."""
    briefing, random = start.briefing, start.random()
    rules = yield from tampered(read_rules(briefing), options.answers, random)
    learner = believer(start, options, rules, consults=True)

    def after_surprise(seen: Transition) -> Asking[None]:
        asking = predict_lines(briefing.description, learner.memory.wanted, learner.memory.beliefs.context)
        return tampered(asking, options.answers, random)

    return replace(learner, consult=after_surprise)
