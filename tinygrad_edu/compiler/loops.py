"""Pass 5: write each group of nodes as a Python function.

Arrays reach a kernel flat, so element (i, j) is written a[i * width + j]. Sizes and most constants
are arguments. Equal layers, time steps and batches of any size then give the same text.
"""

import math
from collections.abc import Hashable, Set
from dataclasses import dataclass, field, replace

import numpy as np

from ..engine.dtypes import DType, bool_, uint8
from .fuse import Group
from .graph import Kind, Node, View

SHARED_LOOP = 1 << 16  # threads share a kernel that has at least this much work: elements × nodes
_LITERALS = {0, 1, -1, 2, 0.5, np.inf, -np.inf}  # the constants that are not arguments


@dataclass(frozen=True)
class Kernel:
    parameters: tuple[tuple[str, str], ...]  # names and types. "float32[]" is a flat array.
    body: str
    has_short_rows: bool = False  # whether some row is too short to fill a vector instruction

    def source(self, name: str) -> str:
        return f"def {name}({', '.join(name for name, _ in self.parameters)}):\n{self.body}\n"


@dataclass(frozen=True)
class Address:
    """An argument: the array that begins at element `offset` of a node."""

    node: Node
    offset: int = 0


Argument = Address | int | np.generic


@dataclass
class Launch:
    """A call of a kernel, in parts that different threads may run at the same time."""

    kernel: Kernel
    parts: list[list[Argument]]
    nodes: Group
    work: int = 0  # roughly, in elements that one vector instruction handles
    scratch: list[Node] = field(default_factory=list)  # memory that only this call needs


def stored_as(dtype: DType) -> DType:
    return uint8 if dtype == bool_ else dtype


def split_range(count: int, threads: int, step: int = 1) -> list[tuple[int, int]]:
    """Cut range(count) into at most `threads` ranges, at multiples of `step`."""
    size = math.ceil(count / (threads * step)) * step
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def write_loops(group: Group, needed_later: Set[Node], threads: int) -> Launch:
    """The kernel of a group. Only the nodes that are `needed_later` are written to memory."""
    writer = _Writer(group, needed_later)
    kernel, first = writer.kernel(), group[0]
    work = sum(
        node.rows * node.width * (8 if "exp" in node.formula or "tanh" in node.formula else 1)
        for node in group
    )
    if work < SHARED_LOOP or first.stores_at_offsets:
        threads = 1
    if writer.is_flat:
        ranges = split_range(first.rows * first.width, threads, step=16)
    else:
        ranges = split_range(first.rows, threads, step=max(node.span for node in group) or 1)
    launch = Launch(kernel, [], group, work)
    for start, stop in ranges:  # each part gets rows of its own for its temporary values
        own = {x: Node(Kind.EMPTY, x.shape[-1:], x.dtype) for x in writer.temporary}
        arguments = [
            Address(own[x.node]) if isinstance(x, Address) and x.node in own else x
            for x in writer.arguments
        ]
        launch.parts.append([start, stop, *arguments])
        launch.scratch += own.values()
    return launch


def _is_same_element(x: View) -> bool:
    """For a view that stays in its row: whether its element j is the node's element j."""
    return x.node.shape[-1] == 1 or (x.shape[-1] == x.node.shape[-1] and x.strides[-1] == 1)


@dataclass
class _Stage:
    """A part of a kernel: values that are computed once per row, then one loop along the row."""

    scalars: list[Node] = field(default_factory=list)
    loop: list[Node] = field(default_factory=list)


