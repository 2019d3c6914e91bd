"""Peak memory as the system sees it, which includes mapped files and what Rust allocates."""

import subprocess
import sys

import pytest

# Not ru_maxrss, which a new process inherits from its parent.
PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def peak_growth(setup, statement):
    """The bytes by which `statement` raises the peak of a new process that has run `setup`."""
    if sys.platform != "linux":
        pytest.skip("reads /proc")
    script = "\n".join([setup, PEAK, statement, PEAK])
    before, after = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    return (after - before) * 1024
