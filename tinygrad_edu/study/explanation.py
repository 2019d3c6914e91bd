"""`explain` and `diagnose`: a backward pass, a forward pass or forward mode, as text."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..engine.indexing import Index, scattered
from ..engine.tensor import Tensor
from ..engine.traits import IndexedGrad
from ..nn import Module
from ..ops.masking import Predicate
from .faults import findings_of
from .findings import Finding
from .folding import LIMIT
from .formulas import backward_code, formula_lines
from .forward import ForwardTrace, Tokens
from .layers import Layer, layers_of
from .names import printable
from .notation import (
    SMALL,
    call,
    format_array,
    format_briefly,
    format_by_token,
    input_label,
    label,
    number,
    subscript,
    with_prefix,
)
from .sections import WIDTH, Explanation, Row, Section, as_explanation
from .steps import Step, Use, Value
from .tangents import TangentTrace
from .trace import Steps, Trace

LARGE = 30  # a graph with more ops than this gets a summary even if it has no fault


def explain(
    loss: Tensor | Callable[..., object],
    primals: Any = None,
    tangents: Any = None,
    *more_inputs: object,
    tokens: Tokens | None = None,
    names: Mapping[str, Tensor | Module] | None = None,
    limit: int = LIMIT,
    module: str | None = None,
    steps: range | None = None,
) -> Explanation:
    """Explain how the gradient of `loss` is computed, op by op. Print the result to read it.

    It runs a real backward pass, hooks included, but leaves `.grad` and the graph as they were.
    It starts with the summary of `diagnose` if the graph is large or has a fault.
    `explain(model, *inputs)` calls a module or a function, and shows that forward pass.
    Given a function and two tuples, `primals` and `tangents`, it shows the forward mode of `jvp`.

    `loss` must have one element. Values that `checkpoint` has freed are recomputed, and stay in
    memory until `backward()`. A forward pass and forward mode keep every value in memory.

    An op's formula is the first two paragraphs of its docstring. Your own op shows the code of its
    `backward` if it has no docstring. Start the formula as in `y = …` and use the names of
    `forward`'s arguments, and the text says which tensor each letter stands for. A tensor of more
    than 16 elements shows only its shape and norm.

    To fit `limit`, the innermost modules are folded first. If no folding fits, or one step would
    hide three quarters of the ops, only the first steps of the backward pass are shown.

    In a forward pass, attention and recurrent layers run as their formulas, and most reshaping has
    no step of its own. `x#2` is the second value that was called `x`. For keyword arguments, pass a
    function such as `lambda x: model(x, mask=mask)`. The labels of `tokens` go on the input's last
    axis of that length, but the feature axis of floats is tried last. They are lost in your own
    ops, inside `vmap`, and where a reshape mixes them with another axis. A table shows index 0 of
    the other axes, and at most 12 tokens and 6 features.

    Forward mode does not show the tangents of a `jvp` inside the function. `stepper` and `draw` do
    not show forward mode.

    Args:
        tokens: labels for the positions of a model's first input, or a dict of them by input.
        names: such as `{"h": h}`. Other tensors are named after their module or their variable.
        limit: the most steps to show. A larger graph is folded by module or cut, with a note.
        module: show only the ops that ran in this module, such as "layers.2".
        steps: show only the steps with these numbers, such as `range(100, 110)`.
    """
    options = names, limit, module, steps
    inputs = [primals, tangents, *more_inputs]
    while inputs and inputs[-1] is None and not more_inputs:  # these two were left out
        inputs.pop()
    if not callable(loss):
        if inputs or tokens is not None:
            raise TypeError(
                "inputs, tokens and tangents go with a function or a module, and not with a loss: "
                "write explain(model, x) or explain(f, (x,), (v,))"
            )
        return explain_trace(Trace(loss, *options))
    is_forward_mode = len(inputs) == 2 and all(isinstance(x, tuple) for x in inputs)
    if is_forward_mode or not (inputs or isinstance(loss, Module)):  # jvp says what is missing
        return as_explanation(
            _forward_mode_sections(TangentTrace(loss, primals, tangents, *options))
        )
    return as_explanation(_forward_pass_sections(ForwardTrace(loss, inputs, tokens, *options)))


def diagnose(loss: Tensor, *, names: Mapping[str, Tensor | Module] | None = None) -> Explanation:
    """Report the likely reasons why a model does not learn, and a table of its layers.

    The result's `faults` holds a `(kind, text)` for each finding, and is empty if there is none.

    A finding that another fault causes has the kind "effect", and is not in `faults`. For example,
    dead units stop a gradient, and a layer that is too large causes saturation. With under 8
    examples or 16 units, a ReLU counts as dead only if all its units are 0.

    A layer is an op that applies a weight, or a tanh, sigmoid, ReLU, GELU or softplus after one.
    Gradients are compared only along a chain of layers, which follows the path with the most
    gradient. So parallel branches are never compared. A branch that is multiplied by 0.01 or less
    before it joins a sum, as in LayerScale, is meant to be small, and is a chain of its own.

    A layer has time steps if it runs again with the same weight, and a state joins those runs. It
    also has them if a scan runs along an axis of its input or output, which needs at least four
    positions. A scan is a `cumsum`, a parallel scan, or a recurrent loop that reads `x[:, t]`.
    Attention and convolutions are not scans. Time steps count from 0, and a module's calls from 1.

    Only the graph of this loss is searched, so these faults are missed:

    - A fault of the training loop, a frozen weight, or a fault before the first weight that trains.
    - A separate module that is entirely cut off, unless you pass it as in `names={"encoder": m}`.
    - A state that is detached at every time step, when the loss reads only the last step.
    - A detached value that was made inside a `checkpoint`.

    To learn why a module is "unused", put a forward hook on it. If the hook never runs, the module
    is never called. If its output requires no gradient, it ran under `no_grad`. Otherwise, search
    the code after it for `detach()`, `.data`, `.numpy()` or `tg.tensor(…)`.
    """
    trace = Trace(loss, names)
    layers = layers_of(trace)
    findings = findings_of(trace, layers)
    text = as_explanation([_summary(trace, findings), *_table(layers)])
    text.faults = [finding for finding in findings if finding.is_fault]
    return text


def explain_trace(trace: Trace) -> Explanation:
    """Explain the forward pass briefly, then each step of the backward pass, then the totals."""
    calls = {call(step): format_briefly(step.outputs[0].array) for step in reversed(trace.steps)}
    width = max((len(text) for text in calls if len(text) < WIDTH // 2), default=0)
    forward = [Row("", f"{text:{width}}  → {made}", "value") for text, made in calls.items()]
    sections = [*summary(trace), *_notes(trace), Section("Forward", forward)]
    sections.append(Section("Backward", [Row("", introduction(trace))]))
    return as_explanation(
        [*sections, *(backward_step(trace, s) for s in trace.steps), totals(trace)]
    )


def _notes(trace: Steps) -> list[Section]:
    return [Section("Note", _rows("", trace.notes, "prose"))] if trace.notes else []


def _forward_pass_sections(trace: ForwardTrace) -> list[Section]:
    """Explain each step of a forward pass. An input's values stand at the step that made it."""
    sections = [*_notes(trace), Section("Forward pass", forward_introduction(trace))]
    for step in reversed(trace.steps):
        rows = _what_ran(trace, step) + _result_rows(step)
        sections.append(Section(_title(trace, step), rows))
    return [*sections, forward_result(trace)]


