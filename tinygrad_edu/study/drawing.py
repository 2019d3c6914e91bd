"""Draws the computation graph with Graphviz."""

import html
import shutil
import subprocess
import textwrap
import warnings
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from ..engine.tensor import Tensor
from ..nn import Module
from .boxes import Arrow, Box, boxes_and_arrows
from .folding import LIMIT
from .notation import format_briefly, label
from .trace import Trace

_FORMATS = (".svg", ".png", ".pdf", ".dot")
_MAX_BENDS = 600  # the most times that arrows may cross a row of boxes
_STYLES = {
    "module": 'labeljust=l style="rounded,filled" color="#b9c6dc" fillcolor="#4a7bd012"',
    "op": 'style="rounded,filled"',
    "folded": 'style="rounded,filled" peripheries=2',
    "leaf": 'style=filled color="#23874b" penwidth=2',
    "constant": "style=dashed",
    "cut": 'style="rounded,dotted,filled"',
}
_HEADER = """digraph {
graph [fontname=Helvetica fontsize=11 ranksep=0.3 nodesep=0.25 labelloc=t nslimit=5 mclimit=0.5]
node [shape=box fontname=Helvetica fontsize=11 color="#7b8494" height=0.3 margin="0.1,0.05"]
edge [color="#7b8494" arrowsize=0.7]"""


def draw(
    loss: Tensor,
    path: str | PathLike[str] | None = None,
    *,
    names: Mapping[str, Tensor | Module] | None = None,
    limit: int = LIMIT,
    module: str | None = None,
    steps: range | None = None,
) -> "Drawing":
    """Draw the graph of `loss`, grouped by module and shaded by the size of each gradient.

    `path` may end in .svg, .png, .pdf or .dot. Without Graphviz's `dot` program, the DOT text is
    written to a .dot file instead, with a warning. The other arguments are those of `explain`.
    """
    if path is not None and Path(path).suffix.lower() not in _FORMATS:
        raise ValueError(f"draw: expected a path ending in {', '.join(_FORMATS)}, but got {path}")
    drawing = draw_trace(Trace(loss, names, limit, module, steps))
    if path is not None:
        drawing._save(Path(path))
    return drawing


class Drawing(str):
    """DOT text, which a notebook shows as a picture if `dot` is installed."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_svg_(self) -> str | None:
        return self._render("svg").decode() if shutil.which("dot") else None

    def _render(self, format: str) -> bytes:
        done = subprocess.run(["dot", f"-T{format}"], input=self.encode(), capture_output=True)
        if done.returncode:
            raise RuntimeError(f"draw: dot failed: {done.stderr.decode(errors='replace')}")
        return done.stdout

    def _save(self, path: Path) -> None:
        format = path.suffix[1:].lower()
        if format != "dot" and not shutil.which("dot"):
            format, path = "dot", path.with_name(f"{path.name}.dot")
            message = f"draw: install Graphviz for a picture. The DOT text is in {path}"
            warnings.warn(message, stacklevel=3)
        path.write_bytes(self.encode() if format == "dot" else self._render(format))


def draw_trace(trace: Trace) -> Drawing:
    """Write the DOT text: a Graphviz node for each box, inside a cluster for each module."""
    boxes, arrows = boxes_and_arrows(trace)
    too_long, notes = _too_long(boxes, arrows), trace.notes
    if too_long:
        notes = [*notes, "A name without a box replaces a long arrow from that tensor."]
    lines = [_HEADER]
    if notes:
        wrapped = [_escaped(line) for note in notes for line in textwrap.wrap(note, 70)]
        lines.append(f"label=<{'<br/>'.join(wrapped)}>")

    clusters: dict[tuple[str, ...], int] = {}

    def add(node: str, modules: tuple[str, ...]) -> None:
        # Graphviz merges clusters that have the same name.
        for depth in range(len(modules), 0, -1):
            number = clusters.setdefault(modules[:depth], len(clusters))
            title = _escaped(modules[depth - 1])
            node = f"subgraph cluster{number} {{label=<{title}> {_STYLES['module']} {node}}}"
        lines.append(node)

    for i, box in enumerate(boxes):
        add(f"n{i} [label=<{_label(box)}> {_STYLES[box.kind]} {_fill(box.heat)}]", box.modules)
    for i, (start, end, use) in enumerate(arrows):
        if i in too_long:
            add(f"s{i} [label=<{_escaped(label(use.value))}> shape=plain]", boxes[end].modules)
            lines.append(f"s{i} -> n{end}")
        else:  # the higher weight keeps the arrows between ops short
            lines.append(f"n{start} -> n{end} [weight={3 if boxes[start].step else 1}]")
    return Drawing("\n".join([*lines, "}\n"]))


def _too_long(boxes: list[Box], arrows: list[Arrow]) -> set[int]:
    """Return the indices of the long arrows if `dot` would need minutes to lay them all out."""
    heights = [0] * len(boxes)  # how many rows each box is above the result
    for start, end, _ in reversed(arrows):
        heights[start] = max(heights[start], heights[end] + 1)
    passed = [heights[start] - heights[end] - 1 for start, end, _ in arrows]
    return {i for i, rows in enumerate(passed) if rows > 2} if sum(passed) > _MAX_BENDS else set()


def _fill(heat: float | None) -> str:
    """Return a colour from white (small gradient) to orange. Grey is 0, and red is inf or NaN."""
    if heat is None or heat > 1:
        return 'fillcolor="#e4e7ec"' if heat is None else 'fillcolor="#ffc9d2" color="#c4122f"'
    return f'fillcolor="0.09 {0.36 * heat:.3f} 1"'  # hue, saturation and brightness


def _label(box: Box) -> str:
    lines = [f"<b>{_escaped(box.title)}</b>"] if box.title.strip() else []
    if box.step and box.time:
        lines.append(f'<font color="#4f5867">time step {box.time[0]}</font>')
    for value in box.values[:3]:
        lines.append(f'<font color="#1854b0">{format_briefly(value.array)}</font>')
        if value.grad is not None:
            lines.append(
                f'<font color="#9a3a05">grad {format_briefly(value.grad, by_norm=True)}</font>'
            )
    return "<br/>".join(lines)


def _escaped(text: str) -> str:
    """Escape a label, because Graphviz reads HTML in it and replaces codes such as \\N."""
    return html.escape(text).replace("\\", "\\\\") or " "
