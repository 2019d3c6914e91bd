"""Trees: lists, tuples and dicts, nested to any depth, with numbers or arrays as their leaves."""

from collections.abc import Callable
from typing import Any

Tree = Any


def map_tree(function: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    """A tree with `function(leaf, *the others' leaves in that place)` for each leaf."""
    if isinstance(tree, dict):
        return {key: map_tree(function, tree[key], *(o[key] for o in others)) for key in tree}
    if isinstance(tree, list | tuple):
        items = [map_tree(function, *branches) for branches in zip(tree, *others)]
        return getattr(tree, "_make", type(tree))(items)  # a named tuple is built by _make
    return function(tree, *others)


def leaves(tree: Tree) -> list[Any]:
    """The leaves, in the order in which `map_tree` visits them."""
    found: list[Any] = []
    map_tree(found.append, tree)
    return found
