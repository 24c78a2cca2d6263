"""States, trees and disagreements, in words."""

import numpy as np

from dynallm.inference.counts import Counts
from dynallm.inference.disagreement import Disagreement
from dynallm.report.numbers import rounded_like
from dynallm.report.study.cases import Leaf, Outcomes, Test
from dynallm.study.answers import counted
from dynallm.study.problem import Problem

MAX_OUTCOMES, MIN_SHARE = 4, 0.03


def state_text(problem: Problem, state: int) -> str:
    """Returns a text such as "stock = 3, weather = dry"."""
    coded = zip(problem.scales.items(), problem.codes[state], strict=True)
    return ", ".join(f"{name} = {scale.labels[code]}" for (name, scale), code in coded)


def condition(problem: Problem, tests: tuple[Test, ...]) -> str:
    """Returns what some tests leave of each variable."""
    said = []
    for column in dict.fromkeys(each.variable for each in tests):
        after, index = divmod(column, len(problem.variables))
        variable, codes = problem.variables[index], np.arange(len(problem.variables[index].values))
        name, labels = "the next " * after + variable.name, problem.scales[variable.name].labels
        for test in (each for each in tests if each.variable == column):
            codes = codes[(codes <= test.code if variable.is_range else codes == test.code) == test.holds]
        if len(codes) == 1:
            said.append(f"{name} is {labels[codes[0]]}")
        elif not variable.is_range:
            said.append(f"{name} is not {' or '.join(labels[each.code] for each in tests if each.variable == column)}")
        elif (edges := problem.bins.get(variable.name)) is not None:
            said.append(f"{name} is {edges[codes[0]]:g} to {edges[codes[-1] + 1]:g}")
        else:
            said.append(f"{name} is {labels[codes[0]]} to {labels[codes[-1]]}")
    return " and ".join(said)


def outcomes(problem: Problem, column: int, leaf: Outcomes) -> str:
    """Returns a text such as "rises by 1 (60%) or stays (40%)"."""
    variable, shares = problem.variables[column], leaf.totals / leaf.totals.sum()
    labels = problem.scales[variable.name].labels

    def one(outcome: int) -> str:
        if leaf.relative and not outcome:
            return "stays"
        if leaf.relative and variable.is_range:
            size = counted(abs(outcome), "bin") if variable.name in problem.bins else abs(outcome)
            return f"{'rises' if outcome > 0 else 'falls'} by {size}"
        return f"becomes {labels[outcome - leaf.relative]}"

    likeliest = np.argsort(-shares[: len(leaf.outcomes)], kind="stable")[:MAX_OUTCOMES]
    said = {one(int(leaf.outcomes[each])): shares[each] for each in likeliest if shares[each] >= MIN_SHARE}
    if list(said.values()) == [1]:
        return next(iter(said))
    rest = [f"other ({share:.0%})"] if (share := 1 - sum(said.values())) >= 0.005 else []
    return ", ".join([*(f"{words} ({share:.0%})" for words, share in said.items()), *rest])


def reward_text(leaf: Leaf) -> str:
    """Returns a text such as "3.2, give or take 0.5"."""
    _, mean, deviation = leaf.totals
    return (
        "{}, give or take {}".format(*rounded_like((mean, deviation), deviation))
        if deviation
        else f"{round(mean, 9) + 0.0:,g}"
    )


def ending_text(leaf: Leaf) -> str:
    """Returns how often the episode ended."""
    ended, going = leaf.totals
    return "never" if not ended else "always" if not going else f"{100 * ended / (ended + going):.2g}% of the time"


def disagreement_text(problem: Problem, counts: Counts, found: Disagreement) -> tuple[str, str, str]:
    """Returns where it is, what the program says and what the log says: of one step if any is impossible."""
    variables, row = problem.variables, found.row
    if found.impossible:
        where = state_text(problem, counts.pair[row] // len(problem.briefing.actions))
        if found.part == len(variables):
            return where, f"about {found.expected:,.4g}", f"{counts.reward[row]:,.4g}"
        if found.part > len(variables):
            return (where, "it ends", "it went on") if found.expected > 0.5 else (where, "it goes on", "it ended")
        labels = problem.scales[variables[found.part].name].labels
        expected = (
            f"becomes {labels[int(found.expected)]}" if found.expected >= 0 else "gets a value that does not exist"
        )
        return where, expected, f"became {labels[problem.codes[counts.next_state[row], found.part]]}"
    if found.part < len(variables) and variables[found.part].is_range:
        written, seen = (f"changes by {each:+.2f}" for each in (found.written, found.seen))
    elif found.part == len(variables):
        written, seen = rounded_like((found.written, found.seen), abs(found.written - found.seen))
    else:
        verb = "ends" if found.part > len(variables) else "changes"
        written, seen = (f"{verb} {each:.0%} of the time" for each in (found.written, found.seen))
    return "on average", written, seen
