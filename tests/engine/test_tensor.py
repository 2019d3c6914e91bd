"""Making tensors, their dtypes, and looking at them."""

import copy
import itertools
import operator

import numpy as np
import pytest

import tinygrad_edu as tg

from .helpers import T, assert_close

DTYPES = ["bool", "uint8", "int32", "int64", "float32", "float64"]


def dtype_name(tensor):
    return str(tensor.dtype).removeprefix("torch.")


@pytest.mark.parametrize(
    "ours, theirs",
    [
        *((f, f) for f in (operator.add, operator.mul, operator.truediv, operator.lt)),
        (np.multiply, operator.mul),
    ],
)
def test_promotion_agrees_with_pytorch(torch, ours, theirs):
    arrays = [np.ones(shape, dtype) for dtype in DTYPES for shape in [(), (2,)]]
    pairs = [(tg.tensor(a), torch.tensor(a)) for a in arrays]
    numbers = [(n, n) for n in (True, 2, 0.5)] + [(np.float64(0.5), 0.5), (np.int64(2), 2)]
    for (a, torch_a), (b, torch_b) in itertools.product(pairs, pairs + numbers):
        assert dtype_name(ours(a, b)) == dtype_name(theirs(torch_a, torch_b)), (a, b)
        assert dtype_name(ours(b, a)) == dtype_name(theirs(torch_b, torch_a)), (b, a)


@pytest.mark.parametrize(
    "call",
    [
        "tensor(1.5)",
        "tensor(1e300)",
        "tensor([])",
        "tensor([[1, 2.5]])",
        "tensor([True, 2])",
        "tensor(range(3))",
        "tensor(np.arange(3.0))",
        "tensor(np.arange(3, dtype='int32'))",
        "tensor([1.0, np.float64(2)])",
        "tensor([np.float32(1), 2.0])",
        "tensor([lib.tensor(1.0), lib.tensor(2.0)])",
        "tensor([lib.tensor(1), 2.5])",
        "tensor([0.5, lib.tensor(2.0).double()])",
        "tensor([1.7], dtype=lib.long, device='cpu')",
        "Tensor([1, 2])",
        "from_numpy(np.eye(2))",
        "zeros(2, 3)",
        "zeros((2, 0), dtype=lib.bool)",
        "ones([2], dtype=lib.double, requires_grad=True)",
        "ones(())",
        "ones(1) * 1e300",
        "full((2,), 3)",
        "full((2,), 0.5)",
        "full((), True)",
        "eye(2, 3)",
        "arange(4)",
        "arange(5, 0, -2)",
        "arange(0, 1, 0.1)",
        "arange(3.0)",
        "arange(lib.tensor(3))",
        "linspace(0, 1, 5)",
        "linspace(2, 3, 1)",
        "zeros_like(lib.arange(2))",
        "ones_like(lib.ones(2, requires_grad=True))",
        "full_like(lib.arange(2), 2.5)",
        "rand(2, 3).lt(1).float()",
        "randn((2,), dtype=lib.double) * 0",
        "rand_like(lib.ones(2).double()) * 0",
        "randn_like(lib.arange(2), dtype=lib.float32) * 0",
        "randint(1, (3,))",
        "randint(4, 5, size=(3,))",
        "randint(high=1, size=(3,))",
        "randint_like(lib.ones(2), 4, 5)",
        "ones(2).to('cpu', lib.double)",
        "ones(2).to(lib.arange(1))",
        "ones(2, requires_grad=True).long()",
    ],
)
def test_creation_agrees_with_pytorch(torch, call):
    ours, theirs = (eval(f"lib.{call}", {"lib": lib, "np": np}) for lib in (tg, torch))
    assert (ours.shape, dtype_name(ours)) == (theirs.shape, dtype_name(theirs))
    assert ours.requires_grad == theirs.requires_grad
    assert_close(ours.double(), theirs.double())


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: tg.tensor([T(1.0), T(2.0)]), "stack"),
        (lambda: tg.tensor("one"), "float32, float64, integers or booleans"),
        (lambda: tg.tensor([1j]), "complex"),
        (lambda: tg.zeros(2, dtype=np.float16), "float16"),
        (lambda: tg.zeros(2, device="cuda"), "'cpu'.*'cuda'"),
        (lambda: tg.zeros(2).to("cuda"), "'cpu'.*'cuda'"),
        (lambda: tg.zeros(2, pin_memory=True), "pin_memory"),
        (lambda: tg.from_numpy([1.0]), "array.*list"),
        (lambda: tg.arange(0, 1, 0), "step"),
        (lambda: tg.randint(0, 5), "size"),
        (lambda: tg.zeros(2).item(), r"one element.*\(2,\)"),
        (lambda: bool(tg.zeros(2)), r"one element.*\(2,\)"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_tensor_copies_and_from_numpy_shares():
    array = np.zeros(1)
    copied, shared = tg.tensor(array), tg.from_numpy(array)
    with pytest.warns(UserWarning, match="off the graph"):
        again = tg.tensor(shared.requires_grad_())
    array += 1
    assert (copied.item(), shared.item(), again.item(), again.requires_grad) == (0, 1, 0, False)
    assert shared.detach().numpy() is array


def test_a_deep_copy_is_a_leaf_of_its_own():
    x = T([1.0])
    x.backward()
    first, second = copy.deepcopy([x, x])
    assert first is second
    first.data += 1
    (first * first).backward()
    assert (x.item(), x.grad.item(), first.item(), first.grad.item()) == (1, 1, 2, 5)
    with pytest.raises(RuntimeError, match="only a leaf"):
        copy.deepcopy(x * 2)


@pytest.mark.parametrize(
    "tensor, text",
    [
        (tg.tensor(2), "tensor(2)"),
        (tg.eye(2), "tensor([[1., 0.],\n        [0., 1.]])"),
        (T([1 / 3]), "tensor([0.3333], requires_grad=True)"),
        (T(1.0, tg.float64) * 2, "tensor(2., dtype=float64, grad_fn=<mul>)"),
        (tg.zeros(0, 3), "tensor([], size=(0, 3))"),
        (tg.arange(0), "tensor([], dtype=int64)"),
    ],
)
def test_repr(tensor, text):
    assert repr(tensor) == text


def test_python_protocols():
    x, one = T([[1.5, 2.0]]), tg.tensor(1)
    with pytest.warns(UserWarning, match="off the graph"):
        assert (len(x), float(x[0, 0]), int(x[0, 0]), f"{x.sum():.2f}") == (1, 1.5, 1, "3.50")
    assert ["a", "b"][one] == "b" and {x: 1}[x] == 1
    assert 2 in x and 3 not in x and x not in (None, "x")
    assert [value.item() for value in reversed(x[0])] == [2, 1.5]
