"""The options that decide an estimate's value, checked once."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from dentropy import choices
from dentropy.columns import Columns
from dentropy.errors import OptionError
from dentropy.estimators.adaptive import default_ranks
from dentropy.estimators.weights import usable_ranks
from dentropy.neighbors import choose_search

DEFAULT_K = 32
MAX_K = 256
MAX_ALPHA = 100
MIN_SHARD_ROWS = 100


@dataclass(frozen=True)
class Options:
    """See :func:`dentropy.entropy` for the meaning of each."""

    alpha: float = 1.0
    weights: Any = "adaptive"
    k: int | None = None
    c0: float | None = None
    transform: str = "auto"
    bounds: Any = None
    search: str = "auto"
    shard_rows: int | None = None
    tol: float | None = None
    nan_policy: str = "raise"
    base: float | None = None
    #: Any of NumPy's ways to give a seed; an integer once checked.
    rng: Any = None

    def __post_init__(self) -> None:
        checked = {
            "alpha": check_number(
                "alpha", self.alpha, f"above 0, up to {MAX_ALPHA}", lambda x: 0 < x <= MAX_ALPHA
            ),
            "weights": _weights(self.weights),
            "k": check_integer("k", self.k, 1, MAX_K),
            "transform": check_choice("transform", self.transform, choices.TRANSFORMS),
            "search": check_choice("search", self.search, choices.SEARCHES),
            "shard_rows": check_integer("shard_rows", self.shard_rows, MIN_SHARD_ROWS),
            "nan_policy": check_choice("nan_policy", self.nan_policy, choices.NAN_POLICIES),
            "rng": _seed(self.rng),
        }
        if self.c0 is not None:
            checked["c0"] = check_number("c0", self.c0, "above 0", lambda x: x > 0)
        if self.tol is not None:
            checked["tol"] = check_number("tol", self.tol, "of nats, 0 or more", lambda x: x >= 0)
        if self.base is not None:
            checked["base"] = check_number("base", self.base, "above 1", lambda x: x > 1)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        self._check_together()

    def _check_together(self) -> None:
        if self.c0 is not None and self.weights != "optimized":
            raise OptionError('c0 belongs to weights="optimized": choose those weights, or leave c0 out')
        if self.bounds is not None and self.transform != "auto":
            raise OptionError('bounds are used by the fitted map: use transform="auto", or leave bounds out')
        if self.tol is not None and self.search == "nndescent":
            raise OptionError('tol finds exact neighbours: leave out either tol or search="nndescent"')
        if isinstance(self.weights, tuple):
            if self.k not in (None, len(self.weights)):
                raise OptionError(f"k={self.k} but {len(self.weights)} weights were given: leave k out")
            if any(self.weights[: max(int(self.alpha) - 1, 0)]):
                raise OptionError(
                    f"at alpha={self.alpha:g} the weights of ranks below {int(self.alpha)} must be 0"
                )
        self.ranks(rows=10 * MAX_K)

    @property
    def seed(self) -> int:
        return self.rng

    @property
    def unit(self) -> float:
        """The result's unit, in nats."""
        return math.log(self.base) if self.base else 1.0

    def search_for(self, rows: int, dimension: int, k: int) -> str:
        """The search to use among so many rows."""
        if self.search != "auto":
            return self.search
        return choose_search(rows, dimension, k) if self.tol is None else "exact"

    @property
    def textbook(self) -> bool:
        """Whether the rows are to be taken as they are."""
        return self.weights == "single" and self.transform == "none"

    def ranks(self, rows: int) -> np.ndarray:
        """The neighbour ranks to use when ``rows`` rows are searched together."""
        # Adaptive weights need ranks of finite variance, k > 2(alpha - 1); the rest need k > alpha - 1.
        lowest = max(int(2 * self.alpha - 1 if self.weights == "adaptive" else self.alpha), 1)
        lowest += self.weights == "first-order"
        if isinstance(self.weights, tuple):
            k = len(self.weights)
        elif self.weights == "single":
            k = self.k or 1
        else:
            k = self.k or max(min(max(DEFAULT_K, 2 * lowest), rows // 4, MAX_K), lowest)
        if k < lowest:
            raise OptionError(
                f"k={k} is too small for these weights at alpha={self.alpha:g}: use k={lowest} or more"
            )
        if k >= rows:
            raise OptionError(
                f"k={k} needs more than the {rows:,} rows searched together: lower k or add rows"
            )
        if self.weights == "single":
            return np.array([k])
        return default_ranks(k, self.alpha) if self.weights == "adaptive" else usable_ranks(k, self.alpha)

    def limits(self, columns: Columns) -> np.ndarray | None:
        """``bounds`` as one (low, high) row per column, infinite on open sides."""
        if self.bounds is None:
            return None
        limits = np.full((len(columns.names), 2), np.nan)
        given = self.bounds.items() if isinstance(self.bounds, Mapping) else [(None, self.bounds)]
        for column, pairs in given:
            place = slice(None) if column is None else columns.index(column)
            try:
                values = np.array(pairs, np.float64)
                limits[place] = values.reshape(*values.shape[:-1], 2)
            except (TypeError, ValueError):
                raise OptionError(
                    f"bounds must be one (low, high) pair, one for each of the {len(limits)} columns, "
                    "or a mapping from columns to pairs"
                ) from None
        limits = np.where(np.isnan(limits), [-np.inf, np.inf], limits)
        if (reversed_ := np.flatnonzero(limits[:, 0] >= limits[:, 1])).size:
            raise OptionError(f"the bounds of {columns.describe(reversed_[0])} must have low below high")
        return limits

    def to_dict(self, columns: Columns) -> dict[str, Any]:
        """The options as strict JSON."""
        settings = {field.name: getattr(self, field.name) for field in fields(self)}
        settings["seed"] = settings.pop("rng")
        if isinstance(self.weights, tuple):
            settings["weights"] = list(self.weights)
        if (limits := self.limits(columns)) is not None:
            settings["bounds"] = np.where(np.isfinite(limits), limits, np.array(None)).tolist()
        return settings


def check_number(name: str, value: Any, wanted: str, allowed: Any) -> float:
    if isinstance(value, bool) or not (
        isinstance(value, numbers.Real) and math.isfinite(value) and allowed(value)
    ):
        raise OptionError(f"{name} must be a number {wanted}, not {value!r:.40}")
    return float(value)


def check_integer(name: str, value: Any, low: int, high: float = math.inf) -> int | None:
    if value is None:
        return None
    span = f"from {low} to {high}" if high < math.inf else f"from {low} up"
    check_number(name, value, f"that is whole, {span}", lambda x: low <= x <= high and x == int(x))
    return int(value)


def check_choice(name: str, value: Any, allowed: tuple[str, ...]) -> str:
    if not (isinstance(value, str) and value in allowed):
        raise OptionError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r:.40}")
    return value


def _weights(value: Any) -> str | tuple[float, ...]:
    if isinstance(value, str) or not np.iterable(value):
        return check_choice("weights", value, choices.WEIGHTS)
    vector = tuple(check_number("each weight", weight, "that is finite", math.isfinite) for weight in value)
    if not 0 < len(vector) <= MAX_K or abs(sum(vector) - 1) > 1e-6:
        raise OptionError(
            f"weights must be up to {MAX_K} numbers that sum to 1; these {len(vector)} sum to {sum(vector):g}"
        )
    return tuple(weight / sum(vector) for weight in vector)


def _seed(rng: Any) -> int:
    if rng is None:
        return 0
    if isinstance(rng, numbers.Real | str):
        return check_integer("rng", rng, 0) or 0
    try:
        # Small enough for any JSON reader to keep exactly.
        return int(np.random.default_rng(rng).integers(2**53))
    except (TypeError, ValueError):
        raise OptionError(f"rng must be a seed or a NumPy Generator, not {rng!r:.40}") from None
