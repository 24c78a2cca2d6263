"""The planner's step: act on the hopeful values, learn from the outcome, and report the sober policy."""

from dynallm.compiled import inner, wide
from dynallm.learning.experience import record
from dynallm.learning.learner import Algorithm, Transition, any_action_above, best_value
from dynallm.learning.planning.beliefs import FLOOR, UNKNOWN, WALL
from dynallm.learning.planning.forecast import LEVEL_OF_SECOND_SEARCH, MAP_MOVES, classify, forecast, is_goal
from dynallm.learning.planning.memory import HOPEFUL, SOBER, Planner
from dynallm.learning.planning.offsets import score_move
from dynallm.learning.planning.outcomes import chance_of, infer_cell, is_jump, weigh_pair
from dynallm.learning.planning.refit import note_arrival, refit
from dynallm.learning.planning.values import action_values, enqueue, settle, touch

OUTCOMES_PER_SURPRISE = 100


@inner
def act(planner: Planner, state: int) -> int:
    """Plans to convergence, and takes an action that is best under the hopeful values."""
    now = planner.now[0]
    if state != now.expected_state and not planner.cells[state].start:
        planner.cells[state].start = True
        planner.cells[state].arrivals = max(planner.cells[state].arrivals, 1)
        now.next_refit = now.steps if len(planner.upstream) and now.steps < len(planner.cells) else now.next_refit
    if now.steps >= now.next_refit:
        refit(planner)
    enqueue(planner, state, HOPEFUL)
    settle(planner, HOPEFUL)
    action_values(planner, state, HOPEFUL, planner.scratch[0])
    allowed = planner.core.allowed[state : state + 1]
    top = best_value(planner.scratch, allowed, 0)
    return any_action_above(planner.scratch, allowed, 0, top - 1e-9 * abs(top), planner.core.random)


@inner
def learn(planner: Planner, seen: Transition) -> bool:
    """Counts the outcome and updates what it bears on. Pauses if a surprise raised a question."""
    now, outcomes, index = planner.now[0], planner.experience.outcomes, record(planner.experience, seen)
    visits, novel = planner.experience.pairs[seen.state, seen.action].visits, outcomes[index].count == 1
    now.steps += 1
    now.stale, now.expected_state = True, -1 if seen.terminated else seen.next_state
    now.tried += visits == 1
    now.repeated += visits == 2
    now.varied += visits > 1 and novel and not outcomes[outcomes[index].same_pair].same_pair  # A second outcome.
    if now.steps == 1:
        refit(planner)  # Nothing can be judged before there is a usual reward to judge it by.
    better = seen.reward > now.heaven or (seen.terminated and not now.found_goal and is_goal(planner, seen.reward))
    if novel and (better or (not seen.terminated and seen.reward > now.usual + now.noise and now.surprises == 0)):
        now.next_refit = now.steps
    news, asks = visits == 1 and not planner.offsets[seen.action].size, False
    if len(planner.upstream):
        discovered, asks = _learn_map(planner, index)
        news |= discovered
    for which in (HOPEFUL, SOBER):
        enqueue(planner, seen.state, which)
        enqueue(planner, seen.next_state, which)
    _keep_time(planner, news, seen.terminated)
    return asks


@inner
def _learn_map(planner: Planner, index: int) -> tuple[bool, bool]:
    """Returns whether a cell's kind became known, and whether that leaves a question to ask."""
    now, outcome, target = planner.now[0], planner.experience.outcomes[index], planner.lattice.target
    offsets = planner.offsets[outcome.action]
    score_move(planner, index)
    entered = planner.cells[outcome.next_state]
    first_arrival = not entered.arrivals
    note_arrival(planner, outcome, 1)
    if outcome.count == 1 and (
        is_jump(planner, outcome) or not offsets.moved or not chance_of(planner, outcome, False, -1)
    ):
        now.surprises += 1
        if now.surprises * OUTCOMES_PER_SURPRISE > planner.experience.size[0]:
            now.next_refit = now.steps
    news = asks = False
    for k in range(offsets.size + 1):
        state = wide(target[outcome.state, offsets.move[k]] if k < offsets.size else outcome.next_state)
        if planner.cells[state].arrivals and not (first_arrival and state == outcome.next_state):
            continue
        infer_cell(planner, state)
        touch(planner, state)
        if classify(planner, state):
            news = True
            asks |= _renew_forecasts(planner, state)
    weigh_pair(planner, outcome.state, outcome.action)
    return news, asks


@inner
def _renew_forecasts(planner: Planner, state: int) -> bool:
    """Renews the forecasts that a newly known cell is part of. An obstacle also marks lines to ask about."""
    asks = False
    for move in range(1, 2 * planner.lattice.moves.shape[1] + 1):
        here = state
        for _ in range(3 if move <= MAP_MOVES else 1):
            here = wide(planner.lattice.target[here, move])
            cell = planner.cells[here]
            if cell.kind == UNKNOWN:
                forecast(planner, here)
                touch(planner, here)
                unanswered = cell.line and not planner.beliefs.context[cell.line, FLOOR]
                if planner.beliefs.consults and planner.cells[state].kind >= WALL and unanswered:
                    planner.wanted[cell.line] = asks = True
    return asks


@inner
def _keep_time(planner: Planner, news: bool, terminated: bool) -> None:
    """Raises the level of curiosity after each episode, or stretch as long as one, that brought no news."""
    now = planner.now[0]
    now.calm += 1
    now.news |= news
    if terminated or now.calm >= now.max_steps:
        if not now.news:
            now.level += 1
            now.idle += now.calm
            now.next_refit = now.steps if now.level <= LEVEL_OF_SECOND_SEARCH else now.next_refit
        now.calm, now.news = 0, False


@inner
def conclude(planner: Planner) -> None:
    """Writes the sober action values to `core.q`."""
    if planner.now[0].stale:
        settle(planner, SOBER)
        for state in range(len(planner.cells)):
            action_values(planner, state, SOBER, planner.core.q[state])
        planner.now[0].stale = False


PLANNER = Algorithm(act, learn, conclude)
