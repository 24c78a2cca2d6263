"""Everything that the planner remembers."""

from typing import NamedTuple

import numpy as np

from dynallm.compiled import Flags, Floats, Ints, Records, records
from dynallm.learning.experience import Experience
from dynallm.learning.learner import Core
from dynallm.learning.planning.beliefs import BELIEF_KINDS, LINES, Beliefs
from dynallm.learning.planning.lattice import Lattice

# The planner keeps two sets of values: hopeful ones to act on, and sober ones for the policy that it reports.
HOPEFUL, SOBER = 0, 1


class Tuning(NamedTuple):
    """The planner's constants. Delays are in steps: the length of a detour that the planner would accept instead.

    Attributes:
        doubt: How strongly a tried pair is suspected of an unseen outcome, in a world that shows chance.
        curiosity: How fast the hoped-for reward grows while nothing new is found.
        restlessness: The share of that growth which also goes to the unseen outcomes of tried pairs.
        thoroughness: Scales the visits that every pair is owed, which grow as the square root of the steps.
        pooling: How many of its own visits a pair needs to outweigh what the offsets predict for it.
        retry_delay: The delay on trying an action, for each state where it has done nothing.
        pair_delay: The delay on testing a pair whose outcome the offsets predict, in spans of the map.
        wall_delay: The delay on entering a cell that is certain to be a wall.
        hazard_delay: The delay on entering a cell that is certain to be a hazard.
        unseen_delay: The delay that the reported policy puts on any cell that it has not entered.
        tidiness: The delay on searching a cell, for each unknown neighbour. It makes the search leave no gaps.
        trust: The weight of each kind of outside belief before any evidence.
        goal_pull: The delay on searching a cell that is e times less likely to be the goal, in spans of the map.
        impatience: The power of the lost trust by which that delay fades. A goal that is not where it was said to
            be is far more often somewhere else entirely than a little way off.
        chance_weight: How many observed moves a belief about chance is worth.
    """

    doubt: float = 0.5
    curiosity: float = 1.0
    restlessness: float = 0.3
    thoroughness: float = 2.0
    pooling: float = 50.0
    retry_delay: float = 0.1
    pair_delay: float = 4.0
    wall_delay: float = 1.0
    hazard_delay: float = 10.0
    unseen_delay: float = 1.0
    tidiness: float = 0.4
    trust: float = 0.6
    goal_pull: float = 0.3
    impatience: float = 14.0
    chance_weight: float = 6.0


class Planner(NamedTuple):
    """The memory of `planner`, `planner-offset` and `dyna-trust`, which differ only in `lattice` and `beliefs`.

    Attributes:
        now: Counters, and the summaries of experience that `refit` renews.
        values: The hopeful and the sober value of each state.
        queue: For each set of values, a ring of the states that need a backup.
        ring: Where each ring starts, and its length.
        queued: Whether each state is in each ring.
        cells: What entering each state is known or believed to do.
        regular: For each tried pair, the weight of the offsets' prediction against its own counts.
        offsets: For each action, the moves that it makes and their probabilities.
        chances: The same probabilities, by action and move.
        tallies: For each action and move, the evidence gathered during a refit.
        upstream: The moves that lead from a state to those whose value may depend on it.
        patterns: Counts of the kind of cell found in each kind of neighbourhood.
        wanted: The lines for which the planner awaits a prediction.
        scratch: One row of action values.
    """

    core: Core
    experience: Experience
    lattice: Lattice
    beliefs: Beliefs
    tuning: Tuning
    now: Records
    values: Floats
    queue: Ints
    ring: Ints
    queued: Flags
    cells: Records
    regular: Floats
    offsets: Records
    chances: Floats
    tallies: Records
    upstream: Flags
    patterns: Floats
    wanted: Flags
    scratch: Floats


MOST_OFFSETS = 8
# Pseudo-counts of (unknown, floor, wall, hazard) for an unknown cell: with no obstacle beside it; beside one wall, or
# two in a row; the same for hazards; and where the same place is floor, wall or hazard under other features.
PATTERN_PRIOR = np.array(
    [
        [0, 8.0, 1.5, 0.2],
        [0, 2.0, 1.0, 0.05],
        [0, 1.5, 1.5, 0.05],
        [0, 2.0, 0.3, 1.0],
        [0, 1.2, 0.3, 1.5],
        [0, 3.0, 0.1, 0.1],
        [0, 0.5, 3.0, 0.1],
        [0, 0.5, 0.1, 3.0],
    ]
)


def blank_planner(
    shape: tuple[int, int],
    steps: int,
    gamma: float,
    max_steps: int,
    lattice: Lattice,
    beliefs: Beliefs | None,
    tuning: Tuning,
    seed: np.random.SeedSequence,
) -> Planner:
    """Returns a planner that has seen nothing, for a world of `shape` states and actions."""
    states, actions = shape
    moves = len(lattice.moves)
    core = Core.blank(states, actions, seed, len(BELIEF_KINDS))
    core.trust[:] = tuning.trust
    counters = (
        "steps",
        "next_refit",
        "surprises",
        "expected_state",
        "level",
        "calm",
        "idle",
        "tried",
        "repeated",
        "varied",
        "known",
    )
    summaries = (
        "usual",
        "noise",
        "heaven",
        "windfall",
        "quota",
        "doubt",
        "pair_value",
        "fallback",
        "goal_mass",
        "top_goal",
        "max_steps",
    )
    now = records(
        1,
        **dict.fromkeys(counters, np.int64),
        **dict.fromkeys(summaries, float),
        gamma=(float, 2),
        **dict.fromkeys(("found_goal", "news", "stale"), bool),
    )
    # Planning discounts a little even at gamma 1, or a policy that never arrives would tie with one that does.
    now["gamma"] = min(gamma, 1 - 1 / max(max_steps, 20)), min(gamma, 1 - 0.1 / max(max_steps, 20))
    now["max_steps"], now["expected_state"] = max_steps, -1
    cells = records(
        states,
        **dict.fromkeys(("free", "wall", "jump", "reward", "wall_reward", "jump_reward"), float),
        as_goal=(float, 2),
        keep=(float, 2),
        **dict.fromkeys(("arrivals", "jump_state", "kind", "line", "pattern"), np.int64),
        **dict.fromkeys(("terminal", "jump_ends", "start"), bool),
    )
    cells["free"] = 1.0
    offsets = records(
        actions,
        move=(np.int64, MOST_OFFSETS),
        chance=(float, MOST_OFFSETS),
        **dict.fromkeys(("size", "intended", "failures"), np.int64),
        trial_value=float,
        moved=bool,
    )
    beliefs = beliefs or Beliefs.neutral(lattice, actions)
    return Planner(
        core,
        Experience.blank(states, actions, steps),
        lattice,
        beliefs._replace(context=beliefs.context.copy()),
        Tuning(*map(float, tuning)),
        now,
        np.zeros((2, states)),
        np.zeros((2, states), np.int32),
        np.zeros((2, 2), np.int64),
        np.zeros((2, states), bool),
        cells,
        np.zeros(shape),
        offsets,
        np.zeros((actions, moves)),
        records((actions, moves), count=float, origins=float),
        np.zeros(moves, bool),
        PATTERN_PRIOR.copy(),
        np.zeros(LINES, bool),
        np.zeros((1, actions)),
    )
