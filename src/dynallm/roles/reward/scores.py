"""`llm-reward`: how well a state's caption fits the task, as a potential (Du et al. 2023; Kwon et al. 2023)."""

from typing import Literal

import numpy as np
from pydantic import Field

from dynallm.compiled import Floats
from dynallm.lm import Choice
from dynallm.roles.asking import Asking, prompt
from dynallm.roles.generator.priors import goal_from
from dynallm.roles.information.captions import captions_of
from dynallm.roles.information.features import embedded, unit_rows
from dynallm.roles.information.rules import read_goal
from dynallm.roles.steering import Playing, RoleOptions, Steering
from dynallm.worlds import Briefing


class ScoreOptions(RoleOptions):
    """The options of `llm-reward`."""

    signal: Literal["score", "similarity"] = Field(
        "score", description="The model's probability that a caption fits the task, or the cosine of their embeddings."
    )


def llm_reward(steering: Steering, options: ScoreOptions) -> Playing:
    """Shapes once, before the first step. The control deals the same scores out to the wrong states."""
    estimate = yield from (by_score if options.signal == "score" else by_similarity)(steering.briefing)
    steering.shape("llm-reward", steering.random.permutation(estimate) if options.control else estimate)


def by_score(briefing: Briefing) -> Asking[Floats]:
    """On a map, returns the expected distance to the goal, from the model's scores for the regions."""
    if briefing.map_shape is None or briefing.features is None:
        captions, template = captions_of(briefing), prompt(__file__, "scores.txt")
        texts = (template.render(task=briefing.description, now=caption) for caption in captions.texts)
        answers = yield [Choice(text, (" good\n", " bad\n")) for text in texts]
        return _as_steps(np.array([answer.probabilities[0] for answer in answers])[captions.of_state])
    goal, distance = goal_from((yield from read_goal(briefing)), briefing.features), np.zeros(len(briefing.states))
    for positions in briefing.features[:, :2].T:
        below = np.cumsum(np.bincount(positions, goal))[:-1]
        # A step along the axis moves away from the mass behind it, and towards the rest.
        distance += np.append(0.0, np.cumsum(2 * below - 1))[positions]
    return np.asarray(distance - distance.min())


def by_similarity(briefing: Briefing) -> Asking[Floats]:
    """Returns more steps for a state whose caption is less like the description."""
    captions = captions_of(briefing)
    vectors = unit_rows((yield from embedded([briefing.description, *captions.texts])))
    return _as_steps((vectors[1:] @ vectors[0])[captions.of_state])


def _as_steps(scores: Floats) -> Floats:
    """Puts the worst score as far from the best as the side of a square with that many cells."""
    return np.asarray(np.sqrt(len(scores)) * (scores.max() - scores) / (np.ptp(scores) or 1.0))
