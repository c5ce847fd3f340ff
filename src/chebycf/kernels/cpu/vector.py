"""One explicit float32 vector type for Numba kernels.

A vector has as many lanes as a kernel's `Width` argument says. LLVM splits it over whatever registers the
processor has, so one source serves AVX-512, AVX2 and Arm. Nothing is reassociated, and a lane's
result is the same, to the bit, at any width.
"""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic, models, overload, register_model, typeof_impl

Vector = Any  # Exists only inside compiled code.

_FLOAT = ir.FloatType()
_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)


class Width:
    """A number of lanes, at most 64. Numba takes it as a constant and compiles a kernel once for each."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.type = types.IntegerLiteral(lanes)

    def __index__(self) -> int:
        return self.lanes


typeof_impl.register(Width)(lambda width, _: width.type)


def has_avx512() -> bool:
    """Say whether kernels are compiled for the 32 wide registers of AVX-512."""
    features = config.CPU_FEATURES
    with suppress(RuntimeError):  # LLVM cannot tell on some processors.
        features = binding.get_host_cpu_features().flatten() if features is None else features
    return "+avx512f" in (features or "")


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(name=f"Vector{lanes}")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lanes))


register_model(_VectorType)(_VectorModel)


def _primitive(typer: Callable[..., Any]) -> Callable[..., Any]:
    primitive: Callable[..., Any] = intrinsic(prefer_literal=True)(typer)
    return primitive


def _operands(context: Any, builder: Any, signature: Any, values: Any, lanes: int) -> list[Any]:
    """Return each value as a vector, repeating a scalar in every lane."""
    shape = ir.VectorType(_FLOAT, lanes)
    from_first = ir.Constant(ir.VectorType(_INT32, lanes), None)
    vectors = []
    for kind, value in zip(signature.args, values, strict=True):
        if not isinstance(kind, _VectorType):
            scalar = context.cast(builder, value, kind, types.float32)
            single = builder.insert_element(ir.Constant(shape, None), scalar, _INT32(0))
            value = builder.shuffle_vector(single, single, from_first)
        vectors.append(value)
    return vectors


def _row_pointer(lanes: int, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    panel = context.make_array(signature.args[0])(context, builder, values[0])
    row = context.cast(builder, values[1], signature.args[1], types.int64)
    start = builder.gep(panel.data, [builder.mul(row, _INT64(lanes))])
    element = context.get_value_type(signature.args[0].dtype)
    return builder.bitcast(start, ir.VectorType(element, lanes).as_pointer())


def _call(builder: Any, name: str, vectors: list[Any]) -> Any:
    shape = vectors[0].type
    prototype = ir.FunctionType(shape, [shape] * len(vectors))
    function = builder.module.declare_intrinsic(f"llvm.{name}.v{shape.count}f32", fnty=prototype)
    return builder.call(function, vectors)


@_primitive
def zeros(_: Any, width: Any) -> Any:
    """Return a vector of zeros."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return _VectorType(width.literal_value)(width), generate


@_primitive
def load(_: Any, panel: Any, row: Any, width: Any) -> Any:
    """Return a row of a contiguous float32 or int8 array whose rows are `width` long."""

    def generate(*call: Any) -> Any:
        stored = call[1].load(_row_pointer(width.literal_value, *call), align=panel.dtype.bitwidth // 8)
        return (
            stored if panel.dtype == types.float32 else call[1].sitofp(stored, ir.VectorType(_FLOAT, stored.type.count))
        )

    return _VectorType(width.literal_value)(panel, row, width), generate


@_primitive
def store(_: Any, panel: Any, row: Any, vector: Any) -> Any:
    """Overwrite a row of a contiguous float32 array whose rows are as long as the vector."""

    def generate(*call: Any) -> Any:
        call[1].store(call[3][2], _row_pointer(vector.lanes, *call), align=4)

    return types.none(panel, row, vector), generate


def _prefetcher(locality: int) -> Callable[..., Any]:
    def typer(_: Any, panel: Any, row: Any, width: Any) -> Any:
        def generate(*call: Any) -> Any:
            builder = call[1]
            bytes_at = ir.IntType(8).as_pointer()
            start = builder.bitcast(_row_pointer(width.literal_value, *call), bytes_at)
            prototype = ir.FunctionType(ir.VoidType(), [bytes_at, _INT32, _INT32, _INT32])
            function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=prototype)
            for line in range(width.literal_value * panel.dtype.bitwidth // 512):
                address = builder.gep(start, [_INT32(64 * line)])
                builder.call(function, [address, _INT32(0), _INT32(locality), _INT32(1)])

        return types.none(panel, row, width), generate

    return _primitive(typer)


# Each starts fetching the cache lines of a row that is needed later. A row outside the array is harmless.
prefetch = _prefetcher(3)
# Only into the second level, which can wait for more lines at once.
prefetch_far = _prefetcher(2)


def _lanewise(emit: Callable[[Any, list[Any]], Any], *kinds: Any, result: Any = None) -> Any:
    """Type an operation on vectors and scalars, given the function that emits it for vectors alone."""
    vector = next(kind for kind in kinds if isinstance(kind, _VectorType))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, _operands(context, builder, signature, values, vector.lanes))

    return (result or vector)(*kinds), generate


@_primitive
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return `left * right + addend`, fused where the processor can."""
    return _lanewise(lambda builder, vectors: _call(builder, "fmuladd", vectors), left, right, addend)


@_primitive
def larger(_: Any, left: Any, right: Any) -> Any:
    """Return the larger value in each lane."""
    return _lanewise(lambda builder, both: builder.select(builder.fcmp_ordered(">", *both), *both), left, right)


@_primitive
def sum_lanes(_: Any, vector: Any) -> Any:
    """Add up the lanes, whose number is a power of 2, by halves: in one order on every processor."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while half := sums.type.count // 2:
            picks = (ir.Constant(ir.VectorType(_INT32, half), list(range(low, low + half))) for low in (0, half))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, pick) for pick in picks))
        return builder.extract_element(sums, _INT32(0))

    return types.float32(vector), generate


def _comparison(relation: str) -> Callable[..., Any]:
    def emit(builder: Any, vectors: list[Any]) -> Any:
        flags = builder.fcmp_ordered(relation, *vectors)
        bits = builder.bitcast(flags, ir.IntType(flags.type.count))
        return bits if flags.type.count == 64 else builder.zext(bits, _INT64)

    return _primitive(lambda _, left, right: _lanewise(emit, left, right, result=types.int64))


# Each returns an integer whose bit k says whether the relation holds in lane k.
lanes_above = _comparison(">")
lanes_equal = _comparison("==")


@_primitive
def first_lane(_: Any, lanes: Any) -> Any:
    """Return the number of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@_primitive
def count_lanes(_: Any, lanes: Any) -> Any:
    """Return the number of bits that are set."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.int64), generate


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    def emit(builder: Any, vectors: list[Any]) -> Any:
        return getattr(builder, instruction)(*vectors)

    primitive = _primitive(lambda _, left, right: _lanewise(emit, left, right))

    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, _VectorType) or isinstance(right, _VectorType):
            return lambda left, right: primitive(left, right)
        return None

    overload(operation, strict=False)(choose)


_define(operator.add, "fadd")
_define(operator.mul, "fmul")


ones_above = _primitive(
    lambda _, left, right: _lanewise(lambda b, v: b.uitofp(b.fcmp_ordered(">", *v), v[0].type), left, right)
)
