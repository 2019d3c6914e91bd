# mypy: ignore-errors
"""Compiling with Numba. The result is an LLVM module with one C function, `entry`."""

import functools
import re

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from . import functions, intrinsics
from .dispatch import dispatch
from .intrinsics import INT, WORD

_OPTIONS = {
    "error_model": "numpy",  # 1 / 0 is ∞, and not an exception
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,  # kernels allocate nothing
}
_DIVISION = r"(\w+|quotient\([\w(), ]*\)) (//|%) (\w+)"
_INTRINSICS = "where maximum minimum gemm add_in_any_order quotient remainder"
_NAMES = {
    **vars(np),
    **{name: getattr(intrinsics, name) for name in _INTRINSICS.split()},
    **{name: getattr(functions, name) for name in ("exp", "tanh", "log", "log1p", "sin", "cos")},
    "__name__": __name__,
}


def compile_kernel(kernel, entry):
    """`entry` takes the address of the kernel's arguments, one word for each."""
    # `prepare` comes last, because it changes the loops that are already written by then.
    body, _, result = kernel.source("kernel").rstrip().partition("\n    return ")
    # A row may be added up in any order, so that it can use vectors. We allow no other change to
    # the arithmetic, so NaN and ∞ behave as in NumPy.
    body = re.sub(r"(v\d+) = \1 \+ (.*)", r"\1 = add_in_any_order(\1, \2)", body)
    # Only indices use // and %. They are never negative, so they need none of Python's care.
    while (faster := re.sub(_DIVISION, _unsigned, body, count=1)) != body:
        body = faster
    names = _NAMES | {"prepare": _prepare(kernel.has_short_rows)}
    exec(f"{body}\n    prepare()\n    return {result or 0}", names)
    signature = [_numba_type(kind) for _, kind in kernel.parameters]
    return _with_entry(names["kernel"], signature, entry, is_packed=True)


def _unsigned(match):
    return f"{'remainder' if match[2] == '%' else 'quotient'}({match[1]}, {match[3]})"


def compile_dispatch(entry):
    return _with_entry(dispatch, [types.int64] * dispatch.__code__.co_argcount, entry, False)


def _numba_type(kind):
    scalar = getattr(types, kind.removesuffix("[]"))
    return types.CPointer(scalar) if kind.endswith("[]") else scalar


@functools.cache
def _prepare(has_short_rows):
    """Tell LLVM that the arrays do not overlap, and that rows are too short to unroll."""

    def write(context, builder, signature, args):
        function, module = builder.function, builder.module
        for argument in function.args:
            if isinstance(argument.type, ir.PointerType):
                argument.add_attribute("noalias")
        hints = {"interleave.count": INT(1), "unroll.count": INT(1)}
        if has_short_rows and binding.get_host_cpu_features().get("avx512bw"):
            hints["vectorize.predicate.enable"] = ir.IntType(1)(1)  # a mask ends the row
        hints = [module.add_metadata([f"llvm.loop.{name}", value]) for name, value in hints.items()]
        seen = set()
        for block in function.blocks:
            seen.add(block)
            jump = block.terminator
            if type(jump) is ir.Branch and jump.operands[0] in seen:  # a jump back ends a loop
                loop = module.add_metadata([block.name])
                loop.operands = (loop, *hints)  # LLVM wants it to name itself first
                jump.set_metadata("llvm.loop", loop)

    return intrinsic(lambda typing: (types.void(), write))


def _with_entry(function, signature, entry, is_packed):
    """Numba's function returns its result through a pointer. We wrap it in a plain C function."""
    compiled = numba.njit(types.int64(*signature), **_OPTIONS)(function)
    (result,) = compiled.overloads.values()
    context, module = result.target_context, ir.Module()
    inner_type = context.call_conv.get_function_type(types.int64, signature)
    inner = ir.Function(module, inner_type, result.fndesc.mangled_name)
    count = 1 if is_packed else len(signature)
    outer = ir.Function(module, ir.FunctionType(WORD, [WORD] * count), entry)
    builder = ir.IRBuilder(outer.append_basic_block())
    arguments = outer.args
    if is_packed:
        addresses = [builder.add(outer.args[0], WORD(8 * i)) for i in range(len(signature))]
        pointers = [context.get_value_type(kind).as_pointer() for kind in signature]
        arguments = [builder.load(builder.inttoptr(*pair)) for pair in zip(addresses, pointers)]
    builder.ret(
        context.call_conv.call_function(builder, inner, types.int64, signature, arguments)[1]
    )

    linked = binding.parse_assembly(compiled.inspect_llvm(tuple(signature)))
    module.triple, module.data_layout = linked.triple, linked.data_layout
    linked.link_in(binding.parse_assembly(str(module)))
    for value in (*linked.functions, *linked.global_variables):
        if not value.is_declaration and value.name != entry:
            value.linkage = "internal"  # another process may give the same names to other kernels
    return linked
