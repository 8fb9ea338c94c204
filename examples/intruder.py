"""The poster's intruder experiment: radio links between 14 nodes sense a person moving among them.

    python examples/intruder.py                # a simulated network
    python examples/intruder.py umich_rss/     # the real recording: a folder of its four .mat files

The recording is by N. Patwari and A. O. Hero III (CRAWDAD umich/rss, doi:10.15783/C7R30H).
"""

import argparse
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy import io, ndimage, stats

from dentropy import EntropyDetector, sliding_entropy

NODES = 14
WEIGHTINGS = {
    "default (uniform)": {},
    "single, k = 1": {"weights": "single"},
    "single, k = 5": {"weights": "single", "k": 5},
    "first-order": {"weights": "first-order"},
    "optimized": {"weights": "optimized"},
    "adaptive": {"weights": "adaptive"},
}


@dataclass
class Recording:
    """Signal strength, time by links: as logged, and smoothed and detrended with hindsight."""

    name: str
    raw: np.ndarray
    raw_motion: np.ndarray
    detrended: np.ndarray
    motion: np.ndarray


def load(folder):
    def read(name):
        return io.loadmat(Path(folder) / f"{name}.mat")[name].T.squeeze()

    raw, raw_motion = read("dataLinear"), read("motionCode") > 0
    return Recording("Michigan recording, raw readings", raw, raw_motion, read("Z"), read("motion") > 0)


def simulate(steps, rng):
    """Nodes take turns to transmit, and a walker disturbs the links whose line of sight is near."""
    nodes = rng.uniform(0, 10, (NODES, 2))
    sender, receiver = np.array(list(permutations(range(NODES), 2))).T
    length = np.linalg.norm(nodes[sender] - nodes[receiver], axis=1)

    motion = np.zeros(steps, bool)
    for start in range(200, steps - 60, 300):
        motion[start : start + rng.integers(15, 60)] = True
    walker = 5 + 4 * np.sin(rng.normal(0.05, 0.1, (steps, 2)).cumsum(axis=0))
    to_nodes = np.linalg.norm(walker[:, None] - nodes, axis=2)
    detour = to_nodes[:, sender] + to_nodes[:, receiver] - length
    fading = motion[:, None] * 8 * np.exp(-detour / 2) * rng.standard_normal(detour.shape)

    drift = rng.normal(0, 0.05, detour.shape).cumsum(axis=0)
    noise = rng.uniform(0.5, 1.5, len(length)) * rng.standard_normal(detour.shape)
    strength = 120 - 25 * np.log10(1 + length) + drift + noise + fading
    now = np.arange(steps)[:, None]
    last_heard = np.maximum(now - (now - sender) % NODES, 0)
    raw = np.take_along_axis(strength, last_heard, axis=0).round()

    detrended = ndimage.gaussian_filter1d(raw, 3, axis=0) - ndimage.gaussian_filter1d(raw, 30, axis=0)
    return Recording("Simulated network, raw readings", raw, motion, detrended, motion)


def areas(scores, motion):
    """The area under each row's ROC curve: how often a moving step outranks a quiet one."""
    ranks = stats.rankdata(scores, axis=1)
    return (ranks[:, motion].mean(axis=1) - (motion.sum() + 1) / 2) / (~motion).sum()


def resampled_steps(motion, rng):
    """Steps drawn a whole event at a time, each with the quiet that surrounds it."""
    starts, ends = np.flatnonzero(np.diff(motion, prepend=False, append=False)).reshape(-1, 2).T
    stretches = np.split(np.arange(len(motion)), (ends[:-1] + starts[1:]) // 2)
    return np.concatenate([stretches[i] for i in rng.integers(len(stretches), size=len(stretches))])


def compare_weightings(recording, alpha, weightings, resamples):
    """The poster's method: threshold the entropy of three successive detrended readings."""
    middle = slice(1, -1)
    motion = recording.motion[middle]
    scores = {
        name: sliding_entropy(recording.detrended, alpha, **options) for name, options in weightings.items()
    }
    scores["median absolute reading"] = np.median(np.abs(recording.detrended[middle]), axis=1)

    table, rng = np.array(list(scores.values())), np.random.default_rng(0)
    draws = (resampled_steps(motion, rng) for _ in range(resamples))
    resampled = np.array([areas(table[:, steps], motion[steps]) for steps in draws])
    intervals = np.quantile(resampled[:, :1] - resampled, [0.025, 0.975], axis=0).T
    aucs = areas(table, motion)
    print(f"Detrended readings, alpha = {alpha:g}: AUC, and the default's lead with a paired 95% interval")
    for name, auc, (low, high) in zip(scores, aucs, intervals, strict=True):
        print(f"  {name:24} {auc:.4f}  {aucs[0] - auc:+.4f} ({low:+.4f}, {high:+.4f})")


def detect_from_raw(recording):
    """The detector, fitted on the quiet steps of the first half and using only the past."""
    half = len(recording.raw) // 2
    detector = EntropyDetector().fit(recording.raw[:half], quiet=~recording.raw_motion[:half])
    detection = detector.detect(recording.raw, recording.raw_motion)
    print("Raw readings, past only: AUC, and the share flagged of quiet and of moving steps")
    for name, steps in ("first half", slice(half)), ("second half", slice(half, None)), ("all", slice(None)):
        part = replace(detection, entropy=detection.entropy[steps], labels=detection.labels[steps])
        quiet, moving = part.share_flagged(False), part.share_flagged(True)
        print(f"  {name:24} {part.roc.auc:.4f}  {quiet:6.1%} {moving:6.1%}")
    return replace(detection, source=recording.name)


def main(argv=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", nargs="?", help="the real recording (default: simulate one)")
    parser.add_argument("--alpha", type=float, default=1.0, help="order of the entropy in the comparison")
    parser.add_argument("--plot", metavar="FILE", help="draw the detector's scores and ROC curve")
    parser.add_argument("--quick", action="store_true", help="a shorter simulation, and fewer comparisons")
    args = parser.parse_args(argv)

    steps, compared, resamples = (1200, 4, 10) if args.quick else (3200, len(WEIGHTINGS), 1000)
    recording = load(args.folder) if args.folder else simulate(steps, np.random.default_rng(0))
    compare_weightings(recording, args.alpha, dict(list(WEIGHTINGS.items())[:compared]), resamples)
    detection = detect_from_raw(recording)
    if args.plot:
        detection.plot(args.plot)


if __name__ == "__main__":
    main()
