"""A world's names, as a model is shown them and as it writes them back."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from dynallm.lm import Completion
from dynallm.lm.prefixes import shared_length
from dynallm.roles.asking import prompt
from dynallm.worlds import Briefing, Variable

MAX_LISTED = 40
TURN = re.compile(r"(?m)^--- (system|user|assistant) ---$")


def spoken(name: object) -> str:
    """Returns a name or a value as plain words on one line."""
    return " ".join(str(name).replace("_", " ").split())


def key_of(name: object) -> str:
    """Returns what is left of a name when case, quotes and the kind of space are ignored."""
    return spoken(name).strip("\"'`*.“”\u2018\u2019").strip().casefold()


def place_of(written: str, names: Sequence[str]) -> int | None:
    """Returns which of some names was written, or None."""
    bare = written.strip().strip("\"'")
    return names.index(bare) if bare in names else _places(tuple(names)).get(key_of(written))


@lru_cache(maxsize=256)
def _places(names: tuple[str, ...]) -> dict[str, int]:
    return {key_of(name): place for place, name in reversed(list(enumerate(names)))}


@lru_cache(maxsize=256)
def openings(names: tuple[str, ...], end: str) -> tuple[str, ...]:
    """Returns, as the options of a `Choice`, the fewest first words that tell each name from the others.

    A model reads every token of an option but the last, so most of these cost nothing. `end` follows a whole name.
    """
    texts = [f" {spoken(name)}{end}" for name in names]
    ordered = ["", *sorted(texts), ""]
    shared = {
        text: max(shared_length(text, before), shared_length(text, after))
        for before, text, after in zip(ordered, ordered[1:-1], ordered[2:], strict=False)
    }
    return tuple(text[: shared[text]] + re.findall(r"^ ?.?\w*", text[shared[text] :])[0] for text in texts)


def situation(briefing: Briefing, state: int) -> str:
    """Returns a state in words."""
    return "; ".join(f"{spoken(name)}: {spoken(value)}" for name, value in briefing.values_of(state).items())


def listed(briefing: Briefing, actions: Iterable[int]) -> str:
    """Returns some actions in words."""
    return ", ".join(spoken(briefing.actions[each]) for each in actions)


def actions_in(text: str, briefing: Briefing) -> list[int]:
    """Returns the actions that a text names, in order."""
    places = _places(tuple(briefing.actions))
    names = "|".join(map(re.escape, sorted(filter(None, places), key=len, reverse=True))) or "(?!)"
    return [places[each] for each in re.findall(rf"(?<![\w-])(?:{names})(?!\w)", spoken(text).casefold())]


@lru_cache(maxsize=4)
def world_in_words(briefing: Briefing) -> dict[str, Any]:
    """Returns what every template may show: the `task`, the `actions`, and the `variables` with their values."""
    return {
        "task": " ".join(briefing.description.split()) or "Earn as much reward as you can.",
        "actions": listed(briefing, range(len(briefing.actions))),
        "variables": "\n".join(f"{spoken(each.name)}: {values_in_words(each)}" for each in briefing.variables),
    }


def values_in_words(variable: Variable, written: Any = spoken) -> str:
    """Returns the values that a variable can take."""
    if variable.is_range:
        return f"{variable.values[0]} to {variable.values[-1]}"
    return ", ".join([*map(written, variable.values[:MAX_LISTED]), *["..."] * (len(variable.values) > MAX_LISTED)])


def text_of(beside: str, name: str, briefing: Briefing, **more: Any) -> str:
    """Fills in the template that lies beside a module's file."""
    return prompt(beside, name).render(world_in_words(briefing) | more).strip()


def chat_of(beside: str, name: str, briefing: Briefing, tokens: int, stop: str, **more: Any) -> Completion:
    """Returns a template's chat. A line such as `--- user ---` begins a turn, and the last turn opens the reply."""
    # No text that is filled in may pass for the start of a turn.
    safe = {key: TURN.sub("", each) if isinstance(each, str) else each for key, each in more.items()}
    _, *parts = TURN.split(text_of(beside, name, briefing, **safe))
    *turns, (_, last), (_, opening) = zip(parts[::2], (each.strip() for each in parts[1::2]), strict=True)
    return Completion(last, tokens, stop, turns=tuple(turns), opening=opening or None)
