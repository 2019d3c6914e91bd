"""The docs' code runs, and prints what the docs say that it prints."""

import contextlib
import io
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
# A block of Python, and the block of text right below it, if any, which is its output.
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", re.DOTALL | re.MULTILINE)
PICTURE = re.compile(r"!\[[^]]*\]\(([^)]+)\)")
NUMBER = re.compile(r"-?\d+\.\d*(?:e[-+]?\d+)?")
WITH_PUBLISHED_WEIGHTS = ("own-model.md", "pretrained.md")
SHORTENED = {"STEPS, DEV_EXAMPLES = 40, 16": "STEPS, DEV_EXAMPLES = 2, 1"}  # or it takes minutes


def name(page):
    return page.relative_to(ROOT).as_posix()


def words_and_numbers(text):
    """The last digits of a float differ between processors, and the alignment with them."""
    return "".join(NUMBER.sub("#", text).split()), [float(x) for x in NUMBER.findall(text)]


@pytest.mark.filterwarnings("ignore:no installed font", "ignore:.*install Graphviz")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.pretrained] * (page.name in WITH_PUBLISHED_WEIGHTS))
        for page in PAGES
        if EXAMPLE.search(page.read_text("utf-8"))
    ],
    ids=name,
)
def test_the_examples_run(page, tmp_path, monkeypatch, pytestconfig, request):
    if '"speech.wav"' in page.read_text("utf-8"):
        clip = request.getfixturevalue("data") / "speech" / "LJ001-0004.wav"
        shutil.copyfile(clip, tmp_path / "speech.wav")
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        code = "\n" * text.count("\n", 0, example.start(1)) + example[1]  # the page's line numbers
        for long, short in SHORTENED.items():
            code = code.replace(long, short)
        with contextlib.redirect_stdout(io.StringIO()) as output:
            try:
                exec(compile(code, page, "exec"), namespace)
            except ImportError as error:
                if "tinygrad_edu" in (error.name or ""):
                    raise
                pytest.skip(f"the rest needs an extra: {error}")
        if example[2] is not None:
            printed = output.getvalue().replace(str(page), page.name)
            (words, numbers), expected = words_and_numbers(printed), words_and_numbers(example[2])
            assert words == expected[0], f"it printed:\n{printed}"
            assert numbers == pytest.approx(expected[1], rel=1e-3, abs=1e-4), printed
    if page.name == "own-model.md":
        assert namespace["STEPS"] == 2 and namespace["after"] < namespace["before"]
    for picture in PICTURE.findall(text) if pytestconfig.getoption("redraw") else ():
        if (drawn := tmp_path / Path(picture).name).exists():
            shutil.copyfile(drawn, page.parent / picture)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
