"""The engine's own tests under Pyodide in Node, where NumPy's default integer has 32 bits."""

import subprocess
import zipfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
TESTS = "engine ops transforms nn optim testing test_autodiff_pitfalls.py"
TESTS += " test_func.py test_numbers.py labs/test_isolation.py"


@pytest.mark.browser
def test_the_engine_passes_its_tests(pyodide, tmp_path):
    from docs.lite import download

    download(tmp_path, "filelock", "hypothesis", "numpy", "pytest", "tqdm")
    for wheel in tmp_path.glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(tmp_path / "packages")
    node = ["node", HERE / "run_pytest.mjs", pyodide, tmp_path / "packages"]
    plugins = ["-p", "no:cacheprovider", "-p", "no:faulthandler", "-p", "tests.browser.lacking"]
    tests = [f"tests/{name}" for name in TESTS.split()]
    subprocess.run(
        [*node, "-q", "--capture=sys", *plugins, *tests], cwd=HERE.parents[1], check=True
    )
