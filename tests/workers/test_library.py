import re
from pathlib import Path

import pytest

from tinygrad_edu import distributed
from tinygrad_edu.utils.data import DistributedSampler

from .conftest import ended

slow = pytest.mark.slow


def test_three_workers_exchange_tensors_and_gradients(start):
    status, out, err = ended(start("-m", "tests.workers.program", mpiexec=3))
    assert (status, err, out.count("passed")) == (0, "", 3)


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("1 / 0", "ZeroDivisionError"),
        pytest.param("sys.exit(0)", "worker 0 calls barrier, but worker 1 has ended", marks=slow),
        pytest.param("os.kill(os.getpid(), 9)", "Killed", marks=slow),
        pytest.param("time.sleep = lambda _: 1 / 0", "ZeroDivisionError", marks=slow),
    ],
    ids=["error", "exit", "kill", "error in mid-exchange"],
)
def test_a_worker_that_fails_ends_them_all(start, failure, message):
    program = f"""
import os, sys, time
from tinygrad_edu import distributed
distributed.init_process_group()
if distributed.get_rank() == 1:
    {failure}
else:
    time.sleep(0.2)
while True:
    distributed.barrier()
"""
    status, out, err = ended(start("-c", program, mpiexec=2))
    assert status != 0 and message in out + err


@slow
def test_the_page_s_program_runs_on_two_workers(start):
    page = (Path(__file__).parents[2] / "docs" / "workers.md").read_text("utf-8")
    program = re.search("```python\n(.*?)```", page, re.DOTALL)[1]
    assert ended(start("-c", program, mpiexec=2)) == (0, "3.00 x + 1.00\n", "")


def test_calls_without_a_group_say_what_to_do():
    with pytest.raises(ValueError, match="call distributed.init_process_group"):
        distributed.barrier()
    with pytest.raises(ValueError, match="'mpi', not 'nccl'"):
        distributed.init_process_group("nccl")


@pytest.mark.parametrize("drop_last", [False, True])
def test_the_sampler_deals_as_pytorch_s_does(torch, drop_last):
    for length in range(9):
        for rank in range(4):
            given = range(length), 4, rank, False, 0, drop_last
            ours, theirs = DistributedSampler(*given), torch.utils.data.DistributedSampler(*given)
            assert (list(ours), len(ours)) == (list(theirs), len(theirs))


def test_the_sampler_s_shares_cover_the_data_in_a_new_order_each_epoch():
    samplers = [DistributedSampler(range(30), 3, rank) for rank in range(3)]
    first = [index for sampler in samplers for index in sampler]
    for sampler in samplers:
        sampler.set_epoch(1)
    second = [index for sampler in samplers for index in sampler]
    assert first != second and sorted(first) == sorted(second) == list(range(30))
    with pytest.raises(ValueError, match="from 0 to 2"):
        DistributedSampler(range(30), 3, 3)
