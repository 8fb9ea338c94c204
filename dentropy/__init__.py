"""Rényi and Shannon entropy from samples, in high dimensions and beyond memory."""

import importlib
from typing import TYPE_CHECKING, Any

from dentropy.errors import ClusterError, DataError, DentropyError, OptionError

if TYPE_CHECKING:
    from dentropy.anomaly import EntropyDetector, sliding_entropy
    from dentropy.measures import (
        cross_entropy,
        dry_run,
        entropy,
        kl_divergence,
        local_entropy,
        mutual_information,
        total_correlation,
        tsallis_entropy,
    )
    from dentropy.result import Result

__version__ = "0.1.0"

__all__ = [
    "ClusterError",
    "DataError",
    "DentropyError",
    "EntropyDetector",
    "OptionError",
    "Result",
    "cross_entropy",
    "dry_run",
    "entropy",
    "kl_divergence",
    "local_entropy",
    "mutual_information",
    "sliding_entropy",
    "total_correlation",
    "tsallis_entropy",
]

_HOMES = {"EntropyDetector": "anomaly", "sliding_entropy": "anomaly", "Result": "result"}


def __getattr__(name: str) -> Any:
    # Importing on first use keeps `dentropy --help` and the parsing of an Airflow DAG instant.
    if name not in __all__:
        raise AttributeError(f"module 'dentropy' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dentropy.{_HOMES.get(name, 'measures')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
