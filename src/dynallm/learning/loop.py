"""The training loop, compiled for each algorithm."""

import ctypes
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats, Ints, Records, inlined, inner, records, wide
from dynallm.learning.learner import PAUSED, Algorithm, Core, Transition
from dynallm.learning.stepwise import kernels_for
from dynallm.mdp import sampling
from dynallm.mdp.horizon import Gaps
from dynallm.mdp.model import Table

# What the loop returns, beside `PAUSED` and the actions for an environment in Python to take.
ARRIVED, RESET = -2, -3
# Kernels have no clock of their own, so they are handed this one.
CLOCK = ctypes.CFUNCTYPE(ctypes.c_double)(time.perf_counter)
# An environment in Python has this in its table's place, so that one compiled loop serves both.
_INDICES, _NUMBERS = np.zeros(0, np.int32), np.zeros(0)
NO_TABLE = Table(_INDICES, _INDICES, _NUMBERS, _NUMBERS, np.zeros(0, bool), np.zeros((0, 0), bool), _INDICES, _NUMBERS)


class Run(NamedTuple):
    """One run's progress and its learning curve.

    Attributes:
        now: The counters, and the latest transition. The loop steps up to `until`, and has passed `noted` checkpoints;
            the next is at the step `due`. `age` is -1 when an episode has yet to start, and `asked` says that the
            mailbox is to be read. `seconds` is the time spent before `since`, which the loop sets if it is
            negative. If `horizon` is set, the training
            episodes are scored too: `ended_return` sums the returns of `ended` of them.
        cutoff: The length at which a training episode is cut off, or 0 for never.
        world_random: The environment's random numbers, apart from the learner's.
        checkpoints: The real steps after which to evaluate.
        returns: At each checkpoint, the mean return of the latest training episodes, until an evaluation replaces it.
        seconds: The time spent learning up to each checkpoint.
        trust: The learner's `core.trust` at each checkpoint.
        rewards: The sum of the real rewards up to each checkpoint.
        regret: The sum of the gaps of the actions taken up to each checkpoint.
        visited: The states in which the learner has acted.
        mailbox: The answer of an environment in Python: a state, a reward, `terminated` and `truncated`.
    """

    now: Records
    cutoff: int
    world_random: sampling.Stream
    checkpoints: Ints
    returns: Floats
    seconds: Floats
    trust: Floats
    rewards: Floats
    regret: Floats
    visited: Flags
    mailbox: Floats

    @classmethod
    def blank(cls, core: Core, checkpoints: Ints, cutoff: int, seed: np.random.SeedSequence) -> Run:
        """Returns a run before its first step."""
        counters = dict.fromkeys(("step", "age", "until", "due", "noted", "previous", "action", "state"), np.int64)
        scoring = dict.fromkeys(("gamma", "discount", "earned", "ended_return", "recent_return"), float)
        totals = dict.fromkeys(("reward", "online_return", "regret", "seconds", "since"), float)
        now = records(1, **counters, **totals, **scoring, horizon=int, ended=int, terminated=bool, asked=bool)
        count = len(checkpoints)
        now["age"], now["due"], now["recent_return"] = -1, checkpoints[0] if count else -1, np.nan
        returns, seconds, rewards, regret = (np.zeros(count) for _ in range(4))
        trust, visited, random = np.zeros((count, len(core.trust))), np.zeros(len(core.q), bool), sampling.stream(seed)
        return cls(now, cutoff, random, checkpoints, returns, seconds, trust, rewards, regret, visited, np.zeros(4))

    @property
    def latest(self) -> Transition:
        """The last real step."""
        now = self.now[0]
        return Transition(
            int(now["previous"]), int(now["action"]), float(now["reward"]), int(now["state"]), bool(now["terminated"])
        )


@inner
def _note_checkpoint(run: Run, core: Core, snapshots: Floats, moment: float) -> None:
    now = run.now[0]
    point = now.noted
    if now.ended:
        now.recent_return, now.ended_return, now.ended = now.ended_return / now.ended, 0.0, 0
    run.returns[point], run.seconds[point] = now.recent_return, now.seconds + moment - now.since
    run.rewards[point], run.regret[point] = now.online_return, now.regret
    for kind in range(len(core.trust)):
        run.trust[point, kind] = core.trust[kind]
    if len(snapshots):
        slot = point % len(snapshots)
        for state in range(len(core.q)):
            for action in range(core.q.shape[1]):
                snapshots[slot, state, action] = core.q[state, action]
    now.noted += 1
    now.due = run.checkpoints[now.noted] if now.noted < len(run.checkpoints) else -1


