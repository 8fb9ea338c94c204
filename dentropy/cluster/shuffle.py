"""Sending rows to their destinations through Dask's own data frame shuffle.

A frame row is a *parcel*: the bytes of all the rows that one block sends to one destination. So the
shuffle's cost per frame row is paid once per parcel, whatever the number of rows and columns.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.dataframe.shuffle import partitioning_index
from dask.task_spec import TaskRef

from dentropy.cluster.graph import Graph
from dentropy.cluster.runner import Runner
from dentropy.pipeline.rows import Rows

#: Gives some rows, and for each its destination, or -1 to drop it.
Route = Callable[..., tuple[Rows, np.ndarray]]


def shuffle(
    graph: Graph, route: Route, inputs: Sequence[Sequence[Any]], outputs: int, runner: Runner
) -> list[TaskRef]:
    """Route ``route(*arguments)`` for each of ``inputs``. Open each output with :func:`unpack`."""
    on_cluster = runner.client is not None
    # The disk shuffle first joins its inputs if they outnumber its outputs, which would not bound memory.
    partitions = outputs if on_cluster else max(outputs, len(inputs))
    labels = graph.share(_labels(partitions))
    packed = [graph.add(_deal, route, labels, *arguments) for arguments in inputs]
    frame = dd.from_graph(
        graph.needed_for(packed),
        _frame(np.empty(0), np.zeros(1, np.int64), np.empty(0)),
        (None,) * (len(packed) + 1),
        [ref.key for ref in packed],
        "parcels",
    )
    method = "p2p" if on_cluster else "disk"
    shuffled = frame.shuffle("label", npartitions=partitions, shuffle_method=method).optimize(fuse=False)
    with dask.config.set({} if on_cluster else {"temporary_directory": runner.spill_folder()}):
        graph.tasks.update(shuffled.__dask_graph__())
    return [TaskRef(key) for key in shuffled.__dask_keys__()[:outputs]]


def _labels(partitions: int) -> np.ndarray:
    """For each partition, a label that Dask's hash sends there."""
    # Enough that the chance of a partition with no label is below exp(-30).
    candidates = np.arange(partitions * (30 + math.ceil(math.log(partitions))), dtype=np.float64)
    reached = partitioning_index(pd.DataFrame({"label": candidates}), partitions)
    return candidates[np.unique(reached, return_index=True)[1]]


def _frame(labels: np.ndarray, offsets: np.ndarray, records: np.ndarray) -> pd.DataFrame:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(records)]
    parcels = pa.Array.from_buffers(pa.large_binary(), len(labels), buffers)
    return pd.DataFrame({"label": labels, "parcel": pd.arrays.ArrowExtensionArray(parcels)}, copy=False)


def _deal(route: Route, labels: np.ndarray, *arguments: Any) -> pd.DataFrame:
    rows, destinations = route(*arguments)
    counts = np.bincount(destinations + 1, minlength=len(labels) + 1)
    # NumPy's stable sort is a radix sort for 16 bits and fewer.
    order = (destinations + 1).astype(np.min_scalar_type(len(labels))).argsort(kind="stable")[counts[0] :]
    records = np.empty((len(order), 1 + rows.values.shape[1]))
    records[:, 0] = rows.numbers[order]
    records[:, 1:] = rows.values.take(order, axis=0)
    reached = np.flatnonzero(counts[1:])
    offsets = np.append(0, np.cumsum(counts[1:][reached])) * records.shape[1] * records.itemsize
    return _frame(labels[reached], offsets, records)


def unpack(frame: pd.DataFrame, width: int) -> Rows:
    """The rows of one output of :func:`shuffle`, in order of their numbers."""
    if frame["label"].nunique() > 1:
        raise RuntimeError(
            "Dask's shuffle mixed two shards: its hash differs between the client and the workers"
        )
    parcels = [
        np.frombuffer(parcel.as_buffer()).reshape(-1, 1 + width) for parcel in pa.array(frame["parcel"])
    ]
    parcels.sort(key=lambda records: records[0, 0])
    values = np.concatenate([np.empty((0, width)), *(records[:, 1:] for records in parcels)])
    numbers = np.concatenate([np.empty(0), *(records[:, 0] for records in parcels)]).astype(np.int64)
    rows = Rows(values, numbers)
    return rows if (numbers[1:] > numbers[:-1]).all() else rows.take(numbers.argsort())
