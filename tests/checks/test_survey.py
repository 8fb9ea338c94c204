import pickle

import numpy as np
import pytest

from dentropy.checks import Survey, SurveyPlan
from tests.checks.samples import autoregressive, normal, shuffled


def survey_in_blocks(rows, plan, cuts):
    edges = [0, *cuts, len(rows)]
    blocks = [Survey.of(rows[a:b], a, plan) for a, b in zip(edges, edges[1:], strict=False)]
    blocks = [pickle.loads(pickle.dumps(blocks[i])) for i in shuffled(len(blocks))]
    return Survey.merge(Survey.merge(*blocks[:2]), *blocks[2:])


@pytest.mark.parametrize("lag", [1, 7])
@pytest.mark.parametrize("n", [500, 200_000])
def test_chunking_changes_nothing(n, lag):
    rows = autoregressive(n, 2, 0.8)
    rows[[11, 340], [1, 0]] = np.nan, np.inf
    plan = SurveyPlan(n, 300, seed=3, lag=lag)
    whole, merged = Survey.of(rows, 0, plan), survey_in_blocks(rows, plan, [1, 11, 12, 12, n // 3, n - 2])
    for a, b in zip(whole.sample + whole.checked_sample, merged.sample + merged.checked_sample, strict=True):
        np.testing.assert_array_equal(a, b)
    assert merged.order.lag == whole.order.lag > 1
    assert (merged.count, merged.missing) == (whole.count, 2)
    assert merged.moments.first_missing[:2] == (11, 1)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e9), (1e-300, 0), (1e300, 0), (1e150, 0)])
def test_moments_are_those_of_the_complete_thinned_rows(scale, offset):
    rows = normal(3000, 3) * scale + offset
    rows[::10, 2] = np.nan
    survey = survey_in_blocks(rows, SurveyPlan(3000, 0, seed=0, lag=3), [1, 700, 701])
    kept = rows[::3][~np.isnan(rows[::3, 2])]
    assert (survey.count, survey.missing) == (len(kept), 300)
    np.testing.assert_array_equal([survey.low, survey.high], [kept.min(axis=0), kept.max(axis=0)])
    np.testing.assert_allclose(survey.mean / scale, (kept / scale).mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(survey.scale / scale, ((kept - offset) / scale).std(axis=0), rtol=1e-7)


def test_sample_is_random_complete_and_thinned():
    rows = np.arange(100_000.0)[:, None] * [1, 1]
    rows[::4, 1] = np.nan
    sample, numbers = Survey.of(rows, 0, SurveyPlan(len(rows), 1000, seed=0, lag=3)).sample
    np.testing.assert_array_equal(sample, rows[numbers])
    assert len(set(numbers)) == 1000
    assert (numbers % 3 == 0).all() and (numbers % 4 != 0).all()
    assert abs(numbers.mean() - 50_000) < 3000
    assert abs(np.corrcoef(numbers, np.arange(1000))[0, 1]) < 0.1


def test_size_is_bounded_whatever_the_rows():
    sizes = [
        len(pickle.dumps(Survey.of(np.zeros((n, 2)), 0, SurveyPlan(n, 1000, seed=0))))
        for n in (400_000, 4_000_000)
    ]
    assert sizes[1] < 1.3 * sizes[0] < 6e6
