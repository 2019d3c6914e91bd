"""A web server, and a small Pyodide from npm and PyPI, so that the tests need no other host."""

import contextlib
import functools
import hashlib
import http.server
import json
import subprocess
import threading
import zipfile
from pathlib import Path

import pytest

SCREENSHOTS = Path(__file__).parents[2] / "build" / "screenshots"
KERNEL_NEEDS = ["ipython", "jedi", "micropip", "six"]
# Pyodide's own distribution has these, and PyPI has no wheel for it. Empty ones stand in.
EMPTY = ["matplotlib", "safetensors"]


@pytest.fixture(scope="session")
def pyodide(tmp_path_factory):
    from jupyterlite_pyodide_kernel.constants import PYODIDE_VERSION

    from docs.lite import download

    prefix = tmp_path_factory.mktemp("npm")
    subprocess.run(["npm", "install", "--prefix", prefix, f"pyodide@{PYODIDE_VERSION}"], check=True)
    folder = prefix / "node_modules" / "pyodide"
    lock = json.loads((folder / "pyodide-lock.json").read_text("utf-8"))
    download(folder, "numpy", "sortedcontainers", "tqdm", *KERNEL_NEEDS)
    for name in EMPTY:
        lock["packages"][name]["depends"] = []
        write_empty_wheel(folder, name, lock["packages"][name]["version"])
    for wheel in folder.glob("*.whl"):
        name, version, *_ = wheel.name.split("-")
        if entry := lock["packages"].get(name.replace("_", "-")):
            digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
            entry.update(file_name=wheel.name, version=version, sha256=digest)
    (folder / "pyodide-lock.json").write_text(json.dumps(lock), "utf-8")
    return folder


def write_empty_wheel(folder, name, version):
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{name}-{version}.dist-info/METADATA", metadata)


@contextlib.contextmanager
def served(folder):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def screenshot(driver, name):
    SCREENSHOTS.mkdir(parents=True, exist_ok=True)
    driver.save_screenshot(SCREENSHOTS / f"{name}.png")
