"""A traced program as NumPy source, without the work that is repeated or that nothing uses."""

import ast
import keyword
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..engine.copies import Cast, Clone, Detach
from ..engine.higher_order import OpaqueBackward
from ..engine.mode import mode
from ..engine.op import Op
from ..ops.arithmetic import Mul, Pow
from ..ops.masking import Require
from ..ops.random import Draw
from ..ops.shape import Expand
from .spelling import kernel_of, literal, spelled, values_in

SHORT = 30  # characters. A value that is used once, and is no longer, is written into its use
LARGE = 2**20  # bytes, from which a value is deleted after its last use


@dataclass(eq=False)
class Variable:
    """A parameter, a constant or the result of a statement."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    constant: Array | None = None

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclass
class Statement:
    """`targets = template.format(*inputs)`."""

    targets: list[Variable]
    template: str
    inputs: Sequence[Variable | None]
    kernel: str = ""  # the function that it calls, unless it is plain NumPy
    takes_numbers: bool = False  # whether a bare 2.0 gives the same as the typed constant
    has_effect: bool = False  # as a draw or a check has, which so stays even if nothing uses it


class Source(str):
    """A function in NumPy. After `exec(source, source.names)`, it takes `*source.inputs`.

    Attributes:
        names: what the text uses but does not define: fused ops, and large constants.
        inputs: the arrays of this call, the weights among them.
    """

    names: dict[str, Any]
    inputs: list[Array]


class Listing:
    """The statements so far."""

    def __init__(self) -> None:
        self.parameters: list[Variable] = []
        self.statements: list[Statement] = []
        self.kernels: dict[str, tuple[Any, str]] = {}  # each function, and what it stands for
        self.namesakes: Counter[str] = Counter()
        self.seen: dict[Any, Any] = {}  # what has been written already, by all that defines it

    def parameter(self, array: Array, name: str) -> Variable:
        """A new input."""
        self.parameters.append(Variable(name, array.shape, array.dtype))
        return self.parameters[-1]

    def constant(self, array: Array) -> Variable:
        """These values, as they are now."""
        if array.size and not any(array.strides):  # one number, broadcast
            array = np.broadcast_to(array.flat[0], array.shape)
            key = array.shape, array.dtype, array.flat[0].tobytes()
        else:
            array = array.copy()
            key = array.shape, array.dtype, array.tobytes()
        return self.seen.setdefault(key, Variable("c", array.shape, array.dtype, array))

    def call(self, op: Op, inputs: list[Any], arrays: list[Any], result: Any) -> list[Variable]:
        """The variables that hold an op's result: new ones, if none does already."""
        if isinstance(result, np.ndarray) and (same := _unchanged(op, inputs, result)):
            return [same]
        template, takes_numbers = spelled(op, inputs, arrays, result)
        kernel = ""
        if not template:
            kernel, template = self._kernel(op, inputs, result)
        key = template, *inputs
        if key not in self.seen or not op._is_pure:
            prefix = "g" if mode.in_backward or isinstance(op, OpaqueBackward) else "v"
            values = map(np.asarray, values_in(result))
            targets = [Variable(prefix, y.shape, y.dtype) for y in values]
            self.seen[key] = targets
            acts = isinstance(op, Draw | Require)
            statement = Statement(targets, template, inputs, kernel, takes_numbers, acts)
            self.statements.append(statement)
        return self.seen[key]

    def _kernel(self, op: Op, inputs: list[Any], result: Any) -> tuple[str, str]:
        function, meaning, arguments = kernel_of(op, inputs, result)
        identity = meaning if op._is_pure and "…" not in meaning else object()
        if identity not in self.seen:
            self.namesakes[op.name] += 1
            wish = f"{op.name}_{self.namesakes[op.name]}".removesuffix("_1")
            self.seen[identity] = name = _unique(wish, self.kernels)
            self.kernels[name] = function, meaning
        return self.seen[identity], f"{self.seen[identity]}({arguments})"

    def source(self, name: str, outputs: Sequence[Variable]) -> Source:
        """The function from the parameters to a tuple of these outputs."""
        needed, kept = set(outputs), []
        for statement in reversed(self.statements):
            if statement.has_effect or needed.intersection(statement.targets):
                kept.append(statement)
                needed.update(filter(None, statement.inputs))
        return _Writer(self, kept[::-1], outputs).function(name)


