import pickle

import dask.array
import numpy as np
import pytest
from scipy import io, signal, stats
from sklearn.base import clone, is_outlier_detector
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dentropy.anomaly import EntropyDetector, sliding_entropy
from dentropy.anomaly.threshold import runs, threshold_for
from dentropy.errors import DataError, OptionError
from tests import naive

SENSORS = 40


def network(steps, seed):
    """Integer readings, with a level and a spread for each sensor."""
    noise = np.random.default_rng(seed).standard_normal((steps, SENSORS))
    return (np.linspace(40, 150, SENSORS) + np.linspace(0.4, 5, SENSORS) * noise).round()


def intrusion():
    readings, labels = network(600, 1), np.zeros(600, bool)
    labels[300:340] = True
    readings[labels] += np.random.default_rng(2).integers(-9, 10, (40, SENSORS))
    return readings, labels


@pytest.fixture(scope="module")
def detector():
    return EntropyDetector().fit(network(20_000, 0))


def test_the_false_alarm_rate_holds_on_fresh_data(detector):
    assert (detector.predict(network(40_000, 1)) == -1).mean() == pytest.approx(0.01, abs=0.003)


def test_the_threshold_allows_for_overlap_after_a_short_fit():
    rng, window = np.random.default_rng(0), np.ones(7) / np.sqrt(7)
    series = [np.convolve(rng.standard_normal(506), window, "valid") for _ in range(500)]
    rates = stats.norm.sf([(threshold_for(scores, 0.01, 6), np.quantile(scores, 0.99)) for scores in series])
    corrected, plain = rates.mean(axis=0)
    assert corrected == pytest.approx(0.01, abs=0.0012)
    assert plain > 0.013


def test_an_intrusion_is_one_event(detector):
    readings, labels = intrusion()
    detection = detector.detect(readings, labels)
    event = max(detection.events, key=lambda event: event.peak_score)
    assert event.start == 300 and 339 <= event.end <= 346
    assert event.peak == detection.scores.argmax()
    assert detection.roc.auc == pytest.approx(roc_auc_score(labels[6:], detection.scores[6:]))
    assert detection.roc.auc > 0.99


def test_runs_join_across_small_gaps():
    flags = np.array([1, 1, 0, 0, 1, 0, 0, 0, 1], bool)
    assert runs(flags).tolist() == [[0, 1], [4, 4], [8, 8]]
    assert runs(flags, gap=2).tolist() == [[0, 4], [8, 8]]
    assert runs(~np.ones(3, bool)).tolist() == []


@pytest.mark.parametrize(("direction", "detected"), [("both", True), ("down", True), ("up", False)])
def test_a_change_of_shape_with_the_same_mean_and_variance(direction, detected):
    rng = np.random.default_rng(0)
    detector = EntropyDetector(direction=direction, baseline=0, alpha=1).fit(rng.standard_normal((1000, 182)))
    flagged = detector.detect(rng.exponential(1, (200, 182)) - 1).alarms.mean()
    assert flagged > 0.95 if detected else flagged < 0.01


def test_smoothing_finds_a_slight_lasting_change():
    rng = np.random.default_rng(0)
    quiet, readings = rng.standard_normal((4000, 182)), rng.uniform(-np.sqrt(3), np.sqrt(3), (600, 182))
    smoothed, plain = (EntropyDetector(smooth=count).fit(quiet).detect(readings) for count in (100, 1))
    assert smoothed.alarms[106:].mean() > 0.7
    assert smoothed.entropy[500] == pytest.approx(plain.entropy[401:501].mean())


def test_the_threshold_allows_for_a_scaling_fitted_to_the_same_readings():
    def wandering(rng):
        return signal.lfilter([1], [1, -0.95], rng.standard_normal((700, SENSORS)), axis=0)[100:]

    detector = EntropyDetector(0.1, baseline=0, window=1, direction="up")
    rngs = np.random.default_rng(0).spawn(30)
    rates = [detector.fit(wandering(rng)).detect(wandering(rng)).alarms.mean() for rng in rngs]
    assert np.mean(rates) == pytest.approx(0.1, abs=0.04)  # 3 standard errors; 0.29 without folds


def test_the_entropy_is_that_of_readings_less_their_past_mean():
    readings = np.random.default_rng(0).standard_normal((600, SENSORS)).cumsum(axis=0)
    detector = EntropyDetector(baseline=5, weights="single", k=4).fit(readings)
    scale = detector._scorer.scaling.scale
    residuals = np.array([readings[t] - readings[t - 5 : t].mean(axis=0) for t in range(5, 600)])
    np.testing.assert_allclose(scale, residuals.std(axis=0), rtol=0.1)
    points = (residuals[93:96] - detector._scorer.scaling.centre) / scale
    expected = naive.entropy(points.T, 4, 0.8) + 3 * np.log(scale).mean()
    assert detector.detect(readings).entropy[100] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("settings", [{}, {"sample": "rows", "window": 30, "step": 4, "columns": [3, 20]}])
