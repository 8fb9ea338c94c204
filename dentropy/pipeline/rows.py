"""Rows with their numbers, and how a sample of them is cleaned."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dentropy.checks import Cleaning
from dentropy.sorting import sort_rows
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
        values, order = sort_rows(rows.values, threads)
        rows, places = Rows.starting_at(0, values), places.take(order)
    # Both read the rows as they were stored, so they can run side by side.
    work: list[Any] = [partial(cleaning.copies, *rows), partial(cleaning.spread, *rows, threads)]
    copies, values = (threads if cleaning.spreader else SERIAL).map(operator.call, work)
    rows = Rows(values, rows.numbers)
    if copies is None:
        return Cleaned(rows, places, 0)
    return Cleaned(rows.take(~copies), places[~copies], int(copies.sum()))


def spread(cleaning: Cleaning, rows: Rows) -> Rows:
    return Rows(cleaning.spread(*rows), rows.numbers)
