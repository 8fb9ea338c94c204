"""What is known about the columns of the data before any row is read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from dentropy.errors import OptionError

Selection: TypeAlias = int | str | Iterable[int | str] | None

MOST_LISTED = 12


def listing(names: Sequence[str]) -> str:
    """The names, as many as fit in a one-line message."""
    rest = f" and {len(names) - MOST_LISTED} more" if len(names) > MOST_LISTED else ""
    return ", ".join(names[:MOST_LISTED]) + rest


@dataclass(frozen=True)
class Columns:
    """Names, stored dtypes and the steps that packing is known to have rounded to.

    A column without a name is named by its number in the input, so messages still point to the
    right place after a selection.
    """

    names: tuple[str, ...]
    dtypes: tuple[np.dtype, ...]
    steps: tuple[float | None, ...]

    @classmethod
    def numbered(cls, count: int, dtype: np.typing.DTypeLike = float, step: float | None = None) -> "Columns":
        """The unnamed columns of an array."""
        return cls(tuple(map(str, range(count))), (np.dtype(dtype),) * count, (step,) * count)

    @classmethod
    def named(cls, names: Iterable[object], dtypes: Iterable[np.dtype]) -> "Columns":
        """The columns of a table."""
        labels = tuple(map(str, names))
        return cls(labels, tuple(dtypes), (None,) * len(labels))

    def __len__(self) -> int:
        return len(self.names)

    def describe(self, position: int) -> str:
        """How a message refers to a column: ``column 2`` or ``column 'Light'``."""
        name = self.names[position]
        return f"column {name}" if name.isdigit() else f"column {name!r}"

    def index(self, column: int | str) -> int:
        """The position of a column given by name, or by number from 0."""
        if isinstance(column, bool) or not isinstance(column, int | np.integer | str):
            raise OptionError(f"columns are given by name or number, not as {column!r}")
        if not isinstance(column, str) and -len(self) <= column < len(self):
            return int(column) % len(self)
        name = str(column)
        if self.names.count(name) > 1:
            raise OptionError(f"several columns are named {name!r}; choose among them by number")
        if name not in self.names:
            raise OptionError(
                f"there is no column {column!r}; the {len(self)} columns, numbered from 0, "
                f"are {listing(self.names)}"
            )
        return self.names.index(name)

    def positions(self, selection: Selection) -> list[int]:
        """The positions that a ``columns`` option selects, in its order. None selects all."""
        if selection is None:
            return list(range(len(self)))
        if isinstance(selection, str) or not isinstance(selection, Iterable):
            selection = [selection]
        positions = [self.index(column) for column in selection]
        if not positions:
            raise OptionError("columns selects nothing; leave it out to use every column")
        if len(set(positions)) < len(positions):
            raise OptionError(f"columns selects {self.describe(max(positions, key=positions.count))} twice")
        return positions

    def take(self, positions: Sequence[int]) -> "Columns":
        """The columns at these positions."""
        return Columns(
            tuple(self.names[j] for j in positions),
            tuple(self.dtypes[j] for j in positions),
            tuple(self.steps[j] for j in positions),
        )
