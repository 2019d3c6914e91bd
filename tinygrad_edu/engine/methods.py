"""The base class of `Tensor` that holds the generated methods, such as `x.tanh()`.

`@public`, in registry.py, fills it. `make generated` lists the methods in `methods.pyi`, so that
editors and mypy see them too.
"""

from .interpreter import Tracer


class OpMethods(Tracer):
    """A method for each function that `ops` declares with `@public`."""
