"""Vectors of 32 numbers as values in numba code, which LLVM maps onto any CPU's registers.

``+``, ``-``, ``*``, ``&``, ``min`` and ``max`` work lane by lane, and ``<`` and ``==`` give an integer with
one bit per lane. Either operand may be a scalar of the vector's type. Nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from dentropy.neighbors.jit import intrinsic

LANES = 32
ALL_LANES = (1 << LANES) - 1
_WORDS = 8  # 32-bit words that one instruction can permute
_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    """The numba type of ``width`` numbers held in registers."""

    def __init__(self, dtype: types.Type, width: int = LANES) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


# Pieces of LLVM code, shared with the sorting networks.


def shuffle(builder: Any, a: Any, b: Any, picks: Any) -> Any:
    """The chosen lanes of two vectors laid end to end."""
    picks = list(picks)
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_I32, len(picks)), picks))


def spread(builder: Any, value: Any, width: int) -> Any:
    """A scalar in every lane. A vector passes through."""
    if isinstance(value.type, ir.VectorType):
        return value
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, _I32(0))
    return shuffle(builder, single, single, [0] * width)


def address(context: Any, builder: Any, array_type: Any, array: Any, index: list, width: int) -> Any:
    """A pointer to ``width`` neighbouring elements of an array."""
    array = context.make_array(array_type)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(
        pointer, ir.VectorType(context.get_data_type(array_type.dtype), width).as_pointer()
    )


def _least(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _greatest(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _bits(comparison: str) -> Callable:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        compare = builder.icmp_signed if isinstance(a.type.element, ir.IntType) else builder.fcmp_ordered
        return builder.zext(builder.bitcast(compare(comparison, a, b), ir.IntType(LANES)), _I64)

    return emit


def _arithmetic(name: str) -> Callable:
    # "contract" lets a product and a sum fuse, and allows nothing else of fast maths.
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


# What numba code may do with vectors.


def _define(function: Callable, emit: Callable, result: types.Type | None = None) -> None:
    """Teach numba a function of two operands, of which at least one is a vector."""

    @type_callable(function)
    def infer(context: Any) -> Callable:
        return lambda a, b: next((result or t for t in (a, b) if isinstance(t, Vector)), None)

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return emit(builder, *(spread(builder, operand, LANES) for operand in operands))

    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *operands)(lower)


_define(operator.add, _arithmetic("fadd"))
_define(operator.iadd, _arithmetic("fadd"))
_define(operator.sub, _arithmetic("fsub"))
_define(operator.isub, _arithmetic("fsub"))
_define(operator.mul, _arithmetic("fmul"))
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.lt, _bits("<"), types.int64)
_define(operator.eq, _bits("=="), types.int64)
_define(min, _least)
_define(max, _greatest)


def _fold(builder: Any, emit: Callable, value: Any, width: int) -> Any:
    """Combine a vector's halves until ``width`` lanes are left. `_least` then prefers early lanes to NaN."""
    while (half := value.type.count // 2) >= width:
        value = emit(builder, *(shuffle(builder, value, value, range(i, i + half)) for i in (half, 0)))
    return value


def _reduction(emit: Callable) -> Callable:
    """A function that combines all of a vector's lanes."""

    def reduce(typing: Any, vector: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.extract_element(_fold(builder, emit, args[0], 1), _I32(0))

        return vector.dtype(vector), lower

    return intrinsic(reduce)


total = _reduction(_arithmetic("fadd"))
smallest = _reduction(_least)
largest = _reduction(_greatest)


@intrinsic
def filled(typing: Any, array: Any, value: Any) -> Any:
    """A vector of the array's element type with ``value`` in every lane."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return spread(builder, args[1], LANES)

    return Vector(array.dtype)(array, array.dtype), lower


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The 32 elements that start at ``array[index]``, where ``index`` is a tuple."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = cgutils.unpack_tuple(builder, args[1])
        return builder.load(address(context, builder, array, args[0], place, LANES), align=4)

    return Vector(array.dtype)(array, types.UniTuple(types.int64, array.ndim)), lower


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector to the 32 elements that start at ``array[index]``."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place = cgutils.unpack_tuple(builder, args[1])
        builder.store(args[2], address(context, builder, array, args[0], place, LANES), align=4)

    return types.void(array, types.UniTuple(types.int64, array.ndim), Vector(array.dtype)), lower


def _packing_table(width: int) -> np.ndarray:
    """For each mask of ``width`` lanes, the order of their words that puts the marked lanes first."""
    marked = np.arange(1 << width)[:, None] >> np.arange(width) & 1
    return np.argsort(-marked.repeat(_WORDS // width, axis=1), axis=1, kind="stable").astype(np.int8)


@intrinsic
def append(typing: Any, array: Any, row: Any, end: Any, vector: Any, mask: Any) -> Any:
    """Write the lanes marked in ``mask`` from ``array[row, end]`` on, and return the new end.

    It has no branches, and may leave rubbish in the 8 elements after the new end.
    """
    width = _WORDS * 32 // array.dtype.bitwidth
    words = ir.VectorType(_I32, _WORDS)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target, row, end, vector, mask = args
        orders = ir.ArrayType(ir.VectorType(ir.IntType(8), _WORDS), 1 << width)(
            _packing_table(width).tolist()
        )
        table = context.insert_unique_const(builder.module, f".packing{width}", orders)
        for lane in range(0, LANES, width):
            marks = builder.and_(builder.lshr(mask, _I64(lane)), _I64((1 << width) - 1))
            order = builder.zext(builder.load(builder.gep(table, [_I64(0), marks])), words)
            source = builder.bitcast(shuffle(builder, vector, vector, range(lane, lane + width)), words)
            packed = ir.Constant(words, None)
            for word in map(_I32, range(_WORDS)):  # LLVM folds this loop into one permutation
                picked = builder.extract_element(source, builder.extract_element(order, word))
                packed = builder.insert_element(packed, picked, word)
            pointer = address(context, builder, array, target, [row, end], width)
            builder.store(packed, builder.bitcast(pointer, words.as_pointer()), align=4)
            end = builder.add(end, builder.ctpop(marks))
        return end

    return types.int64(array, types.int64, types.int64, vector, types.int64), lower


@intrinsic
def first_lane(typing: Any, mask: Any) -> Any:
    """The place of a mask's lowest set bit. The mask must have one."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), lower


@intrinsic
def any_below(typing: Any, vector: Any, bound: Any) -> Any:
    """Whether a lane is below the bound, which is quicker than asking which. The last lanes may be NaN."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        least = _fold(builder, _least, args[0], _WORDS)
        below = builder.fcmp_ordered("<", least, spread(builder, args[1], _WORDS))
        return builder.icmp_unsigned("!=", builder.bitcast(below, ir.IntType(_WORDS)), ir.IntType(_WORDS)(0))

    return types.boolean(vector, vector.dtype), lower
