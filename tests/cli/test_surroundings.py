"""The command as a process, in places that are not a developer's."""

import json
import os
import select
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
from support.scripted import Scripted

from dynallm.agents.registry import SMALL_MODEL


def test_a_cache_that_cannot_be_made_is_done_without(run, write, monkeypatch, capsys):
    monkeypatch.setenv("DYNALLM_CACHE", str(write("a file", "") / "cache"))
    results = run(world="shortcut", agent="dyna-trust", model=Scripted(), seeds=1, steps=20)
    assert "DYNALLM_CACHE" in capsys.readouterr().err
    assert run(world="shortcut", agent="dyna-trust", model="scripted", seeds=1, steps=20, replay=results.out).results


@pytest.fixture
def hub():
    """Stands where the model hub would, and fails the test if anything calls."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield SimpleNamespace(url=f"http://127.0.0.1:{listener.getsockname()[1]}")
        assert not select.select([listener], [], [], 0)[0]


@pytest.mark.real_model
def test_odd_paths_and_no_home_terminal_network_or_unicode(write, tmp_path, real_model, hub):
    from huggingface_hub.constants import HF_HOME

    assert real_model.loaded
    (tmp_path / "mes données #1").mkdir()
    world = write("mes données #1/été 100%.toml", 'map = "S.G"')
    nowhere = str(write("a file", "") / "home")
    variables = {"HOME": nowhere, "HF_HOME": HF_HOME, "HF_ENDPOINT": hub.url, "PYTHONIOENCODING": "ascii"}
    flags = "--agent=dyna-llm", f"--model={SMALL_MODEL}", "--seeds=1", "--steps=2", "--out=résultats ?x=1"

    def dynallm(*arguments):
        line = [sys.executable, "-m", "dynallm", *arguments]
        done = subprocess.run(
            line, env={"PATH": os.environ["PATH"], **variables}, timeout=120, input="", capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert "\x1b" not in done.stdout + done.stderr
        return done.stdout

    assert json.loads(dynallm("run", f"--world={world}", *flags, "--json"))["results"][0]["world"] == "été 100%"
    assert "100%" in dynallm("run", f"--world={world}", *flags, "--no-report")
    assert "été 100%" in (tmp_path / "résultats ?x=1" / "report.html").read_text(encoding="utf-8")
