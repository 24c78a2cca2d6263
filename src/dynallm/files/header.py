"""The names of columns, however they are spelled."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from dynallm.errors import UserError, suggestion

# CRAAM's names, those of R's pomdp and markovDP, and Gymnasium's. R's NextState needs no entry.
SYNONYMS = {
    "idstatefrom": "state",
    "idaction": "action",
    "idstateto": "next_state",
    "startstate": "state",
    "endstate": "next_state",
    "prob": "probability",
    "terminated": "terminal",
}


def name_of(cell: str) -> str:
    """Returns a column's name in lower case, with its words joined by underscores."""
    return re.sub(r"[\s_.-]+", "_", unicodedata.normalize("NFC", cell).strip("\ufeff\u200b").strip().lower())


def key_of(name: str) -> str:
    """Returns what `next_state`, `Next State`, `next.state` and `NextState` have in common."""
    return name_of(name).replace("_", "")


@dataclass(frozen=True)
class Header:
    """The row that names the columns.

    Attributes:
        place: The file and the row, for messages.
        names: Each column's name, or "" where it has none.
        written: The same as they are spelled.
    """

    place: str
    names: list[str]
    written: Sequence[str] = ()

    @classmethod
    def of(cls, place: str, cells: Iterable[str]) -> Header:
        """Reads a row of cells. Another library's name for a column counts unless ours is there too."""
        written = [cell.strip("\ufeff").strip() for cell in cells]
        names = [name_of(cell) for cell in written]
        keys = [name.replace("_", "") for name in names]
        ours = [SYNONYMS.get(key, name) for key, name in zip(keys, names, strict=True)]
        names = [name if key_of(our) in keys else our for name, our in zip(names, ours, strict=True)]
        return cls(place, names, written)

    def error(self, problem: str) -> UserError:
        """Returns an error that names the header's row."""
        return UserError(f"{self.place}: {problem}")

    def count(self, names: Iterable[str]) -> int:
        """Returns how many of these columns it has."""
        return len({key_of(name) for name in names} & {name.replace("_", "") for name in self.names})

    def find(self, names: Iterable[str]) -> dict[str, int]:
        """Returns the position of each of these columns that it has."""
        keys, found = [name.replace("_", "") for name in self.names], {}
        for name in names:
            if keys.count(key := key_of(name)) > 1:
                raise self.error(f"the column {name!r} appears twice. Remove one.")
            if key in keys:
                found[name] = keys.index(key)
        return found

    def others(self, found: Collection[int]) -> list[str]:
        """Returns the names of the columns at all other positions."""
        return [name for position, name in enumerate(self.names) if name and position not in found]

    def require(self, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, int]:
        """Like `find`, but refuses a missing column, and one that looks like a misspelling."""
        found = self.find([*required, *optional])
        unread = [name for name in (*required, *optional) if name not in found]
        for name in self.others(found.values()):
            if (hint := suggestion(name, unread)).startswith("Did"):
                raise self.error(f"there is no column {name!r} in this format. {hint}")
        if missing := [name for name in required if name not in found]:
            raise self.error(f"the header lacks the column {missing[0]!r}. It must name {', '.join(required)}.")
        return found
