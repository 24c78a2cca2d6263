"""What a role is."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import Field, StrictBool

from dynallm.lm import Question
from dynallm.roles.asking import Tampering
from dynallm.roles.steering import Steering
from dynallm.settings import Settings
from dynallm.worlds import Briefing

Means = Literal["actions", "potential", "practice", "beliefs"]


class Wait(NamedTuple):
    """Lets the learner run until any one of these holds. The role is then sent the state that it is about to act in.

    Attributes:
        steps: So many more real steps have been taken. 0 waits only for the first state.
        episodes: So many more episodes have ended, or reached the time limit.
        exploring: The learner is about to try an action that it has never tried in this state.
    """

    steps: int | None = None
    episodes: int | None = None
    exploring: bool = False


# A role runs beside the learner. It yields questions for their answers, or a `Wait` for a state.
Playing = Generator[list[Question] | Wait, Any]


class RoleOptions(Settings):
    """The options of every method that has a control."""

    control: StrictBool = Field(False, description="Runs the method's control: the same learner, without the method.")
    answers: Tampering = Field("model", description="For ablations: `shuffled` or `random` spoils the model's answers.")


class SituationOptions(RoleOptions):
    """The options of every method that asks about the present state."""

    situations: int = Field(60, ge=1, le=1_000_000, description="The most situations that one run asks about.")
    recall: int = Field(20, ge=0, le=1000, description="The latest steps of the episode that the model is shown.")


@dataclass(frozen=True)
class Role:
    """A way for a model to help any learner that offers the means.

    Attributes:
        summary: One line for `dynallm list`.
        options: Its settings.
        play: Runs beside the learner, from before the first step. It is not called for the control.
        needs: What it changes in the learner.
        learner: The agent that it helps when it is named alone. By default the best that the world allows.
        lacks: Says what a world's briefing lacks for this role, or returns None.
        requirements: The same in a few words each, for `dynallm list`.
    """

    summary: str
    options: type[Settings]
    play: Callable[[Steering, Any], Playing]
    needs: Means
    learner: str | None = None
    lacks: Callable[[Briefing, Any], str | None] = lambda briefing, options: None
    requirements: tuple[str, ...] = ()
