"""A GPU's answers against the CPU's, and a batch of programs against plain `generate`. It needs no download.

python benchmarks/gpu.py

The weights are random. Such a model repeats nothing, so its drafts fail, and the ratio is the one without drafting.
"""

import sys
from dataclasses import replace
from string import ascii_letters

import numpy as np
import torch
import transformers
from tables import header, row, scratch, timed
from tokenizers import Tokenizer, models

from dynallm.lm import Choice, Completion, Embedding
from dynallm.lm.local import LocalModel
from dynallm.lm.readers import PACKED_FAMILIES

SHAPE = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
SMALL = dict(zip(SHAPE, (200, 64, 96, 2, 4), strict=True), num_key_value_heads=2, initializer_range=0.2)
SMOLLM3 = dict(zip(SHAPE, (128256, 2048, 11008, 36, 16), strict=True), num_key_value_heads=4)
FAMILIES = {family: {} for family in sorted(PACKED_FAMILIES)} | {
    "gpt2": {"max_position_embeddings": 4096},
    "mistral": {"sliding_window": None},
    "gemma3_text": {"sliding_window": 8, "head_dim": 16},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
}
PROGRAMS, PROMPT_TOKENS, PROGRAM_TOKENS = 6, 500, 200
# Random logits are nearly equal. At this temperature they leave a few candidates for each token, as a real model does.
SHARP = 0.2


def random_model(family, **shape):
    folder = scratch()
    # Some families rebuild their own kind of tokenizer from the vocabulary, and all of them can read single letters.
    tokens = [*ascii_letters, *(f"<{token}>" for token in range(len(ascii_letters), shape["vocab_size"]))]
    words = Tokenizer(models.BPE({token: place for place, token in enumerate(tokens)}, []))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **shape, bos_token_id=None, eos_token_id=None, pad_token_id=None)
    with torch.device("cuda"):
        transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    return folder


def text(length, seed=0):
    return "".join(np.random.default_rng(seed).choice(list(ascii_letters), length))


def answers(model, prompt_tokens, new_tokens):
    prompts = [text(prompt_tokens) + text(5, seed) for seed in range(1, 4)]
    greedy = [Completion(prompt, new_tokens) for prompt in prompts]
    drawn = [replace(greedy[0], temperature=SHARP, seed=seed) for seed in range(PROGRAMS)]
    return (
        np.array([each.scores for each in model.score([Choice(each, ("ab", "ac", "d")) for each in prompts])]),
        np.array([each.scores for each in model.embed([Embedding(each) for each in prompts])]),
        [each.text for each in model.generate(greedy) + model.generate(drawn)],
    )


def agrees(label, folder, *lengths):
    cpu, gpu, rounded = (
        answers(LocalModel(folder, device, dtype), *lengths)
        for device, dtype in (("cpu", "float32"), ("cuda", "float32"), ("cuda", "bfloat16"))
    )
    scores, vectors = (abs(cpu[part] - gpu[part]).max() for part in (0, 1))
    same = sum(ours == theirs for ours, theirs in zip(cpu[2], gpu[2], strict=True))
    row(label, f"{scores:.0e}", f"{vectors:.0e}", f"{same} of {len(cpu[2])}", f"{abs(cpu[0] - rounded[0]).max():.2f}")
    return max(scores, vectors) < 1e-3 and same == len(cpu[2])


def writing(folder):
    model = LocalModel(folder)
    network, tokenizer = LocalModel(folder).loaded

    def plain(seed):
        prompt = tokenizer([text(PROMPT_TOKENS, seed)] * PROGRAMS, return_tensors="pt").input_ids.cuda()
        options = {"do_sample": True, "temperature": SHARP, "max_new_tokens": PROGRAM_TOKENS}
        return network.generate(prompt, attention_mask=torch.ones_like(prompt), **options).tolist()

    def ours(seed):
        asked = Completion(text(PROMPT_TOKENS, seed), PROGRAM_TOKENS, temperature=SHARP)
        return model.generate([replace(asked, seed=each) for each in range(PROGRAMS)])

    assert model.loaded
    peer, own = ([timed(lambda work=work, seed=seed: work(seed)) for seed in range(4)] for work in (plain, ours))
    header(f"{PROGRAMS} programs of {PROGRAM_TOKENS} tokens, {network.dtype}", "`generate`", "Ours", "Times faster")
    for label, part in (("The first batch", slice(1)), ("The median of three more", slice(1, 4))):
        slow, fast = (np.median([seconds for seconds, _ in runs[part]]) for runs in (peer, own))
        row(label, f"{slow:.2f} s", f"{fast:.2f} s", f"{slow / fast:.1f}")


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device.")
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    header("Against float32 on the CPU", "Score error", "Embedding error", "Same texts", "Score error in bfloat16")
    # These answers outgrow the first recorded pass.
    results = [agrees(name, random_model(name, **SMALL | extra), 1800, 60) for name, extra in FAMILIES.items()]
    large = random_model("smollm3", **SMOLLM3)
    results.append(agrees("SmolLM3-3B's shape", large, 60, 12))
    writing(large)
    sys.exit(0 if all(results) else "The GPU disagrees with the CPU.")
