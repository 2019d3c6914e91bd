"""Windows, as far as it can be simulated: by taking away the names that only POSIX has."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
POSIX_ONLY = {
    "os": ["chown", "geteuid", "killpg", "mkfifo"],
    "signal": ["SIGALRM", "SIGHUP", "SIGKILL", "SIGQUIT", "SIGUSR1"],
}
COLLECT = f"""
import os, signal, sys, pytest
for module, names in {POSIX_ONLY}.items():
    for name in names:
        vars(sys.modules[module]).pop(name, None)
sys.exit(pytest.main(["--collect-only", "-qq", "--assert=plain", *sys.argv[1:]]))
"""


def test_pytest_collects_the_files_that_use_those_names():
    use = "|".join(rf"{module}\.{name}" for module in POSIX_ONLY for name in POSIX_ONLY[module])
    files = [f for f in ROOT.glob("tests/**/test_*.py") if re.search(use, f.read_text("utf-8"))]
    assert files
    command = [sys.executable, "-c", COLLECT, *files]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
