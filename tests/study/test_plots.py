import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.study import figures, plots

pytest.importorskip("matplotlib")
HEADER = "step,loss,rate,gradient_norm,dev_loss\n"


def texts(labels):
    return [label.get_text() for label in labels]


def legend(axes):
    return texts(axes.figure.legends[0].get_texts())


def marks(axes):
    """Where each marker for a value without a place stands."""
    return {x.get_marker(): list(x.get_xdata()) for x in axes.lines if x.get_color() == "C3"}


def test_no_curve_hides_a_value_or_crops_its_axis(tmp_path):
    values = [0, 0, 1e-3, 1, np.inf, np.nan]
    (axes,) = plots.plot_gradients_by_time({"h": np.array(values)}, tmp_path / "a.png").axes
    assert marks(axes) == {"v": [0, 1], "^": [4], "x": [5]}
    assert axes.get_xlim()[0] < 0 and axes.get_xlim()[1] > 5
    (axes,) = plots.plot_losses([tg.tensor(x, dtype=tg.float64) for x in values]).axes
    assert_allclose(axes.lines[0].get_ydata(), [0, 0, 1e-3, 1, np.nan, np.nan])
    assert marks(axes) == {"^": [5], "x": [6]} and axes.get_xlim()[1] > 6
    (tmp_path / "metrics.csv").write_text(HEADER + "1,2,0,0,\n2,1,0,0,nan\n")
    assert marks(plots.plot_losses(tmp_path).axes[0]) == {"x": [2]}
    with pytest.raises(ValueError, match="one loss for each step"):
        plots.plot_losses([])


def test_activations_by_layer_and_by_time():
    cell, h, states = nn.RNNCell(3, 8), None, []
    for t in range(5):
        states.append(h := cell(tg.randn(6, 3) * 4**t, h))
        h.retain_grad()
    loss = (h * h).sum()
    by_layer = plots.plot_activations(loss).axes
    histogram, *panels = plots.plot_activations(loss, by="time", layer="tanh").axes
    with pytest.raises(ValueError, match="'relu' in its name.*tanh after weight_hh"):
        plots.plot_activations(loss, layer="relu")
    loss.backward()
    hs = np.array([h.numpy().ravel() for h in states])
    norms = [h.grad.norm().item() for h in states]
    expected = hs.mean(1), hs.std(1), (abs(hs) > 0.99).mean(1), norms
    assert_allclose([axes.lines[0].get_ydata() for axes in panels], expected, 1e-4, 1e-7)
    assert histogram.collections[0].get_array()[:, -1].argmax() in (0, 40)  # saturated by then
    assert texts(by_layer[-1].get_xticklabels())[-1] == "tanh after weight_hh"
    assert by_layer[2].lines[0].get_ydata()[-1] == pytest.approx(hs.std(), 1e-4)


def test_only_layers_that_can_saturate_or_die_get_a_point_and_no_labels_overlap():
    model = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 2))
    model[4].weight.data *= 0.1
    figure = plots.plot_activations(model(tg.randn(32, 8)).sum())
    assert list(figure.axes[3].lines[0].get_xdata()) == [1, 3]
    figure.draw_without_rendering()
    for axes in figure.axes:
        boxes = [x.get_window_extent() for x in axes.get_yticklabels(which="both") if x.get_text()]
        assert len(boxes) > 1 and all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_activations_that_are_nan_are_marked_in_every_panel(tmp_path):
    model = nn.Sequential(nn.Linear(2, 2), nn.ReLU())
    model[0].bias.data[0] = np.nan
    figure = plots.plot_activations(model(tg.ones(3, 2)).sum(), tmp_path / "a.png")
    assert all(1 in marks(axes)["x"] for axes in figure.axes[:4])


def test_updates_in_a_loop_of_ones_own():
    model = nn.Linear(2, 2)
    updates, optimizer = plots.Updates(model), tg.optim.SGD([model.weight], 0.1, weight_decay=1)
    with pytest.raises(ValueError, match=r"call record\(\)"):
        plots.plot_updates(updates)
    for _ in range(3):
        model.weight.grad = tg.zeros(2, 2)
        optimizer.step()
        updates.record()
    assert updates.ratios == {"weight": pytest.approx([0.1] * 3, 1e-5), "bias": [0, 0, 0]}
    (axes,) = plots.plot_updates(updates).axes
    assert legend(axes) == ["weight", "bias (3 × 0)", "0"] and marks(axes) == {"v": [1, 2, 3]}


