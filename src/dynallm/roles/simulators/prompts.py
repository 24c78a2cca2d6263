"""Chats as Jinja templates. A line such as `--- assistant ---` begins a turn; a file without one is the user's turn.

If the last turn is the assistant's, it is the opening of the reply.
"""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from dynallm.errors import UserError
from dynallm.files.text import read_text
from dynallm.lm import Completion
from dynallm.roles.asking import TEMPLATES
from dynallm.worlds import Briefing
from dynallm.worlds.simulation import identifiers, signature
from dynallm.worlds.simulation.repair import amounts_in

WRITING, REVISING = (Path(__file__).with_name(name) for name in ("writing.txt", "revising.txt"))
TURN = re.compile(r"(?m)^--- (system|user|assistant) ---[ \t\r]*$")
MAX_TEMPLATE_BYTES, MAX_LISTED, TEMPERATURE = 100_000, 40, 0.6
MIN_TOKENS, TOKENS_PER_NAME, CHARACTERS_PER_TOKEN, MAX_TOKENS = 300, 25, 4, 1500
# A small model forgets the last rules of a paragraph unless they are numbered. A longer text is not all rules.
SENTENCE_END, MAX_NUMBERED = re.compile(r"(?<=[.!?])\s+(?=[A-Z])"), 16
# Quoting a plain text of more characters would take more tokens than the code does.
MAX_QUOTED = 1400
END_OF_CODE = r"(?s)def step\(.*?\n```"


def question(path: Path, briefing: Briefing, sample: int, seed: int, **extra: Any) -> Completion:
    """Returns the chat that a template makes of a world."""
    first, *rest = TURN.split(read_text(path, MAX_TEMPLATE_BYTES))
    sources = [("user", first)] * bool(first.strip() or not rest) + list(zip(rest[::2], rest[1::2], strict=True))
    known = _known(briefing) | {"sample": sample} | extra
    try:
        turns = [(role, TEMPLATES.from_string(source).render(known).strip()) for role, source in sources]
    except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError, RecursionError) as error:
        raise UserError(f"The template {path} is not valid: {error}. Its variables are {', '.join(known)}.") from error
    opening = turns.pop()[1] if turns[-1][0] == "assistant" else f"```python\n{known['signature']}"
    if not turns or turns[-1][0] != "user" or not turns[-1][1]:
        raise UserError(f"The template {path} must end with the user's turn, or with that and the reply's opening.")
    code = MIN_TOKENS + TOKENS_PER_NAME * (len(briefing.actions) + len(briefing.variables))
    tokens = min(code + len(briefing.description) // CHARACTERS_PER_TOKEN, MAX_TOKENS)  # Its comments quote the text.
    *earlier, (_, prompt) = turns
    return Completion(
        prompt, tokens, END_OF_CODE, temperature=TEMPERATURE, seed=seed, turns=tuple(earlier), opening=opening or None
    )


def followed_up(asked: Completion, answer: str, message: str) -> Completion:
    """Returns the same chat one exchange later."""
    return replace(asked, prompt=message, turns=(*(asked.turns or ()), ("user", asked.prompt), ("assistant", answer)))


def check_template(path: Path, briefing: Briefing) -> None:
    """Refuses a user's template that cannot be filled in, or that would not tell the model what to write."""
    asked = question(path, briefing, 0, 0)
    if not any(signature(briefing.variables) in text for _, text in (*(asked.turns or ()), ("user", asked.prompt))):
        raise UserError(f"The template {path} must show the model {{{{ signature }}}}, before the reply's opening.")


def literal(value: object) -> str:
    """Returns a label or a number as a program writes it."""
    return json.dumps(value, ensure_ascii=False)


def _known(briefing: Briefing) -> dict[str, Any]:
    names, amounts = identifiers(briefing.variables), amounts_in(briefing.actions)
    variables = []
    for name, each in zip(names, briefing.variables, strict=True):
        shown = [literal(each.values[place]) for place in range(min(len(each.values), MAX_LISTED))]
        labels = ", ".join(shown + ["..."] * (len(each.values) > MAX_LISTED))
        values = f"{each.values[0]} to {each.values[-1]}" if each.is_range else labels
        variables.append({"name": name, "listed": values, "is_range": each.is_range})
    text = briefing.description.strip()
    sentences = SENTENCE_END.split(text) if text else []
    count = len(sentences) if len(sentences) <= MAX_NUMBERED and "\n\n" not in text else 0
    marks = [f"({place + 1}) " if count else "" for place in range(MAX_NUMBERED)]
    return {
        "description": text,
        "numbered": " ".join(map(str.__add__, marks, sentences, strict=False)) if count else text,
        "sentences": count,
        "is_manual": not count and len(text) > MAX_QUOTED,
        "marks": marks,
        "variables": variables,
        "actions": [literal(action) for action in briefing.actions],
        "amounts": literal(amounts) if len(set(amounts.values())) > 1 and "amount" not in names else "",
        "signature": signature(briefing.variables),
        "result": f"return {', '.join(names)}, reward, done",
    }
