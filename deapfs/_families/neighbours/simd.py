"""A vector of float32 lanes for numba, which will not keep a tile in registers by itself.

LLVM lowers these operations to whatever the processor has. Positions index an array's flat
memory and are not checked. Some operations keep integers in a vector's bits.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic, models, register_model

from deapfs._core.compile import part

# The compilation target decides, since numba keys its cache by it.
_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten() if config.ENABLE_AVX else ""
LANES = 16 if "+avx512bw" in _FEATURES else 8
MULTIPLIES_PAIRS = "+avx2" in _FEATURES
"""Whether `multiply_add_pairs` is as quick as `multiply_add`."""

_INT32, _ADDRESS = ir.IntType(32), ir.IntType(8).as_pointer()
_VECTOR, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT32, LANES)
_HALVES = ir.VectorType(ir.IntType(16), 2 * LANES)
_BYTES = ir.VectorType(ir.IntType(8), 4 * LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_vector = _VectorType()


def _emitting(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Any]:
    return signature, lambda context, builder, _, values: emit(builder, *values)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.gep(array.data, [values[1]])


def _broadcast(builder: Any, scalar: Any, kind: Any = _VECTOR) -> Any:
    first = builder.insert_element(kind(ir.Undefined), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, kind.count)(None))


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, operands)


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """Put one number in every lane."""
    return _emitting(_vector(types.float32), _broadcast)


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=1)

    return _vector(array, types.intp), emit


@intrinsic
def load_splat(_: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _broadcast(builder, builder.load(_address(context, builder, signature, values)))

    return _vector(array, types.intp), emit


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start bringing memory into the cache."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), _ADDRESS)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(_INT32, (0, 3, 1)))

    return types.void(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(address, _VECTOR.as_pointer()), align=1)

    return types.void(array, types.intp, _vector), emit


@intrinsic
def add_widened(_: Any, array: Any, position: Any, vector: Any) -> Any:
    """Add a vector to an array of float64."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        wide = builder.fpext(values[2], ir.VectorType(ir.DoubleType(), LANES))
        address = _address(context, builder, signature, values)
        address = builder.bitcast(address, wide.type.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=8), wide), address, align=8)

    return types.void(array, types.intp, _vector), emit


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    return _emitting(_vector(a, b), lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def subtract(_: Any, a: Any, b: Any) -> Any:
    return _emitting(_vector(a, b), lambda builder, a, b: builder.fsub(a, b))


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c."""

    def emit(builder: Any, *operands: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{LANES}f32", _VECTOR, *operands)

    return _emitting(_vector(a, b, c), emit)


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where a < b, and `otherwise` in the rest."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _emitting(_vector(a, b, then, otherwise), emit)


@intrinsic
def lanes_at_most(_: Any, a: Any, b: Any) -> Any:
    """Return an integer with a bit for each lane in which a <= b."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        lanes = builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(LANES))
        return builder.zext(lanes, ir.IntType(64))

    return _emitting(types.int64(a, b), emit)


@intrinsic
def flag_at_most(_: Any, flags: Any, a: Any, b: Any, flag: Any) -> Any:
    """Set the bits of `flag` in the lanes of `flags` where a <= b."""

    def emit(builder: Any, flags: Any, a: Any, b: Any, flag: Any) -> Any:
        flag = builder.bitcast(
            _broadcast(builder, builder.bitcast(flag, ir.FloatType())), _INTEGERS
        )
        raised = builder.select(builder.fcmp_ordered("<=", a, b), flag, _INTEGERS(None))
        return builder.bitcast(builder.or_(builder.bitcast(flags, _INTEGERS), raised), _VECTOR)

    return _emitting(_vector(flags, a, b, types.int32), emit)


@intrinsic
def flags_of_any_lane(_: Any, flags: Any) -> Any:
    def emit(builder: Any, flags: Any) -> Any:
        name = f"llvm.vector.reduce.or.v{LANES}i32"
        return _call(builder, name, _INT32, builder.bitcast(flags, _INTEGERS))

    return _emitting(types.uint32(flags), emit)


@intrinsic
def round_into_pairs(_: Any, a: Any, b: Any) -> Any:
    """Round two vectors to 16-bit integers, and put one of each in every lane."""

    def emit(builder: Any, *operands: Any) -> Any:
        # Adding this leaves the nearest integer in a float's last bits.
        shifted = (builder.fadd(each, _VECTOR(1.5 * 2**23)) for each in operands)
        low, high = (builder.bitcast(each, _INTEGERS) for each in shifted)
        pairs = builder.or_(builder.and_(low, _INTEGERS(0xFFFF)), builder.shl(high, _INTEGERS(16)))
        return builder.bitcast(pairs, _VECTOR)

    return _emitting(_vector(a, b), emit)


@intrinsic
def multiply_add_pairs(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Add both products of each lane's pairs in a and b to the 32-bit integer in c."""

    def emit(builder: Any, a: Any, b: Any, c: Any) -> Any:
        a, b = builder.bitcast(a, _HALVES), builder.bitcast(b, _HALVES)
        if MULTIPLIES_PAIRS:
            name = "llvm.x86.avx2.pmadd.wd" if LANES == 8 else "llvm.x86.avx512.pmaddw.d.512"
            sums = _call(builder, name, _INTEGERS, a, b)
        else:
            wide = ir.VectorType(_INT32, 2 * LANES)
            both = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
            halves = (_INTEGERS(list(range(half, 2 * LANES, 2))) for half in (0, 1))
            sums = builder.add(*(builder.shuffle_vector(both, both, half) for half in halves))
        return builder.bitcast(builder.add(sums, builder.bitcast(c, _INTEGERS)), _VECTOR)

    return _emitting(_vector(a, b, c), emit)


@intrinsic
def from_integers(_: Any, a: Any) -> Any:
    def emit(builder: Any, a: Any) -> Any:
        return builder.sitofp(builder.bitcast(a, _INTEGERS), _VECTOR)

    return _emitting(_vector(a), emit)


@intrinsic
def multiply(_: Any, a: Any, b: Any) -> Any:
    return _emitting(_vector(a, b), lambda builder, a, b: builder.fmul(a, b))


@part
def lesser(a: Any, b: Any) -> Any:
    return if_less(a, b, a, b)


def _on_bytes(builder: Any, operation: str, *operands: Any) -> Any:
    as_bytes = (builder.bitcast(each, _BYTES) for each in operands)
    result = _call(builder, f"llvm.{operation}.v{_BYTES.count}i8", _BYTES, *as_bytes)
    return builder.bitcast(result, _VECTOR)


@intrinsic
def splat_byte(_: Any, byte: Any) -> Any:
    def emit(builder: Any, byte: Any) -> Any:
        return builder.bitcast(_broadcast(builder, byte, _BYTES), _VECTOR)

    return _emitting(_vector(types.uint8), emit)


@intrinsic
def add_bytes(_: Any, a: Any, b: Any) -> Any:
    """A sum stops at 255."""
    return _emitting(_vector(a, b), lambda builder, a, b: _on_bytes(builder, "uadd.sat", a, b))


@intrinsic
def subtract_bytes(_: Any, a: Any, b: Any) -> Any:
    """A difference stops at 0."""
    return _emitting(_vector(a, b), lambda builder, a, b: _on_bytes(builder, "usub.sat", a, b))


@intrinsic
def lesser_bytes(_: Any, a: Any, b: Any) -> Any:
    return _emitting(_vector(a, b), lambda builder, a, b: _on_bytes(builder, "umin", a, b))


@intrinsic
def bytes_at_most(_: Any, a: Any, b: Any) -> Any:
    """Return an integer with a bit for each byte in which a <= b."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        flags = builder.icmp_unsigned("<=", builder.bitcast(a, _BYTES), builder.bitcast(b, _BYTES))
        return builder.zext(builder.bitcast(flags, ir.IntType(_BYTES.count)), ir.IntType(64))

    return _emitting(types.int64(a, b), emit)


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    return _emitting(types.int64(types.int64), lambda builder, bits: builder.ctpop(bits))
