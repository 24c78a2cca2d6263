"""A world as the evaluator sees it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from dynallm.mdp import MDP
from dynallm.mdp.limits import MAX_PAIRS, MAX_STATES
from dynallm.worlds.briefing import Briefing, Numbers

# A plan covers every number that is set aside, met or not.
MAX_MET_IN_PLANS = 20_000


class Simulator(Protocol):
    """An environment whose states and actions are indices. The last value returned is the action mask, or None."""

    def reset(self, seed: int | None = None) -> tuple[int, Any]:
        """Starts an episode."""

    def step(self, action: int) -> tuple[int, float, bool, bool, Any]:
        """Returns the next state, the reward, terminated, truncated and the mask."""

    def close(self) -> None:
        """Releases whatever the environment holds."""


class Phase(NamedTuple):
    """The truth about a world from some real step on, and its map if it has one."""

    step: int
    mdp: MDP
    layout: tuple[str, ...] = ()


class Claim(NamedTuple):
    """What makes an environment without the check of its table, and the steps of that check before solving."""

    unaudited: Callable[[], Simulator]
    audit_steps: int


class Room(NamedTuple):
    """The most states that an environment can show, and the most that its user expects."""

    possible: int
    asked: int | None


@dataclass(frozen=True, eq=False)
class World:
    """A decision problem. Agents get its `briefing` and nothing else.

    Attributes:
        name: The name in results and reports.
        briefing: What agents may know.
        phases: The exact table, and one more for each change in mid-run. Empty where there is no table.
        descriptions: Other things to tell a model, by name.
        connect: Makes the environment to step. None where steps are drawn from the table.
        directions: Which way each action points on the map, for drawing.
        origin: The code and state of what `connect` makes, as a digest. A resumed experiment checks it.
        cuts_training: Whether the time limit applies while learning too, or only in evaluation.
        simulator: The source of the `step` function that the table was worked out from, if there is one.
        claim: Set where the table is only what an environment claims. `connect` then checks each step against it.
        why_no_table: For an environment without a table, the reason, as a sentence.
        unmasked: The table with the actions that its mask forbids, where the world says what they do.
        room: Set where each run numbers the states as it meets them. The briefing then holds none of them.
        enumeration_steps: The calls of `step` that it took to build the table.
    """

    name: str
    briefing: Briefing
    phases: tuple[Phase, ...]
    descriptions: Mapping[str, str] = field(default_factory=dict)
    connect: Callable[[], Simulator] | None = None
    directions: tuple[str, ...] = ()
    origin: str = ""
    cuts_training: bool = True
    simulator: str | None = None
    claim: Claim | None = None
    why_no_table: str = ""
    unmasked: MDP | None = None
    room: Room | None = None
    enumeration_steps: int = 0

    def __repr__(self) -> str:
        return f"<World {self.name!r}: {len(self.briefing.states):,} states, {len(self.briefing.actions):,} actions>"

    def for_run(self, steps: int, plans: bool) -> World:
        """Returns the world with a number for each state that so many steps can meet, and one for any other."""
        if self.room is None:
            return self
        most = self.room.asked or (MAX_MET_IN_PLANS if plans else MAX_STATES - 1)
        count = min(2 * steps, most, self.room.possible, MAX_PAIRS // len(self.briefing.actions) - 1)
        return replace(self, briefing=replace(self.briefing, states=Numbers(count + 1), variables=()))

    def without_table(self, reason: str = "Its steps have contradicted its table `P`.") -> World:
        """Returns the environment alone, for when the table that it claims has proved false."""
        assert self.claim is not None
        return replace(self, phases=(), connect=self.claim.unaudited, claim=None, why_no_table=reason, unmasked=None)

    @property
    def mdp(self) -> MDP | None:
        """The exact table at the first step, if there is one."""
        return self.phases[0].mdp if self.phases else None

    @property
    def outcomes(self) -> int:
        """The rows of the largest table, or 0 where there is none."""
        return max((len(phase.mdp.table.probability) for phase in self.phases), default=0)
