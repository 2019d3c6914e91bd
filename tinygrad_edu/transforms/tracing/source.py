"""The NumPy back end: it writes a trace as the source of a Python function, and runs that."""

import keyword
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import chain

import numpy as np

from ...engine.arrays import Array
from ...engine.higher_order import OpaqueBackward
from ...engine.indexing import Index, Put, Scatter, add_at, put_at
from ...engine.keys import ARRAY, Key
from .codegen import (
    UNARY,
    Memory,
    Template,
    description,
    is_scalar,
    kernel_of,
    literal,
    template_of,
)
from .liveness import plan_memory, reads_before_writes, updated_input
from .trace import NEAR, SMALL, Call, Executable, Trace, Variable, last_uses, op_key

SHORT = 30  # An expression of at most this many characters may be written into its only use.
LARGE = 2**17  # A constant of this many bytes is passed in as it is, since it may be broadcast.
OVERHEAD = 128  # An array takes about this many bytes besides its elements.


class Source(str):
    """A function in NumPy. After `exec(source, source.names)`, it takes `*source.inputs`.

    Attributes:
        names: what the text uses but does not define: fused ops, and large constants.
        inputs: the arrays of this call, the weights among them.
    """

    names: dict[str, object]
    inputs: list[Array]


def numpy_source(trace: Trace) -> Source:
    """The trace as the text of a function that returns a tuple."""
    return _Writer(trace).source


def numpy_backend(trace: Trace) -> Executable:
    """Run the text of `numpy_source`, and copy each result that has no memory of its own."""
    writer = _Writer(trace)
    scope = dict(writer.source.names)
    exec(writer.source, scope)
    function = scope[writer.function_name]
    assert callable(function)
    owned = writer.plan.owned_outputs
    scalars = [i for i, y in enumerate(trace.outputs) if not y.shape]
    # Only a run shows whether a fused op has returned a new array or one of its inputs.
    unknown = [i for i, y in enumerate(trace.outputs) if y.shape and i not in owned]
    constants = {id(_base(x)) for x in scope.values() if isinstance(x, np.ndarray)}

    def run(*inputs: Array) -> Sequence[Array]:
        results = list(function(*inputs))
        for i in scalars:
            results[i] = np.array(results[i])
        if unknown:
            taken = {id(_base(x)) for x in (*inputs, *[results[i] for i in owned])}
            for i in unknown:
                base = id(_base(results[i]))
                if base in taken or base in constants or not _fills_its_memory(results[i]):
                    results[i] = np.array(results[i])
                taken.add(base)
        return results

    return run if scalars or unknown else function


def _base(x: Array) -> Array:
    return x.base if isinstance(x.base, np.ndarray) else x


def _fills_its_memory(x: Array) -> bool:
    base, flags = _base(x), x.flags
    return flags.writeable and flags.forc and base.flags.owndata and base.size == x.size


def _templates(calls: Sequence[Call]) -> list[Template]:
    """The template of each call. An unrolled loop has many calls, but few different ones."""
    known: dict[Hashable, Template] = {}
    templates = []
    for call in calls:
        if isinstance(call.op, (Put, Scatter, OpaqueBackward)):  # quicker than making a key
            templates.append(template_of(call))
            continue
        key: list[object] = [op_key(call.op)]
        for x in call.inputs:
            key += (x.shape, x.dtype, x.constant is None) if x else (None,)
        if (template := known.get(signature := tuple(key))) is None:
            template = known[signature] = template_of(call)
        templates.append(template)
    return templates


