"""Rows with their numbers, and how a sample of them is cleaned."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dentropy.checks import Cleaning
from dentropy.sorting import order_within, stable_order
from dentropy.threads import SERIAL, Threads


class Rows(NamedTuple):
    values: np.ndarray
    #: The key of each row's random draws.
    numbers: np.ndarray

    @classmethod
    def starting_at(cls, start: int, values: np.ndarray) -> Rows:
        return cls(values, np.arange(start, start + len(values)))

    @classmethod
    def join(cls, *parts: Rows) -> Rows:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: np.ndarray | None) -> Rows:
        """The rows at positions or under a mask; all of them for None."""
        if which is None:
            return self
        positions = np.flatnonzero(which) if which.dtype == bool else which
        return Rows(self.values.take(positions, axis=0), self.numbers[positions])


class Cleaned(NamedTuple):
    rows: Rows
    #: Where each row stands in the input.
    places: np.ndarray
    repeats: int


def clean(cleaning: Cleaning, rows: Rows, threads: Threads = SERIAL, *, by_value: bool = False) -> Cleaned:
    """Drop, and spread, what ``cleaning`` says to in a true random sample.

    ``by_value`` numbers the rows in sorted order, so that nothing depends on the order they came in.
    """
    rows = rows.take(cleaning.keep(*rows))
    places = rows.numbers
    if by_value:
        values, places = rows.take(_sorted_order(rows.values))
        rows = Rows.starting_at(0, values)
    before = len(places)
    if (copies := cleaning.copies(*rows)) is not None:
        rows, places = rows.take(~copies), places[~copies]
    return Cleaned(spread(cleaning, rows, threads), places, before - len(places))


def spread(cleaning: Cleaning, rows: Rows, threads: Threads = SERIAL) -> Rows:
    return Rows(cleaning.spread(*rows, threads), rows.numbers)


def _sorted_order(values: np.ndarray) -> np.ndarray:
    """Lexicographic order, looking at each further column only in the rows that are still tied."""
    order = stable_order(values[:, 0])
    first = values[:, 0][order]
    same = first[1:] == first[:-1]
    for column in values.T[1:]:
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
        if not tied.size:
            break
        keys = column[order[tied]]
        within = order_within(np.append(0, np.cumsum(~same[tied[:-1]])), keys)
        order[tied], keys = order[tied[within]], keys[within]
        same[tied[:-1]] &= keys[1:] == keys[:-1]
    return order
