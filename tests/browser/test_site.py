"""The site in headless Chromium, used as a learner would use it."""

import functools
import re
import shutil
import textwrap
import time
import zipfile

import pytest

from docs import notebooks
from tests.browser.conftest import screenshot, served
from tests.study.test_page import Browser, Keys, driver, webdriver  # noqa: F401
from tests.test_docs import EXAMPLE, words_and_numbers
from tinygrad_edu import labs
from tinygrad_edu.labs.handout import LABS, STEPS, finished

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def site(pyodide, tmp_path_factory):
    """Its address. It lies in a subfolder, as on many hosts, with the solved labs added."""
    from docs import lite

    host = tmp_path_factory.mktemp("host")
    archive = shutil.make_archive(host / "pyodide", "bztar", pyodide.parent, pyodide.name)
    solved = {f"solved/labs/{n}.ipynb": notebooks.lab(n, finished) for n in LABS}
    given = notebooks.notebooks()
    for cell in (cell for notebook in given.values() for cell in notebook.cells):
        if re.search(r"study\.plot_|matplotlib", cell.source):  # ours is empty: run on past it
            cell.source = f"try:\n{textwrap.indent(cell.source, ' ')}\nexcept ImportError:\n pass"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTERLITE_PYODIDE_URL", archive)
        lite.build(host / "manual", given | solved)
    with served(host) as address:
        yield f"{address}/manual"


class Learner(Browser):
    def wait(self, condition, seconds=120):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.driver, seconds).until(lambda _: condition())

    def wait_for_kernel(self):
        self.wait(lambda: self.each(".jp-KernelStatus-success"))

    def menu(self, *labels):
        for label in labels:
            self.driver.find_element("xpath", f"//li/div[text()='{label}']").click()

    def run_all(self):
        """The outputs, once every cell has run or one has failed."""
        self.wait_for_kernel()
        self.menu("Run", "Run All Cells")
        return self.outputs()

    def outputs(self):
        prompts = functools.partial(self.each, ".jp-CodeCell .jp-InputPrompt")
        self.wait(lambda: "[*]:" in prompts())
        self.wait(lambda: "[*]:" not in prompts(), 900)
        return "\n".join(self.each(".jp-OutputArea-output"))

    def look_at(self, selector, text=""):
        elements = self.driver.find_elements("css selector", selector)
        element = elements[[text in e.get_property("textContent") for e in elements].index(True)]
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def write_step(self, step, code):
        self.look_at(".jp-CodeCell", f"%%step {step}").find_element(
            "css selector", ".cm-line"
        ).click()
        keys = webdriver.ActionChains(self.driver)
        keys.key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL).perform()
        self.driver.execute_cdp_cmd("Input.insertText", {"text": f"%%step {step}\n{code}"})

    def screenshot(self, name):
        screenshot(self.driver, name)


@pytest.fixture
def learner(driver):  # noqa: F811
    driver.switch_to.new_window()
    yield (learner := Learner(driver))
    learner.screenshot("last")
    driver.close()
    driver.switch_to.window(driver.window_handles[0])


def test_a_chapter_opens_from_its_page_and_runs(site, learner):
    learner.driver.get(f"{site}/course/1-chain-rule.html")
    learner.screenshot("page")
    learner.find("a.notebook").click()
    outputs = learner.run_all()
    assert "[44.0]\n[28.0]" in outputs and "Traceback" not in outputs
    frame = learner.look_at("iframe")
    learner.driver.switch_to.frame(frame)
    assert learner.wait(lambda: learner.each(".box .title"))
    learner.driver.switch_to.default_content()
    learner.screenshot("chapter")


@pytest.mark.parametrize("name", list(notebooks.CHAPTERS)[1:])
def test_a_chapter_prints_what_its_page_shows(name, site, learner):
    learner.driver.get(f"{site}/lite/notebooks/index.html?path=course/{name}.ipynb")
    outputs = learner.run_all()
    learner.look_at(".jp-OutputArea-output")
    learner.screenshot(name)
    assert all(learner.each(".jp-MarkdownOutput img", "e.naturalWidth"))  # Each diagram has loaded.
    assert "Traceback" not in outputs
    for example in EXAMPLE.finditer(notebooks.CHAPTERS[name].read_text("utf-8")):
        if example[2] is not None and name not in example[2]:  # which would be a line of the page
            assert words_and_numbers(example[2])[0] in words_and_numbers(outputs)[0]


def test_a_lab_is_edited_and_marked_and_survives_a_reload(site, learner, tmp_path):
    learner.driver.get(f"{site}/index.html")
    learner.screenshot("front-page")
    learner.find("a.notebook").click()
    assert "0 of 5 steps pass" in learner.run_all()
    right = labs.solution_of("1.1")
    learner.write_step("1.1", right.replace("grad * b.data, grad * a.data", "b.data, a.data"))
    assert "Hint: A backward function returns only its local derivative" in learner.run_all()
    learner.look_at(".jp-OutputArea-output", "Hint")
    learner.screenshot("lab-slip")

    learner.write_step("1.1", right.replace("a.data + b.data", "a + b"))
    assert "Hint: Your function calls itself" in learner.run_all()
    learner.write_step("1.1", f"{right}\nimport os\nos.chdir('..')\nos._exit(0)")
    assert "tried to end Python" in learner.run_all()

    learner.write_step("1.1", right)
    learner.write_step("1.2", "def power(a, exponent):\n    while True:\n        pass")
    assert "This never seems to end" in learner.run_all()
    learner.write_step("1.2", labs.solution_of("1.2"))
    time.sleep(15)  # in which it saves itself
    learner.driver.refresh()
    assert "2 of 5 steps pass" in learner.run_all()
    learner.look_at(".jp-OutputArea-output", "2 of 5")
    learner.screenshot("lab-reloaded")

    learner.look_at(".jp-CodeCell", "%hand_in").find_element("css selector", ".cm-line").click()
    keys = webdriver.ActionChains(learner.driver)
    keys.key_down(Keys.CONTROL).send_keys(Keys.ENTER).key_up(Keys.CONTROL).perform()
    learner.wait(lambda: learner.each("a[download='labs.zip']"))
    downloads = {"behavior": "allow", "downloadPath": str(tmp_path)}
    learner.driver.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
    learner.look_at("a[download='labs.zip']").click()
    learner.wait(lambda: zipfile.is_zipfile(tmp_path / "labs.zip"))
    shutil.unpack_archive(tmp_path / "labs.zip", tmp_path / "submission")
    assert labs.check(tmp_path / "submission").score == 2


def test_the_solved_labs_get_full_marks_each_in_a_kernel_of_its_own(site, learner):
    for lab in LABS:
        learner.driver.get(f"{site}/lite/notebooks/index.html?path=solved/labs/{lab}.ipynb")
        outputs, steps = learner.run_all(), sum(step.lab == lab for step in STEPS.values())
        assert f"{steps} of {steps} steps pass" in outputs and "Traceback" not in outputs
        learner.look_at(".jp-Cell", "Try it")
        learner.screenshot(f"lab{lab}-solved")
        assert lab != 6 or re.search("我在看书.*reading", outputs)
