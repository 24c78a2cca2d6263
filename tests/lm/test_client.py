import subprocess
import sys

import pytest
from support.scripted import Scripted

from dynallm import Stopped
from dynallm.lm import Choice, Completion
from dynallm.lm.cache import AnswerCache
from dynallm.lm.client import Budget, Client, Usage

QUESTIONS = [Choice("a b a", ("a", "b")), Completion("go", 5, draft=" on"), Choice("a b a", ("a", "b"))]


def test_an_identical_question_is_asked_once_even_by_a_later_client(tmp_path):
    model, usage = Scripted(), Usage()
    first, second = (Client(model, [AnswerCache(tmp_path / "a.sqlite")]).ask(QUESTIONS, usage) for _ in range(2))
    assert first == second
    assert first[0].probabilities == pytest.approx([2 / 3, 1 / 3])
    assert (len(model.asked), usage.calls, usage.cache_hits, usage.prompt_tokens, usage.generated_tokens) == (
        2,
        2,
        4,
        20,
        5,
    )


@pytest.mark.parametrize("change", [{"name": "other"}, {"revision": "2"}, {"dtype": "float16"}])
def test_another_model_does_not_get_these_answers(tmp_path, change):
    cache, other = AnswerCache(tmp_path / "a.sqlite"), Scripted()
    other.identity |= change
    for model in (Scripted(), other):
        Client(model, [cache]).ask(QUESTIONS)
    assert len(other.asked) == 2


def test_a_token_budget_is_never_passed():
    model, budget = Scripted(), Budget(max_tokens=100)
    with pytest.raises(Stopped, match="100 tokens"):
        Client(model, budget=budget).ask([Completion(f"{number:030}", 5) for number in range(50)])
    assert 70 <= budget.tokens == 15 * len(model.asked) <= 100


def test_several_processes_share_a_cache(tmp_path):
    script = """
import sys, pathlib
from support.scripted import Scripted
from dynallm.lm import Completion
from dynallm.lm.cache import AnswerCache
from dynallm.lm.client import Client
client = Client(Scripted(), [AnswerCache(pathlib.Path("shared.sqlite"))])
for number in range(60):
    client.ask([Completion(f"all {number}", 1), Completion(f"{sys.argv[1]} {number}", 1)])
"""
    writers = [subprocess.Popen([sys.executable, "-c", script, str(number)]) for number in range(4)]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert AnswerCache(tmp_path / "shared.sqlite").summary()[0]["answers"] == 300
