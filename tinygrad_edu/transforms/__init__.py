"""Transforms take a function and return a function. Each opens its own interpreter, so they nest.

`derivatives.py` has `grad`, `jvp` and the Jacobians. They are built on `calls.py`, which runs a
function once in reverse or forward mode. `forward.py` is forward mode, and `batching.py` is `vmap`.
"""
