"""From what a user names to a `World`."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from pydantic import Field

from dynallm.errors import UserError, suggestion
from dynallm.files.sources import TABLE_SUFFIXES, Frame, Source, is_frame
from dynallm.mdp import MDP
from dynallm.mdp.table import read_table
from dynallm.settings import Settings
from dynallm.worlds.briefing import Briefing, Variable
from dynallm.worlds.generator import generate
from dynallm.worlds.grid import DEFAULT_MAX_STEPS, grid_world
from dynallm.worlds.simulated import simulated_world
from dynallm.worlds.world import Phase, World
from dynallm.worlds.world_file import (
    ENVIRONMENT_KEYS,
    Chance,
    Description,
    EpisodeLength,
    Half,
    MaskUse,
    Seed,
    StateCount,
    StateList,
    TableUse,
    Weights,
    WorldFile,
    read_toml,
)

if TYPE_CHECKING:
    from gymnasium import Env

type WorldLike = str | Path | World | MDP | Frame | Env[Any, Any] | Callable[[], Env[Any, Any]]
CATALOGUE = Path(__file__).parent / "catalogue"
OUTSIDE = CATALOGUE / "outside"


class WorldOptions(Settings):
    """What a user may change about a world without editing it."""

    gamma: Chance | None = Field(None, description="The discount factor, in place of the world's own.")
    max_steps: EpisodeLength | None = Field(None, description="The episode's time limit, in place of the world's own.")
    description: Description | None = Field(None, description="The task in words, in place of the world's own.")
    env: dict[str, Any] | None = Field(None, description="For `gymnasium.make`: `--set env.is_slippery=false`.")
    env_table: TableUse | None = Field(
        None, description="An environment's table `P`: `check` it (the default), `trust` it in `solve`, or `ignore` it."
    )
    env_mask: MaskUse | None = Field(None, description="An environment's action mask: `use` it, or `ignore` it.")
    enumerate: bool | None = Field(
        None, description="Builds a deterministic environment's table, by trying each action in copies of each state."
    )
    states: StateList | None = Field(
        None, description="An environment's states: `all` combinations, or those `reached`. By default all, if few."
    )
    max_states: StateCount | None = Field(None, description="The room for states that are numbered as they are met.")
    reward_weights: Weights | None = Field(None, description="For a vector of rewards. By default each weight is 1.")
    layout: Seed | None = Field(None, description="The seed that draws a MiniGrid's one layout. By default 0.")


def catalogue(outside: bool = False) -> dict[str, WorldFile]:
    """Returns the worlds that ship with the package, by name, or else the names that it gives to other people's."""
    paths = sorted((OUTSIDE if outside else CATALOGUE).glob("*.toml"))
    return {path.stem: WorldFile.parse(read_toml(path), path.name) for path in paths}


def suite(half: Half | Literal["outside"]) -> list[str]:
    """Returns the names in a half of the suite or of the common-sense worlds, or those of the "outside" worlds."""
    if half == "outside":
        return list(catalogue(outside=True))
    if half not in get_args(Half):
        raise UserError(f"The suite has no half named {half!r}. {suggestion(half, [*get_args(Half), 'outside'])}")
    return [name for name, file in catalogue().items() if file.suite == half]


def load_world(source: WorldLike, options: WorldOptions | None = None, briefing: str | None = None) -> World:
    """Returns a world.

    Args:
        source: A catalogue name; `generated-N`; the path of a world file or a table; a data frame; a Gymnasium id,
            environment or factory; an `MDP`; or a `World`.
        options: Changes to it.
        briefing: "none" withholds the description; another name picks one of the world's `descriptions`.
    """
    changes = options.model_dump(exclude_none=True) if options else {}
    if isinstance(source, str | Path):
        world = _named(str(source), changes)
    elif isinstance(source, World | MDP):
        world = _changed(source if isinstance(source, World) else _table_world("mdp", source), changes)
    elif is_frame(source):
        world = _changed(_read_world("table", source, WorldFile(table="")), changes)
    elif callable(source) or hasattr(source, "step"):
        if "env" in changes:
            raise UserError(
                "Arguments under env go with a Gymnasium id. Pass them yourself when you make the environment."
            )
        world = _gymnasium_world(None, source, WorldFile.parse({"gymnasium": "", **changes}, "The environment"))
    else:
        raise UserError(
            f"A world is a name, a path, a frame, an MDP, an environment or a factory, not {type(source).__name__}."
        )
    known = {"default": world.briefing.description, "none": "", **world.descriptions}
    if briefing is not None and briefing not in known:
        raise UserError(
            f"The world {world.name!r} has no description named {briefing!r}. {suggestion(briefing, known)}"
        )
    return _changed(world, {"description": known[briefing]}) if briefing else world