class _Writer:
    """Names the values of a trace, and writes its calls as lines."""

    def __init__(self, trace: Trace) -> None:
        calls = reads_before_writes(trace.calls, trace.outputs)
        templates = _templates(calls)
        self.last = last_uses(calls, trace.outputs)
        self.plan = plan_memory(calls, [t.memory for t in templates], trace.outputs, self.last)
        self.writes = [i for i, call in enumerate(calls) if call in self.plan.in_place]
        uses = Counter(chain.from_iterable([call.inputs for call in calls]))
        self.used_once = {x for x, count in uses.items() if count == 1}.difference(trace.outputs)
        for call, views in self.plan.in_place.items():
            # These need names, since they are assigned to, or are read between two writes.
            named = call.inputs[:1] if type(call.op) is Put else call.inputs
            self.used_once.difference_update(views, named)

        self.names: dict[str, object] = {}
        self.header: list[str] = []
        self.body: list[str] = []
        self.taken = {"np", "put_at", "add_at"}
        self.counts: Counter[str] = Counter()
        self.globals: dict[Hashable, str] = {}  # the name of each kernel and each constant
        self.numbers: dict[Hashable, str] = {}
        self.texts: dict[Variable | None, str] = {None: "None"}
        # For an expression that waits for its use: its precedence, and the local values it reads.
        self.inlined: dict[Variable | None, tuple[int, list[Variable]]] = {}
        self.sizes: dict[Variable | None, int] = {}  # the bytes that each live local value holds
        self.dead: dict[str, None] = {}
        self.dead_bytes = 0

        parameters = [self.unique(x.name or "weight") for x in trace.inputs]
        self.texts.update(zip(trace.inputs, parameters))
        for position, (call, template) in enumerate(zip(calls, templates)):
            self.write(position, call, template)
        if self.body and self.body[-1].startswith("del "):  # returning frees these too
            self.body.pop()
        returned = ", ".join(map(self.text, trace.outputs)) + "," * (len(trace.outputs) == 1)
        self.function_name = self.unique(trace.name)
        head = f"def {self.function_name}({', '.join(parameters)}):"
        function = "\n    ".join([head, *self.body, f"return ({returned})"])
        parts = "import numpy as np", "\n".join(self.header), function
        self.source = Source("\n\n".join(filter(None, parts)))
        self.source.names = self.names

    def write(self, position: int, call: Call, template: Template) -> None:
        """Add the call's lines, or keep its expression for the line that uses it."""
        operands: list[str] = []
        reads: list[Variable] = []
        text, memory, precedence, least, takes_numbers = template
        for i, x in enumerate(call.inputs):
            if x and x in self.sizes:
                operands.append(self.texts[x])
                reads.append(x)
            elif x in self.inlined:
                own, its_reads = self.inlined.pop(x)
                operands.append(f"({self.texts[x]})" if text and own < least[i] else self.texts[x])
                reads += its_reads
            elif takes_numbers and x and is_scalar(x):
                number = self.number(x)
                operands.append(f"({number})" if least[i] > UNARY and number[0] == "-" else number)
            elif i == 0 and type(call.op) is Put and x and x.constant is not None:
                operands.append("")  # `update` builds this buffer
            elif i == 1 and type(call.op) is Put and x and is_scalar(x):
                operands.append(self.number(x))
            else:
                operands.append(self.text(x))

        size = 0
        if memory is Memory.VIEW:  # a view keeps all the memory of its base in use
            size = max([self.sizes[x] for x in reads], default=0)
        if text:
            text, y = text.format(*operands), call.outputs[0]
            is_view = memory is Memory.VIEW and call.inputs[0] in self.sizes
            is_short = len(text) <= SHORT and y in self.used_once
            if is_short and self.may_wait(position, self.last[y], reads, is_view):
                self.texts[y], self.inlined[y] = text, (precedence, reads)
                return
            self.assign(call, text, size)
        elif type(call.op) is Put or call in self.plan.in_place:
            self.update(call, operands)
        else:
            self.assign(call, self.kernel_call(call, operands), size)
        self.free(position, reads)

    def may_wait(self, position: int, use: int, reads: list[Variable], is_view: bool) -> bool:
        """Whether an expression can run at its use, with the same result and little more memory."""
        if self.writes:
            following = bisect_right(self.writes, position)
            if following < len(self.writes) and self.writes[following] < use:
                return False
        extended = [x for x in reads if self.last[x] < use]
        for x in extended:
            if not is_view and (use - position > NEAR or self.sizes[x] >= SMALL):
                return False
        for x in extended:
            self.last[x] = use
        return True

    def assign(self, call: Call, expression: str, base_size: int = 0) -> None:
        """Add a line that names the call's outputs."""
        prefix = "g" if call.in_backward or type(call.op) is OpaqueBackward else "v"
        targets, unused_bytes = [], 0
        for y in call.outputs:
            if y in self.last:
                self.texts[y] = name = self.numbered(prefix)
                self.sizes[y] = max(y.nbytes, base_size)
                targets.append(name)
            else:
                targets.append("_")
                unused_bytes += y.nbytes
        if targets.count("_") == len(targets):
            self.body.append(expression)
            return
        self.body.append(f"{', '.join(targets)} = {expression}")
        if unused_bytes >= SMALL:
            self.body.append("del _")

    def free(self, position: int, reads: list[Variable]) -> None:
        """Delete the values that no later line reads, once they take enough memory to matter."""
        for x in reads:
            if self.last[x] <= position and x in self.sizes:
                self.dead[self.texts[x]] = None
                self.dead_bytes += self.sizes.pop(x) + OVERHEAD
        if self.dead_bytes >= SMALL:
            self.body.append(f"del {', '.join(self.dead)}")
            self.dead, self.dead_bytes = {}, 0

    def update(self, call: Call, operands: list[str]) -> None:
        """Write a `Put` or a `Scatter` as assignments to the old array, or to a copy of it."""
        op, target, new = call.op, updated_input(call) or 0, call.outputs[0]
        old = call.inputs[target]
        assert old is not None
        if new not in self.last:
            return
        if call in self.plan.in_place:
            for view in self.plan.in_place[call]:
                self.body.append(f"{self.texts[view]} = {self.texts[view]}.copy()")
                self.sizes[view] = view.nbytes
            self.texts[new], self.sizes[new] = self.texts[old], self.sizes.pop(old)
        elif old.constant is not None:
            self.assign(call, literal(old.constant) or f"{self.text(old)}.copy()")
        else:
            self.assign(call, f"np.array({operands[0]}, order='C')")

        assert isinstance(op, (Put, Scatter))
        keys = op.keys if isinstance(op, Scatter) else [(), op.key]  # one for each leading input
        arrays = iter(operands[len(keys) :])
        for i, (key, values) in enumerate(zip(keys, call.inputs)):
            if i != target and values:
                indices = [next(arrays) for _ in range(key.count(ARRAY))]
                where = _subscript(key, indices, values)
                if indices:  # an array may name one place twice
                    name, function = ("put_at", put_at) if type(op) is Put else ("add_at", add_at)
                    self.names[name] = function
                    self.body.append(f"{name}({self.texts[new]}, np.s_[{where},], {operands[i]})")
                else:
                    sign = "=" if type(op) is Put else "+="
                    self.body.append(f"{self.texts[new]}[{where}] {sign} {operands[i]}")

    def kernel_call(self, call: Call, operands: list[str]) -> str:
        """The text that runs an op as a function."""
        op = call.op
        is_shared = op._is_pure and type(op) is not OpaqueBackward
        key = (op_key(op), len(call.outputs)) if is_shared else call
        if key not in self.globals:
            self.globals[key] = name = self.unique(op.name)
            self.names[name] = kernel_of(call)
            self.header.append(f"# {name}: {description(op)}")
        for i, x in enumerate(call.inputs):
            if x and not x.shape and x.constant is None:  # this may be a scalar, and not an array
                operands[i] = f"np.asarray({operands[i]})"
        return f"{self.globals[key]}({', '.join(operands)})"

    def number(self, x: Variable) -> str:
        """A 0-d constant as a Python number."""
        assert x.constant is not None
        key = x.dtype, x.constant.tobytes()
        if key not in self.numbers:
            self.numbers[key] = literal(x.constant[()])
        return self.numbers[key]

    def text(self, x: Variable | None) -> str:
        """The name of a value. A constant is defined above the function, when it is first used."""
        if x not in self.texts:
            assert x is not None and x.constant is not None
            written = literal(x.constant) if x.nbytes < LARGE else ""
            if (key := written or x) not in self.globals:
                self.globals[key] = name = self.numbered("c")
                if written:
                    self.header.append(f"{name} = {written}")
                else:
                    self.header.append(f"# {name}: {x.dtype} values of shape {x.shape}")
                    self.names[name] = x.constant
            self.texts[x] = self.globals[key]
        return self.texts[x]

    def numbered(self, prefix: str) -> str:
        self.counts[prefix] = count = self.counts[prefix] + 1
        return f"{prefix}{count}"

    def unique(self, wish: str) -> str:
        """A Python name that is like the given text, and is not yet in use."""
        wish = re.sub(r"\W+", "_", wish, flags=re.ASCII).strip("_")
        if not wish.isidentifier() or keyword.iskeyword(wish) or wish == "np":
            wish = f"w_{wish}".rstrip("_")
        if re.fullmatch(r"[cgv]\d+", wish):  # these are the names of constants and local values
            wish += "_"
        name = wish
        while name in self.taken:
            self.counts[f"{wish}_"] += 1
            name = f"{wish}_{self.counts[f'{wish}_'] + 1}"
        self.taken.add(name)
        return name


def _subscript(key: Key, indices: Sequence[str], values: Variable) -> str:
    """What stands between the brackets of an assignment."""
    text = Index(key).numpy_source(*[np.empty(0)] * (1 + len(indices))).format("", *indices)[1:-1]
    # NumPy assigns an array of shape (1,) to `x[0, ...]`, but not to `x[0]`.
    is_one_element = values.shape and values.nbytes == values.dtype.itemsize
    return f"{text}, ..." if is_one_element and len(key) > 1 and key[-1] is ... else text
