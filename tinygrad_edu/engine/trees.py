"""Trees: lists, tuples and dicts, nested to any depth, with numbers or arrays as their leaves."""

from collections.abc import Callable
from typing import Any

Tree = Any


def map_tree(function: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    """Apply `function` to each leaf. Its further arguments are the matching leaves of `others`."""
    if isinstance(tree, dict):
        return {key: map_tree(function, tree[key], *(o[key] for o in others)) for key in tree}
    if isinstance(tree, list | tuple):
        items = [map_tree(function, *branches) for branches in zip(tree, *others)]
        return getattr(tree, "_make", type(tree))(items)  # a named tuple is built by _make
    return function(tree, *others)


def leaves(tree: Tree) -> list[Any]:
    """The leaves, in the order in which `map_tree` visits them."""
    if not isinstance(tree, dict | list | tuple):
        return [tree]
    return [
        x for branch in (tree.values() if isinstance(tree, dict) else tree) for x in leaves(branch)
    ]


def map_plain(function: Callable[[Any], Any], tree: Tree, stop: Any = ()) -> Tree:
    """Like `map_tree`, but it enters only plain dicts, lists and tuples, and named tuples.

    Any other subclass of those is a leaf, and so is a named tuple of the type `stop`.
    """
    if type(tree) is dict:
        return {key: map_plain(function, branch, stop) for key, branch in tree.items()}
    if type(tree) in (list, tuple) or (hasattr(type(tree), "_make") and not isinstance(tree, stop)):
        branches = [map_plain(function, branch, stop) for branch in tree]
        return getattr(tree, "_make", type(tree))(branches)
    return function(tree)
