"""The members of a Gymnasium space as named variables, and as indices."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from dynallm.errors import UserError
from dynallm.files.states import label_of
from dynallm.mdp.limits import MAX_STATES
from dynallm.worlds.briefing import Variable
from dynallm.worlds.spaces import Part, flattener, parts_of
from dynallm.worlds.variables import Declared, Interval, all_labels, count_states, repeated, variables_of

Row = tuple[int | str, ...]


class Indexing:
    """Numbers the members of a space, with the last variable running fastest.

    Args:
        space: The space.
        what: "observation" or "action".
        declared: A world file's variables: one for each part, or several that together make up a space's only part.
        names: For parts that have none.

    Attributes:
        size: The number of members. It is 0 if a text has no declared labels, and then only `row` can be used.
    """

    def __init__(
        self, space: Space[Any], what: str, declared: Declared | None = None, names: Sequence[str] = ()
    ) -> None:
        self.space, self.parts, self._flatten = space, parts_of(space, what), flattener(space)
        if names:
            self.parts = [part._replace(name=part.name or name) for part, name in zip(self.parts, names, strict=True)]
        self._is_named = bool(declared) or any(part.name for part in self.parts)
        self.variables = variables_of(declared) if declared else _own_variables(self.parts, space, what)
        self.size = count_states(self.variables)
        if self.size > MAX_STATES and what == "action":
            raise UserError(f"Its action space {space} has more members than the limit of {MAX_STATES:,}.")
        self._digits: list[tuple[int, Sequence[Any], Interval | None]]
        if declared and len(declared) == len(self.parts):
            places = zip(_places(list(declared), self.parts), declared.items(), strict=True)
            self._digits = [(place, *_reading(self.parts[place], name, each)) for place, (name, each) in places]
        else:
            if declared and not _spans(self.parts, self.size, declared):
                raise UserError(
                    f"The {len(declared)} variables, with their {self.size:,} combinations, do not match the space "
                    f"{space}. Give one for each of its {len(self.parts)} parts, or split a Discrete space exactly."
                )
            self._digits = [(place, part.values, None) for place, part in enumerate(self.parts)]

    def labels(self) -> list[str]:
        """Returns a label for each member: "2", "(0,2)", or "row=0, column=2" where the parts have names."""
        if self._is_named:
            return all_labels(self.variables)
        ranges = [part.values for part in self.parts]
        keys = ranges[0] if isinstance(self.space, spaces.Discrete) else product(*ranges)
        return [str(key).replace(" ", "") for key in keys]

    def index(self, member: Any) -> int:
        """Returns the index of a member. Raises UserError for anything else."""
        try:
            numbers, index = self._flatten(member), 0
            for place, values, bins in self._digits:
                index = index * len(values) + (bins.bin_of(numbers[place]) if bins else values.index(numbers[place]))
            if len(numbers) == len(self.parts):
                return index
        except LookupError, TypeError, ValueError:
            pass
        raise self._stranger(member)

    def row(self, member: Any) -> Row:
        """Returns the code of each variable's value, or the text itself where it has no labels."""
        if len(self._digits) != len(self.variables):
            sizes = [len(each.values) for each in self.variables]
            return tuple(map(int, np.unravel_index(self.index(member), sizes)))
        try:
            numbers = self._flatten(member)
            if len(numbers) == len(self.parts):
                return tuple(
                    bins.bin_of(numbers[place]) if bins else values.index(numbers[place]) if values else numbers[place]
                    for place, values, bins in self._digits
                )
        except LookupError, TypeError, ValueError:
            pass
        raise self._stranger(member)

    def label(self, row: Row) -> str:
        """Returns the label of a row."""
        values = zip(self.variables, row, strict=True)
        return label_of({each.name: code if isinstance(code, str) else each.values[code] for each, code in values})

    def _stranger(self, member: Any) -> UserError:
        narrowed = " as its variables are declared" if self._is_named else ""
        return UserError(f"The environment gave {repr(member)[:200]}, which is not in {self.space}{narrowed}.")

    def __str__(self) -> str:
        """Says how observations are read, for a world's origin."""
        return str(self._digits)


def _own_variables(parts: Sequence[Part], space: Space[Any], what: str) -> tuple[Variable, ...]:
    if not parts:
        raise UserError(f"Its {what} space {space} is empty.")
    if not all(part.is_whole for part in parts):
        advice = ", or give each part a min, a max and `bins` under [variables] in a world file, as `cart-pole` does"
        raise UserError(
            f"Its {what} space is {space}, but dynallm needs discrete {what}s. Wrap the environment so that it bins "
            f"continuous values{advice if what == 'observation' else ''}."
        )
    names = [part.name or (f"part_{index}" if len(parts) > 1 else "state") for index, part in enumerate(parts)]
    if (twice := repeated(names)) is not None:
        raise UserError(f"Two parts of its {what} space would be named {twice!r}. Rename one of the Dict's keys.")
    return tuple(Variable(name, () if part.is_text else part.values) for name, part in zip(names, parts, strict=True))


def _places(names: list[str], parts: Sequence[Part]) -> list[int]:
    """A `Dict` sorts its keys, so its order is rarely the one that the user wrote. Its own names decide."""
    own = [part.name for part in parts]
    if set(names) == set(own):
        return [own.index(name) for name in names]
    for name, found in zip(names, own, strict=True):
        if name != found and name in own:
            raise UserError(
                f"The variable {name!r} stands where the space has {found!r}. Use the space's own names, or keep "
                f"their order: {', '.join(own)}."
            )
    return list(range(len(parts)))


def _reading(part: Part, name: str, declared: Interval | tuple[str, ...]) -> tuple[Sequence[Any], Interval | None]:
    """Returns what stands for a variable's values in a member, and its bins if it has any."""
    if part.is_text:
        if isinstance(declared, Interval):
            raise UserError(f"The variable {name!r} is a text. List the texts that it can be.")
        return declared, None
    span = f"its part of the space runs from {part.low} to {part.high}"
    if not isinstance(declared, Interval):
        if part.high - part.low + 1 != len(declared):
            raise UserError(f"The variable {name!r} has {len(declared)} labels, but {span}. Give one for each value.")
        return part.values, None
    if not declared.bins and (declared.min < part.low or declared.max > part.high):
        raise UserError(f"The variable {name!r} runs from {declared.min:.0f} to {declared.max:.0f}, but {span}.")
    return declared.values, declared if declared.bins else None


def _spans(parts: Sequence[Part], size: int, declared: Declared) -> bool:
    binned = any(isinstance(each, Interval) and each.bins for each in declared.values())
    return len(parts) == 1 and parts[0].high - parts[0].low + 1 == size and not binned
