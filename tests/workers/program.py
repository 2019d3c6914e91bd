"""What three workers must see. test_library.py runs this under mpiexec."""

import copy
import types

import numpy as np
import pytest
import threadpoolctl

import tinygrad_edu as tg
from tinygrad_edu import distributed as dist
from tinygrad_edu import nn
from tinygrad_edu.models.tasks import Recipe, Trainer
from tinygrad_edu.nn.parallel import DistributedDataParallel
from tinygrad_edu.utils.data.distributed import DistributedSampler


def gathered(x):
    found = [tg.zeros_like(x) for _ in range(3)]
    dist.all_gather(found, x)
    return [each.tolist() for each in found]


def check_exchanges():
    for op, expected in {"SUM": 9, "AVG": 3, "PRODUCT": 24, "MIN": 2, "MAX": 4}.items():
        dist.all_reduce(x := tg.tensor(rank + 2.0), dist.ReduceOp[op])
        assert x.item() == expected
    table = tg.full((2, 2), 2**60 + rank)
    dist.all_reduce(table[:, 0])
    assert table.tolist() == [[3 * 2**60 + 3, 2**60 + rank]] * 2
    dist.all_reduce(flags := tg.tensor([rank == 1, False]))
    assert flags.tolist() == [True, False]
    for dtype in (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint64):
        large = np.full(200, np.iinfo(dtype).max - 1, dtype)
        dist.all_reduce(x := tg.tensor(large))
        assert x.tolist() == (large + large + large).tolist()
    dist.broadcast((x := tg.arange(6).view(2, 3) * rank).T, src=2)
    assert x.tolist() == [[0, 2, 4], [6, 8, 10]]
    assert gathered(tg.tensor([rank, 7])) == [[0, 7], [1, 7], [2, 7]]
    assert list(DistributedSampler(range(4), shuffle=False)) == [[0, 3], [1, 0], [2, 1]][rank]


def check_nan_on_any_worker_gives_nan_on_all():
    for dtype in (tg.float32, tg.float64):
        for op, last in {"SUM": 9, "AVG": 3, "PRODUCT": 24, "MIN": 2, "MAX": 4}.items():
            x = tg.full((4,), rank + 2.0, dtype=dtype)
            x[rank] = np.nan
            dist.all_reduce(x, dist.ReduceOp[op])
            np.testing.assert_array_equal(x.numpy(), [np.nan, np.nan, np.nan, last])


def check_the_workers_agree_on_the_sign_of_zero():
    for op in (dist.ReduceOp.MIN, dist.ReduceOp.MAX):
        dist.all_reduce(x := tg.tensor([-0.0 if i == rank else 0.0 for i in range(3)]), op)
        signs = gathered(tg.tensor(np.signbit(x.numpy())))
        assert signs[0] == signs[1] == signs[2]


def check_mistakes():
    x = tg.arange(2)
    for message, call in {
        "from 0 to 2": lambda: dist.broadcast(x, 3),
        "list of 3": lambda: dist.all_gather([x], x),
        "needs floats": lambda: dist.all_reduce(x, dist.ReduceOp.AVG),
        "got float": lambda: dist.all_reduce(1.0),
        "must be a ReduceOp": lambda: dist.all_reduce(x, "max"),
        "only once": dist.init_process_group,
        "device_ids": lambda: DistributedDataParallel(nn.Linear(1, 1), [0]),
    }.items():
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def check_the_gradient_is_that_of_the_whole_batch():
    with tg.seeded(0):
        x = tg.randn(12, 4).double()
    net = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4)).double()
    net[2].weight = net[0].weight
    net[0].bias.requires_grad = False
    model, alone = DistributedDataParallel(net), copy.deepcopy(net)
    (alone(x) ** 2).mean().backward()
    first, second = x[rank::3].split(2)
    with model.no_sync():
        ((model(first) ** 2).mean() / 2).backward()
    assert len(set(gathered(net[2].bias.grad[0]))) == 3
    ((model(second) ** 2).mean() / 2).backward()
    np.testing.assert_allclose(net[0].weight.grad.numpy(), alone[0].weight.grad.numpy())
    np.testing.assert_allclose(net[2].bias.grad.numpy(), alone[2].bias.grad.numpy())
    assert net[0].bias.grad is None and "module.0.bias" in model.state_dict()
    if rank == 0:  # neither of these is an exchange
        tg.ones(1, requires_grad=True).sum().backward()
        tg.autograd.grad(model(x).sum(), [net[2].bias])
    with pytest.raises(RuntimeError, match="cannot be differentiated"):
        (model(x) ** 2).sum().backward(create_graph=True)


def linear_and_input():
    """The weight's gradient is 1, 3 and 5 on the three workers, and so its mean is 3."""
    return DistributedDataParallel(nn.Linear(1, 1, bias=False)), tg.tensor([2.0 * rank + 1])


