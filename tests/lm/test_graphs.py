import pytest
import torch
from support.tiny_models import HEADER, tiny

from dynallm.lm import Completion, graphs, llama
from dynallm.lm.readers import PACKED_FAMILIES

# Each waits for the GPU, or copies to it, and a CUDA graph can record neither.
UNRECORDABLE = {"aten::_local_scalar_dense", "aten::nonzero", "aten::equal", "aten::lift_fresh"}
OWN_NORMS = torch.nn.RMSNorm, torch.nn.LayerNorm


@pytest.mark.parametrize("family", sorted(PACKED_FAMILIES))
def test_the_pass_that_a_gpu_records_can_be_recorded_and_gives_the_same_texts(tmp_path, monkeypatch, family):
    monkeypatch.setattr(llama, "FAMILIES", ())
    model, recorded = tiny(tmp_path, family, eos_token_id=None, sliding_window=None), []
    batches = [
        [Completion(prompt, 12, temperature=1.0, seed=seed) for seed in range(3)]
        for prompt in ("up", HEADER * 3, "down")
    ]
    expected = [model.generate(batch) for batch in batches]
    monkeypatch.setattr(graphs, "DEVICE", "cpu")
    monkeypatch.setattr(graphs, "MIN_SLOTS", 1)
    monkeypatch.setattr(graphs, "FEW_ROWS", 3)
    monkeypatch.setattr(graphs, "record", lambda work, _: recorded.append(work) or work)
    assert [model.generate(batch) for batch in batches] == expected
    assert 2 < len(recorded) < 9
    with torch.inference_mode(), torch.autograd.profiler.profile() as profile:
        recorded[-1]()
    operators = {event.name for event in profile.function_events}
    assert "aten::softmax" in operators
    assert not operators & UNRECORDABLE


@pytest.mark.parametrize("family", sorted(PACKED_FAMILIES))
@torch.inference_mode()
def test_fused_norms_give_the_same_logits(tmp_path, family):
    model, tokens = tiny(tmp_path, family).loaded[0], torch.arange(20)[None]
    for name, weight in model.named_parameters():
        weight.add_(torch.rand_like(weight) * ("norm" in name))
    expected = model(tokens).logits
    graphs.fuse_norms(model)
    assert {type(each) for each in model.modules() if "Norm" in type(each).__name__} <= set(OWN_NORMS)
    torch.testing.assert_close(model(tokens).logits, expected, atol=1e-4, rtol=1e-4)
