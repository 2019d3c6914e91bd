"""The stepper, in headless Chromium."""

import itertools
import os
import re
import runpy
import shutil

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.models.worked_example import WorkedRNN
from tinygrad_edu.study import stepper

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys
WebDriverWait = pytest.importorskip("selenium.webdriver.support.wait").WebDriverWait
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1280,900"
)


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def each(self, selector, expression="e.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map((e) => {expression})"
        return self.driver.execute_script(script, selector)

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def wait(self, script):
        WebDriverWait(self.driver, 5, 0.02).until(lambda d: d.execute_script(f"return {script}"))

    def tab_to(self, selector):
        for _ in range(40):
            self.press(Keys.TAB)
            if self.each(f"{selector}:focus"):
                return
        pytest.fail(f"Tab does not reach {selector}")

    def state(self):
        return self.find("#phase").text, self.each(".box.current .title")


@pytest.fixture(scope="module")
def driver():
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not chromedriver:
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # for whom the sandbox cannot start
    for flag in FLAGS.split() + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        yield driver


@pytest.fixture
def show(driver, tmp_path):
    """Opens the stepper of a loss. The test fails if the page logs an error or asks for a file."""

    def show(loss, frame="start", width=1280, **options):
        size = {"width": width, "height": 760, "deviceScaleFactor": 1, "mobile": False}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        stepper(loss, tmp_path / "page.html", **options)
        driver.get(f"{(tmp_path / 'page.html').as_uri()}#{frame}")
        return Browser(driver)

    yield show
    assert driver.get_log("browser") == []
    assert driver.execute_script("return performance.getEntriesByType('resource')") == []


def test_keys_step_forward_and_then_backward(show, neuron):
    page = show(neuron[0], names=neuron[1])
    seen = []
    for _ in range(9):
        seen.append(page.state())
        page.press(Keys.RIGHT)
    assert seen == [
        ("start", []),
        ("forward", ["v1 = w * x"]),
        ("forward", ["v2 = v1 + b"]),
        ("forward", ["loss = tanh(v2)"]),
        ("step 1 of 3", ["loss = tanh(v2)"]),
        ("step 2 of 3", ["v2 = v1 + b"]),
        ("step 3 of 3", ["v1 = w * x"]),
        ("totals", ["w", "x", "b"]),
        ("totals", ["w", "x", "b"]),
    ]
    page.press(Keys.LEFT)
    panel = page.find("#panel").text
    for part in ("tg.tanh(w * x + b)", "∂v1/∂w = x", "w = 0.5", "∂loss/∂v1 = 0.6347", "= 1.269"):
        assert part in panel
    page.press(Keys.HOME, Keys.LEFT)
    assert page.state()[0] == "start"
    page.press(Keys.END)
    assert page.state()[0] == "totals"


def test_the_slider_the_buttons_and_the_boxes_move_too(show, neuron):
    page = show(neuron[0], names=neuron[1])
    slider = page.find("#slider")
    mouse = webdriver.ActionChains(page.driver, duration=0)
    mouse.move_to_element_with_offset(slider, slider.size["width"] // 14, 0).click().perform()
    assert page.state()[0] == "step 1 of 3"
    page.press(Keys.RIGHT)  # one step, although the slider has the focus
    assert page.state()[0] == "step 2 of 3"
    page.find(".box.op").click()
    assert page.state() == ("step 3 of 3", ["v1 = w * x"])
    page.find("#previous").click()
    assert page.state()[0] == "step 2 of 3"


def test_a_gradient_appears_when_its_last_contribution_has_arrived(show):
    x = tg.tensor(3.0, requires_grad=True)
    page = show(x * 2 + x, frame="forward-1", names={"x": x})
    seen = []
    for _ in range(3):
        seen += page.each(".leaf .gradient")
        page.press(Keys.RIGHT)
    assert seen == ["", "1 of 2 contributions", "grad 3"]


def luminance(color):
    scale = 255 if color.startswith("rgb") else 1  # a mixed one comes as color(srgb 1 0.9 0.8)
    channels = [float(part) / scale for part in re.findall(r"[\d.]+", color)]
    linear = [((channel + 0.055) / 1.055) ** 2.4 for channel in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_light_and_dark_are_both_legible(show, neuron):
    page = show(neuron[0], frame=3)
    for scheme in ("dark", "light"):
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        papers = page.each("#panel", "getComputedStyle(e).backgroundColor")
        papers += page.each(".box rect", "getComputedStyle(e).fill")
        inks = page.each("#rows > *", "getComputedStyle(e).color")
        inks += page.each(".box text", "getComputedStyle(e).fill")
        for paper, ink in itertools.product(map(luminance, papers), map(luminance, inks)):
            assert (paper < ink) == (scheme == "dark")
            assert (max(paper, ink) + 0.05) / (min(paper, ink) + 0.05) > 4.5  # WCAG's level AA


def test_names_and_source_lines_stay_text(show, awkward, tmp_path):
    x, script = tg.tensor(1.0, requires_grad=True), tmp_path / "script.py"
    script.write_text(f"loss = x * 2  # {awkward}\n", "utf-8")
    page = show(runpy.run_path(str(script), {"x": x})["loss"], frame=1, names={awkward: x})
    assert page.each(".leaf .title") == [awkward]
    assert page.each("#rows .code") == [f"script.py:1  loss = x * 2  # {awkward}"]
    assert page.driver.title == "The backward pass, step by step"
    assert len(page.each("script, img")) == 2


def test_two_pages_in_one_notebook_keep_apart(driver, neuron, awkward, tmp_path):
    cell = stepper(neuron[0], names={awkward: neuron[1]["w"]})._repr_html_()
    (tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{cell}{cell}', "utf-8")
    driver.get((tmp_path / "notebook.html").as_uri())
    page = Browser(driver)
    driver.switch_to.frame(0)
    page.find("#next").click()
    page.press(Keys.RIGHT)
    assert page.state() == ("forward", ["v2 = v1 + leaf2"]) and awkward in page.each(".leaf .title")
    driver.switch_to.parent_frame()
    driver.switch_to.frame(1)
    assert page.state()[0] == "start"


def transformer_block():
    block = nn.TransformerEncoderLayer(8, 2, 16)
    return block, block(tg.randn(5, 2, 8)).mean()


def long_chain():
    x = total = tg.tensor(1.0, requires_grad=True)
    for _ in range(400):
        total = total + x
    return x, total


@pytest.mark.parametrize(
    ("make", "limit", "note"),
    [
        (lambda: (rnn := WorkedRNN(), rnn()), 300, ""),
        (transformer_block, 300, ""),
        (transformer_block, 15, "Folded"),
        (long_chain, 300, "Cut"),
    ],
    ids=["rnn", "block", "folded", "cut"],
)
def test_boxes_keep_apart_and_the_current_one_is_in_view(show, make, limit, note):
    _kept, loss = make()
    page = show(loss, frame=9, limit=limit)
    assert page.each("#notes")[0].partition(":")[0] == note

    def places(selector):
        return page.each(selector, "e.getBoundingClientRect().toJSON()")

    def within(a, b):
        across = b["left"] <= a["left"] and a["right"] <= b["right"]
        return across and b["top"] <= a["top"] and a["bottom"] <= b["bottom"]

    for a, b in itertools.combinations(places(".box rect"), 2):
        beside = a["right"] <= b["left"] or b["right"] <= a["left"]
        assert beside or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]
    assert all(map(within, places(".box .title"), places(".box:has(.title) rect")))
    (view,) = places("#canvas")
    assert within(*places(".current rect"), view)
    page.find("#zoom").click()
    assert all(within(box, view) for box in places(".box rect"))


def test_a_leaf_alone_has_a_page(show):
    x = tg.tensor(3.0, requires_grad=True)
    page = show(x, frame="totals", names={"x": x})
    assert page.state() == ("totals", ["x"]) and page.each(".gradient") == ["∂x/∂x = 1", "grad 1"]


def recurrent(steps=12):
    cell, h = nn.RNNCell(4, 4), tg.randn(1, 4)
    for _ in range(steps):
        h = cell(tg.randn(1, 4), h)
    return cell, h.sum() * 1e-9


def test_the_address_is_the_step_and_survives_a_reload_and_a_link(show, neuron):
    page = show(neuron[0], frame=2, names=neuron[1])
    assert page.each("#title") == ["Step 2: v2 = v1 + b"]
    page.press(Keys.RIGHT)
    page.wait("location.hash === '#3'")
    page.driver.refresh()
    assert page.each("#title") == ["Step 3: v1 = w * x"]
    assert page.each("#rows a") == ["step 2"]
    page.find("#rows a").click()
    assert page.state()[0] == "step 2 of 3" and page.driver.current_url.endswith("#2")
    page.driver.back()
    page.wait("document.querySelector('#phase').textContent === 'step 3 of 3'")


def test_a_click_shows_value_and_gradient_and_stays_there(show, neuron):
    page = show(neuron[0], names=neuron[1])
    page.find(".box.leaf").click()
    assert page.state() == ("tensor", ["w"])
    page.driver.refresh()
    assert page.each("#rows :is(.value, .gradient)") == ["w = 0.5", "∂loss/∂w = 1.269  from step 3"]
    page.press(Keys.HOME)
    page.tab_to(".box.op")
    page.press(Keys.ENTER)
    assert page.state() == ("step 3 of 3", ["v1 = w * x"]) and page.each(".box.current:focus")


@pytest.mark.parametrize("width", [1280, 360])
def test_keys_alone_find_a_cross_attention_and_fold_its_modules(show, width):
    model, x = nn.Transformer(8, 2, 2, 2, 16), tg.randn(3, 1, 8)
    page = show((model(x, x) * x).sum(), width=width, names={"model": model})
    page.press("/", "1.multihead attention", Keys.ENTER)
    assert page.each(".current .module") == ["decoder.layers.1.multihead_attn"]
    assert " = attention(" in page.find("#title").text and page.find("#panel").is_displayed()
    page.press("/", Keys.END, *[Keys.BACKSPACE] * 21)
    page.tab_to("summary")
    page.press(Keys.ENTER)
    assert page.state()[1] == ["model"]
    page.press(Keys.ENTER)
    page.find("#zoom").send_keys(Keys.ENTER)
    assert page.state()[1] == ["decoder.layers.1"]
    heights = page.each(".box .title", "e.getBoundingClientRect().height")
    assert len(heights) < 16 and min(heights) > (8 if width > 760 else 4)
    page.find(".box.folded").send_keys(Keys.ENTER)
    assert "encoder.layers.0.self_attn" in page.each(".box .title") and page.each(".box:focus")


@pytest.mark.parametrize("limit", [300, 10])
def test_every_contribution_is_in_the_chart_even_if_its_step_is_not_shown(show, limit):
    _cell, loss = recurrent()
    page = show(loss, frame="tensor-weight_hh", limit=limit)
    steps, sizes = zip(*(title.split(": ") for title in page.each(".bars > *", "e.title")))
    assert steps == tuple(f"step {49 - 4 * t}, time step {t}" for t in range(12))
    assert page.each(".axis > *") == ["time step 0", "time step 11"]
    heights = page.each(".bars > *", "e.getBoundingClientRect().height")
    by_size = [height for _, height in sorted(zip(map(float, sizes), heights))]
    assert by_size == sorted(heights) and heights[0] < heights[-1] / 4
    if limit == 300:
        assert sorted(page.each(".gradient a")) == sorted(x.partition(",")[0] for x in steps)


@pytest.mark.parametrize("width", [320, 414])
def test_a_phone_has_a_slider_and_whole_numbers(show, width):
    _cell, loss = recurrent(3)
    page = show(loss, frame="tensor-weight_hh", width=width)
    assert page.find("#slider").size["width"] >= 100
    assert page.each("html", "e.scrollWidth") == [width]
    page.find("#next").send_keys(Keys.END)
    lines = page.each(".number", "new Set([...e.getClientRects()].map((r) => r.y)).size")
    assert any("e-" in text for text in page.each(".number")) and set(lines) == {1}


def test_boxes_fade_with_their_gradients(show):
    x = tg.tensor(1.0, requires_grad=True)
    page = show(x * 1e-3 * 1e-3, frame="totals")
    fills = page.each(".box:not(.constant) rect", "getComputedStyle(e).fill")
    assert luminance(fills[0]) > luminance(fills[1]) > luminance(fills[2])


def is_inside(page, selector, container):
    """Whether there are such elements, and each is wholly in the container's visible part."""
    (view,) = page.each(container, "e.getBoundingClientRect().toJSON()")
    places = page.each(selector, "e.getBoundingClientRect().toJSON()")
    sides = ("left", "right"), ("top", "bottom")
    return bool(places) and all(
        view[low] <= place[low] < place[high] <= view[high]
        for place in places
        for low, high in sides
    )


@pytest.mark.parametrize("width", [1280, 320])
def test_no_number_of_a_matrix_is_cut_off_and_a_click_on_it_keeps_the_keys(show, width):
    w = (tg.arange(1.0, 17).reshape(2, 8) * -1.907e-05).requires_grad_()
    page = show(w.sum(), frame="forward-1", width=width, names={"w": w})
    assert sorted(page.each("td")) == sorted(f"{x:.4g}" for x in w.numpy().flat)
    assert max(page.each("td", "e.getBoundingClientRect().right")) < width - 10
    assert page.each("#panel", "e.scrollWidth <= e.clientWidth") == [True]
    page.find("td").click()
    page.press(Keys.RIGHT)
    assert page.state()[0] == "step 1 of 1"


def test_a_large_tensor_has_a_heat_map_and_its_numbers_on_request(show):
    w = (tg.arange(24.0).reshape(2, 3, 4) - 12).requires_grad_()
    w.data[1, 2, 3] = float("inf")
    page = show(w.sum(), frame="tensor-w", names={"w": w})
    (pixels,) = page.each(".value .heat", "[...e.getContext('2d').getImageData(0, 0, 4, 6).data]")
    colours = [pixels[4 * i : 4 * i + 3] for i in (0, 12, 23)]
    assert colours == [[24, 84, 176], [255, 255, 255], [0, 0, 0]] and not page.each("td")
    page.find(".value summary").click()
    page.wait("document.querySelector('td')")
    rows = page.each(".value tr", "[...e.children].map((cell) => cell.textContent)")
    assert len(rows) == 7 and rows[-1] == ["1, 2", "8", "9", "10", "inf"]


def test_a_page_holds_the_first_part_of_a_huge_tensor_and_says_so(show):
    w = tg.randn(8, 128, 64, requires_grad=True)
    page = show(w.sum(), frame="tensor-w", names={"w": w})
    assert "only the part [:1, :64, :]" in page.find(".value small").text
    for _ in range(100):
        w = w * 1.01
    assert len(stepper(w.sum()).html) < 4e6


def test_a_forward_page_keeps_its_token_labels(driver, tmp_path):
    model = nn.Sequential(nn.Embedding(5, 8), nn.Linear(8, 8))
    stepper(model, tg.tensor([3, 1, 4]), tmp_path / "page.html", tokens=["我", "a b", "书"])
    driver.get(f"{(tmp_path / 'page.html').as_uri()}#result")
    page = Browser(driver)
    assert page.each("th")[:3] == ["我", "a␣b", "书"] and page.each(".heat")
    assert page.each("td")[0] == f"{model(tg.tensor([3]))[0, 0].item():.4g}"


@pytest.fixture
def transformer():
    model, x = nn.Transformer(8, 2, 2, 2, 16), tg.randn(3, 1, 8)
    return (model(x, x) * x).sum(), {"model": model}


def test_the_search_finds_what_was_meant_and_gives_the_keys_back(show, transformer):
    page = show(transformer[0], names=transformer[1])
    for query in ("step 16", "16"):
        page.press("/", query, Keys.ENTER, Keys.RIGHT)
        assert page.state()[0].startswith("step 17 of")
    page.press("/", "v2", Keys.ENTER)
    assert ": v2 = " in page.find("#title").text
    for query, module in [("cross attention", "multihead"), ("decoder self-attention", "self")]:
        page.press("/", query, Keys.ENTER)
        assert page.each(".current .module") == [f"decoder.layers.0.{module}_attn"]
        assert " = attention(" in page.find("#title").text


@pytest.mark.parametrize("start", ["forward-100", "30"])
def test_the_tree_and_the_graph_follow_the_step(show, transformer, start):
    page = show(transformer[0], frame=start, names=transformer[1])
    for _ in range(3):
        page.press(*[Keys.RIGHT] * 9)
        result = re.search(r"v\d+ =", page.find("#title").text)[0]
        assert result in page.state()[1][0] and result in page.find("[aria-current=true]").text
        assert is_inside(page, "[aria-current=true]", "nav")
        assert is_inside(page, ".current rect", "#canvas")
    assert sum(page.each("details", "e.open && /layers.\\d$/.test(e.firstChild.textContent)")) == 1


@pytest.mark.parametrize("address", ["99", "tensor-q", "50%"])
def test_an_unknown_address_is_reported(show, neuron, address):
    page = show(neuron[0], frame=address)
    assert f"no #{address}," in page.find("#unknown").text
    assert "from #1 to #3" in page.find("#unknown").text
    page.press(Keys.RIGHT)
    assert not page.find("#unknown").is_displayed()


def bare_recurrent(steps):
    W, U, h = tg.randn(4, 4, requires_grad=True), tg.randn(4, 4, requires_grad=True), None
    for x in tg.randn(steps, 4):
        h = tg.tanh(x @ W.T + (0 if h is None else h @ U.T))
    return (W, U), h.sum() * 2


@pytest.mark.parametrize("make", [recurrent, bare_recurrent])
def test_an_rnn_shows_its_time_steps_and_its_whole_graph_is_legible(show, make):
    _kept, loss = make(30)
    page = show(loss, frame=2)
    assert "time step" not in page.find("#rows").text
    page.press(Keys.RIGHT)
    assert page.each(".current .module") == ["time step 29"]
    page.press("/", "time step 7 tanh", Keys.ENTER)
    assert page.each(".current .module") == ["time step 7"] and "tanh" in page.state()[1][0]
    page.find("#zoom").click()
    times = ["time step 0", "time step 1", "time steps 2 to 27", "time step 28", "time step 29"]
    assert page.each(".box.folded .title") == times
    assert min(page.each(".box .title", "e.getBoundingClientRect().height")) > 8


def test_the_whole_graph_of_an_unfused_lstm_does_not_grow_with_its_length(show):
    lstm, counts = nn.LSTM(3, 2), []
    for length in (8, 13):
        with tg.unfused():
            page = show(lstm(tg.randn(length, 1, 3))[0].sum())
        page.driver.refresh()  # both pages have one address
        page.find("#zoom").click()
        counts.append(len(page.each(".box")))
    assert counts[0] == counts[1] < 30


def test_a_phone_shows_the_gradient_first_and_beside_the_module_list(show, transformer):
    page = show(transformer[0], frame=9, width=375, names=transformer[1])
    assert is_inside(page, "#rows .gradient p", "#panel")
    page.find("#modules").click()
    assert is_inside(page, "[aria-current=true]", "nav")
    (bottom,) = page.each("nav", "e.getBoundingClientRect().bottom")
    assert bottom <= page.find("#panel").location["y"] + 1
    assert is_inside(page, "#rows .gradient p", "#panel")
