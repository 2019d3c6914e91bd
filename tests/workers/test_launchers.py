"""The ways to start workers: `--workers` in unusual installations, Open MPI, and two hosts."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from .conftest import MPIEXEC, ended
from .hosts import ADDRESSES, two_hosts
from .test_commands import COMMAND, assert_same_gradients, metrics

slow = pytest.mark.slow
OPEN_MPI_LIBRARY = {"MPI4PY_LIBMPI": "libmpi.so.40"}  # mpi4py would prefer the package mpich.


def open_mpi():
    if not (mpiexec := shutil.which("mpiexec.openmpi")):
        pytest.skip("needs Debian's openmpi-bin")
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    return [mpiexec, *as_root, "--oversubscribe", "--bind-to", "none"]


def test_workers_get_a_large_environment_and_any_argument(start, lm, tmp_path):
    variables = {f"MODULE_{number}": "a 'b' 懒\n" for number in range(1000)}
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nif 'PMI_RANK' in os.environ:\n"
        "    found = [os.environ[f'MODULE_{number}'] for number in range(1000)]\n"
        "    open('seen by ' + os.environ['PMI_RANK'], 'w').write(ascii(set(found)))"
    )
    variables["PYTHONPATH"] = os.pathsep.join(map(str, [tmp_path, Path(__file__).parents[2]]))
    process = start(*COMMAND, *lm, "--steps", 2, "--out", ":", "--workers", 2, **variables)
    assert ended(process)[0] == 0 and len(metrics(tmp_path / ":")) == 2
    seen = [path.read_text() for path in tmp_path.glob("seen by *")]
    assert seen == [ascii({variables["MODULE_0"]})] * 2


@slow
@pytest.mark.skipif(sys.platform != "linux" or sys.prefix == sys.base_prefix, reason="needs a venv")
def test_workers_start_after_pip_install_user(start, lm, tmp_path):
    # On Linux a venv has the same layout as the folder that `pip install --user` fills.
    flags = [*COMMAND, *lm, "--steps", 2, "--out", "run", "--workers", 2]
    process = start(*flags, python=os.path.realpath(sys.executable), PYTHONUSERBASE=sys.prefix)
    assert ended(process)[0] == 0 and len(metrics(tmp_path / "run")) == 2


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"WORLD_SIZE": "2", "RANK": "1"}, "cannot be started by torchrun: use mpiexec"),
        pytest.param({"OMPI_COMM_WORLD_SIZE": "2"}, "belongs to another MPI", marks=slow),
    ],
)
def test_processes_that_mpi_has_not_connected_do_not_train_alone(
    start, lm, tmp_path, variables, message
):
    program = "from tinygrad_edu import distributed; distributed.init_process_group('gloo')"
    for arguments in ([*COMMAND, *lm, "--out", "run"], ["-c", program]):
        status, _, err = ended(start(*arguments, **variables))
        assert status == 1 and message in err.splitlines()[-1]
    assert not (tmp_path / "run").exists()


@slow
def test_torchrun_itself_is_refused(start, torch, lm, tmp_path):
    torchrun = [Path(sysconfig.get_path("scripts"), "torchrun"), "--standalone", "--no-python"]
    launcher = [*torchrun, "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    status, _, err = ended(start(*COMMAND, *lm, "--out", "run", launcher=launcher))
    assert status == 1 and "cannot be started by torchrun" in err
    assert not (tmp_path / "run").exists()


@slow
def test_the_mpiexec_of_one_mpi_is_refused_with_the_library_of_another(start, lm, tmp_path):
    # MPICH's library notices Open MPI's mpiexec by itself, and aborts.
    assert ended(start(*COMMAND, *lm, "--out", "run", launcher=[*open_mpi(), "-n", 2]))[0] != 0
    for process in (
        start(*COMMAND, *lm, "--out", "run", mpiexec=2, **OPEN_MPI_LIBRARY),
        start(*COMMAND, *lm, "--out", "run", "--workers", 2, **OPEN_MPI_LIBRARY),
    ):
        status, _, err = ended(process)
        assert status != 0 and "belongs to another MPI" in err
    assert not (tmp_path / "run").exists()


@slow
def test_open_mpi_exchanges_tensors_and_gradients(start):
    launcher = [*open_mpi(), "-n", 3]
    process = start("-m", "tests.workers.program", launcher=launcher, **OPEN_MPI_LIBRARY)
    status, out, err = ended(process)
    assert (status, out.count("passed")) == (0, 3), err


@pytest.fixture
def hosts(tmp_path):
    with two_hosts(tmp_path) as made:
        yield made


@pytest.fixture(params=["MPICH", "Open MPI"])
def on_both_hosts(request, hosts, start):
    """Runs a command with one worker on each host."""
    addresses = ",".join(ADDRESSES)
    variables = {"UCX_TLS": "self,sm,tcp"}  # The other tests allow MPICH only shared memory.
    if request.param == "MPICH":
        mpiexec = [MPIEXEC, "-launcher", "ssh", "-launcher-exec", hosts.login, "-hosts", addresses]
    else:
        mpiexec = [*open_mpi(), "--mca", "plm_rsh_agent", hosts.login, "--host", addresses]
        variables = OPEN_MPI_LIBRARY
    launcher = [hosts.login, ADDRESSES[0], *mpiexec, "-n", 2]
    return lambda *arguments: ended(start(*COMMAND, *arguments, launcher=launcher, **variables))


@slow
def test_two_hosts_give_the_gradient_of_one_worker(on_both_hosts, hosts, command, lm, tmp_path):
    lm += ["--steps", 5, "--rate", 0]
    status, out, err = on_both_hosts(*lm, "--out", "run")
    assert (status, out) == (0, command(*lm, "--out", tmp_path / "one").out), err
    first, second = hosts.disks
    assert_same_gradients(tmp_path / "one", first / "run")
    assert not os.listdir(second)
    (weights,) = first.glob("run/*/weights.safetensors")
    assert hosts.bytes_received_by_second() > 3 * weights.stat().st_size


@slow
def test_hosts_without_a_shared_disk_resume_only_from_the_same_checkpoint(
    on_both_hosts, hosts, command, lm, tmp_path
):
    first, second = (disk / "run" for disk in hosts.disks)
    lm += ["--steps", 4]
    command(*lm, "--out", first)
    resume = [*lm, "--out", "run", "--resume", "--steps", 8]
    before = (first / "metrics.csv").read_text()
    for has_other_run in (False, True):
        if has_other_run:
            command(*lm, "--out", second, "--seed", 7)
        status, _, err = on_both_hosts(*resume)
        assert status != 0 and err.count("worker 1 does not see the same run/checkpoint-4") == 1
        assert (first / "metrics.csv").read_text() == before

    shutil.rmtree(second)
    for copy in (second, tmp_path / "one"):
        shutil.copytree(first, copy)
    assert on_both_hosts(*resume)[0] == 0
    command(*resume, "--out", tmp_path / "one")
    assert len(metrics(first)) == 8
    np.testing.assert_allclose(metrics(first), metrics(tmp_path / "one"), rtol=1e-3)
