"""The compiled fits, against SciPy and NumPy."""

import numpy as np
from scipy import special, stats

from dentropy.transforms.curves import fit_curve, place
from dentropy.transforms.linear import Linear
from dentropy.transforms.mixture import design_of, fit_mixture, posterior


def test_a_curve_is_the_weighted_least_squares_fit_of_the_terms_that_pay():
    rng = np.random.default_rng(0)
    knots, x, weights = np.linspace(-1, 1, 21), rng.uniform(-1, 1, 20_000), rng.uniform(0.5, 2, 20_000)
    basis = np.polynomial.legendre.legvander(knots, 7).T.copy()
    design = np.column_stack([np.interp(x, knots, curve) for curve in basis])
    y = design[:, :4] @ [1, -2, 0, 3] + 0.1 * rng.standard_normal(len(x))

    heights, size, gain = fit_curve(basis, *place(knots, x, False), weights, weights * y)
    root = np.sqrt(weights)
    coefficients, rest = np.linalg.lstsq(design[:, :4] * root[:, None], y * root)[:2]
    assert size == 4
    np.testing.assert_allclose(heights, coefficients @ basis[:4], atol=1e-3)
    np.testing.assert_allclose(gain, weights @ y**2 - rest[0] - 4 * 2.5, rtol=1e-4)


def test_a_mixture_deals_rows_by_its_posterior():
    rng = np.random.default_rng(0)
    means, covariances = [[0, 0], [2, 1], [25, 0]], [[[1, 0.5], [0.5, 1]], [[1, 0], [0, 0.2]], np.eye(2) / 9]
    laws = [stats.multivariate_normal(*each) for each in zip(means, covariances, strict=True)]
    rows = np.vstack([law.rvs(20_000, random_state=rng) for law in laws])
    joint = np.array([law.logpdf(rows) for law in laws])
    truth, scaling = special.softmax(joint, axis=0), Linear("none", np.zeros(2), np.ones(2))
    np.testing.assert_allclose(posterior(joint)[0], truth, atol=1e-8)
    np.testing.assert_allclose(posterior(joint)[1], special.logsumexp(joint, axis=0), atol=1e-8)

    mixture, _, shares = fit_mixture(scaling, design_of(scaling, rows.T), truth, steps=1)
    assert abs(shares - truth).mean() < 0.002
    part, log_chance = mixture.deal(rows.T, rng.random(len(rows)))
    np.testing.assert_allclose(np.exp(log_chance), shares[part, np.arange(len(rows))])
    unsure = (truth[0] > 0.1) & (truth[0] < 0.4)
    assert abs(np.mean(part[unsure] == 0) - truth[0, unsure].mean()) < 0.02
