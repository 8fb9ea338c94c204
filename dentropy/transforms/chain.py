"""The greedy search for a short chain of steps that takes a sample close to N(0, I)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dentropy.transforms.ica import fit_ica
from dentropy.transforms.leftover import Leftover, leftover
from dentropy.transforms.linear import standardize, whiten
from dentropy.transforms.marginal import fit_marginal
from dentropy.transforms.radial import fit_radial
from dentropy.transforms.step import Step, cost, first_half
from dentropy.transforms.triangular import causal_order, fit_triangular

#: The kinds of step that the search may use, beside scaling and whitening.
STEP_KINDS = frozenset({"marginal", "radial", "ica", "triangular", "split"})
_ROUNDS = 3
#: The widest data for steps whose cost grows with the cube of the width, or faster.
WIDEST = 64


@dataclass(frozen=True)
class Chain:
    """Some steps, and what they make of the sample."""

    steps: tuple[Step, ...]
    columns: np.ndarray
    log_jacobian: np.ndarray | float = 0.0

    def then(self, step: Step) -> "Chain":
        columns, log_jacobian = step.apply(self.columns)
        return Chain((*self.steps, step), columns, self.log_jacobian + log_jacobian)

    @property
    def parameters(self) -> float:
        return sum(step.parameters for step in self.steps)

    @cached_property
    def cost(self) -> float:
        return cost(self.columns, self.log_jacobian, self.parameters)

    @cached_property
    def leftover(self) -> Leftover:
        return leftover(self.columns)


def fit_chain(
    columns: np.ndarray, rng: np.random.Generator, kinds: frozenset[str], bounds: np.ndarray | None = None
) -> Chain:
    """Take the best move, again and again, until the rows look normal or no move helps."""
    d, rows = columns.shape
    start = Chain((), columns)
    best = start.then(standardize(columns))
    # A gain that is small beside the sampling error of the estimate is not worth the time.
    least_gain = 0.1 * (d / 2 / rows) ** 0.5 + 2 / rows
    for _ in range(_ROUNDS):
        before = best
        for candidates in _moves(start, rng, kinds, bounds):
            for candidate in candidates:
                if candidate.cost < best.cost - least_gain:
                    best = candidate
            if not best.leftover.significant:
                return best
        if best.cost > before.cost - 3 * least_gain:
            break
        start, bounds = best, None
    return best


def _moves(
    start: Chain, rng: np.random.Generator, kinds: frozenset[str], bounds: np.ndarray | None
) -> Iterator[list[Chain]]:
    """Groups of ways to go on from ``start``, the cheapest first."""
    d, rows = start.columns.shape
    marginal = fit_marginal(start.columns, bounds)
    bases = [start, start.then(marginal)] if "marginal" in kinds else [start]
    whitened = [base.then(whiten(base.columns, rng)) for base in bases if d > 1 and rows > d + 2]
    yield whitened[:1] + bases[1:] + whitened[1:]
    if d == 1 or rows < 10 * d + 100:
        return
    if "radial" in kinds:
        yield [base.then(fit_radial(base.columns)) for base in bases]
    if d > WIDEST:
        return
    if "ica" in kinds:
        turned = start.then(fit_ica(start.columns))
        yield [turned.then(fit_marginal(turned.columns))]
    if "triangular" in kinds:
        given = np.arange(d)
        yield [start.then(fit_triangular(start.columns, marginal, given))]
        order = causal_order(marginal.apply(first_half(start.columns))[0])
        if (order != given).any():
            yield [start.then(fit_triangular(start.columns, marginal, order))]
