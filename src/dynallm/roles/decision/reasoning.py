"""The model's choice of action in a situation, by four ways of reasoning.

Chain of thought: Wei et al. (2022). Tree of thoughts: Yao et al. (2023). Graph of thoughts: Besta et al. (2024).
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from pydantic import Field

from dynallm.compiled import Floats
from dynallm.lm import Choice, Completion
from dynallm.roles.asking import Asking, together
from dynallm.roles.role import SituationOptions
from dynallm.roles.transcript import Transcript
from dynallm.roles.wording import actions_in, listed, openings, situation, text_of
from dynallm.worlds import Briefing

Plan = tuple[int, ...]
LINE, THOUGHT_TOKENS, TOKENS_PER_ACTION = r"\S.*\n", 40, 6
QUESTION, GO_ON = "\nHuman: Why is the task not done yet?\nRobot: Because I have not", "\nHuman: Go on.\nRobot:"
# A plan that is rated lower is a dead end.
MIN_RATING = 0.5


class SearchOptions(SituationOptions):
    """The options of every method that searches a tree."""

    depth: int = Field(2, ge=1, le=6, description="The actions that a tree or a graph looks ahead.")
    breadth: int = Field(2, ge=1, le=8, description="The actions that are proposed at each of its nodes.")


class ReasoningOptions(SearchOptions):
    """The options of every method that asks the model for actions."""

    reasoning: Literal["direct", "chain", "tree", "graph"] = Field(
        "direct", description="How the model picks an action: direct, chain, tree or graph."
    )


@dataclass
class Thinker:
    """The model, in a situation. A thought of the tree or the graph is a short plan."""

    transcript: Transcript
    options: SearchOptions
    ratings: dict[Plan, float] = field(default_factory=dict)

    @property
    def briefing(self) -> Briefing:
        """What it knows of the world."""
        return self.transcript.briefing

    def direct(self) -> Asking[Floats]:
        """Returns the probability of each action."""
        return self.transcript.next_action()

    def chain(self) -> Asking[Floats]:
        """Writes a thought first."""
        (thought,) = yield [Completion(self.transcript.text() + QUESTION, THOUGHT_TOKENS, r"\S.*?[.\n]")]
        return (yield from self.transcript.next_action(f"{QUESTION} {' '.join(thought.text.split())}{GO_ON}"))

    def tree(self) -> Asking[Floats]:
        """Searches depth first, best child first, and backs up from a node whose children are all dead ends."""
        chances = yield from self.direct()
        return _favouring(chances, (yield from self._deepened((), chances)) or self._best())

    def graph(self) -> Asking[Floats]:
        """Writes and rates several plans, merges them into one, refines that, and keeps whichever is rated best."""
        chances = yield from self.direct()
        firsts = np.argsort(-chances, kind="stable")[: max(2, self.options.breadth)].tolist()
        plans = yield from together([self._written("\nPlan:", (first,)) for first in firsts])
        ratings = yield from together([self._rated(plan) for plan in plans])
        rated = "".join(
            f"\nPlan: {listed(self.briefing, plan)}\nWorks: {'yes' if rating >= MIN_RATING else 'no'}"
            for plan, rating in zip(plans, ratings, strict=True)
        )
        merged = yield from self._written(f"{rated}\nMerged plan:")
        refined = yield from self._written(f"{rated}\nMerged plan: {listed(self.briefing, merged)}\nImproved plan:")
        yield from together([self._rated(plan) for plan in (merged, refined) if plan])
        return _favouring(chances, self._best())

    def _deepened(self, plan: Plan, chances: Floats) -> Asking[Plan | None]:
        children = [(*plan, each) for each in np.argsort(-chances, kind="stable")[: self.options.breadth].tolist()]
        yield from together([self._rated(child) for child in children])
        for child in sorted(children, key=lambda each: -self.ratings[each]):
            if self.ratings[child] < MIN_RATING:
                break
            if len(child) == self.options.depth:
                return child
            later = yield from self._after(child)
            if found := (yield from self._deepened(child, later)):
                return found
        return None

    def _best(self) -> Plan:
        return max(self.ratings, key=self.ratings.__getitem__)

    def _rated(self, plan: Plan) -> Asking[float]:
        text = f"{self._text()}\nPlan: {listed(self.briefing, plan)}\nWorks:"
        (answer,) = yield [Choice(text, (" yes\n", " no\n"))]
        return self.ratings.setdefault(plan, float(answer.probabilities[0]))

    def _written(self, lead_in: str, begun: Plan = ()) -> Asking[Plan]:
        text = self._text() + lead_in + f" {listed(self.briefing, begun)}," * bool(begun)
        (answer,) = yield [Completion(text, TOKENS_PER_ACTION * self.options.depth, LINE)]
        return (*begun, *actions_in(answer.text, self.briefing))[: self.options.depth]

    def _after(self, plan: Plan) -> Asking[Floats]:
        text = f"{self._text()}\nPlan: {listed(self.briefing, plan)},"
        (answer,) = yield [Choice(text, openings(tuple(self.briefing.actions), ","))]
        return answer.probabilities

    def _text(self) -> str:
        done = listed(self.briefing, (step.action for step in self.transcript.steps))
        return text_of(
            __file__, "reasoning.txt", self.briefing, done=done, now=situation(self.briefing, self.transcript.state)
        )


def _favouring(chances: Floats, plan: Plan) -> Floats:
    """Gives half of all the probability to the plan's first action. The rest says what to try if that fails."""
    return np.asarray((chances + (np.arange(len(chances)) == plan[0])) / 2)
