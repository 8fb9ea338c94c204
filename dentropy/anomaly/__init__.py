"""Entropy over time, and alarms when it changes."""

from typing import TYPE_CHECKING, Any

from dentropy.anomaly.sliding import sliding_entropy

if TYPE_CHECKING:
    from dentropy.anomaly.detector import EntropyDetector

__all__ = ["EntropyDetector", "sliding_entropy"]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, which neither sliding_entropy nor a worker should pay.
    if name == "EntropyDetector":
        from dentropy.anomaly.detector import EntropyDetector

        return EntropyDetector
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