def forward_introduction(trace: ForwardTrace) -> list[Row]:
    """Say how to read a forward pass, and list the tensors that it was given."""
    text = "The steps are in the order in which they ran. Each value has the name of its variable"
    text += " in the source, and x#2 is the second value that was called x."
    if trace.hidden_ops:
        text += f" The ops that only reshape or copy a value ({trace.hidden_ops:,} here) have no"
        text += " step of their own. kᵀ is k with its last two axes swapped."
    made = {value for step in trace.steps for value in step.outputs}
    used = (use.value for step in reversed(trace.steps) for use in step.inputs)
    weights = {name for name, _ in trace.names.weights}
    given = [x for x in dict.fromkeys(used) if x not in made and x.name not in {"", *weights}]
    return [Row("", text), *token_rows("given", sorted(given, key=lambda x: not x.is_named))]


def forward_result(trace: ForwardTrace) -> Section:
    """Describe what the call returned."""
    return Section("Result: what the call returns", token_rows("value", trace.ends))


def token_rows(margin: str, values: list[Value]) -> list[Row]:
    """Return a row for each value, as a table if it has tokens."""
    return [_token_row("" if i else margin, label(x), x) for i, x in enumerate(values)]


def _token_row(margin: str, name: str, x: Value | Use) -> Row:
    """Write `name = values`. A table of tokens is wide, so it starts below the name."""
    text = format_by_token(x.array, x.token_axes)
    text = f"{name}: {text}" if text.startswith("shape") else with_prefix(f"{name} = ", text)
    return Row(margin, text, "value", x.array)


