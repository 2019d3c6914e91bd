"""Running a plan as machine code. Only this folder needs Numba and SciPy.

`program.py` turns a plan into a table of calls, and `dispatch.py` is the loop that runs the table.
`jit.py` compiles a kernel with Numba, and `cache.py` keeps the machine code on disk.
"""
