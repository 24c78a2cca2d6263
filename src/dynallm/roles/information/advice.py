"""From advice in words to statements.

A small model words a rule loosely, and chooses well among given answers. So it is asked in three ways: to translate the
text, to judge each action, and to go through the task step by step.
"""

from collections.abc import Callable
from typing import Any

from dynallm.roles.asking import Asking, together
from dynallm.roles.clauses import Unreadable
from dynallm.roles.information.statements import Statement, rules_along, statement_in
from dynallm.roles.information.verdicts import verdicts
from dynallm.roles.transcript import Transcript, likely_start
from dynallm.roles.wording import chat_of
from dynallm.worlds import Briefing

MIN_TOKENS, TOKENS_PER_ACTION, MAX_TOKENS = 100, 20, 1500
MAX_STEPS = 14
# An action is advised if it is this likely to be needed, or the second if the model's own plan has it.
NEEDED, NEEDED_IF_PLANNED = 0.4, 0.1
# One that no translated rule prohibits must be this likely to be forbidden.
FORBIDDEN = 0.95


def read_advice(briefing: Briefing, reject: Callable[[str, str], None]) -> Asking[list[Statement]]:
    """Returns the rules that the model's verdicts on the actions bear out."""
    begun = Transcript(briefing, start := (yield from likely_start(briefing)))
    askings: list[Asking[Any]] = [_translated(briefing, reject), verdicts(briefing, start), begun.plan(MAX_STEPS, {})]
    translated, judged, plan = yield from together(askings)
    kept = [each for each in translated if each.kind != "do" or judged.needed[each.action] >= NEEDED]
    kept = [each for each in kept if each.kind != "never" or each.tests or judged.needed[each.action] < NEEDED]
    banned = {each.action for each in kept if each.kind == "never" and not each.tests}
    banned |= {action for action, chance in enumerate(judged.forbidden) if chance >= FORBIDDEN}
    planned = [
        Statement(each.tests, "do", each.action)
        for each in rules_along(briefing, begun.imagined(plan, {}).steps)
        if judged.needed[each.action] >= NEEDED_IF_PLANNED and each.action not in banned
    ]
    ruled = banned | {each.action for each in planned}
    bare = [Statement((), "do", a) for a, chance in enumerate(judged.needed) if chance >= NEEDED and a not in ruled]
    return list(dict.fromkeys([*planned, *kept, *bare, *(Statement((), "never", each) for each in sorted(banned))]))


def _translated(briefing: Briefing, reject: Callable[[str, str], None]) -> Asking[list[Statement]]:
    tokens = min(MIN_TOKENS + TOKENS_PER_ACTION * len(briefing.actions), MAX_TOKENS)
    (answer,) = yield [chat_of(__file__, "advice.txt", briefing, tokens, r"\bEND\b")]
    statements = []
    for line in dict.fromkeys(filter(str.strip, answer.text.partition("END")[0].splitlines())):
        try:
            statements.append(statement_in(line, briefing))
        except Unreadable as fault:
            reject(line, str(fault))
    return statements
