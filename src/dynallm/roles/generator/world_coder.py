"""`dyna-program`: one simulator, repaired until it explains the data and can reach a reward.

After WorldCoder (Tang, Key and Ellis 2024).
"""

import numpy as np
from pydantic import Field

from dynallm.compiled import Floats
from dynallm.inference.space import space_of
from dynallm.inference.successors import Model, starts
from dynallm.learning.learner import Transition
from dynallm.planning.induction import induct
from dynallm.roles.asking import Asking
from dynallm.roles.role import Playing, RoleOptions, Wait
from dynallm.roles.simulators import Simulator, revise, write_simulators
from dynallm.roles.simulators.prompts import WRITING, followed_up, question
from dynallm.roles.simulators.revising import faults
from dynallm.roles.simulators.writing import answered
from dynallm.roles.steering import Steering
from dynallm.roles.wording import situation

# A repair waits for so many counterexamples, since it costs as much with one.
COUNTEREXAMPLES, MAX_EPISODES = 3, 10
# The reward is sought by the shortest way, so a step further off is worth this much of it.
DISCOUNT = 0.9
# Once the repairs have run out, any action has this weight in exploring, and one that does something 1 more.
IDLE = 0.3


class WorldCoderOptions(RoleOptions):
    """The options of `dyna-program`."""

    repairs: int = Field(3, ge=0, le=100, description="The times that the program may go back to the model.")
    draw: int = Field(0, ge=0, description="Another value gives other simulators. All seeds share them.")


def dyna_program(steering: Steering, options: WorldCoderOptions) -> Playing:
    """Plans in the program and follows the plan, until an episode ends well or the repairs run out.

    A repair is kept unless it explains less. The learner weighs the program as a hypothesis, and then goes on alone.
    """
    briefing, repairs = steering.briefing, options.repairs
    written = yield from write_simulators(briefing, 1, options.draw, None, steering.reject)
    if not written:
        return
    program, wrong, state = _adopted(steering, written[0], "Program"), list[Transition](), (yield Wait(0))
    values = _values(steering, program)
    while not steering.succeeded and steering.steps < MAX_EPISODES * briefing.max_steps:
        if len(wrong) >= COUNTEREXAMPLES or values[state].max() <= 0:
            if not repairs:
                return steering.prefer("dyna-program", _effective(steering, program))
            repairs -= 1
            draw = options.draw * 100 + repairs
            for new in (yield from _repaired(steering, program, wrong, state, draw)):
                if len(_unexplained(steering, new)) <= len(_unexplained(steering, program)):
                    program = _adopted(steering, new, "Repaired program")
            wrong, values = [], _values(steering, program)
            continue
        steering.suggest(int(np.where(steering.allowed[state], values[state], -np.inf).argmax()))
        state = yield Wait(1)
        if _contradicts(steering, program, seen := Transition(*steering.latest[list(Transition._fields)].item())):
            wrong, values = [*wrong, seen], _values(steering, program)


def _adopted(steering: Steering, program: Simulator, title: str) -> Simulator:
    steering.show(title, program.code)
    steering.believe("dyna-program", [program.paths])
    return program


def _contradicts(steering: Steering, program: Simulator, seen: Transition) -> bool:
    """The size of a reward cannot be guessed from a goal, and does not change the way to it."""
    return bool(faults(steering.briefing, program, seen).keys() - {"reward"})


def _unexplained(steering: Steering, program: Simulator) -> list[Transition]:
    steps = (Transition(*each) for each in steering.outcomes[list(Transition._fields)].tolist())
    return [seen for seen in steps if _contradicts(steering, program, seen)]


def _repaired(
    steering: Steering, program: Simulator, wrong: list[Transition], state: int, draw: int
) -> Asking[list[Simulator]]:
    briefing = steering.briefing
    if examples := list(dict.fromkeys([*wrong, *_unexplained(steering, program)])):
        return (yield from revise(briefing, program, examples, 1, draw, steering.reject))
    message = (
        f"In that function no actions lead to the goal's reward from {situation(briefing, state)}. "
        "The goal can be reached. Write the corrected function."
    )
    asked = followed_up(question(WRITING, briefing, 0, draw), f"```python\n{program.code}```", message)
    return (yield from answered([asked], briefing, steering.reject))[0]


def _effective(steering: Steering, program: Simulator) -> Floats:
    """Returns each pair's weight in exploring, which is higher where the program has it change or end something."""
    paths, shape = program.paths, steering.visits.shape
    pair = np.repeat(np.arange(steering.visits.size), np.diff(paths.first))
    acts = (paths.codes != steering.briefing.codes[pair // shape[1]]).any(axis=1) | paths.terminated
    return np.asarray(IDLE + np.bincount(pair, paths.probabilities() * acts, steering.visits.size).reshape(shape))


def _values(steering: Steering, program: Simulator) -> Floats:
    """Returns each pair's value in the program, where only its best reward counts. A real step overrules it."""
    briefing, paths, seen = steering.briefing, program.paths, steering.outcomes
    actions, pairs = len(briefing.actions), steering.visits.size
    pair, rewards = np.repeat(np.arange(pairs), np.diff(paths.first)), paths.terms.sum(axis=1)
    following = space_of(briefing).states_with(paths.codes)
    usual = np.median(rewards)
    prize = (rewards == rewards.max()) & ((rewards > usual) | paths.terminated)
    kept = (following >= 0) & (steering.visits.ravel()[pair] == 0)
    tried = seen["state"].astype(np.int64) * actions + seen["action"]
    own = pair, following, paths.probabilities(), prize, prize | paths.terminated
    real = tried, seen["next_state"], seen["count"] / steering.visits.ravel()[tried], 0 * tried, seen["terminated"]
    columns = [np.concatenate([mine[kept], theirs]) for mine, theirs in zip(own, real, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    owner, following, *numbers = (each[order] for each in columns)
    model = Model(starts(owner, pairs), following, *(each.astype(float) for each in numbers))
    return induct(model, steering.allowed, DISCOUNT, briefing.max_steps, 1e-6).q
