"""Finds names for a graph's tensors and modules.

A tensor does not know its own name, so we search the caller's variables and the modules.
"""

import inspect
import re
import traceback
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from ..engine.graph import Node
from ..engine.tensor import Tensor
from ..nn import Module

LONGEST = 160  # characters of a name or a source line
MAX_ITEMS = 1000  # a longer list or dict is not searched for tensors
# Variables with these names are ignored. A notebook keeps its results in `_`, `_1` and `Out`.
_NO_NAME = re.compile(r"[\W_]|Out$")


def callers_variables() -> dict[str, object]:
    """Return the variables of the code that called this package, local ones first."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    frame = next(x for x in frames if x.f_globals.get("__package__") != __package__)
    found = {**frame.f_locals, **frame.f_globals, **frame.f_locals}
    return with_items({name: x for name, x in found.items() if not _NO_NAME.match(name)})


def with_items(found: Mapping[str, Any]) -> dict[str, object]:
    """Add the tensors and modules inside lists and dicts, under names such as h[0]."""
    variables = dict(found)
    for name, value in found.items():
        if type(value) in (list, tuple, dict) and len(value) <= MAX_ITEMS:
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                if isinstance(item, Tensor | Module):
                    variables[f"{name}[{key!r}]"] = item
    return variables


def parameter_names(function: Callable[..., object], count: int) -> list[str]:
    """Return a name for each of `count` positional arguments of a function or a module."""
    code = getattr(getattr(function, "forward", function), "__code__", None)
    names = list(code.co_varnames[: code.co_argcount]) if code else []
    if inspect.ismethod(getattr(function, "forward", function)):
        names = names[1:]
    return [names[i] if i < len(names) else f"input{i}" for i in range(count)]


def all_weights(root: Module) -> dict[Tensor, str]:
    """Map each trainable weight to its path.

    This also finds the weights that `parameters()` misses, such as those in a plain list.
    """
    weights: dict[Tensor, str] = {w: name for name, w in root.named_parameters()}
    prefixes = {root: ""}
    for module in (waiting := [root]):
        for name, held in with_items(vars(module)).items():
            if isinstance(held, Tensor) and held.is_leaf:
                weights.setdefault(held, prefixes[module] + name)
            elif isinstance(held, Module) and held not in prefixes:
                prefixes[held] = f"{prefixes[module]}{name}."
                waiting.append(held)
    return {w: name for w, name in weights.items() if w.requires_grad or w.grad is not None}


def printable(text: str) -> str:
    """Shorten the user's text if necessary, and put it on one line."""
    text = text if len(text) <= LONGEST else text[: LONGEST - 1] + "…"
    return "".join(character if character.isprintable() else " " for character in text)


class Names:
    """Names each tensor. It tries `given` first, then the modules, then the caller's variables."""

    def __init__(
        self, nodes: list[Node], given: Mapping[str, object] | None, own: Mapping[str, object]
    ) -> None:
        """`own` holds the variables of a traced function. They take priority over the caller's."""
        given, variables = {} if given is None else given, {**own, **callers_variables(), **own}
        if not isinstance(given, Mapping) or not all(
            isinstance(name, str) and isinstance(value, Tensor | Module)
            for name, value in given.items()
        ):
            raise TypeError('names maps each name to a Tensor or a Module, as in names={"h": h}')
        self._taken: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._paths: dict[int, str] = {}
        self.roots: dict[str, Module] = {}  # the outermost modules
        self.weights = self._name_modules(nodes, given, variables)

        # A tensor is identified by its node, and a constant by the id of its array.
        present: set[Node | int] = {id(x) for node in nodes for x in node.inputs}
        present |= set(nodes)
        self._tensors: dict[Node | int, str] = {}
        for name, tensor in (*given.items(), *self.weights, *variables.items()):
            if isinstance(tensor, Tensor):
                key = tensor._node or id(tensor._value)
                is_sibling = tensor._node is not None and tensor._node.origin[0] in present
                if (key in present or is_sibling) and key not in self._tensors:
                    self._tensors[key] = self.unique(name)

    def _name_modules(
        self, nodes: list[Node], given: Mapping[str, object], variables: Mapping[str, object]
    ) -> list[tuple[str, Tensor]]:
        """Find each module's path from the outermost ones, and return their named parameters."""
        known = [*given.items(), *variables.items()]
        leaves = {id(node.tensor()) for node in nodes if node.tensor and not node.parents}
        modules = {id(ref()): ref() for node in reversed(nodes) if node.op for ref in node.modules}
        modules.pop(id(None), None)  # drop the modules that have been deleted
        titles = {id(module): name for name, module in reversed(known)}
        for name, module in known:  # a module's weights can be used without a call of the module
            if isinstance(module, Module) and (
                name in given or leaves & set(map(id, module.parameters()))
            ):
                modules[id(module)] = module
        inner = {id(child) for module in modules.values() for child in [*module.modules()][1:]}
        roots = [module for key, module in modules.items() if key not in inner]
        several = sum(next(root.parameters(), None) is not None for root in roots) > 1

        parameters = []
        for root in roots:
            title = self._paths[id(root)] = self.unique(titles.get(id(root), type(root).__name__))
            self.roots[title] = root
            prefix = title if several else ""
            for path, module in root.named_modules(prefix=prefix):
                # A path such as "0" is unclear by itself, so we write "model.0".
                path = f"{title}.{path}" if path[:1].isdigit() else path
                self._paths.setdefault(id(module), printable(path))
            parameters += [*root.named_parameters(prefix), *root.named_buffers(prefix)]
        return parameters

    def of(self, node: Node | None, array: object) -> str:
        """Return the tensor's name, or "" if it has none."""
        return self._tensors.get(node or id(array), "")

    def modules(self, node: Node) -> tuple[str, ...]:
        """Return the paths of the node's modules, outermost first. A deleted module gives ""."""
        return tuple(self._paths.get(id(ref()), "") for ref in node.modules)

    def unique(self, name: str) -> str:
        """Return `name`, with a number added if another tensor already has that name."""
        name = printable(name)
        if name in self._taken:
            return self.numbered(f"{name}#")
        self._taken.add(name)
        return name

    def numbered(self, stem: str) -> str:
        """Return the first unused name of the form v1, v2, v3 and so on."""
        while True:
            self._counts[stem] += 1
            if (name := f"{stem}{self._counts[stem]}") not in self._taken:
                return self.unique(name)
