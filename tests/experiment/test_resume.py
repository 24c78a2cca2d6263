import os
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from support import environments
from support.scripted import Scripted, learned

import dynallm
from dynallm import RunsFailed, UserError
from dynallm.agents.registry import SMALL_MODEL
from dynallm.compiled import cores
from dynallm.experiment import workers
from dynallm.experiment.folder import writing

DESIGN = {"world": "windy-shortcut", "agent": "dyna-q", "seeds": 3, "steps": 60}
LONG = {"world": "windy-shortcut", "agent": "dyna-q", "seeds": 200, "steps": 30_000, "eval_every": 3000}
COMMAND = [
    sys.executable,
    "-m",
    "dynallm",
    "run",
    "--no-report",
    "--out=out",
    *(f"--{key.replace('_', '-')}={value}" for key, value in LONG.items()),
]


def stored_runs():
    try:
        with closing(sqlite3.connect("file:out/store.sqlite?mode=rw", uri=True)) as database:
            return database.execute("SELECT count(*) FROM runs").fetchone()[0]
    except sqlite3.Error:
        return 0


def test_interruptions_lose_no_run_and_change_no_result(run):
    expected = learned(run(**LONG))
    for sign in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        before, process = (
            stored_runs(),
            subprocess.Popen(
                COMMAND, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
            ),
        )
        while (seen := stored_runs()) == before and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(sign)
        assert b"Traceback" not in process.communicate()[1]
        assert before < seen <= stored_runs() < LONG["seeds"]
    assert learned(run(**LONG, out="out")) == expected


def test_a_full_disk_stops_cleanly(run):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (80_000, 80_000))

    expected = learned(run(**LONG))
    full = subprocess.run(COMMAND, capture_output=True, text=True, preexec_fn=limit_files)
    assert (full.returncode, "Free some space" in full.stderr, "Traceback" in full.stderr) == (3, True, False)
    assert 0 < stored_runs() < LONG["seeds"]
    assert learned(run(**LONG, out="out")) == expected


def test_more_seeds_and_agents_extend_a_folder_and_leave_the_rest_alone(run):
    first = run(**DESIGN).curves()
    more = {**DESIGN, "seeds": 5, "agent": ["dyna-q", "sarsa"]}
    extended = run(**more, out="out-0")
    assert learned(extended) == learned(run(**more))
    assert extended.curves()[: len(first)].equals(first)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"set": {"alpha": 0.5}}, r"alpha is 0\.1 there and 0\.5 here"),
        ({"steps": 61}, "steps is 60 there"),
        ({"set": {"gamma": 0.9}}, "another world"),
    ],
)
def test_a_conflict_is_refused_with_the_difference(run, change, message):
    folder = run(**DESIGN).out
    before = {file: file.read_bytes() for file in folder.iterdir()}
    with pytest.raises(UserError, match=message):
        run(**{**DESIGN, "agent": ["sarsa", "dyna-q"], **change}, out=folder)
    assert before == {file: file.read_bytes() for file in folder.iterdir()}


def test_an_attempt_that_never_began_can_be_corrected(run):
    def refuse(*_):
        raise UserError("It will not load.")

    design = {**DESIGN, "agent": "dyna-llm", "out": "out"}
    with pytest.raises(UserError, match="will not load"):
        run(**design, model=Scripted(refuse, name="broken"))
    assert [entry["model"] for entry in run(**design, model=Scripted()).results] == ["scripted"]


def test_another_folder_is_never_overwritten(run, write, tmp_path):
    notes = write("report.html", "mine")
    with pytest.raises(UserError, match="not a results folder"):
        run(**DESIGN, out=tmp_path)
    assert (notes.read_text(), list(tmp_path.iterdir())) == ("mine", [notes])


def test_the_default_folder_is_found_again(run):
    assert run(**DESIGN, out=None).out == run(**DESIGN, out=None).out != run(**DESIGN, out=None, set={"alpha": 1}).out


def test_a_second_writer_is_turned_away():
    with writing(Path("out")):
        second = subprocess.run(COMMAND, capture_output=True, text=True)
    assert (second.returncode, "Another dynallm is writing" in second.stderr) == (2, True)