def _result_rows(step: Step) -> list[Row]:
    rows = token_rows("result", step.outputs)
    if step.shape_before is not None:
        rows.append(Row("", f"The op gave the shape {step.shape_before}, and this is it reshaped."))
    return rows


def _forward_mode_sections(trace: TangentTrace) -> list[Section]:
    """Explain a pass in forward mode: each op with the tangents of its inputs and outputs."""

    def tangents(margin: str, values: list[Value]) -> list[Row]:
        texts = [
            with_prefix(f"∂{x.name}/∂ε = ", format_array(trace.tangents[x.node]))
            if x.node in trace.tangents
            else f"{x.name} has no tangent: it counts as a constant"
            for x in dict.fromkeys(values)
        ]
        return _rows(margin, texts, "gradient")

    method = (
        "Move each input by ε times its tangent. The tangent ∂t/∂ε of a tensor t says how fast t "
        "then changes. The pass visits the ops from first to last. Each op multiplies the tangent "
        "of each input by its own derivative (the chain rule), and adds up the products. This is "
        "a Jacobian-vector product (JVP), and it gives the tangent of the op's result."
    )
    sections = [*_notes(trace), Section("Forward mode", [Row("", method)])]
    for step in reversed(trace.steps):
        with_tangents = [use.value for use in step.inputs if use.value.node in trace.tangents]
        rows = tangents("tangents", with_tangents) + tangents("JVP", step.outputs)
        sections.append(Section(_title(trace, step), forward_step(trace, step).rows + rows))
    rows = value_rows("value", {end.name: end.array for end in trace.ends})
    return [*sections, Section("Result: what jvp returns", rows + tangents("tangent", trace.ends))]


def summary(trace: Trace) -> list[Section]:
    """Return the summary of `diagnose` if the whole graph is shown, and is large or faulty."""
    findings = findings_of(trace, layers_of(trace)) if trace.is_whole else []
    is_large = trace.is_whole and len(trace.numbers) > LARGE
    return [_summary(trace, findings)] if is_large or any(x.is_fault for x in findings) else []


def _summary(trace: Trace, findings: list[Finding]) -> Section:
    count = sum(finding.is_fault for finding in findings)
    found = {0: "no fault", 1: "1 likely fault"}.get(count, f"{count} likely faults")
    loss = f"{trace.loss.name} = {format_array(trace.loss.array)}"
    rows = [Row(*finding) for finding in findings]
    if any(" at step " in finding.text for finding in findings):
        rows.append(Row("steps", "Steps are numbered from the loss, so a higher step ran earlier."))
    ops = "1 op" if len(trace.numbers) == 1 else f"{len(trace.numbers):,} ops"
    return Section(f"Summary: {found} found in {ops}, with {loss}", rows)