def test_updates_of_a_lazy_layer_say_to_call_it_first():
    with pytest.raises(ValueError, match="first call the model once"):
        plots.Updates(nn.LazyLinear(2))


def test_weights_that_a_module_fails_to_list_are_plotted_too():
    model = nn.Linear(2, 2, bias=False)
    vars(model).update(more=[nn.Linear(2, 1, bias=False)], parent=[model])
    model.scale = tg.ones(1, requires_grad=True)
    updates, optimizer = plots.Updates(model), tg.optim.SGD(model.parameters(), 0.1)
    (model.more[0](model(tg.ones(2))) * model.scale).backward()
    optimizer.step()
    updates.record()
    names = ["weight", "scale (1 × 0)", "more[0].weight (1 × 0)", "0"]
    assert legend(plots.plot_updates(updates).axes[0]) == names
    (axes,) = plots.plot_gradients_by_layer(model).axes
    assert texts(axes.get_yticklabels()) == ["weight", "scale", "more[0]"]


def test_a_plain_map_shows_its_nan():
    axes = plots.plot_attention([[1, 0], [np.nan, 0]], "ab", "cd").axes[0]
    colours = axes.images[0].to_rgba(axes.images[0].get_array())
    assert axes.get_title() == "1 not in [0, 1]" and colours[1, 0, 0] > 4 * colours[1, 0, 2] > 0


def test_a_layer_without_a_gradient_keeps_its_row():
    model = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
    model[1](tg.ones(1)).backward()
    assert texts(plots.plot_gradients_by_layer(model).axes[0].texts) == ["no gradient"]


def test_losses_of_a_real_run():
    folder = Path(__file__).parents[1] / "fixtures" / "language-model-v1"
    table = np.genfromtxt(folder / "metrics.csv", delimiter=",", skip_header=1)
    training, dev = plots.plot_losses(folder).axes[0].lines
    assert_allclose(training.get_xydata(), table[:, :2])
    assert_allclose(dev.get_xydata(), table[~np.isnan(table[:, 4])][:, [0, 4]])


def test_a_long_run_is_smoothed_and_a_half_written_line_left_out(tmp_path):
    rows = "".join(f"{step},{step % 2},0,0,\n" for step in range(1, 101))
    (tmp_path / "metrics.csv").write_text(HEADER + rows + "101,9")
    raw, smooth = plots.plot_losses(tmp_path).axes[0].lines
    assert len(raw.get_ydata()) == 100 and set(smooth.get_ydata()) == {0.5}


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "not a run folder"), (HEADER, "no steps yet"), ("a,b\n1,2\n", "needs numbers under")],
)
def test_a_folder_without_losses(tmp_path, content, message):
    if content:
        (tmp_path / "metrics.csv").write_text(content)
    with pytest.raises((FileNotFoundError, ValueError), match=message):
        plots.plot_losses(tmp_path)


def test_gradients_by_layer(tmp_path):
    model = nn.Sequential(nn.Linear(3, 2), nn.Linear(2, 2), nn.RNN(2, 2, 2))
    with pytest.raises(ValueError, match="after backward"):
        plots.plot_gradients_by_layer(model)
    for parameter in model.parameters():
        parameter.grad = tg.full_like(parameter, 1e-30)  # its square is no float32
    model[1].bias.grad[0] = np.nan
    (axes,) = plots.plot_gradients_by_layer(model, tmp_path / "layers.png").axes
    assert texts(axes.get_yticklabels()) == ["0", "1", "2_l0", "2_l1"]
    assert_allclose(axes.lines[0].get_xdata(), np.sqrt([8, np.nan, 12, 12]) * 1e-30, rtol=1e-6)
    assert texts(axes.texts) == ["nan"]
    assert (tmp_path / "layers.png").read_bytes().startswith(b"\x89PNG")


def test_gradients_by_time_in_each_layout():
    grad = tg.randn(5, 2, 3)
    grad[0] = 0
    expected = [np.nan, *np.linalg.norm(grad.numpy()[1:], axis=(1, 2))]
    (first,) = plots.plot_gradients_by_time({"_a": grad, "$b$": list(grad)}).axes
    (second,) = plots.plot_gradients_by_time({"c": grad.transpose(0, 1)}, batch_first=True).axes
    curves = [line.get_ydata() for line in [*first.lines, *second.lines][::2]]
    assert_allclose(curves, [expected] * 3, 1e-6)
    assert legend(first) == ["_a (1 × 0)", "$b$ (1 × 0)", "0"] and first.get_yscale() == "log"
    with pytest.raises(ValueError, match="'RNN' is None.*retain_grad"):
        plots.plot_gradients_by_time({"RNN": None})


