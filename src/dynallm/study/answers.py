"""What a study answers, as data and in words."""

from typing import Any

from dynallm.compiled import Ints
from dynallm.study.outlook import Outlook, most_tried_best
from dynallm.study.problem import Problem

SURE, LIKELY = 0.9, 0.6


class Reply(dict[str, Any]):
    """What `--json` prints. Its keys are attributes too, and as text it is its `sentence`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"There is no {name!r}. The keys are {', '.join(self)}.")
        return self[name]

    def __str__(self) -> str:
        return str(self["sentence"])


def answer(problem: Problem, outlook: Outlook, state: int, action: int, tried: Ints, steps: int) -> Reply:
    """Returns the advice for a state in which the agent would take an action, after so many steps in all."""
    names, allowed, values = problem.actions.labels, problem.allowed[state], outlook.value[state]
    best = int(most_tried_best(values, outlook.visits[state]))
    if (values[action], tried[action]) == (values[best], tried[best]):
        best = action
    actions = {
        name: {key: float(getattr(outlook, key)[state, at]) for key in ("value", "low", "high", "probability_best")}
        | {"tried": int(tried[at])}
        for at, name in enumerate(names)
        if allowed[at]
    }
    return Reply(
        action=names[action],
        best=names[best],
        sentence=_advice(names[action], names[best], actions, steps),
        actions=actions,
        forbidden=[name for name in names if name not in actions],
        transitions=steps,
        planned_on=int(outlook.steps),
    )


def _advice(action: str, best: str, actions: dict[str, dict[str, Any]], steps: int) -> str:
    def record(name: str) -> str:
        chance, tried = actions[name]["probability_best"], actions[name]["tried"]
        shown = "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"
        history = f"tried {counted(tried, 'time')}" if tried else "never tried"
        return f"{shown} likely to be best, {history} in this state"

    if len(actions) == 1:
        return f"Take {action}: nothing else is allowed in this state."
    if not steps:
        return f"Try {action}, and tell what happened. The log is empty, so this is only a guess."
    if action != best and actions[action]["probability_best"] < 1 - SURE:
        return f"Take {best} ({record(best)}). If you can spare a step to explore, try {action} ({record(action)})."
    if action != best:
        return (
            f"To learn more, try {action} ({record(action)}). "
            f"If this step cannot be risked, take the best guess, {best} ({record(best)})."
        )
    if (chance := actions[best]["probability_best"]) >= SURE:
        return f"Take {best}: it is {record(best)}."
    rival = max(actions.keys() - {best}, key=lambda name: (actions[name]["probability_best"], name))
    doubt = "is the runner-up" if chance >= LIKELY else "may well be better"
    return f"Take {best} ({record(best)}), though {rival} {doubt} ({record(rival)})."


def receipt(added: int, known: int, steps: int, unfinished: bool) -> Reply:
    """Returns the reply to a tell."""
    if not added:
        first = f"Nothing is new: the {counted(known, 'step')} had been told before. To count them again, use --new."
    else:
        first = f"Stored {counted(added, 'step')}" + (f", after {known:,} that had been told before." if known else ".")
    last = " Without next_ columns, the last row counts once another follows it." * bool(unfinished and added)
    return Reply(added=added, known=known, transitions=steps, sentence=f"{first} The log has {steps:,}.{last}")


def counted(count: int, noun: str) -> str:
    """Returns "1 step" or "2 steps"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
