"""Measure the time in matrix products. It is a lower bound for a step, since BLAS does them."""

import dis
import functools
import sys
from collections.abc import Callable
from time import perf_counter
from types import CodeType, FrameType
from typing import Any
from unittest import mock

import numpy as np

_SUMS = ("row_sums", "column_sums")  # they use @, but are not the model's products


@functools.cache
def _products_in(code: CodeType) -> set[int]:
    return {step.offset for step in dis.get_instructions(code) if step.argrepr == "@"}


def seconds_in_products(step: Callable[[], Any]) -> float:
    """Take a step under a tracer that times each `@`, and each call of `np.matmul`."""
    total, started = 0.0, None

    def on_instruction(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal total, started
        if started is not None:
            total, started = total + perf_counter() - started, None
        if event == "opcode" and frame.f_lasti in _products_in(frame.f_code):
            started = perf_counter()
        return on_instruction

    def on_call(frame: FrameType, event: str, argument: Any) -> Any:
        if not _products_in(frame.f_code) or frame.f_code.co_name in _SUMS:
            return None
        frame.f_trace = on_instruction  # first, or Python 3.13 ignores the next line
        frame.f_trace_opcodes = True
        return on_instruction

    def timed_matmul(*args: Any, matmul: Any = np.matmul, **kwargs: Any) -> Any:
        nonlocal total
        start = perf_counter()
        result = matmul(*args, **kwargs)
        total += perf_counter() - start
        return result

    with mock.patch.object(np, "matmul", timed_matmul):
        sys._getframe().f_trace_opcodes = True  # Python 3.12 wants this before settrace
        sys.settrace(on_call)
        try:
            step()
        finally:
            sys.settrace(None)
    return total