def _table(layers: list[Layer]) -> list[Section]:
    lines = [f"{'mean':>9}{'std':>10}{'saturated':>10}{'dead':>6}{'gradient':>10}  layer"]
    for layer in layers:
        saturated, dead = ("" if x is None else f"{x:.0%}" for x in (layer.saturated, layer.dead))
        unit = "time steps" if layer.is_over_time else "runs"
        times = f", {len(layer.time_steps)} {unit}" if len(layer.time_steps) > 1 else ""
        lines.append(
            f"{layer.mean:9.2g}{layer.std:10.2g}{saturated:>10}{dead:>6}"
            f"{layer.gradient:10.2g}  {layer.name}{times}"
        )
    return [Section("Layers, first to last", [Row("", "\n".join(lines), "code")])] if layers else []


def introduction(trace: Trace) -> str:
    """Describe backpropagation in a few sentences."""
    top = trace.loss.name
    return (
        f"The gradient ∂{top}/∂t says how fast {top} changes when a tensor t does. The pass starts "
        f"from ∂{top}/∂{top} = 1 and visits the ops from last to first, so that each gradient is "
        "complete before it is used. Each op multiplies the gradient of its result by its own "
        "derivative (the chain rule). This is a vector-Jacobian product (VJP), and it gives the "
        "op's contribution to the gradient of each input."
    )


def forward_step(trace: Steps, step: Step) -> Section:
    """Describe where the op ran, its formula, its inputs and its result."""
    read = {input_label(use): use for use in step.inputs if use.value.name}
    inputs = [_token_row("" if i else "inputs", *item) for i, item in enumerate(read.items())]
    more = [Row("", f"and {step.hidden_inputs:,} more")] if step.hidden_inputs else []
    rows = _what_ran(trace, step) + inputs + more + _result_rows(step)
    return Section(call(step), rows)


def _what_ran(trace: Steps, step: Step) -> list[Row]:
    if step.is_folded:
        counts = Counter(node.name for node in step.nodes).most_common()
        return [Row("folded", printable(", ".join(f"{count:,} {op}" for op, count in counts)))]
    op = step.node.op._original
    rows = [Row("code", "  ".join(trace.source_line(step.node)).strip(), "code")]
    rows += [Row("module", module, "code") for module in step.modules[-1:] if module]
    if isinstance(trace, ForwardTrace):
        is_plain = op.symbol or isinstance(op, Index | Predicate)  # the title says it all
        lines = [] if is_plain else formula_lines(step, op, derivative=False)
        return rows + _rows("formula", lines, "prose")
    formula = _rows("formula", formula_lines(step, op), "prose")
    rows += formula or [Row("backward", backward_code(op), "code")]
    if op.reference:
        rows.append(Row("fused", "Compute the loss inside tg.unfused() to see its primitive ops."))
    return rows


def value_rows(margin: str, arrays: Mapping[str, Any]) -> list[Row]:
    """Return a row for each named array."""
    rows = [_array_row(f"{name} = ", x, "value") for name, x in arrays.items()]
    return [row._replace(margin="" if i else margin) for i, row in enumerate(rows)]


def _array_row(left: str, array: object, kind: str = "gradient", right: str = "") -> Row:
    return Row("", with_prefix(left, format_array(array)) + right, kind, array)


def backward_step(trace: Trace, step: Step) -> Section:
    """Describe the op, the gradient of its result, and its contribution to each input."""
    rows = forward_step(trace, step).rows
    for value in step.outputs:
        rows += gradient_rows(trace, value, "gradient")
    contribution_rows = [
        row
        for use in step.inputs
        if use.contribution is not None
        for row in _contribution_rows(trace, use)
    ]
    rows += [row._replace(margin="" if i else "VJP") for i, row in enumerate(contribution_rows)]
    return Section(_title(trace, step), rows)


def _title(trace: Steps, step: Step) -> str:
    first, last = sorted([step.number, trace.numbers[step.nodes[-1]]])
    return (f"Steps {first} to {last}" if step.is_folded else f"Step {first}") + f": {call(step)}"


