"""The picture, as Graphviz reads it."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.study import draw

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def texts(drawing):
    svg = ElementTree.fromstring(drawing._repr_svg_())
    return [text.text for text in svg.findall(".//{*}text")]


def laid_out(drawing):
    done = subprocess.run(
        ["dot", "-Tjson"], input=drawing.encode(), capture_output=True, timeout=60
    )
    assert done.stderr == b""
    return json.loads(done.stdout)


@needs_dot
def test_boxes_hold_values_and_gradients_and_arrows_follow_the_graph(neuron):
    loss, names = neuron
    drawing = draw(loss, names=names)
    assert texts(drawing)[:3] == ["w", "0.5", "grad 1.269"]
    assert "loss = tanh(v2)" in texts(drawing)
    arrows = {(edge["tail"], edge["head"]) for edge in laid_out(drawing)["edges"]}
    assert arrows == {(0, 2), (1, 2), (2, 4), (3, 4), (4, 5)}


@needs_dot
def test_ops_and_weights_are_grouped_by_module():
    model = nn.Sequential(nn.Linear(2, 2), nn.Tanh())
    objects = laid_out(draw(model(tg.ones(1, 2)).sum()))["objects"]
    inside = {
        group["label"]: " ".join(objects[i]["label"] for i in group["nodes"])
        for group in objects
        if group["name"].startswith("cluster")
    }
    assert inside.keys() == {"model", "model.0", "model.1"}
    assert "0.weight" in inside["model.0"] and "tanh" not in inside["model.0"]
    assert (
        "tanh" in inside["model.1"] and "tanh" in inside["model"] and "sum" not in inside["model"]
    )


@needs_dot
def test_a_box_is_shaded_by_the_size_of_its_gradient():
    x, slopes = tg.ones(4, requires_grad=True), [1, 1e-4, 0, float("nan")]
    names = {name: x[i] * 1 for i, name in enumerate("abcd")}
    loss = sum(part * slope for part, slope in zip(names.values(), slopes))
    boxes = laid_out(draw(loss, names=names))["objects"]
    fills = [box["fillcolor"] for name in "abcd" for box in boxes if f">{name} =" in box["label"]]
    assert fills == ["0.09 0.360 1", "0.09 0.180 1", "#e4e7ec", "#ffc9d2"]


@needs_dot
def test_names_stay_text(awkward):
    x, layer = tg.ones(1, requires_grad=True), nn.Tanh()
    drawn = texts(draw(layer(x), names={awkward: x, f"{awkward}!": layer}))
    assert awkward in drawn and f"{awkward}!" in drawn


@needs_dot
def test_hundreds_of_long_arrows_become_names_so_that_dot_finishes():
    x = total = tg.tensor(1.0, requires_grad=True)
    for _ in range(300):
        total = total + x
    drawing = draw(total)
    assert "replaces a long arrow" in drawing
    assert len(laid_out(drawing)["edges"]) == 600


@needs_dot
@pytest.mark.parametrize(
    ("name", "start"),
    [("g.svg", b"<?xml"), ("g.PNG", b"\x89PNG"), ("g.pdf", b"%PDF"), ("g.dot", b"digraph")],
)
def test_the_suffix_chooses_the_format(neuron, tmp_path, name, start):
    draw(neuron[0], tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_without_dot_there_is_the_dot_text(neuron, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.warns(UserWarning, match="install Graphviz.*g.png.dot"):
        drawing = draw(neuron[0], tmp_path / "g.png")
    assert [path.name for path in tmp_path.iterdir()] == ["g.png.dot"]
    assert (tmp_path / "g.png.dot").read_text("utf-8") == drawing
    assert drawing._repr_svg_() is None and repr(drawing).startswith("digraph {\n")


def test_an_unknown_suffix_is_refused(neuron, tmp_path):
    with pytest.raises(ValueError, match="ending in .svg, .png, .pdf, .dot"):
        draw(neuron[0], tmp_path / "g.txt")
