"""Taking charge of a results folder: a new one, or one to continue."""

import hashlib
import json
import platform
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, TextIO

import filelock

from dynallm.errors import UserError
from dynallm.experiment.conditions import Condition
from dynallm.experiment.records import WorldView
from dynallm.experiment.store import FILE, Store, StoredCondition, evaluation_in

LOCK = ".lock"
PACKAGES = ("dynallm", "numpy", "numba", "gymnasium", "torch", "transformers")


def default_folder(kind: str, contents: Any) -> Path:
    """Names a folder after what it will hold, so that the same command finds it again."""
    return Path("results") / f"{kind}-{hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()[:8]}"


@contextmanager
def writing(folder: Path) -> Iterator[Store]:
    """Opens a folder's store for the one writer that it may have. The lock ends with the process, however that ends."""
    try:
        if folder.exists() and any(each.name not in (LOCK, FILE, f"{FILE}-journal") for each in folder.iterdir()):
            if not (folder / FILE).exists():
                raise UserError(f"{folder} exists and is not a results folder. Choose a new or empty one with --out.")
            # Starting it again would overwrite the tables beside it, which may be all that is left of its runs.
            if not (folder / FILE).stat().st_size:
                raise UserError(f"{folder / FILE} is empty, so its runs are lost. Restore it, or choose another --out.")
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"Another dynallm is writing to {folder}. Wait for it, or choose another --out.") from None
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from error
    with lock, closing(Store(folder)) as store:
        yield store


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Writes a text file so that a failure leaves the old one in place."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def register(store: Store, conditions: Sequence[Condition]) -> list[StoredCondition]:
    """Returns each condition as it is stored, adding the new ones. If any conflicts, nothing changes."""
    # A first attempt that never got going, say with a model that would not load, is no reason to refuse a second.
    wanted = {(condition.world.name, condition.label): condition.definition for condition in conditions}
    abandoned = {
        old.id
        for old in store.conditions()
        if wanted.get((old.world, old.agent), old.definition) != old.definition
        and not old.usage.calls
        and not store.seeds(old.id).size
    }
    stored = {
        (condition.world, condition.agent): condition.definition
        for condition in store.conditions()
        if condition.id not in abandoned
    }
    digests = {world: definition["world digest"] for (world, _), definition in stored.items()}
    views = {name: view for name, view in store.worlds().items() if name in digests}
    worlds = {condition.world.name: condition for condition in conditions}
    for name, condition in worlds.items():
        if digests.get(name, condition.fingerprint) != condition.fingerprint or (
            name in views and views[name].variables and not views[name].has_variables_of(condition.world.briefing)
        ):
            raise UserError(
                f"{store.folder} holds results for another world named {name!r}: its transitions, code, variables, "
                "gamma or max_steps differ. Choose another --out."
            )
    for condition in conditions:
        old, new = map(
            _in_full, (stored.get((condition.world.name, condition.label), condition.definition), condition.definition)
        )
        if differences := [
            f"{key} is {old.get(key)!r} there and {new.get(key)!r} here"
            for key in old | new
            if old.get(key) != new.get(key)
        ]:
            raise UserError(
                f"{store.folder} holds other results for {condition.label} on {condition.world.name}: "
                f"{'; '.join(differences)}. "
                "Choose another --out, or repeat the stored settings where only those differ."
            )
    for each in abandoned:
        store.forget(each)
    new_views = {name: WorldView.of(condition.world) for name, condition in worlds.items() if name not in views}
    # A view of format 1 lacks much that can be filled in, now that the world is at hand.
    for name in worlds.keys() & views.keys():
        if not views[name].variables:
            new_views[name] = replace(WorldView.of(worlds[name].world), description=views[name].description)
    store.add(
        new_views,
        [
            (condition.world.name, condition.label, condition.definition, condition.checkpoints)
            for condition in conditions
            if (condition.world.name, condition.label) not in stored
        ],
    )
    note_versions(store)
    held = {(condition.world, condition.agent): condition for condition in store.conditions()}
    return [held[condition.world.name, condition.label] for condition in conditions]


def _in_full(definition: dict[str, Any]) -> dict[str, Any]:
    return {"agent version": 1, "evaluation": evaluation_in(definition), **definition}


def note_versions(store: Store) -> None:
    """Records the software that writes to this store, beside any that did before."""
    if _versions() not in (known := store.facts().get("versions", [])):
        store.note("versions", [*known, _versions()])


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{package: metadata.version(package) for package in PACKAGES}}
