import os
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import dynallm
from dynallm.agents import naming
from dynallm.agents.registry import SMALL_MODEL

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
