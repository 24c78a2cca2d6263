"""All that an agent may know before its first step."""

from collections.abc import Sequence
from dataclasses import dataclass

from dynallm.compiled import Ints


@dataclass(frozen=True, eq=False)
class Briefing:
    """What an agent is told about a world. It says nothing of walls, goals, rewards or which actions are allowed where.

    Attributes:
        description: The task in words. Only a language model may read it.
        actions: The actions' names.
        states: The states' labels.
        gamma: The discount factor.
        max_steps: The length at which an episode is cut off.
        feature_names: The names of the columns of `features`. A map's first two are "row" and "column".
        features: Whole numbers from 0 up that describe each state, or None where states have only labels.
    """

    description: str
    actions: Sequence[str]
    states: Sequence[str]
    gamma: float
    max_steps: int
    feature_names: tuple[str, ...] = ()
    features: Ints | None = None

    @property
    def map_shape(self) -> tuple[int, int] | None:
        """The rows and columns of the map, or None if the states do not lie on one."""
        if self.features is None or self.feature_names[:2] != ("row", "column"):
            return None
        return int(self.features[:, 0].max()) + 1, int(self.features[:, 1].max()) + 1
