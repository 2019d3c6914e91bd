"""MkDocs hooks: the README is the front page, docstrings fill the API page, formulas are MathML."""

import html
import inspect
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File

from tests.public_names import everything, is_ours, signature

ROOT = Path(__file__).parents[1]


def on_files(files, config):
    for source in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md"):
        page = source.replace("README", "index")
        text = (ROOT / source).read_text("utf-8").replace("](docs/", "](")
        files.append(File.generated(config, page, content=text))


def with_button(markdown, page, notebooks):
    """Below the title, a way into JupyterLite, if the site has it and the page has a notebook."""
    name = page.file.src_uri.removesuffix(".md")
    start = {"index": "labs/", "labs": "labs/", "course/index": "course/"}.get(name, f"{name}.")
    path = next((path for path in notebooks if path.startswith(start)), None)
    if path is None:
        return markdown
    url = "../" * name.count("/") + f"lite/notebooks/index.html?path={path}"
    label = "Do the labs" if start == "labs/" else "Run this"
    button = f'<a class="md-button" href="{url}">{label} in your browser</a>'
    return markdown.replace("\n", f"\n\n{button}\n", 1)


def on_page_markdown(markdown, page, config, **_):
    if page.file.src_uri != "api.md":
        return with_button(markdown, page, config.extra.get("notebooks", ()))
    parts, module = [markdown], ""
    for name, thing in everything():
        short = name.removeprefix(f"{module}.")
        if inspect.ismodule(thing):
            module = name
            parts.append(f"## {name}")
        else:
            heading = "####" if "." in short else "###"
            parts.append(f"{heading} `{short}{signature(thing)}` {{ data-toc-label={short} }}")
        if is_ours(thing) and thing.__doc__:
            # A blank line after "Args:" makes the indented lines below it a block of their own.
            parts.append(re.sub(r":\n(?=    )", ":\n\n", inspect.getdoc(thing)))
    return "\n\n".join(parts)


def on_page_content(content, **_):
    """Browsers draw MathML themselves, so the site needs no script from elsewhere."""

    def mathml(match):
        return convert(html.unescape(match[2]), display="block" if match[1] == "div" else "inline")

    return re.sub(r'<(span|div) class="arithmatex">(.*?)</\1>', mathml, content, flags=re.DOTALL)
