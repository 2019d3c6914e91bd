"""Tracing: run a function once, write down its ops, and replay them without its Python.

Read the files in this order:

    trace.py           what a trace is: a list of ops on typed values
    tracer.py          the interpreter that writes one down, with values.py and stand_ins.py
    recording.py       one call of a function under that interpreter
    guards.py          the check that nothing which the Python read has changed. Its parts are
                       lines.py, snapshot.py, trust.py and checks.py
    replay.py          a trace with its guards, called on new tensors. inputs.py finds those, and
                       aliases.py makes the results that share their memory
    differentiable.py  a replay whose result is differentiated afterwards, with backward_trace.py
    program.py         `program`, which chooses between replaying and tracing again. It keeps
                       traces for each kind of arguments: see signature.py
    source.py          the back end that turns a trace into NumPy, with codegen.py and liveness.py

The other back end is `compiler/`.
"""
