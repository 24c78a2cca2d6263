import gc
import os
import sqlite3
import subprocess
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import dynallm
from dynallm import database
from dynallm.agents import naming
from dynallm.agents.registry import SMALL_MODEL

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Workers inherit this. Two that each take every core are slower than two that take one."""
    if config.getoption("numprocesses", None):
        os.environ.setdefault("OMP_NUM_THREADS", "1")
    gc.set_threshold(100_000)
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "600"  # For the servers that the tests start: see lm/checkpoint.py.


def pytest_collection_finish():
    """All that the tests import stays to the end, so the collector need not search it again and again."""
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def no_wait_for_the_disk():
    """A commit takes 20 ms, only to outlast a power cut. The tests that kill a writer start it as it really is."""
    opened = database.Database.__init__

    def unsynced(self, *arguments, **options):
        opened(self, *arguments, **options)
        with suppress(sqlite3.DatabaseError):
            sqlite3.Connection.execute(self, "PRAGMA synchronous = OFF")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database.Database, "__init__", unsynced)
        yield


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("DYNALLM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    for variable in ("OPENAI_API_KEY", "DYNALLM_API_KEY"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path):
    """`dynallm.run` into a new folder, with no page and no bars."""
    numbers = count()

    def quiet(*spec, **options):
        return dynallm.run(
            *spec, **{"out": tmp_path / f"out-{next(numbers)}", "report": False, "progress": False, **options}
        )

    return quiet


@pytest.fixture
def cli(monkeypatch, capsys):
    """The command line, in this process."""
    from dynallm.cli import main

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["dynallm", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code, *capsys.readouterr())

    return call


@pytest.fixture
def write(tmp_path):
    def to_file(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return to_file


@pytest.fixture
def install(tmp_path, write, monkeypatch):
    """Makes the working folder a package with some entry points."""

    def with_entry_points(groups):
        (tmp_path / "mine-1.dist-info").mkdir()
        write("mine-1.dist-info/METADATA", "Name: mine\nVersion: 1")
        sections = ([f"[{group}]", *map(" = ".join, entries.items())] for group, entries in groups.items())
        write("mine-1.dist-info/entry_points.txt", "\n".join(line for lines in sections for line in lines))
        monkeypatch.syspath_prepend(tmp_path)
        naming._entry_points.cache_clear()

    yield with_entry_points
    naming._entry_points.cache_clear()


@pytest.fixture(scope="session")
def real_model():
    from dynallm.lm.local import LocalModel

    return LocalModel(SMALL_MODEL)
