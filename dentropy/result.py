"""What an estimate returns."""

from __future__ import annotations

import copy
import dataclasses
import math
import sys
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dentropy import __version__
from dentropy.errors import DataError, OptionError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The version of the layout of :meth:`Result.to_dict`.
FORMAT = 1
TSALLIS = "Tsallis entropy"

_LARGEST_EXPONENT = 600
_UNITS = {None: "nats", math.e: "nats", 2: "bits", 10: "hartleys"}


class Interval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class TermEstimate:
    """One of the entropies that a measure adds up, in the result's unit."""

    name: str
    sign: int
    value: float
    per_k: np.ndarray
    weights: np.ndarray
    #: The constant of the convex programme, for optimized weights.
    c0: float | None
    search: str
    audited_rows: int
    map_steps: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Result:
    """An estimate, its uncertainty, and how it was made.

    Attributes
    ----------
    measure : str
        What was estimated.
    value, standard_error : float
        In :attr:`unit`. The standard error holds the bias that may remain, as well as the noise.
    k_values : ndarray
        The neighbour ranks used.
    terms : tuple of TermEstimate
        The entropies that were added up: one, unless the measure is a sum.
    settings, plan : dict
        The options with their seed, and how the rows were searched.
    data : tuple of dict
        For each sample, its shape and what was done to it.
    """

    measure: str
    value: float
    standard_error: float
    k_values: np.ndarray
    terms: tuple[TermEstimate, ...]
    settings: dict[str, Any]
    data: tuple[dict[str, Any], ...]
    plan: dict[str, Any]

    @property
    def alpha(self) -> float:
        return self.settings["alpha"]

    @property
    def unit(self) -> str:
        if self.measure == TSALLIS and self.alpha != 1:
            return ""
        return _UNITS.get(self.settings["base"]) or f"base-{self.settings['base']:g} units"

    @property
    def per_k(self) -> np.ndarray:
        """The measure from each of :attr:`k_values` alone."""
        return np.sum([term.sign * term.per_k for term in self.terms], axis=0)

    @property
    def weights(self) -> np.ndarray:
        """The weight of each of :attr:`k_values`. A sum of entropies has one row of them per term."""
        return np.array([term.weights for term in self.terms]) if self.terms[1:] else self.terms[0].weights

    @property
    def notes(self) -> list[str]:
        """What was done to the data, in words."""
        prefixes = ("p: ", "q: ") if self.data[1:] else ("",)
        return [
            prefix + note for prefix, data in zip(prefixes, self.data, strict=True) for note in data["notes"]
        ]

    def confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """The interval that holds the true value with the given probability."""
        if not 0 < confidence_level < 1:
            raise OptionError(
                f"the confidence level must be between 0 and 1, such as 0.95, not {confidence_level}"
            )
        reach = NormalDist().inv_cdf((1 + confidence_level) / 2) * self.standard_error
        power = 1 - self.alpha
        if self.measure == TSALLIS and power and (integral := 1 + power * self.value) > 0:
            # The error is normal in the Rényi entropy, of which this is an exponential.
            ends = (integral * np.exp(np.array([-reach, reach]) * power / integral) - 1) / power
            return Interval(*ends.tolist())
        return Interval(self.value - reach, self.value + reach)

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON: plain types, and no NaN or infinity."""
        loaded = [name for name in ("numpy", "scipy", "numba") if name in sys.modules]
        return {
            "format": FORMAT,
            "measure": self.measure,
            "value": self.value,
            "standard_error": self.standard_error,
            "confidence_interval": {"level": 0.95, **self.confidence_interval()._asdict()},
            "unit": self.unit,
            "alpha": self.alpha,
            "seed": self.settings["seed"],
            "k_values": self.k_values.tolist(),
            "per_k": self.per_k.tolist(),
            "weights": self.weights.tolist(),
            "terms": [{name: _plain(value) for name, value in vars(term).items()} for term in self.terms],
            **copy.deepcopy({"settings": self.settings, "data": list(self.data), "plan": self.plan}),
            "versions": {"dentropy": __version__} | {name: sys.modules[name].__version__ for name in loaded},
        }

    def plot(self) -> Figure:
        """Draw the per-k curve with the estimate and its interval, above the weights."""
        from dentropy.plots import plot_result

        return plot_result(self)

    def _number(self, value: float) -> str:
        """With two significant digits of the standard error."""
        digits = 1 - math.floor(math.log10(self.standard_error)) if self.standard_error else 6
        return f"{value:.{digits}f}" if -4 < digits < 12 else f"{value:.6g}"

    @property
    def headline(self) -> str:
        order = "" if self.alpha == 1 else f" (alpha = {self.alpha:g})"
        estimate = f"{self._number(self.value)} ± {self._number(self.standard_error)} {self.unit}"
        return f"{self.measure[0].upper()}{self.measure[1:]}{order}: {estimate.strip()}"

    def __repr__(self) -> str:
        return f"<{self.headline}>"

    def __str__(self) -> str:
        low, high = map(self._number, self.confidence_interval())
        plan, weights = self.plan, self.settings["weights"]
        where = f"{plan['shards']:,} shard{'s' * (plan['shards'] > 1)}"
        if plan["kind"] == "probes":
            where = f"{plan['queries']:,} probes"
        audited = sum(term.audited_rows for term in self.terms)
        searches = " and ".join(sorted({term.search for term in self.terms}))
        ranks = " to ".join(map(str, sorted({self.k_values[0], self.k_values[-1]})))
        lines = [
            ("95% interval", f"{low} to {high}"),
            *(("data", f"{each['source']}, {each['rows']:,} x {len(each['columns'])}") for each in self.data),
            ("search", f"{searches}, {where}" + (f", {audited:,} rows audited" if audited else "")),
            ("weights", f"{weights if isinstance(weights, str) else 'as given'}, k = {ranks}"),
            *(("note", note) for note in self.notes),
        ]
        return "\n".join([self.headline, *(f"  {label:<13} {text}" for label, text in lines)])


def _plain(value: Any) -> Any:
    return np.asarray(value).tolist() if isinstance(value, np.ndarray | tuple) else value


def as_tsallis(result: Result) -> Result:
    """The Tsallis entropy (1 - ∫f^α) / (α - 1), from the Rényi entropy in nats."""
    from dentropy.estimators.sums import box_cox

    power, (term,) = 1 - result.alpha, result.terms
    if max(power * result.value, *(power * term.per_k)) > _LARGEST_EXPONENT:
        raise DataError("the Tsallis entropy is too large for a float: rescale the data, or use entropy()")
    value = float(box_cox(np.array(result.value), power))
    return dataclasses.replace(
        result,
        measure=TSALLIS,
        value=value,
        standard_error=result.standard_error * math.exp(power * result.value),
        terms=(dataclasses.replace(term, value=value, per_k=box_cox(term.per_k, power)),),
    )
