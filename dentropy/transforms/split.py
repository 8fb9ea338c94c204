"""Splits of a sample into parts, each with the search for its own chain."""

from dataclasses import dataclass

import numpy as np

from dentropy.transforms.chain import Chain, ChainSearch
from dentropy.transforms.clustering import DISTINCT, Stage, blur, polish, promising, search_mixtures
from dentropy.transforms.linear import Linear
from dentropy.transforms.mixture import Mixture
from dentropy.transforms.step import cost_of_steps

#: The most by which a part, once rows are dealt, may fall short of the share asked of its component.
SHARE_SLACK = 0.015
#: Nats a column that polishing a rough mixture may yet gain.
_POLISH_GAIN = 0.01
#: Up to this many overlapping components are more likely regimes than pieces of one curved shape.
_MOST_REGIMES = 3
#: The share of the overlap that stays as misfit when the parts are not normal, and the most, in nats.
_UNTIDY_SHARE, _MOST_UNTIDY = 0.5, 0.04


@dataclass(frozen=True)
class Split:
    """A chain, then a mixture that deals the rows into parts."""

    trunk: Chain
    mixture: Mixture
    shares: np.ndarray
    overlap: float
    searches: list[ChainSearch]

    @property
    def cost(self) -> float:
        within = np.array([search.best.cost for search in self.searches]) - np.log(self.shares)
        return _cost_so_far(self.trunk) + float(self.shares @ within) - self.overlap

    @property
    def doubt(self) -> float:
        """Nats that may be left where parts overlap: a normal mixture deals other shapes untidily."""
        bent = [any(not isinstance(step, Linear) for step in search.best.steps) for search in self.searches]
        return min(_UNTIDY_SHARE * self.overlap, _MOST_UNTIDY) * float(self.shares @ bent)

    @property
    def blur(self) -> float:
        return blur(self.overlap, self.mixture.parts)

    @property
    def leftover(self) -> float:
        return float(self.shares @ [search.best.leftover.nats for search in self.searches])


def _cost_so_far(trunk: Chain) -> float:
    return cost_of_steps(trunk.log_jacobian, trunk.parameters, trunk.columns.shape[1])


class SplitSearch:
    """The splits that might follow a chain, tried against the best chain of a rival search."""

    def __init__(self, trunk: Chain, rival: ChainSearch, smallest_share: float) -> None:
        self._trunk, self._rival, self._smallest_share = trunk, rival, smallest_share
        self._waiting = promising(search_mixtures(trunk.columns, smallest_share, rival.rng))

    def likely(self) -> list[Split]:
        """The splits into clusters or a few regimes."""
        return self._take([s.blur < DISTINCT or s.mixture.parts <= _MOST_REGIMES for s in self._waiting])

    def remaining(self) -> list[Split]:
        return self._take([True] * len(self._waiting))

    def _take(self, chosen: list[bool]) -> list[Split]:
        stages = list(zip(self._waiting, chosen, strict=True))
        self._waiting = [stage for stage, now in stages if not now]
        return [split for stage, now in stages if now and (split := self._split(stage))]

    def _split(self, stage: Stage) -> Split | None:
        columns, rival = self._trunk.columns, self._rival
        d, rows = columns.shape
        if stage.blur > DISTINCT:
            rough_cost = _cost_so_far(self._trunk) + stage.mixture.cost(columns)
            if rough_cost - _POLISH_GAIN * d > rival.best.cost:
                return None
        mixture, draws = stage.mixture, rival.rng.random((rows,))
        while True:
            mixture = polish(mixture, columns)
            part, log_chance = mixture.deal(columns, draws)
            shares = np.bincount(part, minlength=mixture.parts) / rows
            if shares.min() >= self._smallest_share - min(0.3 * self._smallest_share, SHARE_SLACK):
                break
            if mixture.parts == 2:
                return None
            mixture = mixture.without(int(shares.argmin()))
        rngs = rival.rng.spawn(mixture.parts)
        searches = rival.threads.map(
            lambda k: ChainSearch(columns.compress(part == k, axis=1), rngs[k], rival.kinds, share=shares[k]),
            range(mixture.parts),
        )
        return Split(self._trunk, mixture, shares, -float(log_chance.mean()), searches)
