"""Any input as blocks of float64 rows, with NaN where a value is missing."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from dentropy.columns import Selection
from dentropy.errors import OptionError
from dentropy.sources.arrays import from_array
from dentropy.sources.source import Block, Source, joined_rows, load
from dentropy.sources.tables import from_mapping, from_pandas

__all__ = ["Block", "Source", "counting_on", "joined_rows", "load", "open_source"]

_COUNTING = threading.Lock()


def open_source(data: Any, columns: Selection = None) -> Source:
    """Describe the data and prepare to read it. Stores and collections are not read yet.

    Parameters
    ----------
    data : array, table, path or URL
        Rows are samples. A one-dimensional input is one column.
    columns : name, number or a sequence of them, optional
        The columns to use, in this order.

    Examples
    --------
    >>> source = open_source({"x": [1, 2, 3], "y": [0.5, None, 1.5]}, columns=["y"])
    >>> source.n_rows, source.columns.names
    (3, ('y',))
    """
    if isinstance(data, np.ndarray):
        return from_array(data, columns)
    if isinstance(data, Source):
        if columns is not None:
            raise OptionError("select columns when the source is opened, not afterwards")
        return data
    if isinstance(data, str | os.PathLike):
        from dentropy.sources.files import from_path

        return from_path(os.fspath(data), columns)

    # Going by the names of the classes' packages imports no library that the caller does not use.
    packages = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    if "zarr" in packages:
        from dentropy.sources.zarr_stores import from_zarr

        return from_zarr(data, columns)
    if "xarray" in packages:
        from dentropy.sources.labelled import from_xarray

        return from_xarray(data, columns)
    if "dask" in packages:
        from dentropy.sources.lazy import from_dask

        return from_dask(data, columns)
    if "pandas" in packages and hasattr(data, "iloc"):
        return from_pandas(data, columns)
    if isinstance(data, Mapping):
        return from_mapping(data, columns)
    return from_array(data, columns)


@contextmanager
def counting_on(client: Any, *inputs: Any) -> Iterator[None]:
    """Open inputs within this: counting a Dask collection's rows is work for the given client too."""
    if hasattr(client, "as_current") and any(hasattr(data, "__dask_graph__") for data in inputs):
        # This sets Dask's global configuration, which overlapping threads would restore out of order.
        with _COUNTING, client.as_current():
            yield
    else:
        yield
