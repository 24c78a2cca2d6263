import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from support.fake_server import FakeServer
from support.tiny_models import tiny

from dynallm import UserError
from dynallm.lm import Choice, digests
from dynallm.lm.local import LocalModel

QUESTION = Choice("up", (" down",))


def test_a_folder_is_known_by_its_contents(tmp_path):
    first, same, other = (
        tiny(tmp_path / name, **options) for name, options in (("a", {}), ("b", {}), ("c", {"rms_norm_eps": 0.1}))
    )
    assert first.identity["revision"] == same.identity["revision"] != other.identity["revision"]


def test_a_hub_timeout_of_years_still_gives_a_message():
    script = "from dynallm.lm.checkpoint import revision_of; revision_of('nobody/nothing')"
    with FakeServer() as server:
        variables = {"HF_ENDPOINT": server.url.replace("127.0.0.1", "localhost"), "HF_HUB_ETAG_TIMEOUT": "1500000000"}
        done = subprocess.run([sys.executable, "-c", script], env=os.environ | variables, capture_output=True)
    assert b"UserError: Cannot get the model" in done.stderr


def test_a_large_folder_is_read_once_and_one_changed_byte_gives_another_digest(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "SETTLING_SECONDS", -1)
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(bytes(2**26))
    before, stat = digests.digest_of(tmp_path), weights.stat()
    with monkeypatch.context() as patch:
        patch.setattr(digests, "CHUNK_BYTES", "Reading fails.")
        assert digests.digest_of(tmp_path) == before
    with weights.open("r+b") as file:
        file.seek(5000)
        file.write(b"\1")
    os.utime(weights, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert digests.digest_of(tmp_path) != before


@pytest.mark.parametrize(
    ("method", "library"), [("bitsandbytes", "bitsandbytes"), ("gptq", "optimum|gptq"), ("awq", "awq|gptq")]
)
def test_a_missing_quantization_library_is_named(tmp_path, method, library):
    tiny(tmp_path)
    config = Path("config.json")
    quantization = {"quant_method": method, "bits": 4, "load_in_4bit": method == "bitsandbytes"}
    config.write_text(json.dumps(json.loads(config.read_text()) | {"quantization_config": quantization}))
    with pytest.raises(UserError, match=f"(?i)not installed.*({library})"):
        LocalModel(".").score([QUESTION])


@pytest.mark.parametrize("file", ["config.json", "model.safetensors"])
def test_a_damaged_file_gets_a_message(tmp_path, file):
    tiny(tmp_path)
    Path(file).write_bytes(Path(file).read_bytes()[:100])
    with pytest.raises(UserError, match="Cannot"):
        LocalModel(".").score([QUESTION])


def test_a_model_is_identified_without_pytorch(tmp_path):
    tiny(tmp_path)
    device = "auto" if metadata.version("torch").endswith("+cpu") else "cpu"
    script = f"import sys, dynallm.lm.local as local; local.LocalModel('.', '{device}'); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
