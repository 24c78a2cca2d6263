import platform
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from support.tiny_models import HEADER, SMALL, passes, tiny

from dynallm.lm import Completion, hardware, llama
from dynallm.lm.quantization import quantize
from dynallm.lm.readers import Branch, PackedReader
from dynallm.lm.trees import ROOT, Reading, Tree

ODD = {"hidden_size": 72, "intermediate_size": 100, "num_attention_heads": 3, "num_key_value_heads": 1, "head_dim": 24}


def random_model(family="llama", **options):
    torch.manual_seed(0)
    tokens = {"vocab_size": 70, "pad_token_id": None, "bos_token_id": None, "eos_token_id": None}
    config = transformers.AutoConfig.for_model(family, **SMALL | tokens | {"initializer_range": 0.1} | options)
    model = transformers.AutoModelForCausalLM.from_config(config).requires_grad_(False)
    for each in model.parameters():
        each += (each.ndim == 1) * 0.2 * torch.randn_like(each)
    return model


def in_dtype(model, dtype):
    return quantize(model) if dtype == "int8" else model.to(getattr(torch, dtype))


def chain(compiled, tokens, past):
    tree, count = Tree(compiled.like), len(tokens) - past
    compiled.extend(tree, tokens[:past])
    tree.link(ROOT, tokens[:past])
    return Reading(tree, tokens[past:], [*range(past, len(tokens))], ~np.tri(count, dtype=bool), [*range(count)])


def largest_error(model, dtype, lengths=((300, 37),)):
    texts = [(torch.randint(70, (past + count,)).tolist(), past) for past, count in lengths]
    expected = torch.cat([model(torch.tensor([tokens])).logits[0, past:] for tokens, past in texts])
    compiled = llama.Llama(in_dtype(model, dtype))
    return float((compiled.read([chain(compiled, *text) for text in texts]) - expected).abs().max())


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("llama", ODD | {"attention_bias": True, "mlp_bias": True}),
        ("llama", {"rope_parameters": {"rope_type": "yarn", "factor": 4.0, "rope_theta": 100.0}}),
        ("qwen2", {}),
        ("mistral", {"sliding_window": None}),
        ("smollm3", {"no_rope_layer_interval": 2}),
    ],
)
def test_the_compiled_pass_gives_the_logits_of_transformers(family, options):
    model = random_model(family, **options)
    assert llama.suits(model)
    assert largest_error(model, "float32") < 1e-4


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 140), st.integers(1, 70)), min_size=1, max_size=3))
def test_texts_of_any_lengths_share_a_pass(lengths):
    assert largest_error(random_model(), "float32", lengths) < 1e-4


@pytest.mark.parametrize("dtype", ["int8", hardware.float_dtype("cpu")])
def test_rounding_changes_the_logits_little(dtype):
    assert largest_error(random_model(**ODD), dtype) < 0.2


@pytest.mark.parametrize("dtype", ["int8", "float32", hardware.float_dtype("cpu")])
def test_a_texts_logits_are_the_same_to_the_bit_however_it_is_read(dtype):
    reader, whole = (PackedReader(in_dtype(random_model(**ODD), dtype)) for _ in range(2))
    text, other = torch.randint(70, (2, 200)).tolist()
    whole.start([[]])
    expected, _ = whole.read([Branch(text, 50)])
    reader.start([other[:9], text[:33]])
    reader.read([Branch(other[:5], 1, 1), Branch(text[33:100], 1, 1), Branch(other[7:90], 1, 1)])
    logits, rows = reader.read([Branch(other, 3), Branch(other[:7], 1, 1), Branch(text[33:], 50, 1)])
    assert torch.equal(logits[rows[-1]], expected)


@pytest.mark.parametrize("features", ["", "avx2 fma", "avx2 fma avxvnni", "avx512bw avx512vl"])
def test_older_processors_give_the_same_logits(features):
    features = set(features.split())
    if platform.machine() != "x86_64" or not features <= hardware.processor_features():
        pytest.skip("This processor cannot stand in for that one.")
    script = (
        f"from dynallm.lm import hardware; hardware.processor_features = lambda: {features}; import runpy\n"
        f"tests = runpy.run_path({__file__!r})\n"
        "print(*(tests['largest_error'](tests['random_model'](), dtype) for dtype in ('float32', 'int8')))"
    )
    setup = f"import sys; sys.path[:] = {sys.path!r}\n"
    exact, rounded = map(float, subprocess.check_output([sys.executable, "-c", setup + script]).split())
    assert exact < 1e-4
    assert rounded < 0.2


def test_answers_behind_different_long_prompts_are_written_side_by_side(tmp_path):
    model = tiny(tmp_path, eos_token_id=None)
    asked = [Completion(start + HEADER * 20, 6) for start in ("up ", "down ", "state ")]
    alone = [model.generate([each])[0] for each in asked]
    seen = passes(model)
    assert model.generate(asked) == alone
    assert len(seen) <= 6


def test_a_default_dtype_of_the_users_changes_nothing():
    model = random_model()
    torch.set_default_dtype(torch.float64)
    try:
        assert largest_error(model, "float32") < 1e-4
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("options", [{"hidden_act": "gelu"}, {"head_dim": 6}])
def test_other_shapes_are_left_to_transformers(options):
    assert not llama.suits(random_model(**options))
