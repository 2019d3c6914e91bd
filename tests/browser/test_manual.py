"""The manual in headless Chromium, as a file and served, on a desktop and on a phone."""

import html
import re

import pytest

from tests.browser.conftest import screenshot, served
from tests.study.test_page import Browser, Keys, driver  # noqa: F401

pytestmark = pytest.mark.browser
DESKTOP, PHONE = 1400, 360


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    from docs import site

    site.build(folder := tmp_path_factory.mktemp("manual"), site.pages())
    return folder


@pytest.fixture(params=["file", "served"])
def address(request, folder):
    with served(folder) as host:
        yield host if request.param == "served" else folder.as_uri()


@pytest.fixture(params=[DESKTOP, PHONE])
def reader(request, driver):  # noqa: F811
    size = {"width": request.param, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    reader = Browser(driver)
    reader.width = request.param
    return reader


def wait_until_in_sight(reader, selector):
    box = f"document.querySelector('{selector}')?.getBoundingClientRect()"
    reader.wait(f"(b => b?.left >= 0 && b.right <= innerWidth && b.top < innerHeight)({box})")


@pytest.mark.parametrize(
    "query, entry",
    [
        ("nn.LSTM", "nn.LSTM"),
        ("optim.Adam", "optim.Adam"),
        ("zero_grad", "nn.Module.zero_grad"),
        ("tg.randn", "randn"),
        ("F.conv2d", "nn.functional.conv2d"),
    ],
)
def test_the_keyboard_alone_finds_an_entry_at_the_top(query, entry, address, reader):
    reader.driver.get(f"{address}/course/4-rnn.html")
    reader.tab_to(".sidebar-search")
    wait_until_in_sight(reader, ":focus")
    reader.press(query, Keys.ENTER)
    reader.wait("document.querySelector('.search-summary')?.textContent")
    screenshot(reader.driver, f"search-{query}-{reader.width}")
    assert reader.each(".search a")[0] == f"tg.{entry}"
    reader.tab_to(".skip-to-content")
    reader.press(Keys.ENTER, Keys.TAB, Keys.ENTER)
    wait_until_in_sight(reader, "dt:target")
    assert reader.each("dt:target", "e.id") == [f"tg.{entry}"]
    screenshot(reader.driver, f"entry-{query}-{reader.width}")


def test_search_finds_prose_too(address, reader):
    reader.driver.get(f"{address}/search.html?q=vanishing+gradients")
    reader.wait("document.querySelector('.search-summary')?.textContent")
    assert any("4-rnn.html" in link for link in reader.each(".search a", "e.href")[:3])


def test_the_keyboard_alone_opens_a_page_from_the_menu(folder, reader):
    reader.driver.get(f"{folder.as_uri()}/index.html")
    reader.tab_to(".sidebar-tree [href*='4-rnn']")
    wait_until_in_sight(reader, ":focus")
    screenshot(reader.driver, f"menu-{reader.width}")
    reader.press(Keys.ENTER)
    reader.wait("location.href.endsWith('4-rnn.html')")


def test_no_page_is_wider_than_the_screen_or_loads_from_elsewhere(folder, reader):
    sources = "performance.getEntriesByType('resource').map((e) => e.name)"
    with served(folder) as host:
        for page in sorted(folder.rglob("*.html")):
            reader.driver.get(f"{host}/{page.relative_to(folder).as_posix()}")
            assert reader.each("html", "e.scrollWidth - e.clientWidth") == [0], page
            assert all(url.startswith(host) for url in reader.each("html", sources)[0]), page
            assert not any(reader.each(".formula", "e.scrollWidth > e.clientWidth")), page
            assert not any("\\" in formula for formula in reader.each("math")), page


@pytest.mark.parametrize("chapter", ["2-tensors", "4-rnn", "6-higher-derivatives"])
def test_a_function_s_name_stands_apart_from_its_argument(chapter, folder, reader):
    reader.driver.get(f"{folder.as_uri()}/course/{chapter}.html")
    screenshot(reader.driver, f"{chapter}-{reader.width}")
    gap = "e.nextElementSibling.getBoundingClientRect().left - e.getBoundingClientRect().right"
    gaps = reader.each("math :is(mi, mo)", f"/^(tanh|ln)$/.test(e.textContent) ? {gap} : null")
    assert min(gap for gap in gaps if gap is not None) > 2


def test_subscripts_are_lowered_and_the_math_font_has_every_symbol(folder, reader):
    from fontTools.ttLib import TTFont

    reader.driver.get(f"{folder.as_uri()}/course/4-rnn.html")
    reader.wait("[...document.fonts].some((font) => font.status == 'loaded')")
    bottom = "e.children[{}].getBoundingClientRect().bottom".format
    assert min(reader.each("msub", f"{bottom(1)} - {bottom(0)}")) > 1
    pages = "".join(page.read_text("utf-8") for page in folder.rglob("*.html"))
    formulas = "".join(re.findall("<math.*?</math>", pages, re.DOTALL))
    symbols = set(html.unescape(re.sub("<[^>]*>", "", formulas)))
    assert symbols <= set(map(chr, TTFont(folder / "_static" / "math.woff").getBestCmap()))
