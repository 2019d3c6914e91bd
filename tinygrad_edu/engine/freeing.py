"""Freeing a long chain of nodes in a browser.

A node that dies frees its sources, and they theirs. Python cuts that recursion short, but not under
Pyodide, where a few thousand nodes overflow the stack and end the interpreter. There we use a loop.
"""

import sys
from collections import deque
from typing import Any

from .graph import Node

_waiting: deque[Any] = deque()


def _free_sources(node: Node) -> None:
    is_first = not _waiting
    _waiting.append(node.sources)
    node.sources = ()
    while is_first and _waiting:
        _waiting[0] = None  # the nodes that die of this only join the queue
        _waiting.popleft()


if sys.platform == "emscripten":
    Node.__del__ = _free_sources