def _unchanged(op: Op, inputs: list[Any], result: Array) -> Variable | None:
    """The input that the result equals. A program never writes, so it needs no copies."""
    if type(op) in (Cast, Clone, Detach, Expand):
        same = inputs
    elif type(op) in (Mul, Pow):
        pairs = [inputs, inputs[::-1]] if type(op) is Mul else [inputs]
        same = [x for x, y in pairs if y.constant is not None and (y.constant == 1).all()]
    else:
        return None
    return next((x for x in same if (x.shape, x.dtype) == (result.shape, result.dtype)), None)


def _unique(wish: str, taken: Any) -> str:
    """A Python name that is like the wish."""
    wish = re.sub(r"\W+", "_", wish, flags=re.ASCII).strip("_")
    if not wish.isidentifier() or keyword.iskeyword(wish) or wish in ("np", "dict"):
        wish = f"w_{wish}".rstrip("_")
    if re.fullmatch(r"[cgv]\d+", wish):  # as the constants and the steps are called
        wish += "_"
    return next(
        name for i in range(1, len(taken) + 2) if (name := wish + f"_{i}" * (i > 1)) not in taken
    )


class _Writer:
    """Gives out names, and turns statements into lines."""

    def __init__(
        self, listing: Listing, kept: list[Statement], outputs: Sequence[Variable]
    ) -> None:
        self.statements, self.outputs = kept, outputs
        self.uses = Counter(x for statement in kept for x in statement.inputs) + Counter(outputs)
        self.counts: Counter[str] = Counter()
        self.texts: dict[Variable, str] = {}  # its name, or the expression that stands in for it
        self.reads: dict[Variable, list[Variable]] = {}  # the named values in that text
        kernels = {s.kernel: listing.kernels[s.kernel] for s in kept if s.kernel}
        self.names = {name: function for name, (function, _) in kernels.items()}
        self.header = [f"# {name}: {meaning}" for name, (_, meaning) in kernels.items()]
        self.taken = set(kernels)
        for x in listing.parameters:
            self.texts[x] = _unique(x.name or "weight", self.taken)
            self.taken.add(self.texts[x])
        self.parameters = [self.texts[x] for x in listing.parameters]

    def function(self, wish: str) -> Source:
        lines = list(filter(None, map(self.line, self.statements)))
        returned = ", ".join(self.text(y) for y in self.outputs) + "," * (len(self.outputs) == 1)
        dead, body = {x for y in self.outputs for x in self.reads.get(y, ())}, []
        for text, reads in reversed(lines):
            last = [x for x in dict.fromkeys(reads) if x not in dead]
            dead.update(last)
            if large := [self.texts[x] for x in last if x.bytes > LARGE]:
                body.append(f"del {', '.join(large)}")
            body.append(text)
        head = f"def {_unique(wish, self.taken)}({', '.join(self.parameters)}):"
        function = "\n    ".join([head, *reversed(body), f"return ({returned})"])
        parts = "import numpy as np", "\n".join(self.header), function
        source = Source("\n\n".join(filter(None, parts)))
        source.names = self.names
        return source

    def line(self, statement: Statement) -> tuple[str, list[Variable]] | None:
        """Its text and the named values that it reads, unless it goes into a later line."""
        operands = [f"({self.operand(x, statement)})" for x in statement.inputs]
        text = ast.unparse(ast.parse(statement.template.format(*operands)))
        reads = [y for x in statement.inputs if x for y in self.reads.get(x, ())]
        first = statement.targets[0]
        is_passing = self.uses[first] == 1 and first not in self.outputs and not statement.kernel
        if is_passing and len(text) <= SHORT:
            self.texts[first], self.reads[first] = text, reads
            return None
        for x in statement.targets:
            self.texts[x], self.reads[x] = self.numbered(x) if self.uses[x] else "_", [x]
        return f"{', '.join(self.texts[x] for x in statement.targets)} = {text}", reads

    def operand(self, x: Variable | None, statement: Statement) -> str:
        if x is None:
            return "None"
        if x.constant is not None and not x.shape and statement.takes_numbers:
            return literal(x.constant[()])
        # NumPy gives a scalar for a 0-d result, but `forward` expects arrays.
        is_scalar = statement.kernel and not x.shape and x.constant is None
        return f"np.asarray({self.text(x)})" if is_scalar else self.text(x)

    def text(self, x: Variable) -> str:
        if x not in self.texts:
            assert x.constant is not None
            self.texts[x] = name = self.numbered(x)
            if written := literal(x.constant):
                self.header.append(f"{name} = {written}")
            else:
                self.header.append(f"# {name}: {x.dtype} values of shape {x.shape}")
                self.names[name] = x.constant
        return self.texts[x]

    def numbered(self, x: Variable) -> str:
        self.counts[x.name] += 1
        return f"{x.name}{self.counts[x.name]}"
