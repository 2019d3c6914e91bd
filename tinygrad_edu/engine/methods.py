"""Where Tensor's methods come from: the ops' registry, and the files beside `tensor.py`.

`methods.pyi` lists them all, for editors and mypy.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from ..ops.levels import Followed
from ..ops.registry import METHODS

Method = TypeVar("Method", bound=Callable[..., Any])


class Methods(Followed):
    """Holds the methods of `Tensor` that are not written in its own class."""


def method(function: Method, name: str = "") -> Method:
    """Make a function a method of every tensor."""
    setattr(Methods, name or function.__name__, function)
    return function


for _name, _function in METHODS.items():
    method(_function, _name)
