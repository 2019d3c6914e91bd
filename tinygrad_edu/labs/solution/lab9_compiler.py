# # Lab 9: A compiler
#
# NumPy runs one op at a time, and writes every result to memory as a whole array. A *compiler* sees
# all the ops of a function before any of them runs. So it can leave out those that are not needed,
# and compute several ops in one loop. Yours takes a Python function, and writes new Python source.
#
# ## Given: programs and tracers
#
# A compiler works on an *intermediate representation* (IR). Ours is a `Program`: the names of the
# inputs, a list of instructions, and the name of the output. An `Instruction` applies one op to its
# `args`, and gives the result a name. Each argument is a name, which is a `str`, or a plain number.
# For example, `tanh(x * 2)` has these instructions, and its output is "v1":
#
#     [Instruction("v0", "multiply", ("x", 2)), Instruction("v1", "tanh", ("v0",))]
#
# All values are vectors of the same length, except that the left side of `@` is a square matrix.
# A `Tracer` behaves like such a value, but it has only a name and no numbers. All the tracers of
# one program share one list of instructions.

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .lab1_scalars import Operators

Array = np.ndarray[Any, Any]
ELEMENTWISE = {"add", "multiply", "power", "tanh"}
FORMULAS = {"add": "{} + {}", "multiply": "{} * {}", "power": "{} ** {}"}
FORMULAS |= {"tanh": "np.tanh({})", "matmul": "{} @ {}"}


class Instruction(NamedTuple):
    name: str
    op: str
    args: tuple[str | float, ...]


class Program(NamedTuple):
    inputs: list[str]
    instructions: list[Instruction]
    output: str


class Tracer(Operators):
    def __init__(self, name: str, instructions: list[Instruction]):
        self.name = name
        self.instructions = instructions

    def __add__(self, other: Tracer | float) -> Tracer:
        return record("add", self, other)

    def __mul__(self, other: Tracer | float) -> Tracer:
        return record("multiply", self, other)

    def __pow__(self, exponent: float) -> Tracer:
        return record("power", self, exponent)

    def __matmul__(self, other: Tracer) -> Tracer:
        return record("matmul", self, other)


def tanh(x: Any) -> Any:
    return record("tanh", x) if isinstance(x, Tracer) else np.tanh(x)


def load(source: str) -> Callable[..., Array]:
    """Run source code that defines the function `compiled`, and return that function."""
    variables: dict[str, Any] = {"np": np}
    exec(source, variables)
    return variables["compiled"]


# ## Step 9.1: Tracing
#
# To *trace* a function, call it on tracers and record what it does with them. `record` appends one
# instruction to the shared list, and returns a tracer for the result. The first of `args` is always
# a tracer. The second is a tracer or a plain number, or is missing, as for `tanh`. An instruction's
# name is "v" and its index in the list: "v0", "v1", and so on.
#
# `trace` starts a new list, and calls `f` once, with a tracer for each name in `inputs`. `f`
# returns a tracer, and that tracer's name is the output. Return the `Program`.
def record(op: str, *args: Any) -> Tracer:
    instructions = args[0].instructions
    names = tuple(arg.name if isinstance(arg, Tracer) else arg for arg in args)
    instructions.append(Instruction(f"v{len(instructions)}", op, names))
    return Tracer(instructions[-1].name, instructions)


def trace(f: Callable[..., Tracer], inputs: list[str]) -> Program:
    instructions: list[Instruction] = []
    result = f(*[Tracer(name, instructions) for name in inputs])
    return Program(inputs, instructions, result.name)


# ## Step 9.2: Dead-code elimination
#
# An instruction is *live* if its result is the output, or is an argument of a live instruction. All
# others are *dead code*. Return a new `Program` with only the live instructions, in their old order
# and with their old names. Keep all the inputs, and leave `program` as it was. One pass over the
# list is enough, if you choose its direction well.
def remove_dead_code(program: Program) -> Program:
    needed: set[str | float] = {program.output}
    live = []
    for instruction in reversed(program.instructions):
        if instruction.name in needed:
            live.append(instruction)
            needed.update(instruction.args)
    return Program(program.inputs, live[::-1], program.output)


