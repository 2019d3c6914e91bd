"""The stepper, in headless Chromium."""

import itertools
import os
import runpy
import shutil

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.models.worked_example import WorkedRNN
from tinygrad_edu.study import stepper

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys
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

    def show(loss, frame=0, **options):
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
        ("forward 1 of 3", ["v1 = w * x"]),
        ("forward 2 of 3", ["v2 = v1 + b"]),
        ("forward 3 of 3", ["loss = tanh(v2)"]),
        ("backward 1 of 3", ["loss = tanh(v2)"]),
        ("backward 2 of 3", ["v2 = v1 + b"]),
        ("backward 3 of 3", ["v1 = w * x"]),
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
    assert page.state()[0] == "backward 1 of 3"
    page.press(Keys.RIGHT)  # one step, although the slider has the focus
    assert page.state()[0] == "backward 2 of 3"
    page.find(".box.op").click()
    assert page.state() == ("backward 3 of 3", ["v1 = w * x"])
    page.find("#previous").click()
    assert page.state()[0] == "backward 2 of 3"


def test_a_gradient_appears_when_its_last_share_has_arrived(show):
    x = tg.tensor(3.0, requires_grad=True)
    page = show(x * 2 + x, frame=2, names={"x": x})
    seen = []
    for _ in range(3):
        seen += page.each(".leaf .gradient")
        page.press(Keys.RIGHT)
    assert seen == ["", "1 of 2 shares", "grad 3"]


def luminance(color):
    channels = [int(part) / 255 for part in color.removeprefix("rgb(")[:-1].split(",")]
    linear = [((channel + 0.055) / 1.055) ** 2.4 for channel in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_light_and_dark_are_both_legible(show, neuron):
    page = show(neuron[0], frame=6)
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
    page = show(runpy.run_path(str(script), {"x": x})["loss"], frame=2, names={awkward: x})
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
    assert page.state()[0] == "forward 2 of 3" and awkward in page.each(".leaf .title")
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
    page = show(x, frame=1, names={"x": x})
    assert page.state() == ("totals", ["x"]) and page.each(".gradient") == ["grad 1", "∂x/∂x = 1"]