@inlined
def _reveal(table: Table, core: Core, state: int) -> None:
    for action in range(core.allowed.shape[1]):
        core.allowed[state, action] = table.allowed[state, action]


@inlined
def _count_step(run: Run, gaps: Gaps, actions: int, seen: Transition, truncated: bool) -> None:
    now = run.now[0]
    age = now.age
    over = seen.terminated or truncated or age + 1 == run.cutoff
    # Unsigned indices spare Numba its test for a negative index.
    run.visited[np.uint64(seen.state)] = True
    if len(gaps.rows):
        row = gaps.rows[np.uint64(min(age, len(gaps.rows) - 1))]
        now.regret += gaps.loss[np.uint64(row), np.uint64(seen.state * actions + seen.action)]
    if age < now.horizon:
        if age == 0:
            now.earned, now.discount = 0.0, 1.0
        now.earned += now.discount * seen.reward
        now.discount *= now.gamma
        if over or age + 1 == now.horizon:
            now.ended_return += now.earned
            now.ended += 1
    now.previous, now.action, now.reward, now.state, now.terminated = seen
    now.age = -1 if over else age + 1
    now.step += 1
    now.online_return += seen.reward


class Loop(NamedTuple):
    """An algorithm's training loop. Both forms take the memory, the run, the table, the gaps, `snapshots` and `CLOCK`.

    Attributes:
        advance: Returns `ARRIVED` at the step `until`, or `PAUSED` if the learner pauses first. With `NO_TABLE` it
            also returns `RESET` and each action, and the next call takes the answer from the mailbox. At checkpoint
            k it copies the learner's values into `snapshots`, at k modulo their number, to be evaluated later.
        repeated: A generator of such calls, for when there is one at every step. It unpacks its arguments only once,
            which costs more than most worlds' steps.
    """

    advance: Callable[[Any, Run, Table, Gaps, Floats, Any], int]
    repeated: Callable[[Any, Run, Table, Gaps, Floats, Any], Iterator[int]]


@cache
def loop_of(algorithm: Algorithm) -> Loop:
    """Returns an algorithm's loop. The learner's functions get its memory, and never the table or the gaps."""
    act, learn, conclude = algorithm

    @inlined
    def advance(memory: Any, run: Run, table: Table, gaps: Gaps, snapshots: Floats, clock: Any) -> int:
        now, in_python = run.now[0], len(table.first) == 0
        state, answered = now.state, now.asked
        now.asked = False
        if now.since < 0:
            now.since = clock()
        while True:
            if now.step == now.due:
                conclude(memory)
                _note_checkpoint(run, memory.core, snapshots, clock())
            if now.step == now.until:
                return ARRIVED
            if now.age < 0:
                if answered:
                    state, answered = wide(run.mailbox[0]), False
                elif in_python:
                    now.asked = True
                    return RESET
                else:
                    state = sampling.start_state(table, sampling.uniform(run.world_random))
                    _reveal(table, memory.core, state)
                now.age = 0
            if answered:
                action, following, reward = now.action, wide(run.mailbox[0]), run.mailbox[1]
                terminated, truncated, answered = run.mailbox[2] != 0, run.mailbox[3] != 0, False
            else:
                memory.core.age[0] = now.age
                action = act(memory, state)
                if in_python or action == PAUSED:
                    now.state, now.action, now.asked = state, action, action != PAUSED
                    return action
                following, reward, terminated = sampling.step(table, state, action, sampling.uniform(run.world_random))
                truncated = False
                if not terminated:
                    _reveal(table, memory.core, following)
            seen, state = Transition(state, action, reward, following, terminated), following
            _count_step(run, gaps, memory.core.q.shape[1], seen, truncated)
            if learn(memory, seen):
                return PAUSED

    def repeated(memory: Any, run: Run, table: Table, gaps: Gaps, snapshots: Floats, clock: Any) -> Iterator[int]:
        while True:
            yield advance(memory, run, table, gaps, snapshots, clock)

    return Loop(*kernels_for(algorithm, advance, repeated))
