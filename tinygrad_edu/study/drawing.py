"""The graph as a Graphviz picture."""

import html
import shutil
import subprocess
import textwrap
import warnings
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from ..engine.tensor import Tensor
from .boxes import Arrow, Box, boxes_and_arrows
from .folding import LIMIT
from .notation import in_brief, label
from .trace import Trace

_FORMATS = (".svg", ".png", ".pdf", ".dot")
_MOST_BENDS = 600  # places where an arrow passes a row of boxes
_LOOKS = {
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
    names: Mapping[str, Any] | None = None,
    limit: int = LIMIT,
    module: str | None = None,
    steps: range | None = None,
) -> "Drawing":
    """The graph of `loss` by module, and shaded by gradient. The rest is as for `explain`.

    `path` may end in .svg, .png, .pdf or .dot. Without Graphviz's `dot` program, the DOT text is
    written beside it, with a warning.
    """
    if path is not None and Path(path).suffix.lower() not in _FORMATS:
        raise ValueError(f"draw: expected a path ending in {', '.join(_FORMATS)}, but got {path}")
    drawing = drawn(Trace(loss, names, limit, module, steps))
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


def drawn(trace: Trace) -> Drawing:
    """A node for each box, inside a cluster for each of its modules."""
    boxes, arrows = boxes_and_arrows(trace)
    too_long, notes = _too_long(boxes, arrows), trace.notes
    if too_long:
        notes = [*notes, "A name without a box stands for a long arrow from that tensor."]
    lines = [_HEADER]
    if notes:
        wrapped = [_escaped(line) for note in notes for line in textwrap.wrap(note, 70)]
        lines.append(f"label=<{'<br/>'.join(wrapped)}>")

    clusters: dict[tuple[str, ...], int] = {}

    def add(node: str, modules: tuple[str, ...]) -> None:
        # A cluster that is opened again under the same name takes more nodes.
        for depth in range(len(modules), 0, -1):
            number = clusters.setdefault(modules[:depth], len(clusters))
            title = _escaped(modules[depth - 1])
            node = f"subgraph cluster{number} {{label=<{title}> {_LOOKS['module']} {node}}}"
        lines.append(node)

    for i, box in enumerate(boxes):
        add(f"n{i} [label=<{_label(box)}> {_LOOKS[box.kind]} {_fill(box.heat)}]", box.modules)
    for i, (start, end, use) in enumerate(arrows):
        if i in too_long:
            add(f"s{i} [label=<{_escaped(label(use.value))}> shape=plain]", boxes[end].modules)
            lines.append(f"s{i} -> n{end}")
        else:  # an op stays near its reader, and it is the arrows from the leaves that stretch
            lines.append(f"n{start} -> n{end} [weight={3 if boxes[start].step else 1}]")
    return Drawing("\n".join([*lines, "}\n"]))


def _too_long(boxes: list[Box], arrows: list[Arrow]) -> set[int]:
    """The long arrows, if all together pass so many rows that `dot` would take minutes."""
    heights = [0] * len(boxes)  # in rows above the result
    for start, end, _ in reversed(arrows):
        heights[start] = max(heights[start], heights[end] + 1)
    passed = [heights[start] - heights[end] - 1 for start, end, _ in arrows]
    return {i for i, rows in enumerate(passed) if rows > 2} if sum(passed) > _MOST_BENDS else set()


def _fill(heat: float | None) -> str:
    """From white to orange as the gradient grows. Grey is for none, and red for inf or NaN."""
    if heat is None or heat > 1:
        return 'fillcolor="#e4e7ec"' if heat is None else 'fillcolor="#ffc9d2" color="#c4122f"'
    return f'fillcolor="0.09 {0.36 * heat:.3f} 1"'  # hue, saturation and brightness


def _label(box: Box) -> str:
    lines = [f"<b>{_escaped(box.title)}</b>"] if box.title.strip() else []
    for value in box.values[:3]:
        lines.append(f'<font color="#1854b0">{in_brief(value.array)}</font>')
        if value.grad is not None:
            lines.append(f'<font color="#9a3a05">grad {in_brief(value.grad, by_norm=True)}</font>')
    return "<br/>".join(lines)


def _escaped(text: str) -> str:
    """Graphviz reads markup in a label, and replaces \\N and the like."""
    return html.escape(text).replace("\\", "\\\\") or " "
