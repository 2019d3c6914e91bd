"""`tinygrad-edu run`, its `--check`, and the call for a notebook."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import tinygrad_edu as tg
from tinygrad_edu.cli import main

RUN = "-m", "tinygrad_edu", "run"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(tg.__file__).parents[1]), prepend=os.pathsep)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, "utf-8")


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, input="in")
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("end", ["sys.exit(3)", "open('nothing')"])
def test_all_is_as_with_python(end):
    shown = "__name__, __file__, sys.argv, sys.path[0], input()"
    write("code/show.py", f"import sys\nprint({shown})\n{end}")
    arguments = "code/show.py", "--help", "--", "--check", "a b", "--"
    ours = python(*RUN, *arguments)
    assert ours == python(*arguments) and ours[0] in (1, 3)


AS_ON_WINDOWS = """
import os, sys, types
from tinygrad_edu.cli import main, run
run.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
sys.exit(main())
"""
SLOW_TO_SAVE = """
import sys, time
try:
    print("training", flush=True)
    time.sleep(60)
except KeyboardInterrupt:
    time.sleep(0.6)  # subprocess.call would kill it after 0.25 seconds
    print("saved")
    sys.exit(7)
"""


@pytest.mark.skipif(os.name != "posix", reason="it sends Ctrl-C to a process group")
@pytest.mark.parametrize("start", [RUN, ("-c", AS_ON_WINDOWS, "run")], ids=["POSIX", "Windows"])
def test_after_ctrl_c_the_script_has_time_to_save(start):
    write("train.py", SLOW_TO_SAVE)
    with subprocess.Popen(
        [sys.executable, *start, "train.py"],
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as in a terminal
    ) as process:
        assert process.stdout.readline() == "training\n"
        os.killpg(process.pid, signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == ("saved\n", 7)


def test_a_script_and_its_modules_get_us_for_torch():
    write(
        "code/net.py",
        """
from torch.nn.modules.module import Module
import torch.nn.functional as F, torch.functional
import torch.utils.data.distributed, torch.multiprocessing, torch.backends.cudnn, torch.onnx
from torch.utils.tensorboard import SummaryWriter
from torch.optim.optimizer import Optimizer
from torchvision.utils import save_image
from torchtext.vocab import Vocab
""",
    )
    write(
        "code/train.py",
        """
import net, torch, tinygrad_edu as tg
torch.backends.cuda.matmul.allow_tf32 = True
with torch.backends.cudnn.flags(allow_tf32=False):
    assert torch is tg and net.Module is tg.nn.Module and net.Optimizer is tg.optim.Optimizer
assert torch.distributions.normal.Normal is tg.distributions.Normal
print(net.F.relu(torch.tensor([-1, 2])))
net.save_image()
""",
    )
    status, printed, errors = python(*RUN, "code/train.py")
    assert (status, printed) == (1, "tensor([0, 2])\n")
    assert "torchvision.utils.save_image: tinygrad-edu cannot use" in errors.splitlines()[-1]


def test_one_call_does_it_for_a_notebook():
    code = "import tinygrad_edu as tg; tg.stand_in_for_torch(); tg.stand_in_for_torch()\n"
    assert python("-c", code + "import torch.nn as nn; print(nn is tg.nn)") == (0, "True\n", "")


def test_an_imported_pytorch_stays(torch):
    path = list(sys.path)
    with pytest.raises(RuntimeError, match="imported already"):
        tg.stand_in_for_torch()
    assert sys.modules["torch"] is torch is not tg and sys.path == path


def check(name, capsys):
    with pytest.raises(SystemExit) as ended:
        main(["run", "--check", name])
    return ended.value.code, capsys.readouterr().out.splitlines()


def test_check_lists_each_use_and_runs_nothing(capsys):
    write(
        "train.py",
        """import torch, torch.onnx, torchvision, parts.net
from torch.utils import data
open("ran", "w")
torch.backends.cudnn.allow_tf32 = torch.cuda.is_available()
def shape(data): return data.shape
torch.onnx.export(torch.ones(2).half(), data.DataLoder)
torchvision.datasets.MNIST()
torch.matmul(1, 2, out=hasattr(torch.backends, "mps"))
torch.ones(2).index_put_((0,), 1)
""",
    )
    write("parts/net.py", "from . import more\nfrom torch import nn as N\nN.LSTM(1, proj_size=1)")
    write("parts/more.py", "import train\nfrom torch.linalg import lstsq, inv")
    status, lines = check("train.py", capsys)
    expected = [
        ("train.py:6: .half()", "use float32"),
        ("train.py:6: torch.onnx.export", "no compiler"),
        ("train.py:6: torch.utils.data.DataLoder", "the nearest is DataLoader"),
        ("train.py:7: torchvision.datasets.MNIST", "NumPy arrays"),
        ("train.py:9: .index_put_()", "lacks this method"),
        ("net.py:3: torch.nn.LSTM(proj_size=)", "lacks this argument"),
        ("more.py:2: torch.linalg.lstsq", "use NumPy's"),
    ]
    assert status == 1 and len(lines) == len(expected) and not Path("ran").exists()
    for line, (use, advice) in zip(lines, expected):
        assert use in line and advice in line


def test_check_reads_a_notebook(capsys):
    sources = ["%matplotlib inline\n", "import torch"], ["!ls\n", "torch.fft.fft"]
    write("a.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": s} for s in sources]}))
    status, (line,) = check("a.ipynb", capsys)
    assert status == 1 and line.startswith("a.ipynb, cell 2:2: torch.fft.fft: tinygrad-edu has no")


def test_check_passes_the_programs_that_run(capsys):
    programs = list((Path(__file__).parent / "programs").glob("*.py"))
    assert {check(str(program), capsys)[0] for program in programs} == {0}


def test_mistakes_get_one_line(capsys):
    write("bad.py", "x = (")
    for arguments in (["--check", "bad.py"], ["--check", "none.py"], ["a.ipynb"]):
        assert main(["run", *arguments]) == 1
    syntax, missing, notebook = capsys.readouterr().err.splitlines()
    assert "bad.py:1" in syntax and "none.py" in missing and "stand_in_for_torch" in notebook
