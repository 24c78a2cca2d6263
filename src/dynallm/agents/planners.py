"""The strongest agents without a model, and the controls for `dyna-trust`."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from dynallm.agents.agent import Learner, Start
from dynallm.inference.maps import Hints
from dynallm.inference.posterior import Hypotheses
from dynallm.inference.space import space_of
from dynallm.planning import baselines
from dynallm.planning.actor import ACTOR, Actor
from dynallm.planning.planner import Constants, Planner
from dynallm.settings import Settings
from dynallm.worlds import Briefing

TUNED = Constants()
MAX_PAIRS, MAX_POOLED_PAIRS = 5_000_000, 500_000
Growth = Annotated[
    float, Field(ge=0, description="Without `max_reward`, how fast exploration widens while nothing new turns up.")
]


class PlannerOptions(Settings):
    """The options of all three planners."""

    optimism: float = Field(
        TUNED.optimism, ge=0, description="The posterior deviations added to each backup when acting."
    )
    caution: float = Field(TUNED.caution, ge=0, description="Those taken off each reward for the reported policy.")
    curiosity: float = Field(
        TUNED.curiosity, ge=0, description="How fast the search for exceptions grows with the steps."
    )
    doubt: float = Field(TUNED.doubt, gt=0, description="The tries that halve a pair's part in that search.")
    patience: float = Field(
        TUNED.patience, ge=0, le=1, description="The share of the steps so far for which a plan is kept."
    )


class BaselineOptions(Settings):
    """What `psrl`, `r-max` and `ucbvi` are told of the rewards."""

    min_reward: float | None = Field(None, description="No step pays less. By default, the least seen.")
    max_reward: float | None = Field(None, description="No step pays more. The published algorithms are told this.")

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min_reward is not None and self.max_reward is not None and self.min_reward >= self.max_reward:
            raise ValueError("min_reward must be less than max_reward.")
        return self

    def arguments(self) -> dict[str, Any]:
        """Returns the options as the algorithms take them."""
        own = self.model_dump()
        return {"told": baselines.Told(*(own.pop(name) for name in baselines.Told._fields)), **own}


class PsrlOptions(BaselineOptions):
    """The options of `psrl`."""

    concentration: float = Field(0.1, gt=0, description="The steps that the Dirichlet prior of a pair is worth.")
    spread: float = Field(0.1, gt=0, description="The prior deviation of a reward, as a share of the range.")
    period: int = Field(10, ge=1, description="The steps between draws, or the time limit if that is shorter.")
    growth: Growth = 40.0


class BoundOptions(BaselineOptions):
    """The options of an agent that needs a bound on the rewards."""

    headroom: float = Field(
        100, gt=0, description="Without `max_reward`, the top reward lies so many ranges above the best one seen."
    )


class RMaxOptions(BoundOptions):
    """The options of `r-max`."""

    known_after: int = Field(1, ge=1, description="The tries after which a pair counts as known.")
    growth: Growth = 1.5


class UcbviOptions(BoundOptions):
    """The options of `ucbvi`."""

    bonus: float = Field(0.3, ge=0, description="Scales the Bernstein-Freedman bonus.")
    growth: Growth = 8.0


@lru_cache(maxsize=4)
def _hypotheses(briefing: Briefing, pooled: bool) -> Hypotheses:
    return Hypotheses(space_of(briefing), pooled)


def planner_for(
    start: Start, options: Settings, hypotheses: Hypotheses, hints: Hints | None = None, beliefs: int = 0
) -> Planner:
    """Returns a planner before its first step. It records the trust in so many kinds of belief."""
    actor = Actor.blank(start.core(beliefs), start.steps, start.briefing.max_steps)
    return Planner(actor, hypotheses, TUNED._replace(**options.model_dump(include=set(Constants._fields))), hints)


def planner(start: Start, options: PlannerOptions) -> Learner:
    """Starts the planner on counts alone."""
    return _on_counts(start, options, Planner.replan)


def planner_offset(start: Start, options: PlannerOptions) -> Learner:
    """Starts the planner on every hypothesis that needs no model."""
    own = planner_for(start, options, _hypotheses(start.briefing, True))
    return Learner(
        ACTOR, own.actor, lambda seen: own.replan(), lambda: {"parts": own.posterior().likeliest()}, own.policy, own
    )


def psrl(start: Start, options: PsrlOptions) -> Learner:
    """Starts posterior sampling."""
    return _on_counts(start, options, partial(baselines.psrl, **options.arguments(), random=start.random()))


def r_max(start: Start, options: RMaxOptions) -> Learner:
    """Starts R-max."""
    return _on_counts(start, options, partial(baselines.r_max, **options.arguments()))


def ucbvi(start: Start, options: UcbviOptions) -> Learner:
    """Starts UCBVI."""
    return _on_counts(start, options, partial(baselines.ucbvi, **options.arguments()))


def _on_counts(start: Start, options: Settings, replan: Callable[[Planner], None]) -> Learner:
    own = planner_for(start, options, _hypotheses(start.briefing, False))
    return Learner(ACTOR, own.actor, lambda seen: replan(own), policy=own.policy, planner=own)


def lacks_room(briefing: Briefing, options: Any, most: int = MAX_PAIRS) -> str | None:
    """A plan covers every pair of a state and an action."""
    pairs = len(briefing.states) * len(briefing.actions)
    return (
        f"at most {most:,} pairs of a state and an action to plan in, and this world has {pairs:,}. "
        "Use fewer variables or narrower ranges, or an agent that does not plan, such as `q-learning`"
        if pairs > most
        else None
    )


lacks_room_to_pool = partial(lacks_room, most=MAX_POOLED_PAIRS)
