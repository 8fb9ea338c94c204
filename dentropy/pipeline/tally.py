"""The bounded summary of a search, which merges across shards and blocks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from dentropy.estimators.sums import Sums


@dataclass(frozen=True)
class TermTally:
    """A cheap estimate from every row, and where it is not exact, a correction from a few."""

    #: Per-row terms of every query: one column per rank and the map's own, or with probes the map's alone.
    cheap: Sums
    #: For audited rows or probes: the cheap columns, then the exact ones.
    checked: Sums | None
    #: Rows among which the neighbours were sought.
    searched: float
    search: str


@dataclass(frozen=True)
class Tally:
    terms: tuple[TermTally, ...]
    #: Each row's signed sum of terms at the largest rank: it holds their correlation. None for one term.
    combined: Sums | None
    #: Rows dropped as copies of others, for each sample.
    repeats: tuple[int, ...]
    #: Queries left out because a neighbour lay at distance zero.
    ties: int
    #: 0 if every row was a query.
    probes: int = 0

    @classmethod
    def merge(cls, *tallies: Tally) -> Tally:
        return cls(
            merge_terms(tally.terms for tally in tallies),
            merge_optional(tally.combined for tally in tallies),
            tuple(map(sum, zip(*(tally.repeats for tally in tallies), strict=True))),
            sum(tally.ties for tally in tallies),
        )


def merge_optional(sums: Iterable[Sums | None]) -> Sums | None:
    present = [part for part in sums if part is not None]
    return Sums.merge(present) if present else None


def merge_terms(searches: Iterable[tuple[TermTally, ...]]) -> tuple[TermTally, ...]:
    """Merge several searches, term by term."""
    return tuple(map(_merge_term, zip(*searches, strict=True)))


def _merge_term(terms: tuple[TermTally, ...]) -> TermTally:
    cheap = Sums.merge(term.cheap for term in terms)
    return TermTally(
        cheap,
        merge_optional(term.checked for term in terms),
        sum(term.searched * term.cheap.count for term in terms) / max(cheap.count, 1),
        max(term.search for term in terms),
    )