def totals(trace: Trace) -> Section:
    """Describe the final gradient of each leaf."""
    rows = []
    for leaf in trace.leaves:
        rows += gradient_rows(trace, leaf, "total")
        tensor = leaf.node.tensor() if leaf.node else None
        if tensor is not None and tensor.grad is not None and tensor.grad._array.any():
            rows.append(Row("", f"{leaf.name}.grad is not zero, so this will be added to it."))
    return Section("Totals: what backward() adds to each leaf's .grad", rows)


def gradient_rows(trace: Trace, value: Value, margin: str) -> list[Row]:
    """Describe a value's gradient, and the contributions that add up to it."""
    left = f"∂{trace.loss.name}/∂{value.name} = "
    if value.grad is None:
        return [Row(margin, f"{left}0, since nothing used it", "gradient")]
    text = with_prefix(left, format_array(value.grad))
    if value.use_count == len(value.uses) == 1:
        text += f"  from step {value.uses[0].step.number}"
    rows = [Row(margin, text, "gradient", value.grad)]
    if value.use_count > 1:
        times = "twice" if value.use_count == 2 else f"{value.use_count:,} times"
        text = f"{value.name} was used {times}, so its gradient is a sum of contributions"
        rows.append(Row("", text + (":" if value.uses else ", from steps that are not shown.")))
        rows += [Row("", value.name, "chart")] * (value.use_count > 2)
        for use in value.uses:
            sign = " " if use is value.uses[0] else "+"
            rows.append(_contribution_row(f"{sign} from step {use.step.number}: ", use))
        if value.uses and (more := value.use_count - len(value.uses)):
            rows.append(Row("", f"+ {more:,} not shown", "gradient"))
    if value.node and value.node.hooks:
        rows.append(Row("", f"This is the gradient after your hook on {value.name}."))
    return rows


def _contribution_rows(trace: Trace, use: Use) -> list[Row]:
    """Describe the contribution to one input's gradient, and how it was computed."""
    name, out = use.value.name, use.step.outputs[0]
    left = f"to {name}: "
    if isinstance(use.contribution, IndexedGrad):
        return [_contribution_row(left, use)]
    wide, shape = np.shape(use.returned), use.contribution.shape
    if math.prod(wide) != math.prod(shape):
        padded = (1,) * (len(wide) - len(shape)) + shape
        axes = [str(axis) for axis, size in enumerate(wide) if size != padded[axis]]
        over = f"axis {axes[0]}" if len(axes) == 1 else f"axes {', '.join(axes)}"
        was = f"shape {shape}" if shape else "one number"
        why = f"{name} was broadcast from {was} to {wide}, so the engine sums over {over}:"
        return [
            _array_row(left, use.returned),
            Row("", why),
            _contribution_row(left, use),
        ]
    if len(use.step.outputs) == 1 and np.ndim(out.grad) == len(shape) == 0:
        # For scalars the chain rule is a single product, so we write it out.
        derivative = float(use.contribution) / float(out.grad) if out.grad else math.nan
        if math.isfinite(derivative):
            # In x * x, ∂out/∂x would mean both uses together, so we leave the symbols out.
            if sum(other.value is use.value for other in use.step.inputs) == 1:
                left += f"∂{trace.loss.name}/∂{out.name} × ∂{out.name}/∂{name} = "
            left += f"{number(out.grad)} × {number(derivative)} = "
    return [_contribution_row(left, use)]


def _contribution_row(left: str, use: Use) -> Row:
    if not isinstance(use.contribution, IndexedGrad):
        return _array_row(left, use.contribution)
    key, values = use.contribution
    if math.prod(use.array.shape) > SMALL:
        return _array_row(left, values, right=f" at {subscript(key)}, and 0 elsewhere")
    return _array_row(left, scattered(use.array.shape, [use.contribution]))


def _rows(margin: str, texts: list[str], kind: str) -> list[Row]:
    return [Row("" if i else margin, text, kind) for i, text in enumerate(texts)]