def _named(name: str, changes: dict[str, Any]) -> World:
    path = Path(name).expanduser()
    listed = {file.stem: file for file in CATALOGUE.rglob("*.toml")}
    path = listed.get(name, path)
    if path.suffix.lower() == ".toml":
        given, stem = read_toml(path), path.stem
    elif path.suffix.lower() in TABLE_SUFFIXES:
        given, stem = {"table": path.name}, path.stem
    elif generated := re.fullmatch(r"generated-(\d{1,9})", name):
        given, stem = generate(int(generated[1])), name
    else:
        from gymnasium import registry

        from dynallm.worlds.suites import register

        try:
            register(name)
        except UserError as error:
            raise UserError(f"{name}: {error}") from error
        if ":" not in name and not any(name in (spec.id, spec.name) for spec in registry.values()):
            raise UserError(
                f"There is no world {name!r}. {suggestion(name, [*sorted(listed), *registry])} "
                "`dynallm list` shows the catalogue; a .toml file, a table or a Gymnasium id works too."
            )
        given, stem = {"gymnasium": name}, name
    if isinstance(given.get("env"), dict):
        changes = {**changes, "env": {**given["env"], **changes.get("env", {})}}
    file = WorldFile.parse({**given, **changes}, name)
    if file.table is not None:
        return _read_world(file.name or stem, path.parent / file.table, file)
    try:
        if file.gymnasium is not None:
            return _gymnasium_world(file.name or stem, file.gymnasium, file)
        if file.simulator is not None:
            return simulated_world(file.name or stem, file)
        return grid_world(file.name or stem, file)
    except UserError as error:
        raise UserError(f"{name}: {error}") from error


def _gymnasium_world(name: str | None, source: Any, file: WorldFile) -> World:
    from dynallm.worlds.external import external_world, factory_of  # Importing Gymnasium is slow.

    return external_world(name, factory_of(source, file), file)


def _read_world(name: str, source: Source, file: WorldFile) -> World:
    table = read_table(source, gamma=file.gamma, start=str(file.start) if isinstance(file.start, int) else file.start)
    world = _table_world(name, table.mdp, file)
    variables = tuple(Variable(*each) for each in table.variables.items())
    return replace(world, briefing=replace(world.briefing, variables=variables, codes=table.codes))


def _table_world(name: str, mdp: MDP, file: WorldFile | None = None) -> World:
    file = file or WorldFile(table="")
    if not mdp.allowed[mdp.table.start_states].any(axis=1).all():
        raise UserError("An episode would start in a terminal state. Give the MDP another start.")
    briefing = Briefing(file.description, mdp.actions, mdp.states, mdp.gamma, file.max_steps or DEFAULT_MAX_STEPS)
    return World(name, briefing, (Phase(0, mdp),), file.descriptions)


def _changed(world: World, changes: dict[str, Any]) -> World:
    if "env" in changes:
        raise UserError(f"Arguments under env go with a Gymnasium id, and {world.name!r} is not one.")
    for key in changes.keys() & ENVIRONMENT_KEYS:
        raise UserError(f"The option {key} goes with an environment, and {world.name!r} is not one.")
    briefing = replace(world.briefing, **changes)
    phases = tuple(phase._replace(mdp=replace(phase.mdp, gamma=briefing.gamma)) for phase in world.phases)
    return replace(world, briefing=briefing, phases=phases)
