"""From a spec to its conditions: one world, one agent and one value of every option."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from dynallm.agents import AGENTS, agent_named
from dynallm.compiled import Ints
from dynallm.errors import UserError, suggestion
from dynallm.experiment.identity import digest, fingerprint_of, plug_in_digest
from dynallm.experiment.parameters import Execution, RunOptions, Spec
from dynallm.experiment.schedule import checkpoints_of
from dynallm.lm import LanguageModel
from dynallm.lm.options import ModelOptions, Replayed
from dynallm.settings import Settings
from dynallm.worlds import World, WorldOptions, load_world
from dynallm.worlds.variables import repeated

MAX_CONDITIONS = 100_000
MODEL_KEYS = ("model", "briefing", *ModelOptions.model_fields)
UNLISTED = (
    "a list of the states, and this world's are numbered as they are met. Give each variable's range or labels under "
    "[variables] in a world file or, if the environment is deterministic, add `--set enumerate=true`"
)
# Stands for the model of an agent that has all it needs from a file. Such an agent still counts as one with a model.
UNASKED = Replayed({"name": "no model"})

ModelOpener = Callable[[Any, ModelOptions], LanguageModel]


@dataclass(frozen=True, eq=False)
class Condition:
    """The runs that differ only in their seed.

    Attributes:
        world: The world, named and briefed as this condition needs it.
        label: The agent's name, followed by any options that are swept.
        agent: The agent's name.
        options: The agent's options.
        design: Seeds, steps and evaluation.
        model: The identity of the language model, if the agent uses one.
        fingerprint: A digest of the world, without its description.
        stored_checkpoints: Those of the runs that a results folder already holds, which further seeds must share.
        discarded_steps: The environment's steps in runs that had to start again, and for a world's first agent
            those that enumerated it. They are counted with seed 0.
    """

    world: World
    label: str
    agent: str
    options: Settings
    design: RunOptions
    model: dict[str, str] | None
    fingerprint: str
    stored_checkpoints: Ints | None = None
    discarded_steps: int = 0

    @cached_property
    def checkpoints(self) -> Ints:
        """The real steps after which the policy is evaluated."""
        if self.stored_checkpoints is not None:
            return self.stored_checkpoints
        briefing = self.world.briefing
        work = self.world.outcomes * briefing.max_steps if self.evaluation == "exact" else 0
        return checkpoints_of(self.design, work, self.planned_pairs)

    @property
    def planned_pairs(self) -> int:
        """The pairs of a state and an action that each plan covers, or 0 for an agent that makes none."""
        return len(self.world.briefing.states) * len(self.world.briefing.actions) * agent_named(self.agent).replans

    @property
    def rollouts(self) -> int:
        """The episodes that one evaluation plays."""
        return self.design.rollouts if self.design.evaluation == "rollouts" else 0

    @property
    def evaluation(self) -> str:
        """How the curve is measured on this world. Only a user's choice makes it cost steps."""
        if self.rollouts:
            return "rollouts"
        return "exact" if self.world.phases and self.design.evaluation != "online" else "online"

    @cached_property
    def definition(self) -> dict[str, Any]:
        """All that decides the result of a seed. What format 1 lacked is left out while it has its old value."""
        options = self.options.model_dump(mode="json")
        files = {f"{key} digest": digest(value.read_bytes()) for key, value in self.options if isinstance(value, Path)}
        told = {"model": self.model, "description": self.world.briefing.description} if self.model else {}
        design = self.design.model_dump(include={"steps", "eval_every", "eval_growth", "seed"})
        return {
            "agent": str(self.agent),
            **({"agent version": version} if (version := agent_named(self.agent).version) != 1 else {}),
            **({"agent code": code} if (code := plug_in_digest(self.agent)) else {}),
            **({"control agent": named(self.world.briefing)} if (named := agent_named(self.agent).control) else {}),
            "world digest": self.fingerprint,
            **design,
            "rollouts": self.rollouts,
            **({"evaluation": "online"} if self.evaluation == "online" else {}),
            **options,
            **files,
            **told,
        }


def make_conditions(spec: Spec, open_model: ModelOpener) -> list[Condition]:
    """Checks a spec, and expands it. Models are opened last, so that any other mistake is reported at once."""
    options = spec.options
    for key in ("world", "agent"):
        if not getattr(spec, key):
            near = "".join(f"There is no key {each!r}. " for each in get_close_matches(key, options, 1))
            raise UserError(f"{near}Name at least one --world and one --agent. `dynallm list` shows both.")
    agents = list({(name, agent_named(name).start): name for name in spec.agent}.values())
    if twice := repeated(agents):
        raise UserError(f"Two agents are named {twice}. Rename one of the classes.")
    _check_names(options, agents)
    worlds = load_worlds(spec.world, options)
    variants = [variant for name in agents for variant in _variants(name, options)]
    if len(worlds) * len(variants) > MAX_CONDITIONS:
        raise UserError(
            f"The sweep has {len(worlds) * len(variants):,} combinations, and the limit is {MAX_CONDITIONS:,}."
        )
    planned = []
    for world in worlds:
        fingerprint = fingerprint_of(world)
        for place, (name, label, values) in enumerate(variants):
            briefed = load_world(world, briefing=str(values["briefing"])) if "briefing" in values else world
            own = agent_named(name).options.parse(_among(values, agent_named(name).options.model_fields), name)
            design = RunOptions.parse(_among(values, RunOptions.model_fields), "The experiment")
            briefed = briefed.for_run(design.steps, agent_named(name).replans)
            unlisted = world.room and agent_named(name).uses_model
            if lack := UNLISTED if unlisted else agent_named(name).lacks(briefed.briefing, own):
                raise UserError(f"{name} cannot run on {world.name}: it needs {lack}.")
            where = ModelOptions.parse(_among(values, ModelOptions.model_fields), "The model")
            spent = world.enumeration_steps * (place == 0)
            condition = Condition(briefed, label, name, own, design, None, fingerprint, discarded_steps=spent)
            planned.append((condition, values.get("model") if agent_named(name).asks(own) else UNASKED, where))
    return [
        condition if model is None else replace(condition, model=dict(open_model(model, where).identity))
        for condition, model, where in planned
    ]


