"""What a program may import or name, but not use; and arguments that change nothing here."""

import copy
import functools
import inspect
import re

import pytest

import tinygrad_edu as tg
from tinygrad_edu.porting.lacking import LACKING


def test_the_import_lines_work_with_our_name_too():
    import tinygrad_edu.multiprocessing as mp
    import tinygrad_edu.onnx
    from tinygrad_edu.cuda.amp import GradScaler
    from tinygrad_edu.distributions.categorical import Categorical
    from tinygrad_edu.nn.modules.module import Module
    from tinygrad_edu.utils.data.dataloader import DataLoader

    assert (mp, GradScaler) == (tinygrad_edu.multiprocessing, tg.amp.GradScaler)
    assert (Categorical, DataLoader) == (tg.distributions.Categorical, tg.utils.data.DataLoader)
    assert Module is tg.nn.Module is tg.nn.modules.Module is tg.nn.modules.module.Module


@pytest.mark.parametrize(
    "use, reason",
    [
        ("tg.onnx.export(x)", "onnx.export: tinygrad-edu has no compiler"),
        ("class Net(tg.jit.ScriptModule): pass", "no compiler"),
        ("tg.multiprocessing.spawn(print)", "mpiexec"),
        ("tg.cuda.FloatTensor(2)", "CPU only"),
        ("x.to(tg.float16)", "float16: tinygrad-edu has no half precision"),
        ("x.type(tg.half)", "no half precision"),
        ("tg.nn.ReLU().to(tg.bfloat16)", "no half precision"),
        ("tg.ones(1, dtype=tg.bfloat16)", "no half precision"),
        ("tg.tensor(1.0, dtype=tg.float16)", "no half precision"),
        ("tg.autocast('cpu')", "no half precision"),
        ("tg.amp.GradScaler('cpu')", "no half precision"),
    ],
)
def test_a_use_raises_one_line(use, reason):
    with pytest.raises((NotImplementedError, TypeError), match=re.escape(reason)) as caught:
        exec(use, {"tg": tg, "x": tg.ones(1)})
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["flaot16", "onnx.exprot", "nn.modules.Liner", "backends.cdua"])
def test_a_typo_is_no_name(name):
    with pytest.raises(AttributeError, match=name.rpartition(".")[2]):
        functools.reduce(getattr, name.split("."), tg)


def test_other_names_that_we_lack_say_what_to_use():
    for name in LACKING.keys() - tg.__all__:
        if "." not in name:
            with pytest.raises(AttributeError, match=re.escape(LACKING[name])):
                getattr(tg, name)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("enabled", [False, True])
def test_a_loop_written_for_mixed_precision_runs_as_on_pytorchs_cpu(torch, enabled):
    def step(lib):
        weight = lib.ones(2, requires_grad=True)
        optimizer, scaler = lib.optim.SGD([weight], 0.25), lib.cuda.amp.GradScaler(enabled=enabled)
        with lib.autocast("cuda", dtype=lib.float16, enabled=enabled):
            loss = weight @ weight
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        scaler.step(optimizer)
        scaler.update()
        return weight.tolist(), scaler.is_enabled(), scaler.state_dict()

    assert step(tg) == step(torch) == ([0.5, 0.5], False, {})


def test_foreach_is_accepted_wherever_pytorch_accepts_it(torch):
    weight, callers = tg.ones(2, requires_grad=True), 0
    for ours, theirs in ((tg.optim, torch.optim), (tg.nn.utils, torch.nn.utils)):
        for name in ours.__all__:
            function = getattr(theirs, name, None)
            if callable(function) and "foreach" in inspect.signature(function).parameters:
                getattr(ours, name)([weight], 0.1, foreach=True)
                callers += 1
    assert callers == 8


def test_an_optimizer_state_from_before_foreach_loads():
    optimizer = tg.optim.RMSprop([tg.ones(2, requires_grad=True)])
    state = optimizer.state_dict()
    del state["param_groups"][0]["foreach"]
    state["param_groups"][0]["lr"] = 0.5
    optimizer.load_state_dict(state)
    assert optimizer.param_groups[0]["lr"] == 0.5


def test_half_precision_can_be_named_compared_and_copied():
    settings = copy.deepcopy({"dtype": tg.float16})
    assert settings["dtype"] is tg.half and tg.ones(1).dtype not in (tg.float16, tg.bfloat16)


def test_the_default_device_is_the_cpu():
    tg.set_default_device(tg.device("cpu"))
    x = tg.ones(1)
    assert tg.get_default_device() == x.device and not (x.is_xpu or x.is_mps)
    with pytest.raises(ValueError, match="CPU only"):
        tg.set_default_device("cuda")


def test_a_recurrent_layer_lists_its_weights_as_pytorchs_does(torch):
    ours, theirs = (lib.nn.GRU(1, 2, 2, bidirectional=True) for lib in (tg, torch))
    assert ours._flat_weights_names == theirs._flat_weights_names
