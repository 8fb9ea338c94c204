"""From the distances that a search found to per-row terms."""

import numpy as np

from dentropy.errors import DataError
from dentropy.estimators.terms import rank_offsets, row_terms
from dentropy.pipeline.forest import take
from dentropy.pipeline.job import Job
from dentropy.transforms import Map, Mapped

#: A squared distance this far below the next is one row met twice, up to the map's rounding.
_SAME_ROW = 1e-18
#: So is one saved at another precision: a ball this much smaller than the next has that chance otherwise.
_TWIN_VOLUME, _TWIN_SQUARED_RADIUS = 1e-6, 1 / 16


class Scorer:
    """Scores queries of one term, whose neighbours were sought among ``others`` rows."""

    def __init__(self, job: Job, term: int, others: int) -> None:
        self._job, self._others = job, others
        self._map = job.maps[term]
        self._offsets = self._offsets_among(others)

    def _offsets_among(self, others: int) -> np.ndarray:
        return rank_offsets(
            self._job.ranks, others, self._job.request.options.alpha, self._map.normal_reference
        )

    def at_ranks(
        self, squared: np.ndarray, queries: Mapped, places: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The terms of the queries that have them, and a mask of those queries."""
        options = self._job.request.options
        if not np.isfinite(squared[:, -1]).all():
            raise DataError(
                f"row {places[np.isfinite(squared[:, -1]).argmin()]} has fewer than k={self._job.ranks[-1]} "
                "neighbours at a finite distance: lower k, raise shard_rows, or correct that row"
            )
        # Below alpha = 1 the textbook formula is finite at distance zero.
        scored = (squared[:, 0] > 0) | (options.textbook and options.alpha < 1)
        if not scored.all():
            if options.textbook:
                raise DataError(
                    f"row {places[scored.argmin()]} is repeated, so its neighbour of rank "
                    f"{self._job.ranks[0]} is at distance 0 and the textbook estimate is -inf: use the "
                    "default weights and transform, which handle repeated and rounded rows"
                )
            squared, queries = squared[scored], take(queries, scored)
        return _terms(self._map, squared, queries, self._offsets), scored

    def from_nearest(
        self, nearest: np.ndarray, queries: Mapped, places: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same from the k nearest, or the k + 1 nearest in a sample that may hold the query too."""
        ranks = self._job.ranks
        if nearest.shape[1] == ranks[-1]:
            return self.at_ranks(nearest.take(ranks - 1, axis=1), queries, places)
        ratio = min(_TWIN_VOLUME ** (2 / queries.points.shape[1]), _TWIN_SQUARED_RADIUS)
        shared = nearest[:, 0] <= (_SAME_ROW if self._job.request.options.textbook else ratio) * nearest[:, 1]
        terms, scored = self.at_ranks(
            np.take_along_axis(nearest, ranks - 1 + shared[:, None], 1), queries, places
        )
        terms[shared[scored], :-1] += self._offsets_among(self._others - 1) - self._offsets
        return terms, scored


def model_terms(chain: Map, mapped: Mapped) -> np.ndarray:
    """The map's own column alone, which needs no search."""
    return _terms(chain, np.empty((len(mapped.points), 0)), mapped, np.empty(0))


def _terms(chain: Map, squared: np.ndarray, mapped: Mapped, offsets: np.ndarray) -> np.ndarray:
    terms = row_terms(squared, mapped.points, mapped.log_jacobian, offsets, chain.normal_reference)
    if mapped.part is not None:
        # The ranks count neighbours among all rows, so they hold each part's share already.
        terms[:, -1] -= chain.log_shares[mapped.part]
    return terms
