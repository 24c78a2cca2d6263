"""One run: an agent on a world, from a seed."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from dynallm.agents import Learner, Start, agent_named
from dynallm.compiled import Flags, Floats, Records
from dynallm.experiment.accuracy import errors
from dynallm.experiment.conditions import Condition
from dynallm.experiment.records import Finished, pack_endgame
from dynallm.experiment.stepping import Stepper
from dynallm.learning.loop import Run
from dynallm.lm.client import Usage
from dynallm.mdp import MDP
from dynallm.mdp.horizon import limited_values
from dynallm.mdp.policy import evenly
from dynallm.roles.asking import Asking, resume

FIRST_SLICE = 1000
SLICE_SECONDS = 0.1
AGENT, WORLD, EVALUATION = range(3)
# The true values of a policy are kept while they take at most about a second: outcomes times steps.
MAX_VALUE_WORK = 5 * 10**8


@dataclass
class Meter:
    """Shared by runs that advance in step.

    Attributes:
        usage: The model's bill.
        of_finished: What the agents counted in the runs that have finished.
        waited: Each run's share of the time that the model has taken.
        counters: Each seed's `Run.now`, which tells how far a run came before it failed.
    """

    usage: Usage = field(default_factory=Usage)
    of_finished: list[Usage] = field(default_factory=list)
    waited: float = 0.0
    counters: dict[int, Records] = field(default_factory=dict)


def train(condition: Condition, seed: int, meter: Meter, progress: Callable[[int], None]) -> Asking[Finished]:
    """Runs one seed. The result depends on the condition, the seed and the model's answers, and on nothing else."""
    seeds = [
        np.random.SeedSequence(condition.design.seed, spawn_key=(seed, part)) for part in (AGENT, WORLD, EVALUATION)
    ]
    briefing, steps = condition.world.briefing, condition.design.steps
    start = Start(briefing, steps, seeds[AGENT])
    learner, spent = agent_named(condition.agent).start(start, condition.options), 0.0
    if isinstance(learner, Generator):
        learner, spent = yield from _timed(learner, meter)
    assert isinstance(learner, Learner)
    run = Run.blank(
        learner.memory.core, condition.checkpoints, briefing.max_steps * condition.world.cuts_training, seeds[WORLD]
    )
    now = meter.counters[seed] = run.now[0]
    now["seconds"] = spent
    stepper = Stepper(condition, learner, run, seeds[EVALUATION])
    length, paused = FIRST_SLICE, False
    with closing(stepper):
        while now["step"] < steps or paused:
            before, started = int(now["step"]), time.perf_counter()
            if paused := stepper.advance(min(steps, before + length)):
                _, spent = yield from _timed(_consult(learner, run), meter)
                now["seconds"] += spent
            elif time.perf_counter() - started < SLICE_SECONDS:
                length *= 4
            progress(int(now["step"]) - before)
    greedy, endgame, values = stepper.final_policy()
    allowed = stepper.allowed
    opinion = (greedy != allowed).any(axis=1) | (endgame != allowed).any(axis=0).any(axis=1)
    notes = learner.notes()
    if seed == 0 and learner.planner and "parts" in notes and condition.world.phases:
        notes["errors"] = errors(learner.planner.posterior(), _last_table(condition))
    meter.of_finished.append(start.usage)
    finished = Finished(
        seed,
        float(now["online_return"]),
        run.returns,
        np.append(run.seconds, now["seconds"]),
        run.trust if condition.model else run.trust[:, :0],
        greedy,
        values,
        notes,
        regret=np.append(run.regret, now["regret"]) if condition.world.phases else np.zeros(0),
        rewards=np.append(run.rewards, now["online_return"]),
        environment_steps=steps + stepper.extra_steps + condition.discarded_steps * (seed == 0),
        visited=run.visited,
        known=run.visited | opinion | (allowed.sum(axis=1) <= 1),
        packed_endgame=pack_endgame(endgame, greedy),
        policy_values=_true_values(condition, greedy, endgame) if seed == 0 else np.zeros(0),
    )
    return finished.on_states(stepper.met.labels()) if stepper.met else finished


def _last_table(condition: Condition) -> MDP:
    return [phase.mdp for phase in condition.world.phases if phase.step < condition.design.steps][-1]


def _true_values(condition: Condition, greedy: Flags, endgame: Flags) -> Floats:
    world, horizon = condition.world, condition.world.briefing.max_steps
    if not 0 < world.outcomes * horizon <= MAX_VALUE_WORK:
        return np.zeros(0)
    last, early = _last_table(condition), evenly(greedy)
    return limited_values(last, lambda left: evenly(endgame[left - 1]) if left <= len(endgame) else early, horizon)


def _consult(learner: Learner, run: Run) -> Asking[None]:
    assert learner.consult is not None, "A learner that pauses needs a `consult`."
    yield from learner.consult(run.latest) or ()


def _timed[Result](role: Asking[Result], meter: Meter) -> Asking[tuple[Result, float]]:
    """Adds up a role's own time and its share of the model's, but not the time that other runs take meanwhile."""
    spent, answers = -meter.waited, None
    while True:
        started = time.perf_counter()
        ended, value = resume(role, answers)
        spent += time.perf_counter() - started
        if ended:
            return value, spent + meter.waited
        answers = yield value
