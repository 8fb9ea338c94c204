"""Everything that is decided between the survey and the search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dentropy.checks import Cleaning, FewerDimensionsError, Survey, SurveyPlan, diagnose, thinning_lag
from dentropy.errors import DataError, OptionError
from dentropy.options import Options
from dentropy.pipeline.request import Request
from dentropy.pipeline.rows import Rows
from dentropy.pipeline.two_samples import Comparison, Sample, pair_maps
from dentropy.threads import Threads
from dentropy.transforms import Map, fit_map, sample_rows, scaling_map

#: A part of a split must expect this many times k rows in each shard, so that none runs out of neighbours.
#: A borrowed split's shares are counted, not fitted, so it needs less.
_PART_MARGIN, _BORROWED_MARGIN = 3, 2


@dataclass(frozen=True)
class Side:
    """What the survey found in one sample."""

    cleaning: Cleaning
    #: Rows that are neither missing nor thinned away.
    count: int
    centre: np.ndarray
    scale: np.ndarray


@dataclass(frozen=True)
class Job:
    request: Request
    sides: tuple[Side, ...]
    ranks: np.ndarray
    #: One for each of the request's terms.
    maps: tuple[Map, ...]
    #: For two samples under fitted maps.
    comparison: Comparison | None = None

    def shards(self, side: int = 0) -> int:
        return self.request.shards(self.sides[side].count)


def survey_plan(request: Request, side: int, lag: int = 1) -> SurveyPlan:
    return SurveyPlan(request.shapes[side].rows, request.sample_rows, request.options.seed, lag)


def wanted_lag(request: Request, survey: Survey) -> int:
    return 1 if request.options.textbook else thinning_lag(survey)


def inspect(request: Request, surveys: Sequence[Survey]) -> list[Side]:
    """Refuse the surveyed samples, or say how to clean them."""
    cleanings = [_diagnose(request, side, survey) for side, survey in enumerate(surveys)]
    # Two samples may be moved only together.
    cleanings = [replace(cleaning, origin=cleanings[0].origin) for cleaning in cleanings]
    return [_side(request.options, *pair) for pair in zip(cleanings, surveys, strict=True)]


def _diagnose(request: Request, side: int, survey: Survey) -> Cleaning:
    options, shape = request.options, request.shapes[side]
    groups = [term.columns for term in request.terms if len(term.columns) < request.dimension]
    try:
        return diagnose(
            survey,
            shape.columns,
            nan_policy=options.nan_policy,
            textbook=options.textbook,
            bounds=options.limits(shape.columns),
            groups=groups,
        )
    except DataError as error:
        if groups and isinstance(error, FewerDimensionsError):
            # A relation within x, or within y, only makes a column redundant.
            proviso = " if this relation involves both x and y" * any(group[1:] for group in groups)
            raise DataError(f"the {request.measure} is infinite{proviso}: {error}") from None
        which = f"in {'pq'[side]}, " if request.shapes[1:] else ""
        note = f"; {shape.missing_note}" if shape.missing_note and survey.missing else ""
        raise DataError(f"{which}{error}{note}") from None


def _side(options: Options, cleaning: Cleaning, survey: Survey) -> Side:
    if options.transform == "none":
        # One power of two for all columns moves no neighbour, and keeps squares from overflowing.
        largest = max(np.abs(survey.low).max(), np.abs(survey.high).max())
        scale = np.full(len(survey.low), np.ldexp(0.5, np.frexp(largest)[1]))
        return Side(cleaning, survey.count, np.zeros_like(scale), scale)
    # Subtracting the mean would merge distinct values near zero.
    return Side(
        cleaning,
        survey.count,
        np.clip(0, survey.low - cleaning.origin, survey.high - cleaning.origin),
        survey.scale,
    )


def prepare(
    request: Request, sides: Sequence[Side], samples: Sequence[Rows], counts: Sequence[int], threads: Threads
) -> Job:
    """Choose the ranks and fit the maps, from a clean random sample of each side's ``counts`` rows."""
    searched = [count // request.shards(count) for count in counts]
    ranks = request.options.ranks(min(searched[term.side] for term in request.terms))
    if not request.fits_one_shard and min(counts) > min(searched) < 2 * ranks[-1]:
        raise OptionError(f"shards of {min(searched)} rows are too small for k={ranks[-1]}: raise shard_rows")

    k_shares = (ranks[-1] + 5) / np.array(searched)

    def fitted(side: int, columns: Sequence[int]) -> Map:
        columns = list(columns)
        if request.options.transform != "auto":
            return scaling_map(sides[side].centre[columns], sides[side].scale[columns])
        limits = request.options.limits(request.shapes[side].columns)
        return fit_map(
            samples[side].values[: sample_rows(len(columns))].take(columns, axis=1),
            total_rows=counts[side],
            bounds=None if limits is None else limits[columns],
            smallest_part=_PART_MARGIN * k_shares[side],
            seed=request.options.seed,
            threads=threads,
        )

    if len(sides) == 1 or request.options.transform != "auto":
        maps = [fitted(term.side, term.columns) for term in request.terms]
        return Job(request, tuple(sides), ranks, tuple(maps))
    pair = [Sample(*each) for each in zip(samples, counts, _BORROWED_MARGIN * k_shares, strict=True)]
    alone = [fitted(side, range(request.dimension)) for side in (0, 1)]
    maps, comparison = pair_maps(alone, pair, request.options.seed)
    return Job(request, tuple(sides), ranks, tuple(maps[term.side] for term in request.terms), comparison)
