"""The Airflow 3 provider: an operator for every measure, and a connection type for Dask."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from dentropy.errors import MissingExtraError

if TYPE_CHECKING:
    from dentropy.airflow.hook import DaskHook
    from dentropy.airflow.operator import EntropyOperator

__all__ = ["DaskHook", "EntropyOperator"]

_HOMES = {"DaskHook": "hook", "EntropyOperator": "operator"}


def __getattr__(name: str) -> Any:
    # Airflow loads this package to find its providers while it is itself still being imported.
    if name not in _HOMES:
        raise AttributeError(f"module 'dentropy.airflow' has no attribute {name!r}")
    if importlib.util.find_spec("airflow") is None:
        raise MissingExtraError(f"{name} needs Airflow 3: install dentropy with its airflow extra")
    return getattr(importlib.import_module(f"dentropy.airflow.{_HOMES[name]}"), name)
