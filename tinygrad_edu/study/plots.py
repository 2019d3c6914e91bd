"""Pictures of training: losses, the size of gradients, and attention.

Each function returns a matplotlib Figure, and saves it if it is given a path.
"""

import csv
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.tensor import Tensor
from ..nn import Module
from ..ops.dtypes import Array
from .sheet import Figure, PathName, Sheet

MAX_LABELS = 40  # on one axis of an attention map; past that, only every n-th token gets one


def plot_losses(folder: PathName, path: PathName | None = None) -> Figure:
    """The training loss of each step in a run folder, its running mean, and the dev loss."""
    steps, losses, dev = _read_metrics(Path(folder, "metrics.csv"))
    sheet = Sheet(6, 3.5)
    axes, window = sheet.axes[0, 0], min(max(len(steps) // 50, 1), 200)

    def mean(values: Array) -> Array:
        return np.convolve(values, np.full(window, 1 / window), "valid")

    if window > 1:
        axes.plot(steps, losses, color="C0", alpha=0.25, linewidth=0.8)
    label = f"training, mean of {window} steps" if window > 1 else "training"
    axes.plot(mean(steps), mean(losses), "-" if len(steps) > 1 else ".", color="C0", label=label)
    if (measured := ~np.isnan(dev)).any():
        axes.plot(steps[measured], dev[measured], "o-", color="C1", markersize=4, label="dev")
    axes.set(xlabel="step", ylabel="loss")
    axes.grid(alpha=0.3)
    axes.legend(loc="upper right")
    return sheet.finish(path)


def _read_metrics(file: Path) -> Array:
    """The steps, the training losses, and the dev losses, which are NaN where not measured."""
    if not file.is_file():
        raise FileNotFoundError(f"{file.parent} is not a run folder: there is no {file.name} in it")
    columns = "step", "loss", "dev_loss"
    try:
        lines = file.read_text("utf-8-sig").split("\n")[:-1]  # a live run may be mid-line
        rows = [[float(row[name] or "nan") for name in columns] for row in csv.DictReader(lines)]
    except (KeyError, ValueError) as error:
        raise ValueError(f"{file} needs numbers under {', '.join(columns)}: {error}") from error
    if not rows:
        raise ValueError(f"{file} has no steps yet")
    return np.transpose(rows)


def plot_gradients_by_layer(model: Module, path: PathName | None = None) -> Figure:
    """After `backward()`: the norm of the gradient of each module's own parameters."""
    layers: dict[str, list[float]] = {}
    for name, parameter in model.named_parameters():
        if parameter.grad is not None:
            # "rnn.weight_hh_l1" belongs to "rnn_l1": a recurrent module holds several layers.
            layer = re.sub(r"\.[^.]*?(_l\d+(_reverse)?)?$", r"\1", name)
            layers.setdefault(layer, []).append(_norm(parameter.grad))
    if not layers:
        raise ValueError("no parameter has a gradient: plot after backward(), before zero_grad()")
    norms = [math.hypot(*parts) for parts in layers.values()]
    sheet = Sheet(5 + 0.07 * max(map(len, layers)), 1 + 0.22 * len(layers))
    axes = sheet.axes[0, 0]
    axes.set(xscale="log", xlabel="gradient norm", ylabel="layer", ylim=(len(layers) - 0.5, -0.5))
    axes.plot(_for_log_scale(norms), range(len(norms)), "o")
    for row, norm in enumerate(norms):
        if not 0 < norm < math.inf:
            where = axes.get_yaxis_transform()
            axes.text(0.01, row, f"{norm:g}", color="C3", va="center", transform=where)
    low, high = np.log10(axes.get_xlim())
    axes.set_xlim(10 ** np.floor(low), 10 ** np.ceil(high))  # whole decades: 3×10⁰ crowds 4×10⁰
    axes.tick_params(which="minor", labelbottom=False)
    sheet.ticks(axes.yaxis, list(layers))
    axes.grid(alpha=0.3)
    return sheet.finish(path)


def plot_gradients_by_time(
    gradients: Mapping[str, Any], path: PathName | None = None, *, batch_first: bool = False
) -> Figure:
    """One curve for each named gradient: its norm at each time step.

    A gradient is (time, ...), or with `batch_first` (batch, time, ...), such as the `.grad` of a
    recurrent layer's input. It may also be a list with one gradient for each step.
    """
    if not isinstance(gradients, Mapping) or not gradients:
        raise TypeError("expected a dict of gradients by name, such as {'RNN': x.grad}")
    sheet = Sheet(6, 3.5)
    axes = sheet.axes[0, 0]
    axes.set(yscale="log", xlabel="time step", ylabel="gradient norm")
    for name, steps in gradients.items():
        if steps is None or any(step is None for step in steps):
            raise ValueError(
                f"the gradient for {name!r} is None: call backward() first, and before it "
                "requires_grad_() on an input or retain_grad() on a state"
            )
        if batch_first and not isinstance(steps, Sequence):
            steps = _values(steps).swapaxes(0, 1)
        axes.plot(_for_log_scale([_norm(step) for step in steps]), ".-", markersize=4)
    legend = axes.legend(axes.lines, ["name"] * len(gradients))
    for text, name in zip(legend.get_texts(), gradients):
        sheet.write(text, name)
    axes.locator_params("x", integer=True)
    axes.grid(alpha=0.3)
    return sheet.finish(path)


def plot_attention(
    maps: Any, queries: Sequence[object], keys: Sequence[object], path: PathName | None = None
) -> Figure:
    """A panel for each head, with the queries' tokens down its side and the keys' below it.

    `maps` holds one sentence's weights, (heads, queries, keys). A dict of them gives a row each.
    """
    named = maps if isinstance(maps, Mapping) else {"": maps}
    rows = {name: _values(weights) for name, weights in named.items()}
    shapes = [weights.shape for weights in rows.values()]
    if not shapes or any(shape[1:] != (len(queries), len(keys)) or 0 in shape for shape in shapes):
        raise ValueError(
            f"expected maps of shape (heads, {len(queries)} queries, {len(keys)} keys), but got "
            f"{shapes}: of a batch, give one sentence's weights[i], without its padding"
        )
    heads = max(shape[0] for shape in shapes)
    width, height = (max(0.2 * min(len(side), MAX_LABELS), 1.3) for side in (keys, queries))
    left, below = (0.14 * max(len(str(token)) for token in side) for side in (queries, keys))
    sheet = Sheet(
        heads * width + left + 1.2, len(rows) * (height + 0.3) + below + 0.3, len(rows), heads
    )
    for row, (name, weights) in enumerate(rows.items()):
        for head, axes in enumerate(sheet.axes[row]):
            if head >= len(weights):
                axes.set_axis_off()
                continue
            image = axes.imshow(weights[head], "Blues", vmin=0, vmax=1, aspect="auto")
            axes.set(xticks=[], yticks=[])
            axes.set_title(f"head {head + 1}", fontsize="medium")
            if head == 0:
                sheet.write(axes.yaxis.label, name)
                sheet.ticks(axes.yaxis, queries, math.ceil(len(queries) / MAX_LABELS))
            if all(shape[0] <= head for shape in shapes[row + 1 :]):  # the lowest in its column
                sheet.ticks(axes.xaxis, keys, math.ceil(len(keys) / MAX_LABELS))
    sheet.figure.colorbar(image, ax=sheet.axes, label="weight", aspect=15 * len(rows), pad=0.02)
    return sheet.finish(path)


def _values(x: Any) -> Array:
    """In float64, where the square of a vanishing gradient is not yet 0."""
    return np.asarray(x.detach() if isinstance(x, Tensor) else x, np.float64)


def _norm(x: Any) -> float:
    return float(np.linalg.norm(_values(x).ravel()))


def _for_log_scale(norms: Sequence[float]) -> list[float]:
    """A log scale has no place for 0 or infinity, and NaN leaves a gap."""
    return [norm if 0 < norm < math.inf else math.nan for norm in norms]
