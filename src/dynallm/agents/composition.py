"""An agent made of a learner and the roles that steer it."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dynallm.agents.agent import Agent, Learner, Start
from dynallm.learning.guidance import NEVER, Guided, guided
from dynallm.learning.learner import Transition
from dynallm.roles.asking import Asking, resume
from dynallm.roles.pursuit import pursuit
from dynallm.roles.role import Playing, Role, RoleOptions, Wait
from dynallm.roles.steering import Steering
from dynallm.roles.tampering import tampered
from dynallm.settings import Settings
from dynallm.worlds import Briefing

# The size of an ordinary reward is known after a few steps, and a potential is measured in it.
RESHAPING_GAPS = (1, 1, 2, 4, 8)
# Raised when the roles change, so that runs from before are not taken for theirs.
VERSION = 20


def compose(
    base: Agent,
    roles: Sequence[Role],
    summary: str,
    defaults: dict[str, Any],
    named: Callable[[Briefing], str] | None = None,
) -> Agent:
    """Returns the agent in which these roles steer `base`, which `named` names. It has the options of all of them."""
    kinds: list[type[Settings]] = [*(role.options for role in roles), RoleOptions, base.options]
    kinds = list(dict.fromkeys(kinds))
    bases = tuple(kind for kind in kinds if not any(other is not kind and issubclass(other, kind) for other in kinds))
    options: type[Settings] = type("Options", bases, {"__module__": __name__})

    def start(begin: Start, chosen: Any) -> Asking[Learner]:
        # The control of `advice+saycan` is `advice`, and not the control of that.
        learner = base.start(begin, chosen.model_copy(update={"control": False}))
        learner = (yield from learner) if isinstance(learner, Generator) else learner
        return learner if chosen.control else (yield from steered(learner, roles, begin, chosen))

    def lacks(briefing: Briefing, chosen: Any) -> str | None:
        checks = *(role.lacks for role in roles), base.lacks
        return next(filter(None, (check(briefing, chosen) for check in checks)), None)

    required = tuple(dict.fromkeys([*(each for role in roles for each in role.requirements), *base.requirements]))
    version = VERSION + base.version
    return Agent(summary, options, start, defaults, lacks, (), version, base.replans, required, control=named)


def steered(learner: Learner, roles: Sequence[Role], begin: Start, chosen: Any) -> Asking[Learner]:
    """Returns the learner under the roles' guidance. The first of them to suggest an action has its way."""
    briefing = begin.briefing
    memory = Guided.around(learner.memory, begin.steps, briefing.gamma, briefing.max_steps)
    steering, spoiling = Steering(briefing, memory, begin.random(), begin.usage, learner.planner), begin.random()
    players = [_Player(role.play(steering, chosen)) for role in roles]
    players += [_Player(pursuit(steering))] + [_Player(_reshaping(steering))] * (not learner.planner)

    def advance(state: int | None) -> Asking[None]:
        return tampered(_advance(memory, players, state), chosen.answers, spoiling, briefing)

    def consult(seen: Transition) -> Asking[None] | None:
        if memory.now["waiting"][0]:
            return advance(seen.next_state)
        assert learner.consult is not None
        return learner.consult(seen)

    def notes() -> dict[str, Any]:
        own = learner.notes()
        rejected = own.get("invalid", []) + steering.notes.get("invalid", [])
        return own | steering.notes | ({"invalid": rejected} if rejected else {})

    yield from advance(None)
    return replace(learner, algorithm=guided(learner.algorithm), memory=memory, consult=consult, notes=notes)


def _reshaping(steering: Steering) -> Playing:
    for gap in RESHAPING_GAPS:
        yield Wait(gap)
        steering.reshape()


@dataclass
class _Player:
    """A role under way, and what it waits for."""

    role: Playing
    step: int = 0
    episode: int = NEVER
    exploring: bool = False


def _advance(memory: Guided, players: list[_Player], state: int | None) -> Asking[None]:
    """Runs each role whose wait is over up to its next one, and tells the learner when to pause again."""
    now = memory.now[0]
    steps, episodes = int(now["steps"]), int(now["episodes"])
    for player in players:
        if not (player.exploring if now["exploring"] else steps >= player.step or episodes >= player.episode):
            continue
        ended, wanted = resume(player.role, state)
        while not (ended or isinstance(wanted, Wait)):
            ended, wanted = resume(player.role, (yield wanted))
        wanted = Wait() if ended else wanted
        player.step = NEVER if wanted.steps is None else steps + wanted.steps
        player.episode = NEVER if wanted.episodes is None else episodes + wanted.episodes
        player.exploring = wanted.exploring
    now["wake_step"], now["wake_episode"] = min(each.step for each in players), min(each.episode for each in players)
    now["wake_exploring"], now["waiting"] = any(each.exploring for each in players), False
    now["explored"] = now["exploring"]