def test_a_failing_run_does_not_sink_the_others(run):
    with pytest.raises(RunsFailed, match="RuntimeError: the motor burnt out") as failure:
        run(world=[environments.Fragile, "shortcut"], agent="dyna-q", seeds=12, steps=15, set={"max_steps": 10})
    fragile, sound = dynallm.Results(failure.value.out).results
    assert 0 < fragile["seeds"] < sound["seeds"] == 12
    assert "the motor burnt out" in dynallm.report(failure.value.out).read_text()


def test_processes_give_what_one_thread_gives(run, monkeypatch):
    monkeypatch.setattr(workers, "STEPS_WORTH_PROCESSES", 0)
    design = {"world": ["Blackjack-v1", "shortcut"], "agent": ["dyna-q", "planner"], "seeds": 4, "steps": 60}
    assert learned(run(**design, workers=2)) == learned(run(**design, workers=1))


def test_a_short_job_leaves_a_users_environment_in_this_process(run, monkeypatch):
    monkeypatch.setattr(workers, "STEPS_WORTH_PROCESSES", 100)
    monkeypatch.setattr(workers, "process_pool", lambda _: pytest.fail("Processes were started."))
    (entry,) = run(world="Blackjack-v1", agent="planner", seeds=2, steps=20, workers=2).results
    assert entry["environment_steps"] == 40


def test_planners_in_other_processes_ask_the_model_in_this_one(run, monkeypatch):
    monkeypatch.setattr(workers, "STEPS_WORTH_PROCESSES", 0)
    monkeypatch.setattr("dynallm.experiment.runner.cores", lambda: 2)
    design = {"world": "junction", "agent": ["dyna-trust", "saycan"], "seeds": 3, "steps": 20, "cache": False}
    alone = run(**design, model=Scripted(), workers=1)
    monkeypatch.setattr(workers, "train", lambda *_: pytest.fail("A seed ran in this process."))
    hosted = run(**design, model=Scripted(), workers=2)
    assert learned(hosted) == learned(alone)
    bills = [[each["lm"] | {"seconds": 0} for each in results.results] for results in (hosted, alone)]
    assert bills[0] == bills[1]
    assert bills[0][0]["invalid"] > 0 < bills[0][1]["calls"]


@pytest.mark.skipif(cores() < 2, reason="One core gets no workers.")
@pytest.mark.parametrize(("agent", "sign"), [("dyna-trust", signal.SIGINT), ("planner-offset", signal.SIGKILL)])
def test_no_worker_outlives_an_interruption(write, agent, sign):
    """The pipe closes only when the last process that holds it has ended."""
    write("rules.py", "def step(position, action):\n    return position, 0, False\n")
    flags = [f"--agent={agent}", "--world=river-swim", "--seeds=64", "--steps=1000000", "--workers=2"]
    process = subprocess.Popen(
        [*COMMAND[:6], *flags, *["--set=rules=rules.py"] * (agent == "dyna-trust")],
        stderr=subprocess.PIPE,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and sum(each.num_threads() > 1 for each in psutil.Process(process.pid).children()) < 2:
        time.sleep(0.1)
    time.sleep(2)
    assert process.poll() is None, process.stderr.read()
    (os.killpg if sign == signal.SIGINT else os.kill)(process.pid, sign)
    assert b"Traceback" not in process.communicate(timeout=60)[1]


@pytest.mark.real_model
def test_a_filled_cache_needs_no_model_and_a_folder_replays_without_one(run, monkeypatch):
    design = {**DESIGN, "agent": "dyna-llm", "steps": 10}
    first = run(**design)
    monkeypatch.setattr("dynallm.lm.checkpoint.load", lambda *_: pytest.fail("The model was loaded."))
    again = run(**design)
    script = (
        f"import sys, dynallm; dynallm.run(**{design}, out='anew', report=False); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert (again.results[0]["lm"]["calls"], learned(again)) == (0, learned(first))
    kept = [sorted(map(str, dynallm.cache(each.out, entries=True)["entries"])) for each in (first, again)]
    assert kept[0] == kept[1] != []
    assert dynallm.cache()["models"][0]["model"]["name"] == SMALL_MODEL
    assert dynallm.cache(clear=True)["models"] == []
    monkeypatch.setattr("dynallm.lm.checkpoint.revision_of", lambda *_: pytest.fail("The model was looked for."))
    assert learned(run(**design, replay=again.out)) == learned(first)
    with pytest.raises(UserError, match="lacks an answer"):
        run(**{**design, "steps": 99}, replay=again.out)
