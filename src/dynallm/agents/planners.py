"""The strongest agents without a model, and the controls for `dyna-trust`."""

from pydantic import Field

from dynallm.agents.agent import Learner, Start, lattice_of
from dynallm.learning.planning.beliefs import Beliefs
from dynallm.learning.planning.lattice import Lattice
from dynallm.learning.planning.memory import Planner, Tuning, blank_planner
from dynallm.learning.planning.planner import PLANNER
from dynallm.settings import Settings
from dynallm.worlds import Briefing

TUNED = Tuning()


class PlannerOptions(Settings):
    """The options of all three planners."""

    doubt: float = Field(TUNED.doubt, gt=0, description="How strongly a tried pair is suspected of an unseen outcome.")
    curiosity: float = Field(
        TUNED.curiosity, gt=0, description="How fast hope in the untried grows while nothing is new."
    )
    thoroughness: float = Field(TUNED.thoroughness, gt=0, description="Scales the visits that every pair is owed.")


def planner_memory(start: Start, options: PlannerOptions, lattice: Lattice, beliefs: Beliefs | None = None) -> Planner:
    """Returns the blank memory of a planner."""
    tuning = TUNED._replace(**options.model_dump(include=set(Tuning._fields)))
    briefing = start.briefing
    return blank_planner(
        start.shape, start.steps, briefing.gamma, briefing.max_steps, lattice, beliefs, tuning, start.seed
    )


def planner(start: Start, options: PlannerOptions) -> Learner:
    """Starts the planner on counts alone."""
    return Learner(PLANNER, planner_memory(start, options, Lattice.none(start.shape[0])))


def planner_offset(start: Start, options: PlannerOptions) -> Learner:
    """Starts the planner that generalises each action's effect across states."""
    return Learner(PLANNER, planner_memory(start, options, lattice_of(start.briefing)))


def lacks_features(briefing: Briefing, options: PlannerOptions) -> str | None:
    """Offsets are differences between features."""
    return (
        "numeric features of the states, which a table does not have. Use `planner`"
        if briefing.features is None
        else None
    )
