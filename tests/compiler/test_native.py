"""The kernels as machine code."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.compiler import compiled_backend
from tinygrad_edu.compiler.symbolic import FLOAT_FORMULAS

from .cases import CASES, X
from .helpers import assert_same, check, floats, with_gradients
from .test_calls import assert_ctrl_c_leaves_whole_steps, interrupted

pytest.importorskip("numba")
pytest.importorskip("scipy.linalg")  # a limit on threads reaches only the loaded libraries
threadpoolctl = pytest.importorskip("threadpoolctl")

EDGES = [0, -0.0, 1e-40, 1e-9, 0.5, 1, 88.7, 89, 103, 709.7, 710, 745, 1e30, np.inf, np.nan]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "tinygrad-edu" / "kernels"


@pytest.mark.parametrize("name", ["casts", "nan", "index", "attention", "einsum"])
def test_values_and_gradients(name):
    f, *arrays = CASES[name]
    check(with_gradients(f), *arrays, native=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_function_at_its_edges(dtype, capfd):
    functions = [getattr(np, name) for name in (*FLOAT_FORMULAS, "sign", "maximum", "absolute")]

    class Everything(tg.Op):
        def forward(self, x):
            return tuple(f(*(x, x[::-1])[: f.nin]) for f in functions)

    Everything.built_in = True  # a user's op that reads a list would not be compiled
    x = np.concatenate([EDGES, np.negative(EDGES), np.linspace(-30, 30, 999)]).astype(dtype)
    trace, _ = tg.compile(lambda x: Everything()(x))._traced(x)
    executable = compiled_backend(trace)
    assert all(type(segment) is range for segment in executable.segments)
    assert capfd.readouterr() == ("", "")  # LLVM must not complain of loops it cannot vectorize
    info = np.finfo(dtype)
    with np.errstate(all="ignore"):
        for ours, f in zip(executable(x), functions, strict=True):
            expected = f(*(x, x[::-1])[: f.nin])
            np.testing.assert_allclose(ours, expected, 6 * info.eps, 2 * info.smallest_subnormal)


def test_long_sums_are_accurate():
    x = np.full((1_000_000, 2), 0.1, np.float32)
    found = tg.compile(lambda x: (x.sum(), x.sum(0), x.reshape(-1).sum()))(tg.tensor(x))
    assert_same(found, [np.float32(2e5), np.full(2, 1e5, np.float32), np.float32(2e5)], 1e-6)
    assert_same(tg.compile(tg.sum)(tg.full((3_000_001,), 0.1, dtype=tg.float64)), 300000.1, 2e-14)


def test_unusual_inputs_and_bad_indices():
    x, ids = X[0], np.array([0, -1])
    executable = compiled_backend(tg.compile(lambda x, ids: x[ids])._traced(x, ids)[0])
    assert_same(executable(np.asfortranarray(x), ids[::-1])[0], x[ids[::-1]])
    with pytest.raises(IndexError, match="index 1099511627776 is out of bounds for axis 0"):
        executable(x, np.array([0, 2**40]))
    with pytest.raises(ValueError, match="expected the shapes"):
        executable(x[:2], ids)


def large_program():
    f = with_gradients(lambda x, w: (x @ w).tanh().sum(0))
    arrays = floats(512, 128), floats(128, 128) / 11
    executable = compiled_backend(tg.compile(f)._traced(*arrays)[0])
    assert max(executable.threads.values()) == 2
    assert_same(list(executable(*arrays)), f(*map(tg.tensor, arrays)), 1e-3)
    return lambda *_: b"".join(y.tobytes() for y in executable(*arrays))


def test_threads_give_one_result_and_put_the_thread_counts_back():
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threadpoolctl.threadpool_info()
        if not before:
            pytest.skip("this BLAS does not let its threads be set")
        run = large_program()
        with ThreadPoolExecutor(3) as callers:
            results = set(callers.map(run, range(30)))
        assert threadpoolctl.threadpool_info() == before
    with threadpoolctl.threadpool_limits(1, "blas"):
        assert results == {run()}


def test_ctrl_c_leaves_whole_steps():
    assert_ctrl_c_leaves_whole_steps(tg.compile)


def test_ctrl_c_puts_the_thread_counts_back():
    with threadpoolctl.threadpool_limits(2, "blas"):
        run, before = large_program(), threadpoolctl.threadpool_info()
        expected, after = run(), 0
        while interrupted(run, after):
            assert threadpoolctl.threadpool_info() == before
            after += 1
        assert after > 5 and run() == expected


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_can_call_it():
    with threadpoolctl.threadpool_limits(2, "blas"):
        run = large_program()
        expected = run()
        if (child := os.fork()) == 0:
            try:
                os._exit(run() != expected)
            finally:
                os._exit(2)
        assert os.waitpid(child, 0)[1] == 0


def compiles_in_a_new_process():
    script = (
        "import sys, tinygrad_edu as tg\n"
        "assert tg.compile(lambda x: x.sin() * 3)(tg.zeros(3)).tolist() == [0, 0, 0]\n"
        "print('numba' in sys.modules)"
    )
    return subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"


@pytest.mark.skipif(sys.platform == "win32", reason="it sets permissions")
def test_the_cache_on_disk_is_used_only_if_it_is_private_and_whole(cache):
    from tinygrad_edu.compiler.native.cache import _read, private_folder

    assert compiles_in_a_new_process() and not compiles_in_a_new_process()
    assert cache.stat().st_mode & 0o777 == 0o700
    first, second = cache.iterdir()
    assert _read(first) and _read(second)
    first.write_bytes(first.read_bytes()[:-1])
    second.chmod(0o666)
    assert _read(first) is None and _read(second) is None
    cache.chmod(0o777)
    assert private_folder() is None