def test_attention_by_head_with_tokens_that_stay_text(tmp_path):
    x = tg.randn(3, 4)
    with nn.record_attention() as maps:
        nn.MultiheadAttention(4, 2)(x[:2], x, x)
    weights, keys = maps[0].weights[0], ["$\\oops{$", "<b>", "\n"]  # as mathtext, an error
    figure = plots.plot_attention(weights, keys[:2], keys, tmp_path / "maps.png")
    assert_allclose([axes.images[0].get_array() for axes in figure.axes[:2]], weights.numpy())
    assert texts(figure.axes[0].get_yticklabels()) == keys[:2]
    assert texts(figure.axes[1].get_xticklabels()) == [*keys[:2], "\\n"]
    assert figure.canvas.manager is None  # pyplot does not hold on to it
    with pytest.raises(ValueError, match=r"3 queries, 2 keys\), but got \[\(2, 2, 3\)\]"):
        plots.plot_attention(weights, keys, keys[:2])


def test_long_and_blank_tokens_can_be_read(tmp_path):
    tokens = ["antidisestablishmentarianism" * 2, " "]
    figure = plots.plot_attention(np.eye(2)[None], tokens, tokens, tmp_path / "maps.png")
    assert texts(figure.axes[0].get_yticklabels()) == [tokens[0], "␣"]
    assert min(figure.axes[0].get_window_extent().size) > figure.dpi  # an inch is left for the map


def test_similar_norms_get_labels_that_do_not_collide(tmp_path):
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    model[0].weight.grad, model[1].weight.grad = tg.full((1, 1), 1.5), tg.full((1, 1), 25.0)
    (axes,) = plots.plot_gradients_by_layer(model, tmp_path / "layers.png").axes
    assert axes.get_xlim() == (1, 100) and not axes.get_xticklabels(minor=True)


def test_a_long_sentence_labels_every_nth_token():
    axes = plots.plot_attention(np.ones((1, 1, 1000)), ["a"], range(1000)).axes[0]
    assert texts(axes.get_xticklabels()) == [str(n) for n in range(0, 1000, 25)]
    assert list(axes.get_xticks()) == list(range(0, 1000, 25))


def test_chinese_is_drawn_in_a_font_that_has_it(tmp_path):
    if not any(ord("书") in figures._characters(font) for font in figures._installed_fonts()):
        pytest.skip("no Chinese font is installed")
    # matplotlib warns of each glyph that it cannot draw, and warnings are errors.
    figure = plots.plot_attention(
        {"层": np.eye(2)[None]}, ["看书", "a"], ["看书", "a"], tmp_path / "a.png"
    )
    assert texts(figure.axes[0].get_yticklabels()) == ["看书", "a"]
    assert texts(figure.axes[0].get_xticklabels()) == ["看\n书", "a"]


def test_without_such_a_font_one_line_says_which_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "_installed_fonts", list)
    with pytest.warns(UserWarning, match="'我书'.*Noto Sans CJK") as caught:
        figure = plots.plot_attention(np.ones((2, 1, 1)), ["我"], ["书"], tmp_path / "a.png")
    assert len(caught) == 1 and caught[0].filename == __file__
    assert texts(figure.axes[0].get_yticklabels()) == ["\\u6211"]


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(ImportError, match=r"\[viz\]"):
        plots.plot_gradients_by_time({"a": np.ones(2)})


def test_matplotlib_plots_a_tensor_that_requires_a_gradient_or_says_to_detach_it():
    axes, x = figures.FigureGrid(4, 3).axes[0, 0], tg.tensor([1.0, 2, 3], requires_grad=True)
    (line,) = axes.plot(x, x * x)
    assert line.get_xydata().tolist() == [[1, 1], [2, 4], [3, 9]]
    with pytest.raises(TypeError, match=r"requires a gradient.*\.detach\(\)"):
        axes.scatter(x, x * x)


def test_heads_are_counted_from_zero():
    figure = plots.plot_attention(np.full((2, 1, 1), 1.0), ["a"], ["a"])
    assert [axes.get_title() for axes in figure.axes[:2]] == ["head 0", "head 1"]
