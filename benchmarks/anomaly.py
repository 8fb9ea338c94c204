"""Speed, false alarms and sensitivity of the entropy detector.

python -m benchmarks.anomaly speed [Z.mat]   sliding_entropy against a loop over entropy-estimators
python -m benchmarks.anomaly alarms          the false-alarm rate on fresh quiet data
python -m benchmarks.anomaly shape           changes of shape that keep the mean and the variance
python -m benchmarks.anomaly stream [STEPS]  time and peak memory on a recording that is never in memory
"""

import argparse
import resource
import time

import numpy as np
from scipy import io, signal

from dentropy import EntropyDetector, sliding_entropy

SENSORS = 182


def timed(function, *arguments, **options):
    """The function's result, and its wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    return function(*arguments, **options), time.perf_counter() - wall, time.process_time() - cpu


def speed(path=None):
    from entropy_estimators.continuous import get_h

    readings = io.loadmat(path)["Z"].T if path else np.random.default_rng(0).standard_normal((3127, SENSORS))
    windows = [np.ascontiguousarray(readings[t : t + 3].T) for t in range(len(readings) - 2)]

    def loop(k):
        # On samples this small, the peer is slower with more threads.
        return [get_h(window, k=k, workers=1) for window in windows]

    print(f"{len(windows)} windows: best seconds for dentropy and for entropy-estimators")
    for weights, k in ("single", 5), ("uniform", 16):
        ours = np.min([timed(sliding_entropy, readings, weights=weights, k=k)[1:] for _ in range(15)], axis=0)
        peer = np.min([timed(loop, k)[1:] for _ in range(3)], axis=0)
        clocks = zip(("wall", "CPU"), ours, peer, strict=True)
        print(
            f"  {weights:8} k={k:<3}",
            *(f"{clock} {a:.3f} {b:.3f} {b / a:.1f}x" for clock, a, b in clocks),
            sep="  ",
        )


def alarms(repeats=40, sensors=40, rate=0.01):
    def normal(rng, steps):
        return rng.standard_normal((steps, sensors))

    def correlated(rng, steps):
        return signal.lfilter([1], [1, -0.9], normal(rng, steps + 100), axis=0)[100:]

    laws = {
        "normal": normal,
        "heavy tails (t, 3 d.f.)": lambda rng, steps: rng.standard_t(3, (steps, sensors)),
        "AR(1), 0.9": correlated,
        "integers, 95% repeats": lambda rng, steps: (
            correlated(rng, steps // 14 + 1).round().repeat(14, axis=0)[:steps]
        ),
    }
    print(f"share flagged of fresh quiet steps, asked {rate:.1%}: mean ± standard error (spread of one fit)")
    seeds = np.random.default_rng(0)
    for name, draw in laws.items():
        for steps in 1000, 5000:
            rates = []
            for rng in seeds.spawn(int(repeats)):
                detection = EntropyDetector(rate).fit(draw(rng, steps)).detect(draw(rng, 5000))
                rates.append(detection.alarms[detection.scored].mean())
            mean, spread = np.mean(rates), np.std(rates, ddof=1)
            print(
                f"  {name:24} {steps:6} steps  {mean:.2%} ± {spread / np.sqrt(len(rates)):.2%} ({spread:.2%})"
            )


def shape(steps=5000):
    rng = np.random.default_rng(0)
    size = (steps, SENSORS)
    laws = {
        "normal": rng.standard_normal(size),
        "uniform": rng.uniform(-np.sqrt(3), np.sqrt(3), size),
        "Laplace": rng.laplace(0, np.sqrt(0.5), size),
        "exponential": rng.exponential(1, size) - 1,
        "two modes": 0.95 * rng.choice([-1, 1], size) + np.sqrt(1 - 0.95**2) * rng.standard_normal(size),
    }
    quiet = rng.standard_normal((20_000, SENSORS))
    detectors = {
        "default": EntropyDetector().fit(quiet),
        "baseline=0": EntropyDetector(baseline=0).fit(quiet),
        "smooth=100": EntropyDetector(smooth=100).fit(quiet),
    }
    print("share of steps flagged at a false-alarm rate of 1%; every law has mean 0 and variance 1")
    for law, readings in laws.items():
        shares = (
            f"{name}: {detector.detect(readings).alarms.mean():6.1%}" for name, detector in detectors.items()
        )
        print(f"  {law:12}", *shares, sep="  ")


def stream(steps=1_000_000):
    import dask.array

    readings = dask.array.random.default_rng(0).standard_normal((int(steps), SENSORS), chunks=(10_000, -1))
    detector = EntropyDetector().fit(readings[:10_000])
    detection, wall, cpu = timed(detector.detect, readings)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{len(readings):,} steps, {readings.nbytes / 1e9:.1f} GB, {detection.alarms.mean():.2%} flagged")
    print(f"wall {wall:.1f} s, CPU {cpu:.1f} s, peak memory {peak:.2f} GB")


if __name__ == "__main__":
    benchmarks = {function.__name__: function for function in (speed, alarms, shape, stream)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("argument", nargs="?")
    args = parser.parse_args()
    benchmarks[args.benchmark](*filter(None, [args.argument]))
