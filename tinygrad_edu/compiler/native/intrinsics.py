# mypy: ignore-errors
"""Machine instructions that Python cannot express, as Numba intrinsics.

An intrinsic gets the types of its arguments. It returns its signature, and a function that writes
LLVM's instructions.
"""

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WORD, INT, BYTE = ir.IntType(64), ir.IntType(32), ir.IntType(8)


def _call(builder, name, result, args):
    signature = ir.FunctionType(result, [x.type for x in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _llvm_math(builder, name, *args):
    return _call(builder, f"llvm.{name}.{args[0].type.intrinsic_name}", args[0].type, args)


# Arithmetic without branches, so that a loop can work on a whole vector at a time.


@intrinsic
def where(typing, condition, x, y):
    result = typing.unify_types(x, y)
    return result(types.boolean, result, result), lambda _, builder, __, args: builder.select(*args)


def _extreme(name, comparison):
    @intrinsic
    def extreme(typing, x, y):
        def write(context, builder, signature, args):
            if isinstance(x, types.Float):
                return _llvm_math(builder, name, *args)  # as in NumPy, a NaN wins
            compare = builder.icmp_signed if x.signed else builder.icmp_unsigned
            return builder.select(compare(comparison, *args), *args)

        return x(x, x), write

    return extreme


maximum, minimum = _extreme("maximum", ">"), _extreme("minimum", "<")


@intrinsic
def add_in_any_order(typing, x, y):
    def write(context, builder, signature, args):
        is_float = isinstance(x, types.Float)
        return builder.fadd(*args, flags=["reassoc", "nsz"]) if is_float else builder.add(*args)

    return x(x, x), write


@intrinsic
def quotient(typing, x, y):
    return x(x, x), lambda _, builder, __, args: builder.udiv(*args)


@intrinsic
def remainder(typing, x, y):
    return x(x, x), lambda _, builder, __, args: builder.urem(*args)


@intrinsic
def multiply_add(typing, x, y, z):
    """x y + z, rounded only once if the processor can do that."""
    return x(x, x, x), lambda _, builder, __, args: _llvm_math(builder, "fmuladd", *args)


@intrinsic
def polynomial(typing, x, coefficients):
    """Horner's rule. The highest power comes first."""

    def write(context, builder, signature, args):
        total, *others = cgutils.unpack_tuple(builder, args[1])
        for coefficient in others:
            total = _llvm_math(builder, "fmuladd", total, args[0], coefficient)
        return total

    return x(x, coefficients), write


@intrinsic
def shifted_bits(typing, x, count):
    """The float whose bits are those of x, shifted to the left."""

    def write(context, builder, signature, args):
        bits = builder.bitcast(args[0], ir.IntType(x.bitwidth))
        return builder.bitcast(builder.shl(bits, builder.trunc(args[1], bits.type)), args[0].type)

    return x(x, types.int64), write


@intrinsic
def mantissa_and_exponent(typing, x):
    """The floats m and n in x = m 2ⁿ, with m between √½ and √2. x must be positive and normal."""
    integer, digits = ir.IntType(x.bitwidth), np.finfo(x.name).nmant
    lowest = int(np.array(0.5**0.5, x.name).view(f"int{x.bitwidth}"))

    def write(context, builder, signature, args):
        bits, real = builder.bitcast(args[0], integer), args[0].type
        n = builder.ashr(builder.sub(bits, integer(lowest)), integer(digits))
        m = builder.bitcast(builder.sub(bits, builder.shl(n, integer(digits))), real)
        return context.make_tuple(builder, signature.return_type, [m, builder.sitofp(n, real)])

    return types.UniTuple(x, 2)(x), write


@intrinsic
def gemm(typing, m, n, k, add, a, a0, a1, a2, b, b0, b1, b2, c, c0, c1, c2):
    """Call BLAS. It reads matrices column by column, so we ask it for cᵀ = bᵀ aᵀ."""

    def write(context, builder, signature, args):
        def reference(value):  # Fortran takes every argument by its address
            return cgutils.alloca_once_value(builder, value)

        def size(value):
            return reference(builder.trunc(value, INT))

        def matrix(array, first, down, right):
            has_rows = builder.icmp_signed("==", right, WORD(1))
            transposed = reference(builder.select(has_rows, BYTE(ord("N")), BYTE(ord("T"))))
            leading = size(builder.select(has_rows, down, right))
            return transposed, builder.gep(array, [first]), leading

        left, right, result = (matrix(*args[i : i + 4]) for i in (4, 8, 12))
        real = context.get_value_type(a.dtype)
        alpha, beta = reference(real(1)), reference(builder.sitofp(args[3], real))
        sizes = size(args[1]), size(args[0]), size(args[2])
        arguments = [right[0], left[0], *sizes, alpha, *right[1:], *left[1:], beta, *result[1:]]
        _call(builder, f"tinygrad_edu_gemm_{a.dtype}", ir.VoidType(), arguments)

    return types.void(m, n, k, add, a, a0, a1, a2, b, b0, b1, b2, c, c0, c1, c2), write


# Addresses and threads, for the loop in `dispatch.py`.


@intrinsic
def words_at(typing, address):
    """The int64 array that begins at an address."""

    def write(context, builder, signature, args):
        return builder.inttoptr(args[0], WORD.as_pointer())

    return types.CPointer(types.int64)(types.int64), write


@intrinsic
def call_at(typing, function, argument):
    """Call the function at an address. It takes one word and returns one."""

    def write(context, builder, signature, args):
        pointer = builder.inttoptr(args[0], ir.FunctionType(WORD, [WORD]).as_pointer())
        return builder.call(pointer, [args[1]])

    return types.int64(types.int64, types.int64), write


@intrinsic
def atomic_read(typing, words, index):
    def write(context, builder, signature, args):
        return builder.load_atomic(builder.gep(args[0], [args[1]]), "acquire", 8)

    return types.int64(words, types.int64), write


def _atomic(operation):
    @intrinsic
    def update(typing, words, index, value):
        """Update words[index] in one step that no thread can split. Return the old value."""

        def write(context, builder, signature, args):
            return builder.atomic_rmw(
                operation, builder.gep(args[0], [args[1]]), args[2], "acq_rel"
            )

        return types.int64(words, types.int64, types.int64), write

    return update


atomic_add, atomic_max = _atomic("add"), _atomic("max")


@intrinsic
def yield_core(typing):
    """Let the operating system run another thread on this core."""

    def write(context, builder, signature, args):
        _call(builder, "tinygrad_edu_yield", INT, [])

    return types.void(), write
