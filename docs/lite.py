"""The manual with JupyterLite in it, as static files: `python -m docs.lite FOLDER`."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from jupyterlite_pyodide_kernel.constants import PYODIDE_KERNEL_PLUGIN_ID, PYODIDE_PYTHON_VERSION
from nbformat.v4 import new_code_cell

from . import site as manual
from .notebooks import notebooks, write

ROOT = Path(__file__).parents[1]
PLATFORM = "pyemscripten_2026_0_wasm32"  # of the Pyodide that setup.cfg's kernel names
NOT_IN_PYODIDE = ["comm", "filelock", "hypothesis"]
EXTRAS = {"course": "testing,viz", "labs": "testing"}
KERNEL = {"name": "python", "display_name": "Python (Pyodide)", "language": "python"}
SETTINGS = {
    "jupyter-lite.json": {
        "jupyter-config-data": {
            "appName": "tinygrad-edu",
            # The project is not on PyPI, so a package of its name there would be a stranger's.
            "litePluginSettings": {PYODIDE_KERNEL_PLUGIN_ID: {"disablePyPIFallback": True}},
        },
    },
    # In seconds. The usual 120 would lose work; with 1, slow saves overlap and conflict.
    "overrides.json": {"@jupyterlab/docmanager-extension:plugin": {"autosaveInterval": 5}},
}


def run(*arguments, **options):
    subprocess.run([sys.executable, "-m", *arguments], check=True, **options)


def download(folder, *requirements):
    """Wheels that Pyodide can run."""
    target = ["--platform", PLATFORM, "--python-version", PYODIDE_PYTHON_VERSION]
    run("pip", "download", "-q", "--only-binary=:all:", *target, "--dest", folder, *requirements)


def in_browser(path, notebook):
    install = f"%pip install -q tinygrad-edu[{EXTRAS[Path(path).parent.name]}]"
    note = "# Run this first, with Shift+Enter. After a reload, run all cells again from here."
    notebook.cells.insert(0, new_code_cell(f"{note}\n{install}"))
    notebook.metadata["kernelspec"] = KERNEL
    return notebook


def with_button(page, markdown, notebooks):
    """Below the title, a way into JupyterLite, if the page has a notebook."""
    name = page.removesuffix(".md")
    start = {"index": "labs/", "labs": "labs/", "course/index": "course/"}.get(name, f"{name}.")
    path = next((path for path in notebooks if path.startswith(start)), None)
    url = "../" * name.count("/") + f"lite/notebooks/index.html?path={path}"
    label = "Do the labs" if start == "labs/" else "Run this"
    button = f'<a class="notebook" href="{url}">{label} in your browser</a>'
    return markdown.replace("\n", f"\n\n{button}\n", 1) if path else markdown


def build_wheel(folder):
    """From a copy: in place, setuptools would also pack what an earlier build left behind."""
    with tempfile.TemporaryDirectory() as copy:
        for name in ("tinygrad_edu", "models"):
            shutil.copytree(ROOT / name, Path(copy, name), symlinks=True)
        for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(ROOT / name, copy)
        run("pip", "wheel", "-q", "--no-deps", "--wheel-dir", folder, copy)


def build(site, notebooks):
    ready = {path: in_browser(path, notebook) for path, notebook in notebooks.items()}
    manual.build(site, {name: with_button(name, md, ready) for name, md in manual.pages().items()})
    with tempfile.TemporaryDirectory() as source:
        write(Path(source, "files"), ready)
        build_wheel(Path(source, "pypi"))
        download(Path(source, "pypi"), *NOT_IN_PYODIDE)
        for name, settings in SETTINGS.items():
            Path(source, name).write_text(json.dumps(settings), "utf-8")
        options = ["--no-sourcemaps", "--output-dir", site / "lite"]
        run("jupyterlite_core", "build", *options, cwd=source, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    build(Path(sys.argv[1]).absolute(), notebooks())
