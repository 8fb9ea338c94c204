"""xarray's arrays and datasets, with the packing that their encoding remembers."""

from dataclasses import replace
from typing import Any

import numpy as np

from dentropy.columns import Columns, Selection, listing
from dentropy.errors import DataError
from dentropy.sources.packing import Packing
from dentropy.sources.source import Source, in_memory
from dentropy.sources.values import as_rows, select, stack_columns, table_shape

# A variable may be an unread file. Beyond this size Dask reads it piece by piece.
LARGEST_LOADED_BYTES = 256 * 2**20


def from_xarray(data: Any, selection: Selection) -> Source:
    """A source of a DataArray, or of a Dataset with one table or with variables along one dimension."""
    if not hasattr(data, "data_vars"):
        return _from_data_array(data, selection)
    label, variables = "the xarray Dataset", list(data.data_vars.values())
    if len(variables) == 1 and variables[0].ndim != 1:
        return _from_data_array(variables[0], selection)
    dtypes, steps = zip(*map(_storage, variables), strict=True) if variables else ((), ())
    positions, columns = select(Columns(tuple(map(str, data.data_vars)), dtypes, steps), selection, label)
    chosen = [_decoded(variables[j]) for j in positions]
    if len({variable.dims for variable in chosen}) > 1 or chosen[0].ndim != 1:
        shapes = listing([f"{variable.name} {variable.dims}" for variable in variables])
        raise DataError(
            f"{label} holds several arrays: {shapes}; pass one of them, "
            "or choose variables along one dimension with the columns option"
        )
    if not any(map(_is_lazy, chosen)):
        return in_memory(label, columns, stack_columns([variable.values for variable in chosen], columns))
    from dentropy.sources.lazy import from_dask_columns

    return from_dask_columns([_chunked(variable) for variable in chosen], columns, label)


def _from_data_array(array: Any, selection: Selection) -> Source:
    label = "the xarray array"
    _, width = table_shape(array.shape, label)
    available = Columns.numbered(width, *_storage(array))
    if array.ndim == 1 and array.name is not None:
        available = replace(available, names=(str(array.name),))
    elif array.ndim == 2 and array[array.dims[1]].dtype.kind in "UTO":
        available = replace(available, names=tuple(map(str, array[array.dims[1]].values)))
    array = _decoded(array)
    if _is_lazy(array):
        from dentropy.sources.lazy import from_dask_array

        return from_dask_array(_chunked(array), selection, label, available)
    positions, columns = select(available, selection, label)
    return in_memory(label, columns, as_rows(array.values.reshape(-1, width)[:, positions], columns))


def _storage(variable: Any) -> tuple[np.dtype, float | None]:
    """The dtype and step in which the values were stored."""
    if variable.dtype.kind not in "fiu":
        return variable.dtype, None
    stored = np.dtype(variable.encoding.get("dtype", variable.dtype))
    packing = Packing.of({**variable.encoding, **variable.attrs}, stored)
    # An encoding outlives interpolation and the like, so it counts only if the values still fit it.
    if stored != variable.dtype and not _fits(variable, packing):
        return variable.dtype, None
    return packing.precision, packing.step


def _fits(variable: Any, packing: Packing) -> bool:
    """Whether the first values are ones that the packing can store."""
    head = _decoded(variable.isel(dict.fromkeys(variable.dims[:1], slice(1000)))).values.astype(float)
    head = (head[np.isfinite(head)] - packing.offset) / packing.scale
    if packing.dtype.kind in "iu":
        return np.allclose(head, head.round(), rtol=1e-6, atol=0.05)
    return packing.precision.kind != "f" or np.array_equal(head, head.astype(packing.precision))


def _decoded(variable: Any) -> Any:
    """The variable unpacked, in case it was opened without decoding."""
    import xarray

    if not variable.attrs.keys() & {"scale_factor", "add_offset", "_FillValue", "missing_value"}:
        return variable
    return xarray.decode_cf(variable.to_dataset(name="values"), decode_times=False)["values"]


def _is_lazy(variable: Any) -> bool:
    return variable.chunks is not None or variable.nbytes > LARGEST_LOADED_BYTES


def _chunked(variable: Any) -> Any:
    return (variable if variable.chunks else variable.chunk({variable.dims[0]: "auto"})).data
