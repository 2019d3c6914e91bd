"""The manual as static files, built by Sphinx: `python -m docs.site FOLDER`."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from docutils import nodes
from latex2mathml.converter import convert

from . import api

DOCS = Path(__file__).parent


def pages():
    """Each page's Markdown, by its path. The README is the front page."""
    found = {page.relative_to(DOCS).as_posix(): page for page in DOCS.rglob("*.md")}
    found |= {page.name.replace("README", "index"): page for page in DOCS.parent.glob("*.md")}
    texts = {name: page.read_text("utf-8").replace("](docs/", "](") for name, page in found.items()}
    for caption, names in yaml.safe_load((DOCS / "contents.yml").read_text("utf-8")).items():
        texts["index.md"] += api.directive("toctree", ":hidden:", f":caption: {caption}", *names)
    texts["api.md"] += api.directive("toctree", ":maxdepth: 1", *(reference := api.pages()))
    return texts | reference


def build(site, pages):
    with tempfile.TemporaryDirectory() as source:
        shutil.copytree(DOCS / "images", Path(source, "images"))
        for name, text in pages.items():
            Path(source, name).parent.mkdir(exist_ok=True)
            Path(source, name).write_text(text, "utf-8")
        options = ["--quiet", "--fail-on-warning", "--doctree-dir", f"{source}/.doctrees"]
        sphinx = [sys.executable, "-m", "sphinx", *options, "--conf-dir", DOCS, source, site]
        subprocess.run(sphinx, check=True, cwd=DOCS.parent)


def write_formula(writer, node):
    """Browsers draw MathML themselves, with no script. A line may break at each `\\qquad`."""
    is_block = isinstance(node, nodes.math_block)
    parts = node.astext().split(r"\qquad") if is_block else [node.astext()]
    mathml = "".join(convert(part, display="block" if is_block else "inline") for part in parts)
    # As an operator, a function's name keeps a thin space from its argument.
    mathml = re.sub(r"<m[io]>(\w\w+)</m[io]>", r'<mo lspace=".17em" rspace=".17em">\1</mo>', mathml)
    writer.body.append(f'<div class="formula">{mathml}</div>' if is_block else mathml)
    raise nodes.SkipNode


def setup(sphinx):
    sphinx.add_html_math_renderer("mathml", (write_formula, None), (write_formula, None))


if __name__ == "__main__":
    build(Path(sys.argv[1]).absolute(), pages())
