import configparser
import subprocess
import sys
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
    assert set(result.stdout.split()) - {"numpy"} == {"tinygrad_edu"}


def test_submodules_load_when_they_are_first_used():
    script = """
import sys, tinygrad_edu as tg
for name in ("distributions", "func", "models", "study", "testing", "utils"):
    assert f"tinygrad_edu.{name}" not in sys.modules, name
tg.utils.data.DataLoader, tg.distributions.Normal, tg.func.functional_call, tg.nn.utils.rnn
assert not hasattr(tg, "nothing")
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
