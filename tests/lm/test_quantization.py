import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.tiny_models import HEADER, tiny

from dynallm import UserError
from dynallm.agents.registry import SMALL_MODEL
from dynallm.lm import Choice, Embedding, hardware
from dynallm.lm.finetuning import Lesson, finetune
from dynallm.lm.local import LocalModel
from dynallm.lm.quantization import Int8Linear


@given(st.integers(1, 110), st.integers(1, 70), st.integers(1, 300), st.booleans())
def test_a_layer_multiplies_by_its_rounded_weights_whatever_the_shape_and_the_other_rows(rows, width, outputs, bias):
    torch.manual_seed(0)
    plain, inputs = torch.nn.Linear(width, outputs, bias).requires_grad_(False), torch.randn(1, rows, width)
    layer = Int8Linear(plain)
    assert ((layer.weight - plain.weight).abs() <= plain.weight.abs().amax(1, keepdim=True) / 253.9).all()
    errors = layer(inputs) - torch.nn.functional.linear(inputs, layer.weight, plain.bias)
    assert (errors.abs() <= inputs.abs().amax(-1, keepdim=True) / 254 * layer.weight.abs().sum(1) + 1e-5).all()
    assert torch.equal(layer(inputs)[0, -1], layer(inputs[0, -1]))


def test_an_outlier_spoils_only_its_group_and_a_nan_is_passed_on():
    plain = torch.nn.Linear(30_000, 1, bias=False).requires_grad_(False)
    plain.weight.fill_(1)[0, 0] = 0
    inputs = torch.tensor([[1.0], [-1.0], [0.0], [1.0], [1.0]]).repeat(1, 30_000)
    inputs[3, 0], inputs[4, 70] = 500, np.nan
    outputs = Int8Linear(plain)(inputs)[:, 0].tolist()
    assert outputs == pytest.approx([29_999, -29_999, 0, 30_000 - 64, np.nan], rel=1e-4, nan_ok=True)


@pytest.mark.parametrize("family", [*sorted(hardware.INT8_FAMILIES), "mamba"])
def test_a_quantized_model_is_the_plain_one_with_rounded_weights(tmp_path, family):
    plain = tiny(tmp_path, family, tie_word_embeddings=False, initializer_range=0.1)
    quantized = LocalModel(str(tmp_path), dtype="int8")
    assert isinstance(quantized.loaded[0].get_output_embeddings(), Int8Linear)
    for name, layer in quantized.loaded[0].named_modules():
        if isinstance(layer, Int8Linear):
            plain.loaded[0].get_submodule(name).weight.data = layer.weight
    for method, question in (("score", Choice(HEADER, ("up\n", "down\n"))), ("embed", Embedding(HEADER))):
        ours, expected = (getattr(model, method)([question])[0].scores for model in (quantized, plain))
        assert ours == pytest.approx(expected, abs=0.05)


def test_auto_is_int8_only_for_a_large_dense_model_on_a_cpu_with_avx2(monkeypatch):
    large = {"model_type": "smollm3", "hidden_size": 2048}
    others = [
        large | change for change in ({"hidden_size": 576}, {"model_type": "mixtral"}, {"quantization_config": {}})
    ]
    monkeypatch.setattr(hardware, "processor_features", lambda: {"avx2"})
    assert [hardware.pick_dtype("auto", "cpu", each) for each in (large, *others)] == ["int8"] + ["float32"] * 3
    assert hardware.pick_dtype("auto", "mps", large) == "bfloat16"
    monkeypatch.setattr(hardware, "processor_features", set)
    assert hardware.pick_dtype("auto", "cpu", large) == "float32"
    with pytest.raises(UserError, match="is for the CPU"):
        hardware.pick_device("cuda", "int8")
    with pytest.raises(UserError, match="already quantized"):
        hardware.pick_dtype("int8", "cpu", others[-1])


def test_fine_tuning_a_quantized_model_trains_its_stored_weights(tmp_path):
    base = LocalModel(tiny(tmp_path / "base").identity["name"], dtype="int8")
    assert 0 < base.seconds_per_token() < 0.01
    losses = finetune(base, [[Lesson(HEADER, [(0, 99)])]] * 10, 10, 4, 0.01, 0, tmp_path / "tuned", lambda: None)
    question = Choice("the", (HEADER[3:],))
    assert losses[-1] < losses[0]
    assert LocalModel("tuned", dtype="int8").score([question])[0].scores > base.score([question])[0].scores


@pytest.mark.real_model
def test_a_real_model_scores_choices_nearly_as_in_float32():
    choices = [
        Choice(f"The {thing} is", (" red.", " blue.", " green.", " hot.", " cold."))
        for thing in ("sky", "grass", "fire", "snow", "sea", "rose")
    ]
    exact, rounded = (
        np.array([answer.probabilities for answer in LocalModel(SMALL_MODEL, "cpu", dtype).score(choices)])
        for dtype in ("float32", "int8")
    )
    assert (exact * np.log(exact / rounded)).sum(1).mean() < 0.01


def test_pytorch_is_asked_for_its_devices_once_and_again_for_a_load(monkeypatch):
    monkeypatch.setattr(hardware.metadata, "version", lambda name: "2.13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert hardware.pick_device("auto", "auto") == "mps"
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    assert hardware.pick_device("auto", "auto") == "mps"
    assert hardware.pick_device("auto", "auto", afresh=True) == hardware.pick_device("auto", "auto") == "cpu"
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert hardware.pick_device("mps", "auto") == "mps"
