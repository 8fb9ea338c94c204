"""The measures that are sums of entropies, against closed forms and brute force."""

import json
import math

import numpy as np
import pytest
from scipy import signal, special, stats

import dentropy
from dentropy.cli import main
from tests import naive

TEXTBOOK = {"weights": "single", "transform": "none", "k": 4}
#: I(x; x + noise) for standard normal x and noise.
UNIT_CHANNEL = math.log(2) / 2


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def assert_near(result, truth, widest):
    """Within three standard errors, and not by way of a wide one."""
    assert abs(result.value - truth) < 3 * result.standard_error, result
    assert result.standard_error < widest, result


def test_tsallis_entropy_of_a_normal_law():
    assert_near(dentropy.tsallis_entropy(normal(4000), alpha=2), 1 - 1 / math.sqrt(4 * math.pi), 0.01)


def test_tsallis_entropy_is_shannons_at_order_one():
    assert dentropy.tsallis_entropy(normal(500, 2)).value == dentropy.entropy(normal(500, 2)).value


def test_cross_entropy_of_normal_laws():
    truth = 3 * (math.log(2 * math.pi * 4) + 1 / 4) / 2
    assert_near(dentropy.cross_entropy(normal(3000, 3), 2 * normal(2000, 3)), truth, 0.08)


@pytest.mark.parametrize(("n", "m"), [(3000, 400), (1000, 1000), (300, 1000)])
def test_cross_entropy_does_not_count_the_noise_of_qs_fit(n, m):
    result = dentropy.cross_entropy(normal(n, 24), normal(m, 24, seed=1))
    assert_near(result, 12 * math.log(2 * math.pi * math.e), 0.35)


@pytest.mark.parametrize(("n", "m"), [(3000, 3000), (600, 4000), (4000, 600)])
def test_divergence_of_shifted_normal_laws(n, m):
    assert_near(dentropy.kl_divergence(normal(n, 4) + 0.5, normal(m, 4, seed=1)), 0.5, 0.1)


def test_divergence_of_beta_from_uniform():
    rng = np.random.default_rng(0)
    result = dentropy.kl_divergence(rng.beta(2, 2, (3000, 3)), rng.random((3000, 3)), bounds=(0, 1))
    assert_near(result, -3 * stats.beta(2, 2).entropy(), 0.05)


def test_a_small_sample_borrows_the_split_that_only_the_large_one_shows():
    rng = np.random.default_rng(0)
    centres = 2 * rng.standard_normal((3, 10))
    p, q = (centres[rng.integers(3, size=n)] + rng.standard_normal((n, 10)) for n in (3000, 400))
    result = dentropy.kl_divergence(p, q)
    assert all("split into 3" in term.map_steps for term in result.terms)
    assert_near(result, 0, 0.2)


def test_divergence_between_unequal_samples_of_one_law_is_zero():
    assert_near(dentropy.kl_divergence(normal(200, 3), normal(2000, 3)), 0, 0.1)
    assert_near(dentropy.kl_divergence(normal(2000, 3), normal(200, 3)), 0, 0.1)


@pytest.mark.parametrize("decimals", [1, 15])
def test_divergence_of_a_sample_from_itself_is_zero(decimals):
    rows = normal(2000, 3).round(decimals)
    assert dentropy.kl_divergence(rows, rows).value == pytest.approx(0, abs=0.005)


def test_a_narrow_p_has_the_error_of_one_ball_of_q():
    result = dentropy.kl_divergence(1e-3 * normal(2000, 3), normal(2000, 3, seed=1))
    assert_near(result, 3 * (math.log(1e3) - 0.5), 0.5)
    assert result.standard_error > 0.1


def test_rows_beyond_q_widen_the_interval():
    result = dentropy.kl_divergence(normal(2000) + 6, normal(2000, seed=1))
    assert result.confidence_interval().high > 18
    assert "where q has none" in result.notes[0]


def test_rows_in_a_hole_of_q_widen_the_interval():
    q = normal(2000) + 8 * np.sign(normal(2000, seed=1))
    assert dentropy.cross_entropy(normal(1000), q).standard_error > 1


