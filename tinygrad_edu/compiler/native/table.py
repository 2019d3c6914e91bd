"""The layout of what Python hands to the native loop. All numbers are int64 words.

The table starts with the number of inputs, the number of arrays, and the most arguments of any
kernel. Then come the dtype and the size of each input, and then the steps. A step is:

    the kernel's address, the number of parts, the number of arguments,
    and for each argument of each part (slot, offset): the address of arrays[slot], plus the offset

A plain number has the slot -1, whose address counts as 0.
"""

HEADER, STEP_HEADER = 3, 3

# What the loop returns, unless a check fails. Then it returns that step's position in the table.
DONE, UNUSUAL_INPUT = 0, -1

# The words that the threads of one call share. Each has a cache line of its own.
LINE = 16
CURRENT_STEP, PARTS_DONE, CLAIMS = 0, LINE, 2 * LINE
FINISHED = 1 << 62
