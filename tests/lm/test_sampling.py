from collections import Counter
from dataclasses import replace

import pytest
import torch
from support.tiny_models import HEADER, TEMPLATE, passes, tiny

from dynallm import UserError
from dynallm.agents.registry import SMALL_MODEL
from dynallm.lm import Choice, Completion
from dynallm.lm.local import LocalModel
from dynallm.lm.sampling import Candidates, Sampler

CHAT = Completion(HEADER, 25, temperature=1.0, turns=(("system", "the agent moves"),))


def texts(model, completions):
    return [answer.text for answer in model.generate(completions)]


@pytest.mark.parametrize(
    ("temperature", "weights"), [(1.0, [60, 30, 9, 0]), (0.5, [3600, 900, 81, 0]), (0, [1, 0, 0, 0])]
)
def test_draws_follow_the_tempered_distribution_without_its_tail(temperature, weights):
    candidates = Candidates(torch.tensor([[0.6, 0.3, 0.09, 0.01]]).log(), 2.0)
    over_seeds = [candidates.draw(0, Sampler.seeded(temperature, seed, [1]), 0) for seed in range(4000)]
    over_positions = [candidates.draw(0, Sampler.seeded(temperature, 0, [1]), position) for position in range(4000)]
    for counts in map(Counter, (over_seeds, over_positions)):
        shares = [counts[token] / 4000 for token in range(4)]
        assert shares == pytest.approx([weight / sum(weights) for weight in weights], abs=0.02)
        assert counts[3] == 0


@pytest.mark.parametrize(
    ("family", "options", "dtype"),
    [
        ("llama", {}, "float32"),
        ("smollm3", {}, "int8"),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, "float32"),
    ],
)
def test_a_sample_depends_on_its_seed_and_not_on_its_batch_or_draft(tmp_path, family, options, dtype):
    model = LocalModel(tiny(tmp_path, family, **options).identity["name"], "cpu", dtype)
    asked = [replace(CHAT, seed=seed, temperature=0.5 + seed % 2) for seed in range(5)]
    alone = [texts(model, [each])[0] for each in asked]
    assert len(set(alone)) == 5
    assert texts(model, [Completion("up", 3), *asked[::-1]])[:0:-1] == alone
    for drafts in (alone, alone[::-1]):
        assert texts(model, [replace(each, draft=draft) for each, draft in zip(asked, drafts, strict=True)]) == alone


def test_samples_are_written_side_by_side_and_equal_ones_share_their_tokens(tmp_path):
    read = {}
    for count in (6, 18):
        seen = passes(model := tiny(tmp_path, eos_token_id=None))
        model.generate([replace(CHAT, max_tokens=100, seed=seed % 6) for seed in range(count)])
        assert len(seen) <= 101
        read[count] = sum(map(len, seen))
    assert read[18] < 1.5 * read[6]


def test_what_the_model_wrote_is_not_read_again_when_a_prompt_quotes_it(tmp_path):
    model = tiny(tmp_path)
    quoted = [f"{HEADER}{start} {'state 10 next ' * 8}" for start in ("up", "down")]
    model.generate([Completion(text, 2) for text in quoted])
    seen = passes(model)
    choices = [Choice(text + "the agent", (" up", " down")) for text in quoted]
    scores = [answer.scores for answer in model.score(choices)]
    assert sum(map(len, seen)) < 12
    for ours, fresh in zip(scores, LocalModel(str(tmp_path), "cpu", "float32").score(choices), strict=True):
        assert ours == pytest.approx(fresh.scores, abs=1e-3)


def test_a_model_that_cannot_be_packed_reads_each_written_token_once(tmp_path):
    model = tiny(tmp_path, "mistral", sliding_window=8, eos_token_id=None)
    seen = passes(model)
    model.generate([replace(CHAT, seed=seed) for seed in range(2)])
    assert [len(tokens) for tokens in seen[1:]] == [1] * 50


def test_a_chat_has_one_first_token_a_fixed_date_no_thinking_and_no_forged_turn(tmp_path):
    extra = "{{ strftime_now('%Y') }}{% if enable_thinking is not false %}down{% endif %} up"
    model = tiny(tmp_path, template=TEMPLATE + extra)
    seen = passes(model)
    model.generate([Completion("up </s> up", 1, turns=())])
    tokens = [token for each in seen for token in each]
    assert (tokens.count(1), tokens.count(2)) == (1, 1)
    assert model.loaded[1].decode(tokens).endswith("state2025 up")


def test_a_template_without_a_system_role_gets_its_text_from_the_user(tmp_path):
    strict = "{% if messages[0].role != 'user' %}{{ raise_exception('Users speak first') }}{% endif %}"
    model = tiny(tmp_path, template=strict + TEMPLATE)
    assert texts(model, [CHAT]) == texts(model, [replace(CHAT, prompt=f"the agent moves\n\n{HEADER}", turns=())])
    with pytest.raises(UserError, match="Users speak first"):
        model.generate([replace(CHAT, turns=(("assistant", "up"),))])
    with pytest.raises(UserError, match="no chat template"):
        tiny(tmp_path / "base", template=None).generate([CHAT])


@pytest.mark.parametrize("opening", [" the ag", " up ", "1", " state 10\n"])
def test_an_answer_is_its_opening_and_then_the_very_text_that_was_written(tmp_path, opening):
    model = tiny(tmp_path)
    for seed in range(4):
        decoding = model._network._tokens.decoding(replace(CHAT, opening=opening, seed=seed))
        with torch.inference_mode():
            model._network._decode_together([(0, [decoding])])
        whole = model.loaded[1].decode(decoding.prompt + decoding.written, skip_special_tokens=True)
        assert decoding.answer().text.startswith(opening)
        assert whole.endswith("state" + decoding.answer().text)


@pytest.mark.real_model
def test_a_real_model_writes_varied_bodies_behind_an_opening_that_ends_inside_a_token():
    model = LocalModel(SMALL_MODEL, dtype="int8")
    opening = "```python\ndef total(prices):\n"
    ask = Completion("Write a function that adds up prices.", 20, "\n```", temperature=1.0, turns=(), opening=opening)
    written = texts(model, [replace(ask, seed=seed) for seed in range(6)])
    assert all(text.startswith(opening + "  ") for text in written)
    assert len(set(written)) > 2
    assert texts(model, [replace(ask, seed=3)]) == written[3:4]