def test_samples_far_apart_are_refused():
    with pytest.raises(ValueError, match="infinite or too large"):
        dentropy.kl_divergence(normal(500, 2) + 100, normal(400, 2))


def test_columns_of_two_tables_are_matched_by_name():
    a, b = normal(2, 1000)
    assert dentropy.kl_divergence({"a": a, "b": 5 * b}, {"b": 5 * b, "a": a}).value == pytest.approx(
        0, abs=0.005
    )


def test_mutual_information_ignores_scale():
    x, noise = normal(2, 2000)
    assert_near(dentropy.mutual_information(1e4 * x, x + noise), UNIT_CHANNEL, 0.03)


def test_mutual_information_of_sixteen_pairs():
    x, noise = normal(2, 2000, 16)
    assert_near(dentropy.mutual_information(x, x / 2 + math.sqrt(0.75) * noise), -8 * math.log(0.75), 0.25)


def test_conditioning_removes_a_common_cause_and_reveals_a_common_effect():
    a, b, c = normal(3, 3000)
    assert_near(dentropy.mutual_information(a + c, b + c, given=c), 0, 0.04)
    assert_near(dentropy.mutual_information(a, b, given=a + b + c), math.log(4 / 3) / 2, 0.04)


def test_groups_of_one_source_give_the_same_as_separate_sources():
    rows = normal(1000, 4).cumsum(axis=1)
    one = dentropy.mutual_information(rows, columns=[3, 0], y_columns=1, given=2)
    assert one.value == dentropy.mutual_information(rows[:, [3, 0]], rows[:, 1], given=rows[:, 2]).value


@pytest.mark.parametrize("function", [np.positive, np.exp, np.square, lambda x: np.sin(3 * x)])
def test_information_about_a_function_of_x_is_refused_as_infinite(function):
    with pytest.raises(ValueError, match="mutual information is infinite"):
        dentropy.mutual_information(normal(2000), function(normal(2000)))


def test_a_column_in_both_groups_is_refused_as_infinite():
    with pytest.raises(ValueError, match="mutual information is infinite"):
        dentropy.mutual_information(normal(100, 3), columns=[0, 1], y_columns=[1, 2])


def test_a_relation_within_x_is_not_blamed_on_y():
    x, y = normal(2, 2000)
    with pytest.raises(ValueError, match="if this relation involves both x and y: column 'x.1'"):
        dentropy.mutual_information(np.c_[x, 2 * x], y)
    with pytest.raises(ValueError, match=r"^in H\(x\), the data has fewer dimensions"):
        dentropy.mutual_information(np.c_[x, np.sin(3 * x)], y)


@pytest.mark.parametrize(
    "store", [np.float32, np.float16, lambda x: (2 * x).round(), lambda x: x.round(2), lambda x: x.round(6)]
)
def test_mutual_information_of_rounded_columns(store):
    x, noise = normal(2, 10_000)
    assert_near(dentropy.mutual_information(store(x), store(x + noise)), UNIT_CHANNEL, 0.03)


def test_each_x_measured_several_times_counts_once():
    x = np.random.default_rng(0).permutation(np.repeat(normal(2000, 2), 3, axis=0))
    result = dentropy.mutual_information(x, x[:, 0] + normal(6000))
    assert_near(result, UNIT_CHANNEL, 0.04)
    assert result.data[0]["repeats"] == 4000


def test_time_series_are_thinned_together():
    x, noise = signal.lfilter([0.6], [1, -0.8], normal(2, 20_000))
    result = dentropy.mutual_information(x, x + noise)
    assert_near(result, UNIT_CHANNEL, 0.04)
    assert result.data[0]["thinning_lag"] > 1


def test_total_correlation_of_fifty_columns():
    rows = np.exp(normal(3000, 50) + normal(3000, 1))
    assert_near(dentropy.total_correlation(rows), 25 * math.log(2) - math.log(51) / 2, 0.5)


@pytest.mark.parametrize("measure", [dentropy.mutual_information, dentropy.kl_divergence])
def test_errors_about_zero_are_unclipped_and_of_the_stated_size(measure):
    results = [measure(*np.random.default_rng(seed).gamma(3, size=(2, 500, 2))) for seed in range(40)]
    scores = np.array([result.value / result.standard_error for result in results])
    assert scores.min() < 0
    assert np.mean(abs(scores) < 1.96) >= 0.9
    assert np.sqrt(np.mean(scores**2)) > 0.4


