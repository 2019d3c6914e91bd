"""What to call a graph's tensors and modules. Tensors carry no names, so we look around."""

import inspect
import re
import traceback
from collections import Counter
from collections.abc import Mapping
from typing import Any

from ..engine.graph import Node
from ..engine.tensor import Tensor
from ..nn import Module

LONGEST = 160  # characters of a name or a source line
MOST_ITEMS = 1000  # in a list or dict that is searched for tensors
_NO_NAME = re.compile(r"[\W_]|Out$")  # such as those under which a notebook keeps its results


def callers_variables() -> dict[str, Any]:
    """The variables of whoever called into this folder, local ones first."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    frame = next(x for x in frames if x.f_globals.get("__package__") != __package__)
    found = {**frame.f_locals, **frame.f_globals, **frame.f_locals}
    return with_items({name: x for name, x in found.items() if not _NO_NAME.match(name)})


def with_items(found: Mapping[str, Any]) -> dict[str, Any]:
    """Some variables, and the tensors and modules in those, such as h[0] and weights['U']."""
    variables = dict(found)
    for name, value in found.items():
        if type(value) in (list, tuple, dict) and len(value) <= MOST_ITEMS:
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                if isinstance(item, Tensor | Module):
                    variables[f"{name}[{key!r}]"] = item
    return variables


def held_weights(root: Module) -> dict[Tensor, str]:
    """Each weight that trains, with its path. `parameters()` may miss some, as in a plain list."""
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
    """The user's text, on one line of bounded length."""
    text = text if len(text) <= LONGEST else text[: LONGEST - 1] + "…"
    return "".join(character if character.isprintable() else " " for character in text)


class Names:
    """A tensor has the name `given`, or else its name in its module, or else its variable's."""

    def __init__(self, nodes: list[Node], given: Any, own: Mapping[str, Any]) -> None:
        """The `own` variables of a function that has returned go before the caller's."""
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

        # A tensor is known by its place in the graph, and a constant by its array.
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
        self, nodes: list[Node], given: Mapping[str, Any], variables: Mapping[str, Any]
    ) -> list[tuple[str, Tensor]]:
        """Find each module's path from the outermost ones, and return their named parameters."""
        known = [*given.items(), *variables.items()]
        leaves = {id(node.tensor()) for node in nodes if node.tensor and not node.parents}
        modules = {id(ref()): ref() for node in reversed(nodes) if node.op for ref in node.modules}
        modules.pop(id(None), None)  # those that are gone by now
        titles = {id(module): name for name, module in reversed(known)}
        for name, module in known:  # one may lend its weights without being called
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
                path = f"{title}.{path}" if path[:1].isdigit() else path  # "0" would say little
                self._paths.setdefault(id(module), printable(path))
            parameters += [*root.named_parameters(prefix), *root.named_buffers(prefix)]
        return parameters

    def of(self, source: Node | None, array: Any) -> str:
        """The tensor's name, or "" if it has none."""
        return self._tensors.get(source or id(array), "")

    def modules(self, node: Node) -> tuple[str, ...]:
        """The paths of the modules that the node ran in, outermost first; "" if one is gone."""
        return tuple(self._paths.get(id(ref()), "") for ref in node.modules)

    def unique(self, name: str) -> str:
        """`name`, with a number if another tensor has it already."""
        name = printable(name)
        if name in self._taken:
            return self.numbered(f"{name}#")
        self._taken.add(name)
        return name

    def numbered(self, stem: str) -> str:
        """The next of v1, v2, v3 … that is free."""
        while True:
            self._counts[stem] += 1
            if (name := f"{stem}{self._counts[stem]}") not in self._taken:
                return self.unique(name)
