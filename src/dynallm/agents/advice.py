"""The planner with advice: free text that becomes rules, after RLang (Rodriguez-Sanchez et al. 2023)."""

import tomllib
from dataclasses import replace
from typing import Any

from pydantic import Field

from dynallm.agents import dyna_trust
from dynallm.agents.agent import Learner, Start
from dynallm.agents.composition import steered
from dynallm.agents.dyna_trust import BelieverOptions, believer, stated_in, written
from dynallm.agents.planners import planner_offset
from dynallm.errors import UserError
from dynallm.roles.asking import Asking
from dynallm.roles.information.advice import read_advice
from dynallm.roles.information.rules import Rules, read_rules
from dynallm.roles.information.rules_file import advice_text, load_advice, map_rules_text, parse_rules
from dynallm.roles.information.statements import Statement, preference_of, simulator_of, statement_text
from dynallm.roles.role import Playing, Role, RoleOptions, Wait
from dynallm.roles.simulators.believing import Belief
from dynallm.roles.steering import Steering
from dynallm.roles.tampering import tampered
from dynallm.worlds import Briefing
from dynallm.worlds.world_file import Description


class AdviceOptions(BelieverOptions, RoleOptions):
    """The options of `advice`."""

    text: Description | None = Field(None, description="Advice in words. By default the world's description.")
    programs: int = Field(0, ge=0, le=64, description="The simulators that the model writes.")


def lacks(briefing: Briefing, options: AdviceOptions) -> str | None:
    """Also refuses a faulty file before anything runs."""
    if options.rules and options.text is not None:
        raise UserError("Give either text or rules. To add to a file of rules, edit it.")
    if options.rules:
        load_advice(options.rules, briefing)
    return dyna_trust.lacks(briefing, options)


def advice(start: Start, options: AdviceOptions) -> Asking[Learner]:
    """Follows the rules exactly as the saved file states them."""
    briefing = start.briefing
    if options.control:
        return planner_offset(start, options)
    spoiling = start.random()  # With a file too, so that all later draws are the same.
    if options.rules:
        beliefs, rules = stated_in(options.rules, briefing)
        return (yield from _advised(start, options, load_advice(options.rules, briefing), beliefs, rules, []))
    return (yield from tampered(_asked(start, options), options.answers, spoiling, briefing))


def _asked(start: Start, options: AdviceOptions) -> Asking[Learner]:
    briefing, invalid = start.briefing, list[dict[str, Any]]()
    told = briefing if options.text is None else replace(briefing, description=options.text)

    def reject(answer: str, cause: str) -> None:
        start.usage.invalid += 1
        invalid.append({"step": 0, "state": "", "action": "", "answer": answer, "cause": cause})

    statements = yield from read_advice(told, reject)
    beliefs = yield from written(start, told, options, invalid)
    notes: dict[str, Any] = {}
    text, rules = "", None
    if briefing.map_shape:
        text = map_rules_text(read := (yield from read_rules(told)))
        rules = parse_rules(tomllib.loads(text), "The model's rules", briefing, strict=False)
        notes["rules"] = {subject: rule._asdict() for subject, rule in read.by_subject().items()}
    learner = yield from _advised(start, options, statements, beliefs, rules, invalid)

    def all_notes() -> dict[str, Any]:
        own = learner.notes()
        return (
            own | notes | {"rules_file": advice_text(statements, briefing) + (own["rules_file"] if beliefs else text)}
        )

    return replace(learner, notes=all_notes)


def _advised(
    start: Start,
    options: AdviceOptions,
    statements: list[Statement],
    beliefs: list[Belief],
    rules: Rules | None,
    invalid: list[dict[str, Any]],
) -> Asking[Learner]:
    """Effects are a hypothesis that the data weighs. What to do and never to do steers the exploring."""
    briefing = start.briefing
    code, weights = simulator_of(statements, briefing)
    effects = [Belief(code, 0, tuple(map(tuple, weights.tolist())))] if weights.any() else []
    learner = believer(start, options, [*effects, *beliefs], rules, invalid)
    lines = "\n".join(statement_text(each, briefing) for each in statements)
    shown = {"written": [{"step": 0, "title": "Advice", "text": lines}]} if statements else {}
    learner = replace(learner, notes=lambda notes=learner.notes: notes() | shown)  # type: ignore[misc]
    if (preference := preference_of(statements, briefing)) is None:
        return learner

    def follow(steering: Steering, options: AdviceOptions) -> Playing:
        steering.prefer("advice", preference)
        yield Wait()

    return (yield from steered(learner, [Role("", AdviceOptions, follow, "actions")], start, options))