def test_scores_use_only_the_past_whatever_the_chunks(settings):
    detector = EntropyDetector(0.05, **settings).fit(network(1000, 0))
    readings, _ = intrusion()
    readings[200:260, 3] = np.nan
    whole = detector.detect(readings).entropy
    for stop in 40, 230, 311:
        np.testing.assert_array_equal(detector.detect(readings[:stop]).entropy, whole[:stop])
    np.testing.assert_array_equal(detector.detect(dask.array.from_array(readings, chunks=13)).entropy, whole)


def test_a_cluster_gives_the_same_scores(client):
    readings = dask.array.from_array(network(600, 0), chunks=(70, -1))
    local = EntropyDetector().fit(readings)
    remote = EntropyDetector().fit(readings, client=client)
    assert remote.threshold_ == local.threshold_
    np.testing.assert_array_equal(
        remote.detect(readings, client=client).scores, local.detect(readings).scores
    )


def test_faulty_sensors_and_drift_raise_few_alarms(detector):
    readings = network(3000, 3) + np.linspace(0, 30, 3000).round()[:, None]
    readings[500:, 7] = readings[500, 7]
    readings[1000:, 20] = np.nan
    detection = detector.detect(readings)
    assert detection.scored[6:].all()
    assert detection.alarms.mean() < 0.025


def test_sensors_that_were_dead_during_the_fit_may_revive():
    quiet = network(600, 0)
    quiet[:, 0], quiet[:, 1] = np.nan, 77
    detection = EntropyDetector().fit(quiet).detect(network(600, 1))
    assert detection.scored[6:].all() and detection.alarms.mean() < 0.05


def test_quiet_data_may_be_mostly_missing():
    quiet = network(3000, 0)
    quiet[350:] = np.nan
    assert EntropyDetector(0.05).fit(quiet).detect(network(1000, 1)).alarms.mean() < 0.15


def test_steps_outside_the_quiet_mask_teach_nothing():
    readings, labels = intrusion()
    other = np.where(labels[:, None], 1e6, readings)
    first, second = (EntropyDetector(0.05).fit(data, quiet=~labels) for data in (readings, other))
    assert (first.threshold_, first.quiet_entropy_) == (second.threshold_, second.quiet_entropy_)


def test_scikit_learn_conventions(detector):
    readings, labels = intrusion()
    copy = clone(detector).set_params(false_alarm_rate=0.1)
    assert is_outlier_detector(copy) and copy.get_params()["window"] == 3
    with pytest.raises(NotFittedError):
        copy.predict(readings)
    assert (copy.fit_predict(readings) == -1).mean() == pytest.approx(0.1, abs=0.02)

    decision = pickle.loads(pickle.dumps(detector)).decision_function(readings)
    np.testing.assert_array_equal(decision, detector.score_samples(readings) - detector.offset_)
    np.testing.assert_array_equal(detector.predict(readings), np.where(decision < 0, -1, 1))
    pipeline = make_pipeline(StandardScaler(), EntropyDetector()).fit(network(600, 0))
    assert roc_auc_score(labels, -pipeline.score_samples(readings)) > 0.99


@pytest.mark.parametrize(
    ("attempt", "error", "words"),
    [
        (lambda _: EntropyDetector(1e-4).fit(network(500, 0)), DataError, "more quiet data"),
        (lambda _: EntropyDetector(smooth=900).fit(network(500, 0)), DataError, "0 quiet windows"),
        (lambda _: EntropyDetector(5).fit(network(500, 0)), OptionError, "false_alarm_rate"),
        (lambda _: EntropyDetector(baseline=-1).fit(network(500, 0)), OptionError, "baseline"),
        (lambda _: EntropyDetector().fit(np.ones((500, 9))), DataError, "never change"),
        (lambda _: EntropyDetector().fit(np.full((500, 9), np.nan)), DataError, "missing"),
        (lambda _: EntropyDetector().fit(network(50, 0), quiet=[1, 2]), DataError, "each of the 50"),
        (lambda _: EntropyDetector().fit(network(50, 0), quiet=np.zeros(50, bool)), DataError, "in a row"),
        (lambda fitted: fitted.detect(network(50, 0).T), DataError, "50 sensors"),
        (lambda fitted: fitted.detect(network(50, 0), np.zeros(49)), DataError, "each of the 50"),
        (lambda fitted: fitted.detect(network(50, 0), -np.ones(50)), DataError, "label of step"),
    ],
)
def test_refusals(detector, attempt, error, words):
    with pytest.raises(error, match=words):
        attempt(detector)


def test_named_sensors_must_keep_their_order():
    table = dict(zip("abcdefgh", network(600, 0).T, strict=False))
    with pytest.raises(DataError, match="sensor 0 is 'h' but was 'a'"):
        EntropyDetector().fit(table).detect(dict(reversed(table.items())))


def test_the_michigan_recording(public_data):
    def read(name):
        return io.loadmat(public_data / "umich_rss" / f"{name}.mat")[name].T.squeeze()

    assert roc_auc_score(read("motion")[1:-1], sliding_entropy(read("Z"))) > 0.98
    raw, motion = read("dataLinear"), read("motionCode") > 0
    half = len(raw) // 2
    scores = -EntropyDetector().fit(raw[:half], quiet=~motion[:half]).score_samples(raw)
    assert roc_auc_score(motion[half:], scores[half:]) > 0.95
