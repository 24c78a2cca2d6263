"""A real process as a study knows it: what the agent is told, and how real values become states."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from dynallm.compiled import Flags, Floats, Ints
from dynallm.errors import UserError, suggestion
from dynallm.files.header import key_of
from dynallm.files.layout import RESERVED
from dynallm.files.states import label_of
from dynallm.mdp.limits import MAX_HORIZON, check_size
from dynallm.study.problem_file import ProblemFile
from dynallm.study.scales import Labels, Numbers, Scale
from dynallm.worlds.briefing import Briefing
from dynallm.worlds.variables import Interval, all_codes, all_labels, count_states, repeated, variables_of

DEFAULT_GAMMA = 0.95
# Without a discount or a time limit, an episode is taken to end by itself within so many steps.
UNDISCOUNTED_STEPS = 1000


class Problem:
    """A checked problem file.

    Args:
        keys: Its contents.
        source: Where a user can change it, for messages.
        briefing: The name of the description to tell a model.

    Attributes:
        scales: What each variable can be.
        actions: What the action can be.
        unending: Whether there is no time limit.
        horizon: The steps that a plan looks ahead. Without a time limit, the discount fades long before.
        codes: For each state and variable, the index of its value.
        allowed: For each state and action, whether it may be suggested.
    """

    def __init__(self, keys: Mapping[str, Any], source: str, briefing: str | None = None) -> None:
        file = ProblemFile.parse(keys, source)
        self.source, self.name, self.unending = source, file.name or "", file.max_steps is None
        self.gamma = (DEFAULT_GAMMA if self.unending else 1.0) if file.gamma is None else file.gamma
        self.horizon = file.max_steps or (MAX_HORIZON if self.gamma < 1 else UNDISCOUNTED_STEPS)
        descriptions = {"default": file.description, "none": "", **file.descriptions}
        if (briefing := briefing or "default") not in descriptions:
            raise UserError(f"{source} has no description named {briefing!r}. {suggestion(briefing, descriptions)}")
        self.description, self.variables = descriptions[briefing], variables_of(file.variables)
        columns = [*RESERVED, *(key_of(prefix + name) for name in file.variables for prefix in ("", "next_"))]
        if clash := repeated(columns):
            raise UserError(f"{source}: two columns of a log would both be read as {clash!r}. Rename the variable.")
        self.actions = Labels(file.actions, source)
        self.scales: dict[str, Scale] = {
            name: Numbers(each, source) if isinstance(each, Interval) else Labels(each, source)
            for name, each in file.variables.items()
        }
        try:
            check_size(count_states(self.variables), len(file.actions))
        except UserError as error:
            raise UserError(f"{source}: {error}") from None
        self.codes = all_codes(self.variables)
        self._state_at = np.arange(len(self.codes))
        if file.states is not None:
            self._keep_only(file.states)
        self.allowed = self._allowed(file)

    @cached_property
    def briefing(self) -> Briefing:
        """All that the agent is told."""
        states = all_labels(self.variables)
        states = [states[at] for at in self._combinations(self.codes).tolist()]
        description, actions = self.told_description, self.actions.labels
        return Briefing(description, actions, states, self.gamma, self.horizon, self.variables, self.codes)

    def after(self, elapsed: int) -> Problem:
        """Returns the problem that is left after some steps of an episode."""
        if not isinstance(elapsed, Integral) or not 0 <= elapsed < (np.inf if self.unending else self.horizon):
            most = "or more" if self.unending else f"to {self.horizon - 1}, since max_steps is {self.horizon}"
            raise UserError(f"The steps elapsed are {elapsed!r}. They must be 0 {most}.")
        if self.unending or not elapsed:
            return self
        left = copy(self)
        left.horizon -= int(elapsed)
        vars(left).pop("briefing", None)
        return left

    @property
    def told_description(self) -> str:
        """The description, and what the numbers of any bins stand for."""
        bins = [
            f"{name} is the number of a bin: {', '.join(f'{at} is {each}' for at, each in self._some_bins(name))}."
            for name in self.bins
        ]
        return " ".join([self.description, *bins]) if self.description else ""

    @property
    def labels(self) -> dict[str, list[str]]:
        """The text of each value of each variable."""
        return {name: scale.labels for name, scale in self.scales.items()}

    @property
    def bins(self) -> dict[str, Floats]:
        """The edges of the bins of each measurement."""
        return {name: each.edges for name, each in self.scales.items() if isinstance(each, Numbers) and each.bins}

    def numbers(self, state: Any, what: str) -> Floats:
        """Reads a value for each variable. Where there is only one, the value alone will do."""
        names = list(self.scales)
        if not hasattr(state, "items"):
            if len(names) > 1 or state is None:
                raise UserError(f"{what} must give a value for each of {', '.join(names)}, by name.")
            state = {names[0]: state}
        spelled, given = {key_of(name): name for name in names}, {}
        for name, value in state.items():
            if (own := spelled.get(key_of(str(name)))) is None:
                raise UserError(f"{what} names {name!r}, which is not a variable. {suggestion(str(name), names)}")
            given[own] = value
        if missing := [name for name in names if name not in given]:
            raise UserError(f"{what} gives no value for {missing[0]!r}. It needs {', '.join(names)}.")
        numbers = np.empty(len(names))
        for column, (name, scale) in enumerate(self.scales.items()):
            try:
                numbers[column] = scale.number(given[name])
            except ValueError as error:
                raise UserError(f"{what}: the {name} {error}") from None
        if self.states(numbers[None])[0] < 0:
            raise UserError(f"{what}: {self.unlisted(numbers)}")
        return numbers

    def states(self, numbers: Floats) -> Ints:
        """Returns the state of each row of values, or -1 where the problem lists its states and that is not one."""
        codes = [scale.codes(column) for scale, column in zip(self.scales.values(), numbers.T, strict=True)]
        return self._state_at[self._combinations(np.array(codes).T)]

    def values(self, numbers: Floats) -> dict[str, Any]:
        """Returns one state's values by name."""
        return {name: scale.values(numbers[at : at + 1])[0] for at, (name, scale) in enumerate(self.scales.items())}

    def unlisted(self, numbers: Floats) -> str:
        """Says that some values are no state."""
        return f"{label_of(self.values(numbers))} is not among the `states` in {self.source}. If it is right, add it."

    def _combinations(self, codes: Ints) -> Ints:
        sizes = [len(each.values) for each in self.variables]
        return np.asarray(codes @ np.cumprod([1, *sizes[:0:-1]], dtype=np.int64)[::-1])

    def _some_bins(self, name: str) -> list[tuple[int, str]]:
        listed = list(enumerate(self.scales[name].labels))
        return listed if len(listed) <= 12 else [*listed[:2], listed[-1]]

    def _keep_only(self, listed: list[list[Any]]) -> None:
        if any(len(row) != len(self.scales) for row in listed):
            raise UserError(f"{self.source}: each of the `states` must list a value for {', '.join(self.scales)}.")
        rows = [self.numbers(dict(zip(self.scales, row, strict=True)), f"{self.source}, states") for row in listed]
        kept = list(dict.fromkeys(self.states(np.array(rows)).tolist()))
        self.codes, self._state_at[:] = self.codes[kept], -1
        self._state_at[kept] = np.arange(len(kept))

    def _allowed(self, file: ProblemFile) -> Flags:
        allowed, names = np.ones((len(self.codes), len(file.actions)), bool), list(self.scales)
        for number, ban in enumerate(file.forbidden, 1):
            where, states = f"{self.source}, [[forbidden]] {number}", np.ones(len(self.codes), bool)
            for name, conditions in ban.when.items():
                if name not in names:
                    raise UserError(f"{where}: {name!r} is not a variable. {suggestion(name, names)}")
                states &= _marked(self.scales[name], conditions, f"{where}: the {name}")[
                    self.codes[:, names.index(name)]
                ]
            allowed[np.ix_(states, _marked(self.actions, ban.action, f"{where}: the action"))] = False
        if not (open_states := allowed.any(axis=1)).all():
            codes = self.codes[open_states.argmin()]
            state = label_of({name: self.labels[name][code] for name, code in zip(names, codes, strict=True)})
            raise UserError(f"{self.source}: every action is forbidden at {state}. Leave at least one.")
        return allowed


def _marked(scale: Scale, conditions: list[Any], subject: str) -> Flags:
    if not conditions:
        raise UserError(f"{subject} has an empty list. Name at least one value.")
    try:
        return np.asarray(np.any([scale.matching(each) for each in conditions], axis=0))
    except ValueError as error:
        raise UserError(f"{subject} {error}") from None
