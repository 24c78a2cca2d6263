"""Times each way of using a model, alone and with an empty cache. Or prints a folder of `dynallm compare` as Markdown.

python benchmarks/roles.py [FOLDER]
"""

import sys
from itertools import product

from scipy.stats import gmean
from tables import command, header, row

import dynallm
from dynallm.api.designs import METHODS
from dynallm.cli.printing import COMPARISON_COLUMNS, comparison_cells
from dynallm.report.numbers import number_text


def alone():
    command("run", "--world=shortcut", "--agent=saycan", "--set=control=true", "--seeds=1")  # It compiles.
    header("10 seeds of `shortcut`", "Seconds, start-up and report included")
    for agent, forms in METHODS.items():
        for values in product(*forms.values()) if "+" not in agent else ():
            flags = [f"--set={key}={value}" for key, value in zip(forms, values, strict=True)]
            seconds = command("run", "--world=shortcut", f"--agent={agent}", "--seeds=10", "--no-cache", *flags)
            row(" ".join([f"`{agent}`", *values]), f"{seconds:.0f}")


def summed_up(rows, other):
    """A gain needs both medians, so a world that either did not solve is left out of the mean."""
    gains, outcomes = [each[f"{other}_gain"] for each in rows], [each[f"against_{other}"] for each in rows]
    known = [gain for gain in gains if gain]
    mean = f"{gmean(known):.2f}" + f" (of {len(known)})" * (len(known) < len(gains)) if known else "-"
    return mean, ", ".join(str(sum(each.startswith(word) for each in outcomes)) for word in ("wins", "loses"))


def tables(rows):
    header("Method", "Gain over its control", "Wins, losses", "Gain over the best without a model", "Wins, losses")
    for method in dict.fromkeys(each["method"] for each in rows):
        own = [each for each in rows if each["method"] == method]
        row(f"`{method}`", *summed_up(own, "control"), *summed_up(own, "best"))
    header(*(name.replace("_", " ").capitalize() for name in COMPARISON_COLUMNS))
    for each in rows:
        row(*(cell if isinstance(cell, str) else number_text(round(cell)) for cell in comparison_cells(each)))


if __name__ == "__main__":
    tables(dynallm.Results(sys.argv[1]).comparison) if sys.argv[1:] else alone()