# ## Step 9.3: Fusion
#
# Entry i of an elementwise op needs only entry i of its arguments. So several such ops can share
# one loop over i, which is called *fusion*. A matmul needs its whole vector first, so it cannot
# join that loop. Cut the list into *kernels*, which are lists of instructions, and keep the order.
# Consecutive instructions whose ops are in `ELEMENTWISE` form one kernel, which is as long as
# possible. Each other instruction is a kernel of its own. No kernel is empty.
def fuse(instructions: list[Instruction]) -> list[list[Instruction]]:
    kernels: list[list[Instruction]] = []
    for instruction in instructions:
        if kernels and instruction.op in ELEMENTWISE and kernels[-1][-1].op in ELEMENTWISE:
            kernels[-1].append(instruction)
        else:
            kernels.append([instruction])
    return kernels


# ## Step 9.4: What a kernel must store
#
# Fusion saves *memory traffic*, the slow writing and reading of whole arrays. A result needs to be
# stored in an array only if it is the program's output, or if an instruction outside the kernel
# uses it. Return a list of the names that this kernel must store, each once, in the kernel's order.
def stored_names(kernel: list[Instruction], program: Program) -> list[str]:
    outside = [other for other in program.instructions if other not in kernel]
    needed = {program.output, *[arg for other in outside for arg in other.args]}
    return [instruction.name for instruction in kernel if instruction.name in needed]


# ## Step 9.5: Code generation
#
# Return the source of an elementwise kernel, as one string with one `for` loop. Before the loop,
# make a NumPy array of floats for each name in `stored`, and for no other. Inside the loop, compute
# each result once, as one number. An argument is a result of this kernel, or a plain number, or
# else the name of an array that already exists. The first argument of the first instruction is
# always such an array, so it gives the length. `FORMULAS[op].format(...)` writes one op. The two
# instructions of `tanh(x * 2)`, with `stored = ["v1"]`, become:
#
#     v1 = np.empty(len(x))
#     for i in range(len(x)):
#         v0_i = x[i] * 2
#         v1_i = np.tanh(v0_i)
#         v1[i] = v1_i
def loop_source(kernel: list[Instruction], stored: list[str]) -> str:
    local = {instruction.name for instruction in kernel}

    def entry(arg: str | float) -> str:
        if not isinstance(arg, str):
            return str(arg)
        return f"{arg}_i" if arg in local else f"{arg}[i]"

    length = f"len({kernel[0].args[0]})"
    lines = [f"{name} = np.empty({length})" for name in stored]
    lines += [f"for i in range({length}):"]
    lines += [
        f"    {name}_i = {FORMULAS[op].format(*map(entry, args))}" for name, op, args in kernel
    ]
    lines += [f"    {name}[i] = {name}_i" for name in stored]
    return "\n".join(lines)


# ## Step 9.6: The compiler
#
# Trace `f`, remove the dead code, and fuse what is left. Return the source of a function named
# `compiled`, whose parameters are `inputs`. It runs the kernels in turn, and returns the output.
# An elementwise kernel becomes its loop, which stores only what it must. A matmul is left to NumPy,
# as one line such as `v0 = w @ x`. Indent every line of the function's body. You may assume that
# no input has a name that the source needs for something else, such as `i` or `v0`.
def compile_to_source(f: Callable[..., Tracer], inputs: list[str]) -> str:
    program = remove_dead_code(trace(f, inputs))
    body = []
    for kernel in fuse(program.instructions):
        name, op, args = kernel[0]
        if op in ELEMENTWISE:
            body += loop_source(kernel, stored_names(kernel, program)).splitlines()
        else:
            body.append(f"{name} = {FORMULAS[op].format(*args)}")
    body.append(f"return {program.output}")
    return "\n    ".join([f"def compiled({', '.join(inputs)}):", *body])


# ## Try it: compile one step of a gated RNN
#
# Read the printed source. Then return `h + (w @ gate) * total`, and predict what each loop stores.
# These loops are slow in Python. This project's own compiler uses Numba to make them machine code.

if __name__ == "__main__":

    def cell(u: Any, w: Any, x: Any, h: Any) -> Any:
        total = u @ x + w @ h
        gate = tanh(total * 0.5) * 0.5 + 0.5  # the sigmoid
        _change = (tanh(total) - h) ** 2  # nothing uses this
        return h + gate * (tanh(total) - h)

    source = compile_to_source(cell, ["u", "w", "x", "h"])
    rng = np.random.default_rng(0)
    arrays = [*rng.normal(size=(2, 4, 4)), *rng.normal(size=(2, 4))]
    print("NumPy:   ", cell(*arrays).round(4))
    print("compiled:", load(source)(*arrays).round(4))
    print(source)
