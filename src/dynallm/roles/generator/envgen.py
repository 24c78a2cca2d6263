"""`envgen`: the model writes practice worlds that are aimed at measured weaknesses (Zala et al. 2024)."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from dynallm.compiled import Floats
from dynallm.inference.successors import Model
from dynallm.roles.asking import Asking
from dynallm.roles.clauses import changed, holds
from dynallm.roles.information.statements import Statement, rules_along, statement_text
from dynallm.roles.information.verdicts import verdicts
from dynallm.roles.role import Playing, RoleOptions, Wait
from dynallm.roles.steering import Steering
from dynallm.roles.transcript import Transcript
from dynallm.roles.wording import listed

MAX_STEPS, MAX_NAMED = 10, 4
# A cycle takes so many real steps for each action.
CYCLE = 1.5
# A skill pays this much of the one before it in the practice world, and this much where no rule for it applies.
LATER, OFF_THE_RULE = 0.7, 0.1
# A skill that pays ends the practice with this chance, so that it counts for more than what it makes possible.
ENDING = 0.7
# The model is told of a weakness if its verdict on the action has this weight.
NEEDED = 0.25


class EnvGenOptions(RoleOptions):
    """The options of `envgen`."""

    cycles: int = Field(3, ge=1, le=100, description="The practice worlds that are written, one after another.")


def envgen(steering: Steering, options: EnvGenOptions) -> Playing:
    """A weakness is an action that has never worked. Each cycle, the model writes a world to learn those in.

    The world starts where the learner has come furthest, and pays each skill by how surely the task needs it.
    """
    start, rules, practised = (yield Wait(0)), list[Statement](), None
    needed, due, cycles = (yield from verdicts(steering.briefing, start)).weights, 0, 0
    while steering.is_heeded and (weak := weaknesses(steering)):
        if steering.steps >= due and cycles < options.cycles:
            failed = [each for each in weak if steering.visits[:, each].any() and needed[each] > NEEDED]
            rules = yield from _written(steering, start, failed[:MAX_NAMED])
            due, cycles = steering.steps + int(CYCLE * len(needed)), cycles + 1
        if (current := (cycles, len(weak))) != practised:
            steering.practise(
                "envgen", practice_world(steering, [each for each in rules if each.action in weak], needed)
            )
            practised = current
        yield Wait(1)


def weaknesses(steering: Steering) -> list[int]:
    """Returns the actions that have never worked, the most often tried first."""
    outcomes = steering.outcomes
    mastered = set(outcomes["action"][steering.worked(outcomes)].tolist())
    return [each for each in np.argsort(-steering.visits.sum(axis=0), kind="stable").tolist() if each not in mastered]


def _written(steering: Steering, start: int, failed: list[int]) -> Asking[list[Statement]]:
    briefing, routes, known = steering.briefing, steering.routes_from(start), steering.known_steps
    request = f"You have tried in vain to: {listed(briefing, sorted(failed))}." * bool(failed)
    furthest = max(routes, key=lambda state: len({step.action for step in routes[state]}))
    begun = Transcript(briefing, furthest, routes[furthest], request)
    plan = yield from begun.plan(MAX_STEPS, known, 1.0 * (steering.visits[furthest] == 0))
    rules = rules_along(briefing, begun.imagined(plan, known).steps[len(begun.steps) :])
    steering.show("Practice world", "\n".join(statement_text(each, briefing) for each in rules))
    return rules


def practice_world(steering: Steering, rules: Sequence[Statement], needed: Floats) -> Model:
    """Returns the learner's own model, in which each weak skill pays, and does what its rule says."""
    briefing, own, weak = steering.briefing, steering.model(), weaknesses(steering)
    states, actions = steering.visits.shape
    pair = np.repeat(np.arange(states * actions), np.diff(own.first))
    following, prize = own.next_state.copy(), np.zeros((states, actions))
    prize[:, weak] = OFF_THE_RULE
    for place, (tests, _, action, changes) in reversed(list(enumerate(rules))):
        ruled = holds(tests, briefing.codes) & (steering.visits[:, action] == 0)
        prize[ruled, action] = OFF_THE_RULE + (1 - OFF_THE_RULE) * LATER**place
        edges = np.flatnonzero((pair % actions == action) & ruled[pair // actions])
        after = changed(changes, briefing, pair[edges] // actions)
        following[edges] = np.where(after >= 0, after, following[edges])
    paid = (prize * needed).ravel()[pair]
    ending = np.where(paid > 0, np.where(following == pair // actions, 1.0, ENDING), own.ending)
    return own._replace(next_state=following, reward=paid, ending=ending)
