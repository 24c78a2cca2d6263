"""`reward-program`: the model writes rewards as code, and revises them from the statistics of training.

After Eureka (Ma et al. 2024).
"""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import Field

from dynallm.compiled import Floats, Ints
from dynallm.inference.space import space_of
from dynallm.roles.asking import Asking, together
from dynallm.roles.reward.stages import in_order
from dynallm.roles.role import Playing, RoleOptions, Wait
from dynallm.roles.steering import Steering
from dynallm.roles.wording import chat_of, situation, values_in_words
from dynallm.worlds import Briefing
from dynallm.worlds.sandbox import call
from dynallm.worlds.simulation import identifiers

MAX_STATES, MAX_TERMS, MAX_REWARD = 500_000, 50, 1e100
MIN_TOKENS, TOKENS_PER_VARIABLE, TEMPERATURE = 60, 45, 0.7
# A candidate trains for so many steps for each action.
TRIAL = 2
# A state that a function has no number for, such as a label left out of a list, gets its lowest.
GUARDED = """
def guarded(*values):
    try:
        return reward(*values)
    except (ValueError, KeyError, IndexError):
        return None
"""


class ProgramOptions(RoleOptions):
    """The options of `reward-program`."""

    candidates: int = Field(3, ge=1, le=64, description="The reward functions that are written at first.")
    rounds: int = Field(3, ge=1, le=20, description="Rounds of writing rewards and training on each.")


@dataclass
class Candidate:
    """A function, the value of each of its terms in each state, and how training on it went."""

    code: str
    terms: dict[str, Floats]
    steps_left: Floats
    fitness: tuple[float, ...] = ()


def lacks(briefing: Briefing, options: Any) -> str | None:
    """A function is tried on every state."""
    return f"at most {MAX_STATES:,} states to score" if len(briefing.states) > MAX_STATES else None


def reward_program(steering: Steering, options: ProgramOptions) -> Playing:
    """Trains on each new candidate in turn, keeps the fittest, and sends it back, until an episode ends well.

    Fitness is the task's own reward for each step. Until that tells candidates apart, it is the new values reached.
    """
    tried: list[Candidate] = []
    best, start = None, (yield from _described(steering.briefing, (yield Wait(0))))
    told = {"code": "", "feedback": ""}
    for number in range(options.rounds):
        candidates, failure = yield from _written(steering, 1 if best else options.candidates, number, told | start)
        for candidate in candidates:
            if any(np.allclose(candidate.steps_left, other.steps_left) for other in tried):
                continue
            steering.shape("reward-program", candidate.steps_left)
            before = _totals(steering)
            yield Wait(TRIAL * len(steering.briefing.actions))
            candidate.fitness = tuple(np.round(_totals(steering) - before, 9).tolist())
            steering.show(f"Reward function that earned {candidate.fitness[0]:.4g}", candidate.code)
            tried.append(candidate)
            if not steering.is_heeded:
                return
        if best := max(tried, key=lambda each: each.fitness, default=None):
            steering.shape("reward-program", best.steps_left)
        told = {"code": best.code, "feedback": reflection(best, steering)} if best else failure


def _described(briefing: Briefing, start: int) -> Asking[dict[str, str]]:
    """Returns the first state, and the parameters with their labels in the model's own order."""
    firsts = zip(briefing.variables, briefing.codes[start].tolist(), strict=True)
    ordered = yield from together([in_order(briefing, *each) for each in firsts])
    values = (values_in_words(each, lambda label: json.dumps(label, ensure_ascii=False)) for each in ordered)
    lines = (f"{name}: {each}" for name, each in zip(identifiers(briefing.variables), values, strict=True))
    return {"start": situation(briefing, start), "parameters": "\n".join(lines)}


def _totals(steering: Steering) -> Floats:
    outcomes = steering.outcomes
    values = sum(len(np.unique(column)) for column in steering.briefing.codes[outcomes["next_state"]].T)
    return np.array([outcomes["reward"] @ outcomes["count"], values])


def reflection(candidate: Candidate, steering: Steering) -> str:
    """Returns the statistics of training, for each term."""
    met = np.union1d(steering.outcomes["state"], steering.outcomes["next_state"])
    lines = ["In training, no episode reached the goal. The terms took these values:"]
    for name, values in candidate.terms.items():
        low, high, top = values[met].min(), values[met].max(), values.max()
        lines.append(
            f"{name}: {f'always {low:.3g}' if low == high else f'{low:.3g} to {high:.3g}'}, of at most {top:.3g}"
        )
    return "\n".join([*lines, "A term that is stuck needs a reward for whatever must come before it."])


def _written(
    steering: Steering, count: int, number: int, told: dict[str, str]
) -> Asking[tuple[list[Candidate], dict[str, str]]]:
    """Returns the functions that run, and what to tell the model of the last that does not."""
    briefing, names = steering.briefing, identifiers(steering.briefing.variables)
    head, tokens = f"def reward({', '.join(names)}):", MIN_TOKENS + TOKENS_PER_VARIABLE * len(names)
    asked = chat_of(__file__, "programs.txt", briefing, tokens, r"(?s)def .*?\n```", head=head, **told)
    sampled = [replace(asked, temperature=TEMPERATURE, seed=number * count + each) for each in range(count)]
    found, failure = [], told
    for answer in (yield [*sampled]):
        code = (re.findall(r"(?s)def reward\(.*?(?=\n```|\Z)", answer.text) or [answer.text])[-1].strip()
        try:
            found.append(candidate_of(code, briefing))
        except ValueError as fault:
            steering.reject(code, str(fault))
            failure = {"code": code, "feedback": f"That fails: {fault}"}
    return found, failure


def candidate_of(code: str, briefing: Briefing) -> Candidate:
    """Runs a function on every state, in the sandbox. Raises ValueError if it gives no usable reward."""
    arguments = tuple(tuple(briefing.values_of(state).values()) for state in range(len(briefing.states)))
    results, fault = call(code + GUARDED, "guarded", arguments)
    if fault:
        raise ValueError(fault)
    terms: dict[str, Floats] = {}
    for state, result in enumerate(results):
        for name, value in result.items() if isinstance(result, dict) else [("reward", result)] * (result is not None):
            if type(value) not in (bool, int, float) or not abs(value) < MAX_REWARD or len(terms) > MAX_TERMS:
                raise ValueError(f"It must return a finite number, or a dictionary of up to {MAX_TERMS} of them.")
            if (name := " ".join(str(name).split())[:40]) not in terms:
                terms[name] = np.full(len(results), np.nan)
            terms[name][state] = value
    terms = {name: np.nan_to_num(values, nan=np.nanmin(values)) for name, values in terms.items()}
    total = np.sum([np.zeros(len(results)), *terms.values()], axis=0)
    if not np.ptp(total):
        raise ValueError("It gives every state the same reward.")
    return Candidate(
        code, terms, ((total.max() - total) / _ordinary_step(total, briefing)).clip(max=briefing.max_steps)
    )


def _ordinary_step(total: Floats, briefing: Briefing) -> float:
    """Returns what one step is taken to gain: the lower quartile of what changing one variable by one value does."""
    gaps = []
    for change in np.eye(briefing.codes.shape[1], dtype=np.int64):
        beside: Ints = space_of(briefing).states_with(briefing.codes + change)
        gaps.append(np.abs(total[beside] - total)[beside >= 0])
    differing = (joined := np.concatenate(gaps))[joined > 1e-9 * np.ptp(total)]
    return float(np.quantile(differing, 0.25, method="lower") if len(differing) else np.ptp(total))
