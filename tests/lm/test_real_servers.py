import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support.real_servers import serving, write_gguf

import dynallm
from dynallm.agents.registry import SMALL_MODEL
from dynallm.lm import Choice, Completion, Embedding, hardware
from dynallm.lm.server import ServerModel

pytestmark = pytest.mark.real_model
PETS = Choice("pet: cat\npet: dog\npet: dog\npet: cat\npet: cat\npet: dog\npet:", (" cat\n", " dog\n", " lorry\n"))
COUNT = Completion("one, two, three, four,", 6, stop=r"\w+, \w+")


@pytest.fixture(scope="module")
def transformers_serve(tmp_path_factory):
    command = [Path(sys.executable).with_name("transformers"), "serve", SMALL_MODEL, "--device", "cpu"]
    command += ["--dtype", hardware.float_dtype("cpu")]  # An emulated bfloat16 takes minutes.
    with serving(command, tmp_path_factory.mktemp("serve") / "log") as url:
        yield url


@pytest.fixture(scope="module")
def llama_server(tmp_path_factory):
    if not (program := os.environ.get("LLAMA_SERVER") or shutil.which("llama-server")):
        pytest.skip("llama-server is not installed")
    folder = tmp_path_factory.mktemp("llama")
    command = [program, "--model", write_gguf(SMALL_MODEL, folder / "model.gguf"), "--ctx-size", 2048, "--parallel", 1]
    command += ["--embeddings", "--pooling", "mean"]
    with serving(command, folder / "log") as url:
        yield url


def test_transformers_serve_is_scored_by_sampling(transformers_serve):
    model = ServerModel(SMALL_MODEL, transformers_serve)
    (answer,) = model.score([PETS])
    assert answer.method == "16 samples"
    assert min(answer.probabilities[:2]) > 0.05 > answer.probabilities[2]
    assert model.generate([COUNT])[0].text == " five, six"


def test_llama_server_agrees_with_the_model_in_process(llama_server, real_model):
    model = ServerModel("any", llama_server)
    (answer,) = model.score([PETS])
    assert answer.method == "next tokens"
    assert answer.probabilities == pytest.approx(real_model.score([PETS])[0].probabilities, abs=0.05)
    assert model.generate([COUNT])[0].text == " five, six"


def test_llama_server_embeds(llama_server):
    texts = ["the cat sat on the mat", "the cat lay on the mat", "def f(x): return x + 1"]
    first, alike, other = (
        np.array(each.scores) for each in ServerModel("any", llama_server).embed([*map(Embedding, texts)])
    )
    assert len(first) == 576
    assert first @ alike > first @ other


def test_llama_server_follows_a_schema_and_refuses_a_long_prompt(llama_server):
    model = ServerModel("any", llama_server)
    schema = {
        "type": "object",
        "properties": {"pet": {"enum": ["cat", "dog"]}},
        "required": ["pet"],
        "additionalProperties": False,
    }
    assert json.loads(model.generate([Completion("Name a pet.", 30, schema=json.dumps(schema))])[0].text)["pet"] in (
        "cat",
        "dog",
    )
    with pytest.raises(dynallm.UserError, match="context"):
        model.generate([Completion("word " * 3000, 1)])


@pytest.mark.parametrize("server", ["transformers_serve", "llama_server"])
def test_every_model_agent_runs(request, run, monkeypatch, server):
    monkeypatch.setattr("dynallm.lm.server.writing.PROSE_TOKENS", 0)
    monkeypatch.setattr("dynallm.roles.simulators.prompts.MAX_TOKENS", 20)
    where = {"model": SMALL_MODEL, "base_url": request.getfixturevalue(server)}
    for design in (
        {"world": "zhao-2x2", "agent": ["dyna-llm", "dyna-llm-thesis"], "planning_steps": 1, "retries": 0},
        {"world": "river-swim", "agent": "dyna-trust", "programs": 1},
    ):
        results = run(**design, **where, briefing="none", seeds=1, steps=1, samples=1)
        assert all(entry["lm"]["calls"] and entry["lm"]["prompt_tokens"] for entry in results.results)


def test_the_probe_runs_on_a_server(llama_server):
    where = {"model": SMALL_MODEL, "base_url": llama_server}
    probed = dynallm.probe("zhao-2x2", style="same-action", questions=12, report=False, progress=False, **where)
    assert next(row["accuracy"] for row in probed.probe if row["model"] and row["type"] == "pair seen") > 0


@pytest.mark.parametrize(("server", "imposed"), [("transformers_serve", False), ("llama_server", True)])
def test_chat_replies_are_sampled_and_seeded(request, monkeypatch, server, imposed):
    monkeypatch.setattr("dynallm.lm.server.writing.PROSE_TOKENS", 0)
    model, opening = ServerModel(SMALL_MODEL, request.getfixturevalue(server)), "Zebras aside, my pet is "
    asked = {"temperature": 1.0, "turns": (("system", "Be brief."),), "opening": opening}
    texts = [
        answer.text
        for answer in model.generate([Completion("Invent a pet.", 8, seed=seed, **asked) for seed in (1, 2, 3, 1)])
    ]
    assert texts[0] == texts[3]
    assert len(set(texts)) == 3
    assert [text.count(opening) for text in texts] == [imposed] * 4
