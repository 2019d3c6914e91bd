import configparser
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_setup_cfg_lists_every_package():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg", "utf-8")
    found = {
        ".".join(["tinygrad_edu", *path.parent.relative_to(base).parts])
        for top, base in ((ROOT / "tinygrad_edu", ROOT / "tinygrad_edu"), (ROOT / "models", ROOT))
        for path in top.rglob("*.py")
    }
    assert set(config["options"]["packages"].split()) == found


def build(kind, folder):
    script = f"from setuptools import build_meta; build_meta.build_{kind}('dist')"
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
    (built,) = (folder / "dist").iterdir()
    return built


def test_a_wheel_built_from_the_sdist_holds_the_whole_package_and_nothing_else(tmp_path):
    clone, caches = tmp_path / "clone", shutil.ignore_patterns(".*", "__pycache__")
    for name in ("tinygrad_edu", "models", "tests"):
        shutil.copytree(ROOT / name, clone / name, symlinks=True, ignore=caches)
    for name in ("setup.cfg", "pyproject.toml", "MANIFEST.in", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    expected = {
        prefix + path.relative_to(clone).as_posix()
        for top, prefix in (("tinygrad_edu", ""), ("models", "tinygrad_edu/"))
        for path in (clone / top).rglob("*")
        if path.is_file() and path != clone / "tinygrad_edu" / "models"
    }
    with tarfile.open(build("sdist", clone)) as sdist:
        sdist.extractall(tmp_path / "sdist", filter="data")
    assert list((tmp_path / "sdist").glob("*/tests")) == []
    with zipfile.ZipFile(build("wheel", *(tmp_path / "sdist").iterdir())) as wheel:
        found = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert found == expected
    assert {"tinygrad_edu/py.typed", "tinygrad_edu/cli/demo.py"} <= found
    assert {Path(name).suffix for name in found} >= {".html", ".css", ".js"}


def test_importing_loads_numpy_only_and_changes_none_of_its_settings():
    script = """
import sys, numpy
before, settings = set(sys.modules), (numpy.geterr(), numpy.get_printoptions())
import tinygrad_edu
assert settings == (numpy.geterr(), numpy.get_printoptions())
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True
    )
    assert result.stderr == ""
    # _missing_stdlib_info is a part of Python 3.15 that sys.stdlib_module_names leaves out.
    assert set(result.stdout.split()) - {"numpy", "_missing_stdlib_info"} == {"tinygrad_edu"}


def test_submodules_load_when_they_are_first_used():
    script = """
import sys, tinygrad_edu as tg
for name in ("distributions", "func", "models", "study", "testing", "utils"):
    assert f"tinygrad_edu.{name}" not in sys.modules, name
tg.utils.data.DataLoader, tg.distributions.Normal, tg.func.functional_call, tg.nn.utils.rnn
assert not hasattr(tg, "nothing")
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
