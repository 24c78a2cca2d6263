"""Names, features and descriptions for Gymnasium's toy-text environments."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.envs import toy_text

from dynallm.compiled import Ints


class Naming(NamedTuple):
    """How to speak of an environment's states and actions."""

    description: str
    actions: list[str]
    states: list[str]
    feature_names: tuple[str, ...]
    features: Ints
    layout: tuple[str, ...] = ()
    directions: tuple[str, ...] = ()


def naming_of(env: Any, plain: Naming) -> Naming | None:
    """Returns the naming of an unwrapped toy-text environment, or None for any other."""
    if type(env) is toy_text.FrozenLakeEnv:
        layout = tuple(bytes(np.asarray(row)).decode().replace("F", ".") for row in env.desc)
        text = "You cross a frozen lake. Each action heads in its direction, and a hole ends the episode."
        if len(env.P[int(env.initial_state_distrib.argmax())][0]) > 1:
            text += " The ice is slippery, so you often slide to one side instead."
        if layout[-1][-1] == "G":
            text += " The gift is in the bottom right corner."
        return _on_map(text, ("left", "down", "right", "up"), layout)
    if type(env) is toy_text.CliffWalkingEnv:
        text = "Each action moves one cell in its direction. The goal is in the bottom right corner."
        return _on_map(text, ("up", "right", "down", "left"), ("." * 12,) * 3 + ("S" + "C" * 10 + "G",))
    if type(env) is toy_text.TaxiEnv:
        features = np.array([tuple(env.decode(state)) for state in range(len(plain.states))], np.int32)
        stands = ("red", "green", "yellow", "blue", "aboard")
        return Naming(
            "You drive a taxi north, south, east or west. Pick the passenger up, then drop them off at their stand.",
            ["south", "north", "east", "west", "pickup", "dropoff"],
            [f"({row},{column}) passenger {stands[at]} to {stands[to]}" for row, column, at, to in features],
            ("row", "column", "passenger", "destination"),
            features,
        )
    if type(env) is toy_text.BlackjackEnv:
        return Naming(
            "Blackjack. Hit to draw a card, or stick. Finish nearer to 21 than the dealer, without passing it.",
            ["stick", "hit"],
            [f"{'soft' if ace else 'hard'} {total} against {dealer}" for total, dealer, ace in plain.features],
            ("total", "dealer", "usable ace"),
            plain.features,
        )
    return None


def _on_map(description: str, actions: tuple[str, ...], layout: tuple[str, ...]) -> Naming:
    features = np.indices((len(layout), len(layout[0])), np.int32).reshape(2, -1).T.copy()
    states = [f"({row},{column})" for row, column in features]
    return Naming(description, list(actions), states, ("row", "column"), features, layout, actions)
