"""The TOML world file."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from dynallm.errors import UserError
from dynallm.mdp.solvers import MAX_HORIZON
from dynallm.mdp.spreadsheet import open_text, parse_number
from dynallm.settings import Settings

MAX_TOML_BYTES = 4_200_000
MAX_DESCRIPTION = 20_000

Direction = Annotated[
    Literal["up", "down", "left", "right", "stay"],
    BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value),
]
Chance = Annotated[
    float,
    Field(ge=0, le=1),
    BeforeValidator(lambda value: parse_number(value.strip()) if isinstance(value, str) else value),
]
Description = Annotated[str, Field(max_length=MAX_DESCRIPTION)]
EpisodeLength = Annotated[int, Field(ge=1, le=MAX_HORIZON)]


class Rewards(Settings):
    """The whole reward of a step, by where it ends. A bump into a wall or an edge pays `wall`, or else `step`."""

    step: float = -1
    goal: float = -1
    cliff: float = -100
    hole: float = -100
    forbidden: float = -10
    target: float = 1
    wall: float | None = None


class Wind(Settings):
    """A push of one cell after the move."""

    direction: Direction
    probability: Chance


class Change(Settings):
    """A new map from some real step on."""

    step: int = Field(ge=1)
    map: str


class WorldFile(Settings):
    """A world as a user writes it: a map, a table, or a Gymnasium id."""

    name: str | None = Field(None, min_length=1, max_length=200)
    summary: str = ""
    description: Description = ""
    descriptions: dict[str, Description] = Field(default_factory=dict)
    gamma: Chance = 1.0
    max_steps: EpisodeLength | None = None

    map: str | None = None
    slip: Chance = 0.0
    actions: dict[str, Direction] = Field({"up": "up", "down": "down", "left": "left", "right": "right"}, min_length=1)
    rewards: Rewards = Field(default_factory=Rewards)
    wind: Wind | None = None
    changes: tuple[Change, ...] = ()
    limit_training: bool = True

    table: str | None = None
    start: str | int | None = None

    gymnasium: str | None = None
    env: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        kinds = {
            "map": {"slip", "actions", "rewards", "wind", "changes", "limit_training"},
            "table": {"start"},
            "gymnasium": {"env"},
        }
        if sum(getattr(self, kind) is not None for kind in kinds) != 1:
            raise ValueError("give exactly one of the keys map, table and gymnasium, above any [section].")
        for kind, keys in kinds.items():
            if getattr(self, kind) is None and (stray := keys & self.model_fields_set):
                raise ValueError(f"the key {min(stray)!r} has a meaning only beside {kind!r}. Remove it.")
        return self


def read_toml(path: Path) -> dict[str, Any]:
    """Parses a user's TOML file."""
    with open_text(path, MAX_TOML_BYTES) as file:
        text = file.read()
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from error