def _keys_of(agent: str) -> set[str]:
    return {
        *agent_named(agent).options.model_fields,
        *RunOptions.model_fields,
        *(MODEL_KEYS if agent_named(agent).uses_model else ()),
    }


def _among(values: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in keys}


def _check_names(options: Mapping[str, Any], agents: list[str]) -> None:
    usable = {*WorldOptions.model_fields, *MODEL_KEYS}.union(*map(_keys_of, agents))
    for given, value in options.items():
        key = next((each for each in agents if each == given), given)  # The name of a class carries that class.
        if key in agents and isinstance(value, dict):
            if unknown := set(value) - _keys_of(key):
                raise UserError(
                    f"{key} has no option {min(unknown)!r}. {suggestion(min(unknown), sorted(_keys_of(key)))}"
                )
        elif key in agents:
            own = ", ".join(agent_named(key).options.model_fields)
            raise UserError(f"{key} is an agent. Write {key}.OPTION=VALUE, with one of its options: {own}.")
        elif key in AGENTS or "+" in key:
            raise UserError(
                f"There are options for {key}, which this run lacks. Add --agent {key}, and write {key}.OPTION=VALUE."
            )
        elif key not in usable and key in {*Execution.model_fields, *Spec.model_fields}:
            flag = "no-" * (key in ("report", "cache", "progress")) + key.replace("_", "-")
            raise UserError(
                f"{key} is not an option. Give it as the flag --{flag}, or as the function's keyword {key}."
            )
        elif key not in usable:
            owners = ", ".join(name for name in AGENTS if key in _keys_of(name))
            hint = (
                f"It belongs to {owners}."
                if owners
                else suggestion(key, [*sorted(usable), *Execution.model_fields, *Spec.model_fields])
            )
            raise UserError(f"No agent in this run has the option {key!r}. {hint}")
    if options.get("base_url") and not options.get("model"):
        raise UserError("--base-url needs --model, the name under which the server knows the model.")


def _sweep(name: str, values: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each combination of the values that are lists, with a label that names those that vary."""
    lists = {key: list(value) if isinstance(value, list | tuple) else [value] for key, value in sorted(values.items())}
    for key, listed in lists.items():
        if not listed or len({_shown(each) for each in listed}) < len(listed):
            raise UserError(f"The list for {key} must hold one or more different values.")
    if math.prod(map(len, lists.values())) > MAX_CONDITIONS:
        raise UserError(f"The sweep has more than {MAX_CONDITIONS:,} combinations. Shorten its lists.")
    for combination in product(*lists.values()):
        chosen = dict(zip(lists, combination, strict=True))
        named = [f"{key}={_shown(value)}" for key, value in chosen.items() if len(lists[key]) > 1 and key != "control"]
        swept = ", ".join(named + ["control"] * (chosen.get("control") is True))
        yield f"{name} [{swept}]" if swept else str(name), chosen


def _shown(value: Any) -> str:
    return value.identity["name"] if isinstance(value, LanguageModel) else str(value)


def _variants(agent: str, options: Mapping[str, Any]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    values = {**agent_named(agent).defaults, **_among(options, _keys_of(agent)), **options.get(agent, {})}
    return ((agent, label, chosen) for label, chosen in _sweep(agent, values))


def load_worlds(sources: list[Any], options: Mapping[str, Any]) -> list[World]:
    """Loads each world, once for each combination of the world options that are swept."""
    worlds, own = [], _among(options, WorldOptions.model_fields)
    if isinstance(weights := own.get("reward_weights"), list | tuple) and not any(map(np.ndim, weights)):
        own["reward_weights"] = [weights]  # One list of weights is no sweep.
    for source in {each if isinstance(each, str | Path) else id(each): each for each in sources}.values():
        for suffix, chosen in _sweep("", own):
            world = load_world(source, WorldOptions.parse(chosen, "The world's options"))
            worlds.append(replace(world, name=world.name + suffix))
    name, count = Counter(world.name for world in worlds).most_common(1)[0]
    if count > 1:
        raise UserError(
            f"{count} worlds are named {name!r}. Rename one: with `name` in its TOML file, or its file name."
        )
    return worlds
