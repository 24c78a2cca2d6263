"""The remaining commands, cold and warm, through the command line and through Python, on small and large inputs.

python benchmarks/commands.py
"""

import os

from scaling import world
from tables import command, header, row, run, scratch, timed

import dynallm
from dynallm.agents.registry import SMALL_MODEL


def both(name, arguments, function):
    """Cold is with an empty answer cache. Each call writes to a new folder."""
    os.environ["DYNALLM_CACHE"] = scratch()
    by_command = [command(*arguments) for _ in range(2)]
    os.environ["DYNALLM_CACHE"] = scratch()
    row(name, *(f"{seconds:.2f}" for seconds in (*by_command, *(timed(function)[0] for _ in range(2)))))


def on_a_folder(side):
    def folder():
        return run(world=world(side), agent="planner-offset", seeds=1, steps=10_000).out

    first, second, states = folder(), folder(), f"{side**2:,} states"
    both(f"`export`, {states}", ["export", first, "policy.csv"], lambda: dynallm.export(second, f"{scratch()}/p.csv"))
    both(
        f"`explain`, {states}",
        ["explain", first, f"--model={SMALL_MODEL}"],
        lambda: dynallm.explain(second, model=SMALL_MODEL),
    )


if __name__ == "__main__":
    header("Seconds, with the 135M model", "Command, cold", "Warm", "Python, cold", "Warm")
    both("`list`", ["list"], dynallm.list)
    for side in (5, 100):
        on_a_folder(side)
    both(
        "`probe`, one style",
        ["probe", "--world=four-rooms", f"--model={SMALL_MODEL}", "--style=same-action"],
        lambda: dynallm.probe("four-rooms", SMALL_MODEL, style="same-action", out=scratch(), progress=False),
    )
    both(
        "`compare`, one method",
        ["compare", "--world=four-rooms", "--agent=llm-reward", f"--model={SMALL_MODEL}"],
        lambda: dynallm.compare("four-rooms", "llm-reward", SMALL_MODEL, out=scratch(), progress=False),
    )
    both(
        "`finetune`, 5 updates",
        ["finetune", "--out=tuned", "--set=updates=5", "--set=test_worlds=0"],
        lambda: dynallm.finetune(out=scratch(), set={"updates": 5, "test_worlds": 0}, progress=False),
    )
