"""The results store: one SQLite file that holds every finished run, and all that a report needs."""

import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dynallm.compiled import Floats, Ints
from dynallm.database import connect
from dynallm.errors import UserError
from dynallm.experiment.records import Finished, WorldView
from dynallm.lm.client import Usage

FORMAT = 1
FILE = "store.sqlite"
SCHEMA = """
CREATE TABLE IF NOT EXISTS worlds (name TEXT PRIMARY KEY, view BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS cells (
    id INTEGER PRIMARY KEY, world TEXT NOT NULL, agent TEXT NOT NULL, definition TEXT NOT NULL,
    checkpoints BLOB NOT NULL, usage TEXT NOT NULL, UNIQUE (world, agent));
CREATE TABLE IF NOT EXISTS runs (
    cell INTEGER NOT NULL, seed INTEGER NOT NULL, online_return REAL NOT NULL, returns BLOB NOT NULL,
    seconds BLOB NOT NULL, trust BLOB NOT NULL, greedy BLOB NOT NULL, state_values BLOB NOT NULL, notes BLOB NOT NULL,
    PRIMARY KEY (cell, seed));
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
"""


@dataclass(frozen=True)
class StoredCell:
    """A world and an agent as the store knows them."""

    id: int
    world: str
    agent: str
    definition: dict[str, Any]
    checkpoints: Ints
    usage: Usage


class Store:
    """A results folder's store. Every write is one transaction, so a kill leaves whole runs or none."""

    def __init__(self, folder: Path, readonly: bool = False) -> None:
        if readonly and not (folder / FILE).is_file():
            raise UserError(f"{folder} is not a results folder: it has no {FILE}. Give the folder that a run wrote.")
        self.folder = folder
        self._database = connect(folder / FILE, SCHEMA, FORMAT, readonly)

    def close(self) -> None:
        """Closes the file."""
        self._database.close()

    def cells(self) -> list[StoredCell]:
        """Returns the cells in the order in which they were added."""
        return [
            StoredCell(
                id, world, agent, json.loads(definition), np.frombuffer(points, "<i8"), Usage(**json.loads(usage))
            )
            for id, world, agent, definition, points, usage in self._database.execute("SELECT * FROM cells ORDER BY id")
        ]

    def worlds(self) -> dict[str, WorldView]:
        """Returns what is known of each world."""
        return {
            name: WorldView(**_unpack(view))
            for name, view in self._database.execute("SELECT * FROM worlds ORDER BY rowid")
        }

    def add(self, views: dict[str, WorldView], cells: Iterable[tuple[str, str, dict[str, Any], Ints]]) -> None:
        """Adds worlds, and cells given as world, agent, definition and checkpoints."""
        usage = json.dumps(asdict(Usage()))
        rows = [
            (*names, json.dumps(definition), points.astype("<i8").tobytes(), usage)
            for *names, definition, points in cells
        ]
        with self._database:
            self._database.executemany(
                "INSERT INTO worlds VALUES (?, ?)", [(name, _pack(vars(view))) for name, view in views.items()]
            )
            self._database.executemany("INSERT INTO cells VALUES (NULL, ?, ?, ?, ?, ?)", rows)

    def forget(self, cell: int) -> None:
        """Removes a cell that has no runs, and its world if no other cell is on it."""
        with self._database:
            self._database.execute("DELETE FROM cells WHERE id = ?", (cell,))
            self._database.execute("DELETE FROM worlds WHERE name NOT IN (SELECT world FROM cells)")

    def seeds(self, cell: int) -> Ints:
        """Returns the finished seeds of a cell."""
        return np.fromiter(
            (seed for (seed,) in self._database.execute("SELECT seed FROM runs WHERE cell = ?", (cell,))), np.int64
        )

    def save(self, batches: Iterable[tuple[int, list[Finished], Usage]]) -> None:
        """Adds finished runs to their cells, and what they cost to the cells' bills."""
        with self._database:
            for cell, runs, usage in batches:
                self._database.executemany(
                    "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", [(cell, *_row(run)) for run in runs]
                )
                if usage != Usage():
                    (before,) = self._database.execute("SELECT usage FROM cells WHERE id = ?", (cell,)).fetchone()
                    total = json.dumps(asdict(Usage(**json.loads(before)) + usage))
                    self._database.execute("UPDATE cells SET usage = ? WHERE id = ?", (total, cell))

    def curves(self, cell: int) -> Iterator[tuple[int, float, Floats, Floats]]:
        """Yields each run's seed, online return, evaluations and seconds. It is much quicker than `runs`."""
        query = "SELECT seed, online_return, returns, seconds FROM runs WHERE cell = ? ORDER BY seed"
        for seed, online_return, returns, seconds in self._database.execute(query, (cell,)):
            yield seed, online_return, np.frombuffer(returns, "<f8"), np.frombuffer(seconds, "<f8")

    def runs(self, cell: int, first_seed: int = 0) -> Iterator[Finished]:
        """Yields a cell's runs in the order of their seeds."""
        for _, seed, online_return, *blobs, greedy, values, notes in self._database.execute(
            "SELECT * FROM runs WHERE cell = ? AND seed >= ? ORDER BY seed", (cell, first_seed)
        ):
            returns, seconds, trust, values = (np.frombuffer(blob, "<f8") for blob in (*blobs, values))
            marks = np.frombuffer(greedy, bool).reshape(len(values), -1)
            yield Finished(
                seed, online_return, returns, seconds, trust.reshape(len(returns), -1), marks, values, _unpack(notes)
            )

    def facts(self) -> dict[str, Any]:
        """Returns what else was recorded: versions, remarks, a probe's results."""
        return {name: json.loads(value) for name, value in self._database.execute("SELECT * FROM facts")}

    def note(self, name: str, value: Any) -> None:
        """Records a fact."""
        with self._database:
            self._database.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))


def _row(run: Finished) -> tuple[Any, ...]:
    returns, seconds, trust, values = (
        array.astype("<f8").tobytes() for array in (run.returns, run.seconds, run.trust, run.values)
    )
    return run.seed, run.online_return, returns, seconds, trust, run.greedy.tobytes(), values, _pack(run.notes)


def _pack(data: dict[str, Any]) -> bytes:
    return zlib.compress(json.dumps(data).encode()) if data else b""


def _unpack(blob: bytes) -> dict[str, Any]:
    return dict(json.loads(zlib.decompress(blob))) if blob else {}
