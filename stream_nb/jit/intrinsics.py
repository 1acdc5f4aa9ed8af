"""Operations that kernels need and numba lacks."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

STRIDE = 32
JSON_MARKS = b'"\\,[]{}\0'
"""The bytes that bear on where a JSON value ends, and NUL, which JSON never has."""


def _prefetch(_context: Any, array_type: Any, index_type: Any) -> Any:
    """`prefetch(array, i)` asks the processor for `array[i]`, or row `i`, ahead of its use."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        array = context.make_array(array_type)(context, builder, arguments[0])
        index = context.cast(builder, arguments[1], index_type, numba.intp)
        offset = builder.mul(index, builder.extract_value(array.strides, 0))
        address = cgutils.pointer_add(builder, array.data, offset, cgutils.voidptr_t)
        int32 = ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(3), int32(1)])  # read, keep, data

    return numba.void(array_type, index_type), generate


def _on_stack(_context: Any, rows: Any, columns: Any) -> Any:
    """`on_stack(rows, columns)`, with constants, makes floats that can be kept in registers."""
    array_type = numba.float64[:, ::1]
    shape = rows.literal_value, columns.literal_value

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        array = context.make_array(array_type)(context, builder)
        data = cgutils.alloca_once(builder, ir.DoubleType(), shape[0] * shape[1])
        extents, strides = (
            [context.get_constant(numba.intp, n) for n in pair]
            for pair in (shape, (8 * shape[1], 8))
        )
        context.populate_array(
            array, data=data, shape=extents, strides=strides, itemsize=8, meminfo=None
        )
        return array._getvalue()

    return array_type(rows, columns), generate


def _move(_context: Any, target_type: Any, source_type: Any) -> Any:
    """`move(target, source)` copies between contiguous arrays of one size, which may overlap."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        target, source = (context.make_array(source_type)(context, builder, a) for a in arguments)
        cgutils.raw_memmove(builder, target.data, source.data, target.nitems, target.itemsize)

    return numba.void(target_type, source_type), generate


def _copy_stride(_context: Any, target_type: Any, _to: Any, source_type: Any, _at: Any) -> Any:
    """`copy_stride(target, to, source, at)` copies STRIDE bytes, whatever they are, as one vector.

    It returns how many of them come before the first of JSON_MARKS. Both arrays need
    that much room.
    """

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector, addresses = ir.VectorType(ir.IntType(8), STRIDE), []
        for kind, value, index in zip(
            (target_type, source_type), arguments[::2], arguments[1::2], strict=True
        ):
            array = context.make_array(kind)(context, builder, value)
            if context.enable_boundscheck:
                last = builder.add(index, index.type(STRIDE - 1))
                cgutils.do_boundscheck(context, builder, last, array.nitems)
            addresses.append(cgutils.pointer_add(builder, array.data, index, vector.as_pointer()))
        copied = builder.load(addresses[1], align=1)
        builder.store(copied, addresses[0], align=1)
        matches = (
            builder.icmp_unsigned("==", copied, vector([mark] * STRIDE)) for mark in JSON_MARKS
        )
        marks = builder.bitcast(reduce(builder.or_, matches), ir.IntType(STRIDE))
        before = builder.cttz(marks, cgutils.false_bit)
        return builder.zext(before, cgutils.intp_t)

    return numba.intp(target_type, numba.intp, source_type, numba.intp), generate


copy_stride: Callable[[Any, int, Any, int], int] = intrinsic(_copy_stride)
move: Callable[[Any, Any], None] = intrinsic(_move)
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
on_stack: Callable[[int, int], Any] = intrinsic(prefer_literal=True)(_on_stack)