class _Writer:
    """Writes the text of one kernel. Its `i` counts the rows, and `j` the elements of a row."""

    def __init__(self, group: Group, needed_later: Set[Node]) -> None:
        self.group, self.needed_later = group, needed_later
        self.names = {node: f"v{i}" for i, node in enumerate(group)}
        self.parameters = [("start", "int64"), ("stop", "int64")]
        self.arguments: list[Argument] = []
        self.per_row: dict[str, str] = {}  # index formulas, and the variables that hold them
        self.known: dict[Hashable, str] = {}
        # If nothing depends on rows, one long loop over all the elements is the fastest.
        self.is_flat = all(self._is_flat(node) for node in group)
        self.stage_of: dict[Node, int] = {}
        self.stages = self._stages()
        reread = [x.node for node in group for x in node.args if self._is_reread(x, node)]
        self.temporary = [node for node in dict.fromkeys(reread) if node not in needed_later]

    def _is_flat(self, node: Node) -> bool:
        views = [*node.args, *([node.target] if node.target else [])]
        return (
            node.kind in (Kind.MAP, Kind.STORE)
            and not node.stores_at_offsets
            and node.width == self.group[0].width
            and all(x.is_contiguous or not any(x.strides) for x in views)
            and all(x.is_whole for x in node.args if x.node in self.names)
        )

    def _is_scalar(self, node: Node) -> bool:
        return self.is_flat or node.width == 1

    def _stages(self) -> list[_Stage]:
        """A node needs a new loop if it reads a whole row, as after a sum, or has another width."""
        stages: list[_Stage] = []
        for node in self.group:
            number = max((self.stage_of.get(x, 0) for x in node.after), default=0)
            for x in node.args:
                if x.node in self.names:
                    must_wait = x.node.kind is Kind.REDUCE_ROW or not _is_same_element(x)
                    number = max(number, self.stage_of[x.node] + must_wait)
            if not self._is_scalar(node):
                while number < len(stages) and any(
                    x.width != node.width for x in stages[number].loop
                ):
                    number += 1
            stages += [_Stage() for _ in range(len(stages), number + 1)]
            (stages[number].scalars if self._is_scalar(node) else stages[number].loop).append(node)
            self.stage_of[node] = number
        return stages

    def _is_reread(self, x: View, reader: Node) -> bool:
        """Whether x is computed in an earlier loop of this kernel, and so comes from memory."""
        is_wide = x.node in self.names and not self.is_flat and x.node.shape[-1] > 1
        return is_wide and self.stage_of[x.node] < self.stage_of[reader]

    def kernel(self) -> Kernel:
        lines = []
        for stage in self.stages:
            sums = [node for node in stage.loop if node.kind is Kind.REDUCE_ROW]
            row = [line for node in stage.scalars for line in self._compute(node)]
            row += [f"{self.names[node]} = {_start_value(node)}" for node in sums]
            if stage.loop:
                row.append(f"for j in range({self._width(stage.loop[0])}):")
                row += [f"    {line}" for node in stage.loop for line in self._compute(node)]
            row += [line for node in sums for line in self._save(node)]
            lines += [f"    {line}" for line in row]
        starts = [f"    {name} = {formula}" for formula, name in self.per_row.items()]
        lines = ["for i in range(start, stop):", *starts, *lines]
        body = "\n".join(f"    {line}" for line in lines)
        is_short = any(stage.loop[0].width < 16 for stage in self.stages if stage.loop)
        return Kernel(tuple(self.parameters), body, is_short)

    def _compute(self, node: Node) -> list[str]:
        name = self.names[node]
        if node.kind is Kind.GATHER:
            source, offsets = node.args
            element = self._element(source, node, self._read(offsets, node))
            return [f"{name} = {_loaded(element, node.dtype)}", *self._save(node)]
        values = [self._read(x, node) for x in node.args]
        if node.kind is Kind.MAP:
            return [f"{name} = {node.formula.format(*values)}", *self._save(node)]
        if node.kind is Kind.REDUCE_ROW:
            return [f"{name} = {node.formula.format(name, *values)}"]
        if node.kind is Kind.STORE:
            assert node.target is not None
            # A kernel's arrays must not overlap, so an input is read and written under one name.
            target = node.target if node.updates_input else replace(node.target, node=node)
            element = self._element(target, node, *values[1:])
            updated = node.formula.format(_loaded(element, node.dtype), values[0])
            return [_stored(element, updated, node.dtype)]
        # What is left is REDUCE_COLUMN, which combines row i into row i // span of the result.
        span = self._size("span", "span", node.span)
        start = self._once_per_row("at", f"i // {span} * {self._width(node)}")
        element = f"{self._array(node)}[{start} + j]"
        updated = node.formula.format(_loaded(element, node.dtype), values[0])
        if node.base is None:  # the first row of each block starts the result
            is_first = self._once_per_row("is_first", f"i % {span} == 0")
            updated = f"where({is_first}, {values[0]}, {updated})"
        return [_stored(element, updated, node.dtype)]

    def _save(self, node: Node) -> list[str]:
        if node not in self.needed_later and node not in self.temporary:
            return []
        index = "i" if self.is_flat or node.shape[-1] == 1 else f"{self._row(node)}j"
        return [_stored(f"{self._array(node)}[{index}]", self.names[node], node.dtype)]

    def _row(self, node: Node) -> str:
        return "" if node in self.temporary else f"i * {self._width(node)} + "

    def _read(self, x: View, reader: Node) -> str:
        if x.node.value is not None and x.node.size == 1:
            return self._constant(x.node.value.flat[0], x.node)
        if x.node not in self.names:
            return _loaded(self._element(x, reader), x.dtype)
        if not self._is_reread(x, reader):
            return self.names[x.node]
        start = [] if _is_same_element(x) else [self._size("first", x, x.offset)]
        index = self._row(x.node) + " + ".join(start + self._column(x))
        return _loaded(f"{self._array(x.node)}[{index}]", x.dtype)

    def _element(self, x: View, reader: Node, *offsets: str) -> str:
        """The text for element (i, j) of a view."""
        if self.is_flat:
            terms = ["i"] if x.is_contiguous and x.size > 1 else []
        else:
            terms = self._row_start(x, reader) + self._column(x)
        return f"{self._array(x.node, x.offset)}[{' + '.join([*terms, *offsets]) or 0}]"

    def _row_start(self, x: View, reader: Node) -> list[str]:
        axes = x.row_axes
        if len(axes) == 1 and axes[0][1] == 1:
            return ["i"]
        if len(axes) == 1 and axes[0][1] == reader.width:
            return [f"i * {self._width(reader)}"]
        terms, position = [], "i"
        for axis, (size, stride) in reversed(list(enumerate(axes))):
            sizes = tuple(size for size, _ in axes[axis:])
            count = self._size("size", sizes, size) if axis else ""
            if stride:
                step = self._size("stride", (x, axis), stride)
                terms.append(f"{position} % {count} * {step}" if axis else f"{position} * {step}")
            position = f"{position} // {count}"
        if len(axes) > 1 and terms:
            return [self._once_per_row("at", " + ".join(reversed(terms)))]
        return terms

    def _once_per_row(self, prefix: str, formula: str) -> str:
        """Name an index formula, to compute it once per row. It is too slow for the inner loop."""
        return self.per_row.setdefault(formula, f"{prefix}{len(self.per_row)}")

    def _column(self, x: View) -> list[str]:
        stride = x.strides[-1]
        if stride in (0, 1):
            return ["j"] if stride else []
        return [f"j * {self._size('stride', (x, -1), stride)}"]

    # Each of these returns the name of a parameter, and adds the parameter if it is new.

    def _parameter(self, prefix: str, key: Hashable, kind: str, argument: Argument) -> str:
        if (prefix, key) not in self.known:
            number = sum(name.rstrip("0123456789") == prefix for name, _ in self.parameters)
            self.known[prefix, key] = f"{prefix}{number}"
            self.parameters.append((f"{prefix}{number}", kind))
            self.arguments.append(argument)
        return self.known[prefix, key]

    def _size(self, prefix: str, key: Hashable, value: int) -> str:
        return self._parameter(prefix, key, "int64", value)

    def _width(self, node: Node) -> str:
        return self._size("width", node.width, node.width)

    def _array(self, node: Node, offset: int = 0) -> str:
        prefix = "row" if node in self.temporary else "out" if node in self.names else "x"
        kind = f"{stored_as(node.dtype)}[]"
        return self._parameter(prefix, (node, offset), kind, Address(node, offset))

    def _constant(self, value: np.generic, node: Node) -> str:
        if value.item() in _LITERALS:
            return _literal(value.item(), value.dtype)
        return self._parameter("c", node, str(value.dtype), value)


def _literal(value: float, dtype: DType) -> str:
    return f"{'bool_' if dtype == bool_ else dtype}({value})"


def _start_value(node: Node) -> str:
    """The identity element of a reduction: the number that does not change its result."""
    if "maximum" in node.formula or "minimum" in node.formula:
        low, high = -np.inf, np.inf
        if node.dtype.kind != "f":
            low, high = np.iinfo(node.dtype).min, np.iinfo(node.dtype).max
        return _literal(high if "minimum" in node.formula else low, node.dtype)
    return _literal(1 if "&" in node.formula else 0, node.dtype)  # `all` starts from True


def _loaded(element: str, dtype: DType) -> str:
    return f"({element} != 0)" if dtype == bool_ else element


def _stored(element: str, value: str, dtype: DType) -> str:
    return f"{element} = uint8({value})" if dtype == bool_ else f"{element} = {value}"
