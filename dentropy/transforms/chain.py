"""The greedy search for a short chain of steps that takes a sample close to N(0, I)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np

from dentropy.threads import SERIAL, Threads
from dentropy.transforms.ica import fit_ica
from dentropy.transforms.leftover import Leftover
from dentropy.transforms.linear import standardize, whiten
from dentropy.transforms.marginal import Marginal, fit_marginal
from dentropy.transforms.order import causal_order, normal_first
from dentropy.transforms.radial import fit_radial
from dentropy.transforms.step import Step, cost, first_half
from dentropy.transforms.triangular import fit_triangular

#: The kinds of step that the search may use, beside scaling and whitening.
STEP_KINDS = frozenset({"marginal", "radial", "ica", "triangular", "split"})
#: The widest data for steps whose cost grows with the cube of the width, or faster.
WIDEST = 64
_ROUNDS = 3


@dataclass(frozen=True)
class Chain:
    """Some steps, and what they make of the sample."""

    columns: np.ndarray
    steps: tuple[Step, ...] = ()
    log_jacobian: np.ndarray | float = 0.0

    def then(self, step: Step) -> "Chain":
        columns, log_jacobian = step.apply(self.columns)
        return Chain(columns, (*self.steps, step), self.log_jacobian + log_jacobian)

    def has(self, kind: str) -> bool:
        return any(step.name == kind for step in self.steps)

    @property
    def parameters(self) -> float:
        return sum(step.parameters for step in self.steps)

    @cached_property
    def cost(self) -> float:
        return cost(self.columns, self.log_jacobian, self.parameters)

    @cached_property
    def leftover(self) -> Leftover:
        return Leftover(self.columns)


class ChainSearch:
    """Takes the best move, again and again, until the rows look normal or no move helps.

    The cheap moves come first, and the search pauses after them.
    """

    def __init__(
        self,
        columns: np.ndarray,
        rng: np.random.Generator,
        kinds: frozenset[str],
        bounds: np.ndarray | None = None,
        share: float = 1.0,
        threads: Threads = SERIAL,
    ) -> None:
        """``share`` is these rows' share of the sample."""
        d, rows = columns.shape
        self.rng, self.kinds, self.threads = rng, kinds, threads
        self.start = Chain(columns)
        self.best = self.start.then(standardize(columns))
        # A gain that is small beside the sampling error of the estimate is not worth the time.
        self.least_gain = 0.1 * (d / 2 / rows * share) ** 0.5 + 2 / rows
        self.marginal = fit_marginal(columns, bounds, threads)
        self.settled = self._take(self._cheap_moves(self.start, self.marginal))
        self._first_costly_moves = self._costly_moves(self.start, self.marginal)

    def turn(self) -> None:
        """Go on to the first of the costly moves, which is the rotation, and pause again."""
        self.settled = self.settled or self._take(islice(self._first_costly_moves, 1))

    def finish(self) -> None:
        """Go on to the costly moves."""
        start = self.start
        for round_ in range(_ROUNDS if len(start.columns) <= WIDEST // 2 else 1):
            if self.settled:
                break
            moves = self._first_costly_moves
            if round_:
                marginal = fit_marginal(start.columns, threads=self.threads)
                moves = chain(self._cheap_moves(start, marginal), self._costly_moves(start, marginal))
            self.settled = self._take(moves)
            # A further round gains a fraction of what this one did.
            if round_ and self.best.cost > start.cost - 6 * self.least_gain:
                break
            start = self.best

    def _take(self, groups: Iterator[list[Chain]]) -> bool:
        """Keep the best of the candidates. Returns whether nothing is left to gain."""
        for candidates in groups:
            for candidate in candidates:
                if candidate.cost < self.best.cost - self.least_gain:
                    self.best = candidate
            left = self.best.leftover
            # Faint moments can be the only sign of much structure, until a triangular step has looked.
            if not left.significant or (self.best.has("triangular") and left.nats < 3 * self.least_gain):
                return True
        return False

    def _cheap_moves(self, start: Chain, marginal: Marginal) -> Iterator[list[Chain]]:
        d, rows = start.columns.shape
        bent = "marginal" in self.kinds and not all(table.straight for table in marginal.tables)
        bases = [start, start.then(marginal)] if bent else [start]
        whitened = [base.then(whiten(base.columns, self.rng)) for base in bases if 1 < d < rows - 2]
        yield whitened[:1] + bases[1:] + whitened[1:]
        if "radial" in self.kinds and has_rows_for_structure(d, rows):
            yield self.threads.map(lambda base: base.then(fit_radial(base.columns)), bases)

    def _costly_moves(self, start: Chain, marginal: Marginal) -> Iterator[list[Chain]]:
        d, rows = start.columns.shape
        if d > WIDEST or not has_rows_for_structure(d, rows):
            return
        turned = None
        if "ica" in self.kinds and all(step.name != "ica" for step in start.steps[-2:]):
            turned = start.then(fit_ica(start.columns))
            turned_marginal = fit_marginal(turned.columns, threads=self.threads)
            independent = turned.then(turned_marginal)
            yield [independent]
            if self.best is not independent:
                turned = None
        if "triangular" not in self.kinds:
            return
        given, learned = np.arange(d), causal_order(marginal.apply(first_half(start.columns))[0])
        # The order in which columns are stored often means something, until they have been mapped.
        if not start.steps:
            yield [start.then(fit_triangular(start.columns, marginal, given, self.threads))]
        # Not if the stored order has already gained over the rotation far more than it seems to leave.
        if turned and not start.steps and self.best.cost > independent.cost - 2 * self.best.leftover.nats:
            order = normal_first(turned.columns, independent.columns)
            yield [turned.then(fit_triangular(turned.columns, turned_marginal, order, self.threads))]
        if start.steps or (learned != given).any():
            yield [start.then(fit_triangular(start.columns, marginal, learned, self.threads))]


def has_rows_for_structure(d: int, rows: int) -> bool:
    """Whether there are rows enough to learn more than marginals and a covariance."""
    return d > 1 and rows >= 10 * d + 100