def check_no_sync_affects_only_the_calls_inside_it():
    model, x = linear_and_input()
    weight = model.module.weight
    for backward in (tg.Tensor.backward, lambda loss: loss.backward(inputs=[weight])):
        synced = model(x).sum()
        with model.no_sync():
            local = model(x).sum()
        backward(synced + local)
        assert weight.grad.item() == 6
        model.zero_grad()

    with model.no_sync():
        local = model(x).sum()
    first, second = model(x).sum(), model(x).sum()
    local.backward()
    assert weight.grad.item() == x.item()
    with model.no_sync():  # As in PyTorch, the forward pass decides.
        first.backward()
    assert weight.grad.item() == 6
    second.backward(retain_graph=True)
    second.backward()
    assert weight.grad.item() == 12


def check_a_pass_that_avoids_the_wrapper_stays_local():
    model, x = linear_and_input()
    weight = model.module.weight
    for loss_of in (model.module, model.module.forward, lambda x: weight * x):
        waiting = model(x).sum()
        tg.autograd.grad(model(x).sum(), [weight])
        if rank == 0:
            loss_of(tg.tensor([100.0])).sum().backward()
            assert weight.grad.item() == 100
        model.zero_grad()
        waiting.backward()
        assert weight.grad.item() == 3
        model.zero_grad()


def check_any_kind_of_output_is_synchronized():
    class Returns(nn.Linear):
        def forward(self, function):
            return function(self.weight)

    for pack, unpack in [
        (lambda w: w, lambda y: y),
        (lambda w: {"y": [w]}, lambda y: y["y"][0]),
        (lambda w: types.SimpleNamespace(y=w * 1), lambda y: y.y),
        (lambda w: w * 1, lambda y: y.add_(1)),
    ]:
        model = DistributedDataParallel(Returns(1, 1))
        (unpack(model(pack)) * rank).sum().backward()
        assert model.module.weight.grad.item() == 1


def check_two_wrappers_may_be_called_in_any_order():
    (first, x), (second, _) = linear_and_input(), linear_and_input()
    calls = [lambda: first(x), lambda: second(10 * x)]
    sum(call() for call in (calls if rank else calls[::-1])).sum().backward()
    assert (first.module.weight.grad.item(), second.module.weight.grad.item()) == (3, 30)


def check_a_copy_is_synchronized():
    model, x = linear_and_input()
    model = copy.deepcopy(model)
    model(x).sum().backward()
    assert model.module.weight.grad.item() == 3


def check_checkpoint_works_inside_and_outside_the_wrapper():
    inside, outside = nn.Linear(1, 1), nn.Linear(1, 1)
    for linear, model in [
        (inside, DistributedDataParallel(tg.checkpoint(inside))),
        (outside, tg.checkpoint(DistributedDataParallel(outside))),
    ]:
        model(tg.tensor([float(rank)])).sum().backward()
        assert linear.weight.grad.item() == 1


def check_two_calls_of_a_batch_norm_before_one_backward_pass():
    model = DistributedDataParallel(nn.BatchNorm1d(1))
    x = tg.tensor([[1.0], [3.0]]) + rank
    ((model(x) + model(x)).sum() * rank).backward()
    assert model.module.bias.grad.item() == 4


def check_unused_parameters():
    class Choice(nn.ParameterList):
        def forward(self, index):
            return self[index] * 3

    net = Choice([nn.Parameter(tg.tensor(1.0)) for _ in range(3)])
    model = DistributedDataParallel(net)
    model(min(rank, 1)).backward()
    assert (net[0].grad.item(), net[1].grad.item(), net[2].grad) == (1, 2, None)


def check_other_ways_to_run_backward():
    class Checkpointed(nn.Linear):
        def forward(self, x):
            return tg.utils.checkpoint.checkpoint(super().forward, x, use_reentrant=False)

    for kind in (nn.Linear, Checkpointed):
        for backward in (tg.Tensor.backward, tg.autograd.backward):
            model = DistributedDataParallel(kind(1, 1))
            backward(model(tg.full((1, 1), float(rank))).sum())
            assert model.module.weight.grad.item() == 1


def check_buffers_follow_worker_0():
    model = DistributedDataParallel(nn.BatchNorm1d(1, momentum=1.0))
    model(tg.tensor([[1.0], [3.0]]) + rank).sum().backward()
    assert model.module.running_mean.item() == 2 + rank
    model.eval()(tg.ones(1, 1))
    assert model.module.running_mean.item() == 2


def check_the_trainer_gives_each_worker_its_own_draws_and_all_the_same_weights():
    model, draws = nn.Linear(1, 1), []

    def loss_at(step):
        draws.append(tg.rand(1))
        return model(draws[-1]).sum()

    Trainer(model, loss_at, Recipe(2, 0.1)).train()
    assert len(set(sum(gathered(tg.cat(draws)), []))) == 6
    assert len(set(gathered(model.weight[0, 0]))) == 1


def threads():
    return {library["num_threads"] for library in threadpoolctl.threadpool_info()}


if __name__ == "__main__":
    threadpoolctl.threadpool_limits(7)
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    assert dist.get_world_size() == 3 and threads() <= {2}
    tg.manual_seed(rank)
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            check()
    with pytest.raises(dist.DistError, match=r"\(2,\).*\(3,\)|\(3,\).*\(2,\)"):
        dist.all_reduce(tg.ones(2 + (rank == 1)))
    assert not dist.is_initialized() and threads() <= {7}
    print("passed")
