# mypy: ignore-errors
"""The native loop over a table of calls. Python enters it once, however many kernels there are."""

import numpy as np
from numba.extending import register_jitable

from ..memory import FIRST_INPUT
from .intrinsics import atomic_add, atomic_max, atomic_read, call_at, words_at, yield_core
from .table import (
    CLAIMS,
    CURRENT_STEP,
    DONE,
    FINISHED,
    HEADER,
    LINE,
    PARTS_DONE,
    STEP_HEADER,
    UNUSUAL_INPUT,
)

# We read the list and its arrays as C code does. To ask Python for each address would take longer
# than a small model's whole step. These are word positions in PyListObject and PyArrayObject.
_BODY = object.__basicsize__ // 8
_TYPE, _ITEMS = _BODY - 1, _BODY + 1
_DATA, _NDIM, _SHAPE, _DTYPE, _FLAGS = _BODY, _BODY + 1, _BODY + 2, _BODY + 5, _BODY + 6
_CONTIGUOUS_AND_ALIGNED = 0x101
_MOST_SPINS = 2000  # how often a waiting thread checks again before it lets other threads run


def dispatch(table_at, first, last, list_at, scratch_at, shared_at, thread, array_type):
    """Run the steps from position `first` to `last`.

    Thread 0 leads, and announces each step. Thread k claims part k of it. The leader also does
    every part that is not claimed in time, so the other threads may come late or never.
    If `array_type` is not 0, the inputs are checked first.
    """
    table, shared, step, waited = words_at(table_at), words_at(shared_at), first, 0
    if thread:
        while True:
            step = atomic_read(shared, CURRENT_STEP)
            if step == FINISHED:
                return DONE
            if step > first and thread < table[step + 1]:
                _claim_and_run(table, step, thread, scratch_at, shared)
                first, waited = step, 0
            waited += 1
            if waited > _MOST_SPINS:
                yield_core()

    arrays, addresses = words_at(words_at(list_at)[_ITEMS]), words_at(scratch_at + 8)
    for i in range(table[0] if array_type else 0):
        array, size = words_at(arrays[FIRST_INPUT + i]), 1
        if array[_TYPE] != array_type or array[_DTYPE] != table[HEADER + 2 * i]:
            return UNUSUAL_INPUT
        for axis in range(np.int32(array[_NDIM])):
            size *= words_at(array[_SHAPE])[axis]
        is_plain = array[_FLAGS] & _CONTIGUOUS_AND_ALIGNED == _CONTIGUOUS_AND_ALIGNED
        if size != table[HEADER + 2 * i + 1] or not is_plain:
            return UNUSUAL_INPUT
    addresses[-1] = 0
    for slot in range(table[1]):
        addresses[slot] = words_at(arrays[slot])[_DATA]

    status, expected = DONE, 0
    while step < last and status == DONE:
        parts = table[step + 1]
        if parts > 1 and shared_at:
            atomic_max(shared, CURRENT_STEP, step)
            for part in range(parts):
                _claim_and_run(table, step, part, scratch_at, shared)
            expected, waited = expected + parts, 0
            while atomic_read(shared, PARTS_DONE) < expected:
                waited += 1
                if waited > _MOST_SPINS:
                    yield_core()
        else:
            for part in range(parts):
                if _run(table, step, part, scratch_at):
                    status = step
        step += STEP_HEADER + 2 * parts * table[step + 2]
    return status


@register_jitable(no_cpython_wrapper=True)
def _claim_and_run(table, step, part, scratch_at, shared):
    if atomic_max(shared, CLAIMS + LINE * part, step) < step:
        _run(table, step, part, scratch_at)
        atomic_add(shared, PARTS_DONE, 1)


@register_jitable(no_cpython_wrapper=True)
def _run(table, step, part, scratch_at):
    """The scratch memory holds the arrays' addresses, and after them each part's arguments."""
    arguments_at = scratch_at + 8 * (LINE + table[1] + part * (table[2] + LINE))
    addresses, arguments = words_at(scratch_at + 8), words_at(arguments_at)
    count = table[step + 2]
    pairs = step + STEP_HEADER + 2 * part * count
    for i in range(count):
        arguments[i] = addresses[table[pairs + 2 * i]] + table[pairs + 2 * i + 1]
    return call_at(table[step], arguments_at)
