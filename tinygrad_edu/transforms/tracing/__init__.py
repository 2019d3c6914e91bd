"""Tracing: run a function once, write down its ops, and replay them without its Python.

Read the files in this order:

    trace.py    what a trace is: a list of ops on typed values
    tracer.py   the interpreter that writes one down
    guards.py   the check that nothing which the Python read has changed
    replay.py   a trace with its guards, called on new tensors
    program.py  `program`, which chooses between replaying and tracing again
    source.py   the back end that turns a trace into NumPy. `compiler/` is the other back end
"""
