import os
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

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")


def page_faults(variables):
    others = {k: v for k, v in os.environ.items() if not k.startswith(("MALLOC_", "GLIBC_"))}
    printed = subprocess.check_output([sys.executable, "-c", TWO_STEPS], env=others | variables)
    return map(int, printed.split())


@pytest.mark.parametrize("variables", [{}, {"GLIBC_TUNABLES": "glibc.malloc.arena_max=2"}], ids=str)
def test_the_next_step_reuses_the_pages_that_this_one_freed(variables):
    first, second = page_faults(variables)
    assert second < first / 10


@pytest.mark.parametrize(
    "variables",
    [
        {"MALLOC_TRIM_THRESHOLD_": "65536"},
        {"MALLOC_MMAP_THRESHOLD_": "65536"},
        {"GLIBC_TUNABLES": "glibc.malloc.trim_threshold=65536"},
        {"GLIBC_TUNABLES": "glibc.malloc.arena_max=2:glibc.malloc.mmap_threshold=65536"},
    ],
    ids=str,
)
def test_a_users_own_threshold_still_gives_the_pages_back(variables):
    first, second = page_faults(variables)
    assert second > first / 2
