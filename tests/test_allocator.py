import platform
import subprocess
import sys

import pytest

TWO_STEPS = """
import resource, numpy as np, tinygrad_edu

for _ in range(2):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    arrays = [np.ones(2**20, np.uint8) for _ in range(128)]
    del arrays
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_the_next_step_reuses_the_pages_that_this_one_freed():
    first, second = map(int, subprocess.check_output([sys.executable, "-c", TWO_STEPS]).split())
    assert second < first / 10
