"""Dyna-LLM as published: Algorithm 2 of Scheerder's thesis."""

from collections import deque
from pathlib import Path
from typing import Any

from pydantic import Field

from dynallm.agents.agent import Learner, Start
from dynallm.agents.classical import DynaOptions, dyna_memory
from dynallm.learning.dyna import DYNA_WITH_OUTSIDE_MODEL, pairs_to_plan
from dynallm.learning.learner import Transition
from dynallm.learning.temporal_difference import q_learning
from dynallm.roles.asking import Asking
from dynallm.roles.generator.thesis import Numbering, ThesisModel
from dynallm.worlds import Briefing


class ThesisOptions(DynaOptions):
    """The options of `dyna-llm-thesis`."""

    history: int = Field(37, ge=1, le=100_000, description="The latest transitions that the prompt shows.")
    retries: int = Field(10, ge=0, le=1000, description="Invalid answers a step may replace before it skips updates.")
    numbering: Numbering = Field(
        "corrected", description="`old` tells the model that states count from 1, as the thesis did."
    )
    template: Path | None = Field(
        None, description="A Jinja file with `{{ history }}` and `{{ question }}`, as the prompt."
    )


def lacks(briefing: Briefing, options: ThesisOptions) -> str | None:
    """The built-in header describes a plain grid."""
    ThesisModel(briefing, options.numbering, options.template)  # Refuses a faulty template before anything runs.
    if options.template is None and (briefing.map_shape is None or len(briefing.feature_names) > 2):
        return "a plain grid, which its built-in prompt describes. Give it your own with --set template=FILE"
    return None


def dyna_llm_thesis(start: Start, options: ThesisOptions) -> Learner:
    """Starts the agent. Lines 8 and 9 of the algorithm, the count and the real update, run in the compiled loop."""
    memory, model = dyna_memory(start, options), ThesisModel(start.briefing, options.numbering, options.template)
    history: deque[Transition] = deque(maxlen=options.history)
    invalid: list[dict[str, Any]] = []

    def update(seen: Transition) -> Asking[None]:
        history.append(seen)  # Lines 3 to 6.
        if seen.terminated:  # Lines 10 to 12.
            return
        updates, attempts = options.planning_steps, options.planning_steps + options.retries
        while updates and attempts:  # Line 14, with a bound. No question depends on Q, so all are asked at once.
            pairs = pairs_to_plan(memory, min(updates, attempts))  # Lines 15 and 16.
            answers = yield [*model.questions(history, pairs)]  # Lines 17 to 20.
            attempts -= len(pairs)
            for (state, action), answer in zip(pairs, answers, strict=True):
                if imagined := model.outcome(state, action, answer.text):  # Lines 21 to 24.
                    q_learning(memory, imagined)  # Line 26.
                    updates -= 1
                else:
                    start.usage.invalid += 1
                    step = int(memory.experience.pairs["visits"].sum())
                    invalid.append(
                        {"step": step, "state": state, "action": start.briefing.actions[action], "answer": answer.text}
                    )
        start.usage.skipped += updates

    return Learner(DYNA_WITH_OUTSIDE_MODEL, memory, update, lambda: {"invalid": invalid})