def test_textbook_divergence_is_that_of_wang_kulkarni_and_verdu():
    p, q = normal(300, 3) + 0.5, normal(500, 3)
    log_ratios = np.log(naive.nearest(q, 4, p)[:, -1] / naive.nearest(p, 4)[:, -1])
    expected = 3 / 2 * log_ratios.mean() + math.log(500 / 299)
    assert dentropy.kl_divergence(p, q, **TEXTBOOK).value == pytest.approx(expected, abs=1e-6)


def test_textbook_cross_entropy_is_that_of_leonenko():
    p, q = normal(300, 2), 2 * normal(500, 2)
    expected = np.log(500 * np.pi * naive.nearest(q, 4, p)[:, -1]).mean() - special.digamma(4)
    assert dentropy.cross_entropy(p, q, **TEXTBOOK).value == pytest.approx(expected, abs=1e-6)


def test_textbook_sums_are_sums_of_textbook_entropies():
    rows = normal(400, 3).cumsum(axis=1)

    def h(*columns):
        return naive.entropy(rows[:, columns], 4)

    x, y, z = rows.T
    assert [
        dentropy.mutual_information(x, y, **TEXTBOOK).value,
        dentropy.mutual_information(x, y, given=z, **TEXTBOOK).value,
        dentropy.total_correlation(rows, **TEXTBOOK).value,
    ] == pytest.approx(
        [h(0) + h(1) - h(0, 1), h(0, 2) + h(1, 2) - h(0, 1, 2) - h(2), h(0) + h(1) + h(2) - h(0, 1, 2)],
        abs=1e-6,
    )


P, Q = normal(6000, 2), normal(4000, 2)
#: For each measure of the command: its samples and its true value.
CASES = {
    "cross-entropy": ((P, 2 * Q), math.log(8 * math.pi) + 1 / 4),
    "kl-divergence": ((P + 0.5, Q), 0.25),
    "mutual-information": ((P[:, :1], P.sum(axis=1, keepdims=True)), UNIT_CHANNEL),
    "total-correlation": ((P.cumsum(axis=1),), UNIT_CHANNEL),
}


def function_for(measure):
    return getattr(dentropy, measure.replace("-", "_"))


@pytest.mark.parametrize("plan", [{}, {"shard_rows": 2500}, {"shard_rows": 2500, "tol": 0.05}], ids=str)
@pytest.mark.parametrize("measure", CASES)
def test_every_plan_is_right_and_the_same_on_a_cluster(measure, plan, client):
    samples, truth = CASES[measure]
    here = function_for(measure)(*samples, **plan)
    there = function_for(measure)(*samples, client=client, **plan)
    assert_near(here, truth, 0.04)
    assert (there.value, there.standard_error) == pytest.approx((here.value, here.standard_error), abs=1e-8)
    assert here.plan["kind"] == ("probes" if "tol" in plan else "shards")


@pytest.mark.parametrize("measure", CASES)
def test_the_command_gives_the_librarys_value(measure, tmp_path, capsys):
    samples = CASES[measure][0]
    paths = [str(tmp_path / f"{number}.npy") for number in range(len(samples))]
    for path, sample in zip(paths, samples, strict=True):
        np.save(path, sample)
    assert main(["estimate", *paths, "--measure", measure, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["value"] == function_for(measure)(*samples).value


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: dentropy.kl_divergence(P, Q[:, 0]), "2 columns and q has 1"),
        (lambda: dentropy.kl_divergence(P, np.full((100, 2), np.nan)), "in q, row 0"),
        (lambda: dentropy.kl_divergence(P, Q, alpha=2), "alpha"),
        (lambda: dentropy.mutual_information(P, Q), "paired"),
        (lambda: dentropy.mutual_information(P), "y_columns"),
        (lambda: dentropy.total_correlation(P[:, 0]), "two columns"),
        (lambda: dentropy.tsallis_entropy(P, alpha=2, base=2), "base"),
    ],
)
def test_refusals_name_their_cause(call, words):
    with pytest.raises(ValueError, match=words):
        call()
