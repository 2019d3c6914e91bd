"""Plots of training: losses, activations, gradients, updates and attention.

Each function returns a matplotlib Figure, and saves it if it is given a path. No plot hides a
value. A value that its axis cannot show, such as NaN, is marked in red at the edge.
"""

import csv
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..engine.tensor import Tensor
from ..nn import Module
from .figures import Figure, FigureGrid, PathName
from .layers import Layer, layers_of
from .names import all_weights
from .profiler import profile
from .trace import Trace, norm

MAX_LABELS = 40  # on one axis of an attention map; past that, only every n-th token gets one


def plot_losses(folder: PathName | Iterable[object], path: PathName | None = None) -> Figure:
    """Plot each step's loss and the running mean, from a list of losses or from a run folder.

    For a run folder, the plot also shows the loss on the dev set.

    A translator's training loss includes label smoothing and its dev loss does not, so the dev loss
    can be the lower one.
    """
    if isinstance(folder, str | os.PathLike):
        steps, losses, dev, is_measured = _read_metrics(Path(folder, "metrics.csv"))
    else:
        losses = np.array([_values(loss).squeeze() for loss in folder])
        if losses.ndim != 1 or not losses.size:
            raise ValueError(f"expected one loss for each step, but got shape {losses.shape}")
        steps, dev, is_measured = np.arange(1, len(losses) + 1), losses, np.zeros(len(losses))
    grid = FigureGrid(8, 3.5)
    axes, window = grid.axes[0, 0], min(max(len(steps) // 50, 1), 200)

    def mean(values: Array) -> Array:
        return np.convolve(values, np.full(window, 1 / window), "valid")

    if window > 1:
        grid.curve(axes, steps, losses, "-", color="C0", alpha=0.25, linewidth=0.8)
        (line,) = axes.plot(mean(steps), mean(losses), color="C0")
        grid.names[line] = f"training, mean of {window} steps"
    else:
        grid.curve(axes, steps, losses, color="C0", label="training")
    if (at := is_measured > 0).any():
        grid.curve(axes, steps[at], dev[at], "o-", color="C1", label="dev")
    axes.set(xlabel="step", ylabel="loss")
    return grid.finish(path)


def _read_metrics(file: Path) -> Array:
    """Return four rows: the steps, the training losses, the dev losses, and which have one."""
    if not file.is_file():
        raise FileNotFoundError(f"{file.parent} is not a run folder: there is no {file.name} in it")
    columns = "step", "loss", "dev_loss"
    try:
        # A run that is still training may have written only part of its last line.
        lines = file.read_text("utf-8-sig").split("\n")[:-1]
        rows = [
            [*(float(row[name] or "nan") for name in columns), bool(row["dev_loss"])]
            for row in csv.DictReader(lines)
        ]
    except (KeyError, ValueError) as error:
        raise ValueError(f"{file} needs numbers under {', '.join(columns)}: {error}") from error
    if not rows:
        raise ValueError(f"{file} has no steps yet")
    return np.transpose(rows)


def plot_gradients_by_layer(model: Module, path: PathName | None = None) -> Figure:
    """Plot the gradient norm of each module's own parameters. Call it after `backward()`."""
    layers: dict[str, list[float]] = {}
    for weight, name in all_weights(model).items():
        # "rnn.weight_hh_l1" belongs to "rnn_l1": a recurrent module holds several layers.
        parts = layers.setdefault(re.sub(r"\.[^.]*?(_l\d+(_reverse)?)?$", r"\1", name), [])
        parts += [] if weight.grad is None else [norm(_values(weight.grad))]
    if not any(layers.values()):
        raise ValueError("no parameter has a gradient: plot after backward(), before zero_grad()")
    norms = [norm(parts) for parts in layers.values()]
    grid = FigureGrid(5 + 0.07 * max(map(len, layers)), 1 + 0.22 * len(layers))
    axes = grid.axes[0, 0]
    axes.set(xscale="log", xlabel="gradient norm", ylabel="layer", ylim=(len(layers) - 0.5, -0.5))
    axes.plot([x if 0 < x < math.inf else math.nan for x in norms], range(len(norms)), "o")
    for row, (size, parts) in enumerate(zip(norms, layers.values())):
        if not 0 < size < math.inf:
            text, where = f"{size:g}" if parts else "no gradient", axes.get_yaxis_transform()
            axes.text(0.01, row, text, color="C3", va="center", transform=where)
    axes.set_xlim(_whole_decades(axes.xaxis))
    grid.ticks(axes.yaxis, list(layers))
    axes.grid(alpha=0.3)
    return grid.finish(path)


def _whole_decades(axis: Any) -> tuple[float, float]:
    """Return limits at powers of 10 for a log axis, and hide the crowded labels between them."""
    axis.set_tick_params(which="minor", label1On=False)
    low, high = np.log10(axis.get_view_interval())
    return 10 ** np.floor(low), 10 ** np.ceil(high)


def plot_gradients_by_time(
    gradients: Mapping[str, Any], path: PathName | None = None, *, batch_first: bool = False
) -> Figure:
    """Plot the norm of each named gradient at each time step.

    A gradient is (time, ...), or with `batch_first` (batch, time, ...), such as the `.grad` of a
    recurrent layer's input. It may also be a list with one gradient for each step.

    For hidden states, run a cell in a loop, call `retain_grad()` on each state, and pass the list
    of their `.grad`.
    """
    if not isinstance(gradients, Mapping) or not gradients:
        raise TypeError("expected a dict of gradients by name, such as {'RNN': x.grad}")
    norms = {}
    for name, steps in gradients.items():
        if steps is None or any(step is None for step in steps):
            raise ValueError(
                f"the gradient for {name!r} is None: call backward() first, and before it "
                "requires_grad_() on an input or retain_grad() on a state"
            )
        if batch_first and not isinstance(steps, Sequence):
            steps = _values(steps).swapaxes(0, 1)
        norms[str(name)] = [norm(_values(step)) for step in steps]
    return _on_a_log_scale(norms, 0, "time step", "gradient norm").finish(path)


def _on_a_log_scale(
    curves: dict[str, list[float]], start: int, xlabel: str, ylabel: str
) -> FigureGrid:
    grid = FigureGrid(6.5 + 0.08 * max(map(len, curves)), max(3.5, 1 + 0.2 * len(curves)))
    axes = grid.axes[0, 0]
    axes.set(yscale="log", xlabel=xlabel, ylabel=ylabel)
    for name, heights in curves.items():
        grid.curve(axes, range(start, start + len(heights)), heights, label=name)
    return grid


def plot_activations(
    loss: Tensor, path: PathName | None = None, *, by: str = "layer", layer: str = ""
) -> Figure:
    """Plot statistics of each layer's values. Call it before `backward()`.

    The panels show the histogram, the mean, the standard deviation, the fraction that is saturated
    or dead, and the norm of the gradient.

    By time, the histograms pool all steps. For `nn.RNN`, `nn.LSTM` and `nn.GRU`, the gradient is
    that of the layer's input at each step.

    Args:
        by: "layer", or "time" for a curve for each layer in a loop or around a scan.
        layer: keep only the layers with this in their name, such as "tanh" or "cells.2".
    """
    if by not in ("layer", "time"):
        raise ValueError(f'by must be "layer" or "time", but got {by!r}')
    every = layers_of(Trace(loss))
    layers = [x for x in every if layer in x.name and (by == "layer" or len(x.time_steps) > 1)]
    if not layers:
        known = ", ".join(x.name for x in every) or "none"
        raise ValueError(f"no layer to plot by {by} has {layer!r} in its name. There are: {known}")
    curves, columns = {"": layers}, layers
    if by == "time":
        curves = {x.name: [Layer("", [time_step]) for time_step in x.time_steps] for x in layers}
        times = range(max(map(len, curves.values())))
        columns = [Layer("", [m for x in layers for m in x.time_steps[t : t + 1]]) for t in times]
    width = 9 if by == "time" else max(6, 2 + 0.2 * len(layers))
    grid = FigureGrid(width, 8.5 + 0.15 * len(curves), 5)
    top, *panels = grid.axes[:, 0]
    _histograms(grid, top, [column.values for column in columns])
    titles = "mean", "standard\ndeviation", "saturated\nor dead", "gradient norm"
    for i, (axes, title) in enumerate(zip(panels, titles)):
        axes.sharex(top)
        axes.set(ylabel=title, yscale="log" if i % 2 else "linear")
        for name, points in curves.items():
            heights = [
                (x.mean, x.std, x.dead if x.saturated is None else x.saturated, x.gradient)[i]
                for x in points
            ]
            places = [at for at, height in enumerate(heights) if height is not None]
            # Use dots only, because a line would pass over the layers that cannot saturate or die.
            style = "o" if i == 2 and by == "layer" else ""
            grid.curve(axes, places, [heights[at] for at in places], style, name)
        if i % 2:
            axes.set_ylim(_whole_decades(axes.yaxis))
    panels[2].set_ylim(-0.05, 1.05)
    for axes in (top, *panels):
        axes.label_outer()
    if by == "time":
        panels[-1].set_xlabel("time step")
    else:
        grid.ticks(panels[-1].xaxis, [x.name for x in layers])
        grid.figure.set_figheight(7.5 + 0.08 * max(len(x.name) for x in layers))
    return grid.finish(path)


def _histograms(grid: FigureGrid, axes: Any, columns: list[Array]) -> None:
    """Draw a vertical, shaded histogram for each column. Their scales may differ greatly."""
    finite = [values[np.isfinite(values)] for values in columns]
    tops = [top for values in finite if (top := float(np.abs(values).max(initial=0)))] or [1.0]
    low, high = max(min(tops), max(tops) * 1e-60), max(tops) * 1.001
    edges = low * np.sinh(np.linspace(-1, 1, 42) * np.arcsinh(high / low))
    counts = np.array([np.histogram(values, edges)[0] for values in finite]).T
    shades = np.sqrt(counts / np.maximum(counts.max(0), 1))  # so that thin tails show
    axes.pcolormesh(np.arange(len(columns) + 1) - 0.5, edges, shades, cmap="Blues", vmin=0, vmax=1)
    if high > 10 * low:
        axes.set_yscale("asinh", linear_width=low)
        axes.yaxis.get_major_locator().set_params(numticks=5)
        near = low * np.sinh(np.arcsinh(high / low) / 4)  # a label below this would touch the 0
        axes.set_yticks([y for y in axes.get_yticks() if y == 0 or near < abs(y) < high])
    axes.set_ylabel("values")
    grid.mark(axes, range(len(columns)), [np.abs(values).max() for values in columns])


class Updates:
    """Records the size of each weight's update, relative to the weight, in your training loop.

    Make it before training, and call `record()` after each `optimizer.step()`. It also watches
    the weights that `parameters()` misses, as in a plain list of layers.

    Attributes:
        ratios: by each weight's name, a list of ‖new - old‖ / ‖old‖, and 0 if it did not move.
    """

    def __init__(self, model: Module) -> None:
        self._weights = {name: weight for weight, name in all_weights(model).items()}
        self._old = {name: _values(weight).copy() for name, weight in self._weights.items()}
        self.ratios: dict[str, list[float]] = {name: [] for name in self._weights}

    def record(self) -> None:
        """Record how much each weight has changed since the last call."""
        for name, weight in self._weights.items():
            old, self._old[name] = self._old[name], _values(weight).copy()
            with np.errstate(all="ignore"):
                change = norm(self._old[name] - old)
                self.ratios[name].append(change and float(np.divide(change, norm(old))))


def plot_updates(updates: Updates, path: PathName | None = None, *, layer: str = "") -> Figure:
    """Plot the ratio of update to weight at each step, for the weights with `layer` in the name."""
    ratios = {name: steps for name, steps in updates.ratios.items() if layer in name and steps}
    if not ratios:
        raise ValueError(f"no updates of a weight named {layer!r}: call record() after each step")
    return _on_a_log_scale(ratios, 1, "step", "update / weight").finish(path)


def plot_attention(
    maps: Any, queries: Sequence[object], keys: Sequence[object], path: PathName | None = None
) -> Figure:
    """Plot a panel for each head, with the query tokens on the left and the key tokens below.

    `maps` holds one sentence's weights, (heads, queries, keys), or one plain map. A dict of them
    gives a row each. A weight that is not between 0 and 1 is red.

    Past 40 tokens on an axis, only some get a label. A character that no installed font has is
    shown as its code, with a warning.
    """
    named = maps if isinstance(maps, Mapping) else {"": maps}
    rows = {name: _values(weights) for name, weights in named.items()}
    rows = {name: weights[None] if weights.ndim == 2 else weights for name, weights in rows.items()}
    shapes = [weights.shape for weights in rows.values()]
    if not shapes or any(shape[1:] != (len(queries), len(keys)) or 0 in shape for shape in shapes):
        raise ValueError(
            f"expected maps of shape (heads, {len(queries)} queries, {len(keys)} keys), but got "
            f"{shapes}: for a batch, pass one sentence's weights[i], without its padding"
        )
    heads = max(shape[0] for shape in shapes)
    width, height = (max(0.2 * min(len(side), MAX_LABELS), 1.3) for side in (keys, queries))
    left, below = (0.14 * max(len(str(token)) for token in side) for side in (queries, keys))
    grid = FigureGrid(
        heads * width + left + 1.2, len(rows) * (height + 0.3) + below + 0.3, len(rows), heads
    )
    for row, (name, weights) in enumerate(rows.items()):
        for head, axes in enumerate(grid.axes[row]):
            if head >= len(weights):
                axes.set_axis_off()
                continue
            image = axes.imshow(weights[head], "Blues", vmin=0, vmax=1, aspect="auto")
            image.set_cmap(image.cmap.with_extremes(bad="C3", under="C3", over="C3"))
            axes.set(xticks=[], yticks=[])
            odd = np.count_nonzero(~((weights[head] >= 0) & (weights[head] <= 1)))
            title = [f"head {head}"] * (heads > 1) + [f"{odd} not in [0, 1]"] * bool(odd)
            axes.set_title("\n".join(title), fontsize="medium")
            if head == 0:
                grid.write(axes.yaxis.label, name)
                grid.ticks(axes.yaxis, queries, math.ceil(len(queries) / MAX_LABELS))
            if all(shape[0] <= head for shape in shapes[row + 1 :]):  # the lowest in its column
                grid.ticks(axes.xaxis, keys, math.ceil(len(keys) / MAX_LABELS))
    grid.figure.colorbar(image, ax=grid.axes, label="weight", aspect=15 * len(rows), pad=0.02)
    return grid.finish(path)


def _values(x: object) -> Array:
    """Convert to float64, in which the square of a tiny gradient does not underflow to 0."""
    return np.asarray(x.numpy() if isinstance(x, Tensor) else x, np.float64)


def plot_memory(profiles: profile | Mapping[str, profile], path: PathName | None = None) -> Figure:
    """Plot the live memory after each op of a profile. A dict of profiles gives a panel to each."""
    named = profiles if isinstance(profiles, Mapping) else {"": profiles}
    if not named or not all(isinstance(one, profile) and one.timeline for one in named.values()):
        raise ValueError(
            "plot_memory: expected the p of `with tg.profile() as p:`, with at least one op in "
            f"the block, or a dict of those, but got a {type(profiles).__name__} without that"
        )
    grid = FigureGrid(8, 0.6 + 2.2 * len(named), rows=len(named))
    highest = max(1, *(one.peak_bytes for one in named.values()))
    unit, size = ("MB", 1e6) if highest >= 1e6 else ("kB", 1e3)
    longest = max(len(one.timeline) for one in named.values())
    for axes, (name, one) in zip(grid.axes[:, 0], named.items()):
        for phase, color in ("forward", "C0"), ("recompute", "C2"), ("backward", "C1"):
            heights = [sample.bytes / size * (sample.phase == phase) for sample in one.timeline]
            if any(heights):
                grid.marks[phase] = axes.stairs(heights, fill=True, color=color)
        axes.set(xlim=(0, longest), ylim=(0, 1.05 * highest / size), ylabel=f"live memory, {unit}")
        peak = f"peak {one.peak_bytes / size:.1f} {unit}"
        grid.write(axes.title, f"{name}: {peak}" if name else peak)
        axes.locator_params("x", integer=True)
    grid.axes[-1, 0].set(xlabel="ops, in the order in which they ran")
    return grid.finish(path)
