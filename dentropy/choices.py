"""The named values of the options, apart from anything slow to import."""

from dentropy.errors import OptionError

WEIGHTS = ("adaptive", "optimized", "first-order", "uniform", "single")
TRANSFORMS = ("auto", "standardize", "none")
SEARCHES = ("auto", "exact", "nndescent")
NAN_POLICIES = ("raise", "omit")

#: The measures as the command and the Airflow operator name them, and the public function for each.
MEASURES = {
    "entropy": "entropy",
    "tsallis-entropy": "tsallis_entropy",
    "cross-entropy": "cross_entropy",
    "kl-divergence": "kl_divergence",
    "mutual-information": "mutual_information",
    "total-correlation": "total_correlation",
}


def check_samples(measure: str, count: int) -> None:
    """Refuse a measure that is unknown, or that does not take this many samples."""
    if measure not in MEASURES:
        raise OptionError(f"measure must be one of {', '.join(MEASURES)}, not {measure!r}")
    if measure in ("cross-entropy", "kl-divergence") and count != 2:
        raise OptionError(f"{measure} compares two samples: give a second source")
    if measure in ("entropy", "tsallis-entropy", "total-correlation") and count != 1:
        raise OptionError(
            f"{measure} takes one sample: leave the second source out, or choose another measure"
        )
