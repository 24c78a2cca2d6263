"""The only place where model-written code runs: pydantic-monty, with no files, no network and no host functions."""

from datetime import UTC, datetime
from functools import lru_cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from dynallm.roles.steering import lacks_map
from dynallm.worlds import Briefing

SECONDS, SECONDS_PER_CALL = 1.0, 1e-4
BYTES, BYTES_PER_CALL = 2**25, 2**10
MOST_PRINTED = 2**16
MOST_CALLS = 500_000
# A function has ended at the first line that is not indented.
END_OF_FUNCTION = r"(?m)^[ \t]+\S.*\n+(?=\S)"


class Outcome(NamedTuple):
    """What a function returned for each call or, if it did not get that far, why."""

    values: list[Any]
    fault: str = ""


def lacks_sandbox(briefing: Briefing, options: Any) -> str | None:
    """Programs speak of rows and columns, and are tried on every state."""
    if not find_spec("pydantic_monty"):
        return 'the sandbox for model-written code. Install it with: pip install ".[programs]"'
    if len(briefing.states) * len(briefing.actions) > MOST_CALLS:
        return f"at most {MOST_CALLS:,} pairs of a state and an action"
    return lacks_map(briefing, options)


def function_text(head: str, answer: str) -> str:
    """Returns the function whose first line ended the prompt. A chat model may repeat that line, in a code fence."""
    lines = answer.split(head.strip(), 1)[-1].splitlines()
    return head + "    " + "\n".join(line for line in lines if not line.startswith("```")).strip() + "\n"


@lru_cache(maxsize=16)
def call(code: str, function: str, arguments: tuple[tuple[Any, ...], ...]) -> Outcome:
    """Runs some code, and calls its function once for each tuple of arguments. The clock and `random` are fixed."""
    import pydantic_monty as monty

    seconds = SECONDS + SECONDS_PER_CALL * len(arguments)
    limits = monty.ResourceLimits(max_feed_duration_secs=seconds, max_memory=BYTES + BYTES_PER_CALL * len(arguments))
    policy = monty.OSPolicy(datetime=datetime(2000, 1, 1, tzinfo=UTC), sleep="zero", random_start={"seed": 0})
    printed = monty.CollectString(MOST_PRINTED)
    try:
        with monty.Monty(request_timeout=5 * seconds) as pool, pool.checkout(limits=limits, os_policy=policy) as box:
            box.feed_run(code, print_callback=printed)
            calls = f"[{function}(*each) for each in arguments]"
            return Outcome(box.feed_run(calls, inputs={"arguments": arguments}, print_callback=printed))
    except monty.MontyError as error:
        return Outcome([], " ".join(str(error).split())[:200] or type(error).__name__)
