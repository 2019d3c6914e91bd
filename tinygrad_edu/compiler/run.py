"""Running a plan. Here the kernels run as plain Python, which is slow but needs no Numba."""

import functools
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NoReturn

import numpy as np

from ..engine.arrays import Array
from .graph import Kind, View
from .loops import Address, Argument, Kernel, Launch, stored_as
from .plan import Plan, PythonCall

Arrays = list[Array]  # of one call, in the order that `memory.Place` describes
NO_ARRAY = np.empty(0)  # holds the slot of a result that is not there yet, or is no longer needed


class Program:
    """A plan as a function. A segment is one Python call, or all the kernels between two calls."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.output_types = [(y.shape, y.dtype) for y in plan.outputs if not y.node.updates_input]
        self.output_slots = [plan.memory.place(y.node).slot for y in plan.outputs]
        self.segments: list[range | PythonCall] = []
        self.finished: list[list[int]] = []  # the slots that are not needed after each segment

        def segment_key(number: int) -> int | None:  # neighbours with equal keys form a segment
            return number if isinstance(plan.steps[number], PythonCall) else None

        for _, run in groupby(range(len(plan.steps)), segment_key):
            numbers = list(run)
            first, kernels = plan.steps[numbers[0]], range(numbers[0], numbers[-1] + 1)
            self.segments.append(first if isinstance(first, PythonCall) else kernels)
            nodes = [node for number in numbers for node in plan.memory.last_used_in[number]]
            self.finished.append(
                [plan.memory.place(x).slot for x in nodes if x.kind is Kind.RESULT]
            )

    def __call__(self, *inputs: Array) -> Sequence[Array]:
        # Bytes of 255 are NaN or -1, so a kernel that reads memory before it is written shows up.
        workspace = np.full(self.plan.memory.size, 255, np.uint8)
        # Ctrl-C can stop Python between two updates, so here they go to copies of the inputs.
        return self.run(workspace, [np.array(x) for x in inputs])

    def run(self, workspace: Array, inputs: Sequence[Array]) -> Sequence[Array]:
        memory = self.plan.memory
        outputs = [np.empty(shape, dtype) for shape, dtype in self.output_types]
        arrays = [workspace, memory.constants, *self.checked(inputs), *outputs]
        arrays += [NO_ARRAY] * memory.result_count
        with np.errstate(all="ignore"):
            for segment, finished in zip(self.segments, self.finished):
                if isinstance(segment, range):
                    self.run_kernels(segment, arrays)
                else:
                    self._run_call(segment, arrays)
                for slot in finished:
                    arrays[slot] = NO_ARRAY
        return [arrays[slot] for slot in self.output_slots]

    def checked(self, inputs: Sequence[Array]) -> Arrays:
        """The inputs in C order. Kernels check no sizes, so these have to be right."""
        arrays = [_contiguous(x) for x in inputs]
        given, expected = ([(x.shape, x.dtype) for x in xs] for xs in (arrays, self.plan.inputs))
        if given != expected:
            raise ValueError(f"compile: expected the shapes and dtypes {expected}, but got {given}")
        return arrays

    def run_kernels(self, segment: range, arrays: Arrays) -> None:
        for number in segment:
            launch = self.plan.steps[number]
            assert isinstance(launch, Launch)
            for part in launch.parts:
                if _as_function(launch.kernel)(*(self._argument(x, arrays) for x in part)):
                    self.raise_check_error(launch, arrays)

    def _argument(self, x: Argument, arrays: Arrays) -> object:
        if not isinstance(x, Address):
            return x
        elements = self._array(x.node.view, arrays).reshape(-1)
        return _Pointer(elements.view(stored_as(elements.dtype)), x.offset)

    def _array(self, x: View, arrays: Arrays) -> Array:
        slot, start = self.plan.memory.place(x.node)
        return x.array(arrays[slot], start) if x.size else np.empty(x.shape, x.dtype)

    def raise_check_error(self, launch: Launch, arrays: Arrays) -> NoReturn:
        """Let the op itself say what is wrong, as it does in eager mode."""
        (check,) = launch.nodes
        assert check.raise_error is not None
        check.raise_error(self._array(check.args[0], arrays))
        raise IndexError(f"{check.origin}: an index is out of range")

    def _run_call(self, step: PythonCall, arrays: Arrays) -> None:
        call = step.node.call
        assert call is not None
        given = [self._array(x, arrays) for x in step.node.args]
        if not call.op._is_pure:  # a user's op might keep an input, whose memory we use again
            given = [x.copy() for x in given]
        remaining = iter(given)
        found = call.run(*(next(remaining) if x else None for x in call.inputs))
        for result in step.results:
            y = _contiguous(found[result.position])
            if (y.shape, y.dtype) != (result.shape, result.dtype):
                raise ValueError(f"compile: {call.op.name} gave another shape than in the trace")
            is_view = y.base is not None and any(np.may_share_memory(y, x) for x in given)
            arrays[self.plan.memory.place(result).slot] = y.copy() if is_view else y


def _contiguous(x: Array) -> Array:
    x = np.asarray(x, order="C")
    return x if x.flags.aligned else x.copy()


class _Pointer:
    """A flat array that begins in the middle of another, as a pointer does in C."""

    def __init__(self, elements: Array, offset: int) -> None:
        self.elements, self.offset = elements, offset

    def _position(self, index: int) -> int:
        if self.offset + index < 0:  # NumPy would count from the end
            raise IndexError("a kernel reads before the start of an array")
        return self.offset + index

    def __getitem__(self, index: int) -> np.generic:
        return self.elements[self._position(index)]

    def __setitem__(self, index: int, value: np.generic) -> None:
        self.elements[self._position(index)] = value


def _gemm(m: int, n: int, k: int, add: int, *matrices: int) -> None:
    def matrix(shape: tuple[int, int], x: _Pointer, first: int, *strides: int) -> Array:
        size = x.elements.itemsize
        start, steps = (x.offset + first) * size, [stride * size for stride in strides]
        return np.ndarray(shape, x.elements.dtype, x.elements, start, steps)

    shapes = (m, k), (k, n), (m, n)
    a, b, c = (matrix(shape, *matrices[4 * i : 4 * i + 4]) for i, shape in enumerate(shapes))  # type: ignore[arg-type]
    c[...] = c + a @ b if add else a @ b


@functools.lru_cache(maxsize=1024)
def _as_function(kernel: Kernel) -> Callable[..., int | None]:
    names = {**vars(np), "range": range, "gemm": _gemm}
    exec(kernel.source("kernel"), names)
    return names["kernel"]
