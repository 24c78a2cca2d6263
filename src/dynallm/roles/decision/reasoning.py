"""The model's choice of action in a situation, by four ways of reasoning.

Chain of thought: Wei et al. (2022). Tree of thoughts: Yao et al. (2023). Graph of thoughts: Besta et al. (2023).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from dynallm.compiled import Floats
from dynallm.lm import Choice, Completion
from dynallm.roles.asking import Asking, prompt, together
from dynallm.roles.generator.priors import directions_from, likeliest_state
from dynallm.roles.information.captions import Captions, captions_of
from dynallm.roles.information.rules import DIRECTIONS, read_effects, read_goal
from dynallm.roles.steering import RoleOptions
from dynallm.worlds import Briefing

Reasoning = Literal["direct", "chain", "tree", "graph"]
THOUGHT_TOKENS = 48
BRANCHES = 4


class ReasoningOptions(RoleOptions):
    """The options of every method that asks the model for actions."""

    reasoning: Reasoning = Field("chain", description="How the model picks an action: direct, chain, tree or graph.")


@dataclass(frozen=True)
class Adviser:
    """The model as a policy.

    Attributes:
        task: What it is told to do.
        captions: The situations.
        moves: What it chooses among: the actions or, on a map, the four directions.
        to_actions: The chance that each move is made by each action.
    """

    task: str
    captions: Captions
    moves: tuple[str, ...]
    to_actions: Floats

    def policy(self, reasoning: Reasoning, states: Sequence[int] | slice = slice(None)) -> Asking[Floats]:
        """Returns the probability of each action in each of these states, asking once for each caption."""
        asked, of_state = np.unique(self.captions.of_state[states], return_inverse=True)
        think = {"direct": self._direct, "chain": self._chain, "tree": self._tree, "graph": self._graph}[reasoning]
        chances = np.array((yield from together([think(self.captions.texts[index]) for index in asked])))
        weights = chances @ self.to_actions + 1e-9
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))[of_state]

    def _direct(self, now: str) -> Asking[Floats]:
        return self._choose(self._text("direct", now))

    def _chain(self, now: str) -> Asking[Floats]:
        thought = yield from self._thought(now)
        return (yield from self._choose(f"{self._text('chain', now)} {thought}\nMove:"))

    def _tree(self, now: str) -> Asking[Floats]:
        worth = dict((yield from self._branches(now)))
        return np.array([worth.get(move, 0.0) / (sum(worth.values()) or 1.0) for move in self.moves])

    def _graph(self, now: str) -> Asking[Floats]:
        """Lines of thought that were made apart are merged into one question."""
        thought, rated = yield from together([self._thought(now), self._branches(now)])
        return (yield from self._choose(self._text("graph", now, thought=thought, rated=rated)))

    def _thought(self, now: str) -> Asking[str]:
        return _line(self._text("chain", now))

    def _branches(self, now: str) -> Asking[list[tuple[str, float]]]:
        """Proposes moves, thinks each through on a branch of its own, and has the model rate each branch."""
        proposed = np.arange(len(self.moves))
        if len(proposed) > BRANCHES:
            proposed = np.argsort(-(yield from self._direct(now)), kind="stable")[:BRANCHES]
        return (yield from together([self._try(now, self.moves[index]) for index in sorted(proposed)]))

    def _try(self, now: str, move: str) -> Asking[tuple[str, float]]:
        text = self._text("try", now, move=move)
        thought = yield from _line(text)
        (rated,) = yield [Choice(f"{text} {thought}\nSo {move} is:", (" good\n", " bad\n"))]
        return move, float(rated.probabilities[0])

    def _choose(self, text: str) -> Asking[Floats]:
        (answer,) = yield [Choice(text, tuple(f" {move}\n" for move in self.moves))]
        return answer.probabilities

    def _text(self, form: str, now: str, **more: Any) -> str:
        listed = "" if self.moves == DIRECTIONS[:4] else ", ".join(self.moves)
        return prompt(__file__, "reasoning.txt").render(more, form=form, task=self.task, moves=listed, now=now).rstrip()


def _line(text: str) -> Asking[str]:
    (written,) = yield [Completion(text, THOUGHT_TOKENS, r"\S.*\n")]
    return " ".join(written.text.split())


def adviser_for(briefing: Briefing) -> Asking[Adviser]:
    """On a map the model first reads where the goal is and which way each action goes, and then chooses directions."""
    captions = captions_of(briefing)
    task = " ".join(briefing.description.split()) or "Do well."
    if briefing.map_shape is None or briefing.features is None:
        names = tuple(" ".join(action.split()) for action in briefing.actions)
        return Adviser(task, captions, names, np.eye(len(names)))
    goal, effects = yield from together([read_goal(briefing), read_effects(briefing)])
    if (state := likeliest_state(goal, briefing.features)) is not None:
        task = f"Reach {captions.texts[captions.of_state[state]]}."
    return Adviser(task, captions, DIRECTIONS[:4], directions_from(effects).T)


def preferences(briefing: Briefing, options: ReasoningOptions) -> Asking[Floats]:
    """Returns the model's probability for each action in each state or, for a control, equal ones."""
    if options.control:
        return np.full((len(briefing.states), len(briefing.actions)), 1 / len(briefing.actions))
    return (yield from (yield from adviser_for(briefing)).policy(options.reasoning))
