"""Driving one run's training loop through a world's phases, and evaluating the learner on the way."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dynallm.agents import Learner
from dynallm.compiled import Flags, Floats
from dynallm.experiment.conditions import Condition
from dynallm.experiment.environment import Environment
from dynallm.learning.evaluator import Evaluator, evaluate_by_rollouts, evaluate_exactly, restrict
from dynallm.learning.learner import PAUSED
from dynallm.learning.loop import CLOCK, NO_TABLE, Run, loop_of
from dynallm.learning.stepwise import RELAY, calls_of
from dynallm.mdp.horizon import Gaps

if TYPE_CHECKING:
    from dynallm.worlds.numbering import Met

# The values of several checkpoints are evaluated in one call, while they take no more than this many numbers.
MAX_SNAPSHOT_VALUES = 2**16
_GAPS: dict[str, list[Gaps]] = {}
_SOLVING = threading.Lock()


def gaps_of(condition: Condition) -> list[Gaps]:
    """Returns the gaps of each phase. Those of the latest world are kept by its digest, as a worker is sent copies."""
    world = condition.world
    with _SOLVING:
        if condition.fingerprint not in _GAPS:
            _GAPS.clear()
            gaps = [Gaps.of(phase.mdp, world.briefing.max_steps, world.cuts_training) for phase in world.phases]
            _GAPS[condition.fingerprint] = gaps or [Gaps.unknown()]
        return _GAPS[condition.fingerprint]


class Stepper:
    """A learner in a world, which is a table or an environment in Python."""

    def __init__(self, condition: Condition, learner: Learner, run: Run, seed: np.random.SeedSequence) -> None:
        world, briefing, core = condition.world, condition.world.briefing, learner.memory.core
        self._world, self._learner, self._run, self._now = world, learner, run, run.now[0]
        self._gaps, self._online = gaps_of(condition), condition.evaluation == "online"
        self._evaluator = Evaluator.blank(
            core, world.outcomes, briefing.gamma, briefing.max_steps, condition.rollouts, seed
        )
        if self._online:
            self._now["gamma"], self._now["horizon"] = briefing.gamma, briefing.max_steps
        plays = bool(condition.rollouts and not world.phases)
        self._environment = Environment(world, run, core.allowed, seed if plays else None) if world.connect else None
        # A policy from Python is asked for at each checkpoint, if the curve depends on it.
        self._asks_policy = bool(learner.policy and not self._online)
        at_once = min(len(run.checkpoints), max(1, MAX_SNAPSHOT_VALUES // core.q.size))
        kept = 1 if self._asks_policy or plays else 0 if self._online else at_once
        self._snapshots = np.empty((kept, *core.q.shape))
        self._phase, self._evaluated, self._concluded = 0, 0, -1
        self._resume = self._bound_loop()

    def advance(self, until: int) -> bool:
        """Steps and evaluates up to a real step. Returns True if the learner paused first."""
        now, phases = self._now, self._world.phases
        while True:
            change = phases[self._phase + 1].step if self._phase + 1 < len(phases) else until
            now["until"] = stop = min(until, change, self._last_snapshot_step())
            now["since"] = -1  # The loop starts the clock, so that compiling it is not counted.
            request = self._resume()
            now["seconds"] += time.perf_counter() - now["since"]
            if request == PAUSED:
                return True
            self._evaluate()
            if stop == until:
                return False
            if stop == change:
                # The agent may stand where a wall has appeared, so a change starts a new episode.
                self._phase, now["age"], self._evaluator.taken[:] = self._phase + 1, -1, False
                self._resume = self._bound_loop()

    def close(self) -> None:
        """Closes the environment, if there is one."""
        if self._environment:
            self._environment.close()

    def final_policy(self) -> tuple[Flags, Flags, Floats]:
        """Returns the best actions, those near the time limit, and the value of each state."""
        if self._learner.policy:
            self._ask_policy(self._learner.policy)
        else:
            calls_of(self._learner.algorithm).conclude(self._learner.memory)
        greedy, values = self._greedy()
        return greedy, self._evaluator.endgame, values

    @property
    def allowed(self) -> Flags:
        """The allowed actions: the true ones, or without a table those that no mask has ruled out."""
        phases = self._world.phases
        allowed: Flags = phases[self._phase].mdp.allowed if phases else self._learner.memory.core.allowed
        return allowed

    @property
    def extra_steps(self) -> int:
        """The environment's steps that evaluations took."""
        return self._environment.rollout_steps if self._environment else 0

    @property
    def met(self) -> Met | None:
        """The states so far, where they are numbered as they come."""
        return self._environment.met if self._environment else None

    def _bound_loop(self) -> Callable[[], int]:
        table = NO_TABLE if self._environment else self._world.phases[self._phase].mdp.table
        loop, environment = loop_of(self._learner.algorithm), self._environment
        arguments = self._learner.memory, self._run, table, self._gaps[self._phase], self._snapshots, CLOCK
        if environment:
            return partial(environment.serve, loop.repeated(*arguments).__next__)
        if self._learner.algorithm is RELAY:
            return loop.repeated(*arguments).__next__
        return partial(loop.advance, *arguments)

    def _last_snapshot_step(self) -> float:
        """Returns the checkpoint that fills the last of the snapshots, after which the first would be overwritten."""
        kept, checkpoints = len(self._snapshots), self._run.checkpoints
        last = kept and (self._evaluated // kept + 1) * kept - 1
        return int(checkpoints[last]) if kept and last < len(checkpoints) else np.inf

    def _evaluate(self) -> None:
        run, first, end = self._run, self._evaluated, int(self._now["noted"])
        if first == end or not len(self._snapshots):
            return
        self._evaluated, snapshots = end, self._snapshots[first % len(self._snapshots) :][: end - first]
        if self._asks_policy and self._learner.policy:
            self._ask_policy(self._learner.policy)
            core = self._learner.memory.core
            snapshots[0], run.trust[first], run.seconds[first] = core.q, core.trust, self._now["seconds"]
        if self._online:
            return
        if self._world.phases:
            evaluate = evaluate_by_rollouts if self._evaluator.rollouts else evaluate_exactly
            evaluate(self._world.phases[self._phase].mdp.table, snapshots, self._evaluator, run.returns, first)
        elif self._environment:
            run.returns[first] = self._environment.mean_return(snapshots[0], self._evaluator)

    def _ask_policy(self, policy: Callable[[], Flags]) -> None:
        now, evaluator = self._now, self._evaluator
        if self._concluded == now["step"]:
            return
        started = time.perf_counter()
        endgame = np.array(policy()[: evaluator.horizon], bool, order="C")
        now["seconds"] += time.perf_counter() - started
        if endgame.shape[1:] != evaluator.taken.shape:
            raise ValueError(f"The endgame has the shape {endgame.shape}, not [K, states, actions].")
        restrict(endgame, self.allowed, self._greedy()[0])
        # The last evaluation is reused only while `taken` is unchanged, which says nothing of the endgame.
        evaluator.taken[:] = False
        self._evaluator, self._concluded = evaluator._replace(endgame=endgame), int(now["step"])

    def _greedy(self) -> tuple[Flags, Floats]:
        q = np.where(self.allowed, self._learner.memory.core.q, -np.inf)
        values = q.max(axis=1)
        return (q == values[:, None]) & (q > -np.inf), np.where(values > -np.inf, values, 0.0)
