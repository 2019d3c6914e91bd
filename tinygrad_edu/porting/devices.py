"""PyTorch's functions for choosing a device. The only device here is the CPU."""

import contextlib
from typing import Any

from ..engine.arguments import check_device, device
from ..extras import import_extra
from .lacking import Absent, advice

__all__ = [
    "GradScaler", "accelerator", "amp", "autocast", "backends", "cuda", "get_default_device",
    "get_num_threads", "mps", "set_default_device", "set_num_threads",
    "use_deterministic_algorithms", "xpu",
]  # fmt: skip


def _no() -> bool:
    """Return False, because there is no GPU."""
    return False


def _zero() -> int:
    """Return 0, because there is no GPU."""
    return 0


def _nothing(*args: object, **kwargs: object) -> None:
    """Do nothing, because there is no GPU."""


def _device(path: str, names: str = "", **working: Any) -> Any:
    working |= dict.fromkeys(["is_available", "is_built"], _no)
    working |= dict.fromkeys(["empty_cache", "manual_seed", "manual_seed_all"], _nothing)
    return Absent(f"tinygrad_edu.{path}", names, device_count=_zero, **working)


def _refuse_on_the_cpu(name: str, device: str, enabled: bool) -> None:
    """Refuse mixed precision on the CPU. For a missing device, PyTorch also just turns it off."""
    if enabled and device == "cpu":
        raise NotImplementedError(f"{name}: {advice('amp')}")


class autocast(contextlib.nullcontext[None], contextlib.ContextDecorator):
    """Does nothing if it is disabled or for a GPU, and raises otherwise."""

    def __init__(self, device_type: str = "cuda", dtype: Any = None, enabled: bool = True) -> None:
        _refuse_on_the_cpu("autocast", device_type, enabled)
        super().__init__()


class GradScaler:
    """Behaves as PyTorch's scaler does when it is disabled. Enabling it for the CPU is an error."""

    def __init__(self, device: str = "cuda", *, enabled: bool = True) -> None:
        _refuse_on_the_cpu("GradScaler", device, enabled)

    def scale(self, outputs: Any) -> Any:
        """Return the outputs unchanged."""
        return outputs

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Call the optimizer's `step`."""
        return optimizer.step(*args, **kwargs)

    def state_dict(self) -> dict[str, Any]:
        """Return an empty dict, because there is no state."""
        return {}

    is_enabled = staticmethod(_no)
    load_state_dict = unscale_ = update = _nothing


_CUDNN: dict[str, Any] = {"benchmark": False, "deterministic": False, "enabled": True}
_AMP = {"GradScaler": GradScaler, "autocast": autocast}
amp: Any = Absent("tinygrad_edu.amp", "", **_AMP)
cuda = _device("cuda", "FloatTensor LongTensor", amp=Absent("tinygrad_edu.cuda.amp", "", **_AMP))
accelerator = _device("accelerator", current_accelerator=_nothing)
mps, xpu = _device("mps"), _device("xpu")
backends: Any = Absent(
    "tinygrad_edu.backends",
    cuda=_device("backends.cuda", matmul=Absent("tinygrad_edu.backends.cuda.matmul")),
    cudnn=_device("backends.cudnn", flags=lambda **_: contextlib.nullcontext(), **_CUDNN),
    mps=_device("backends.mps"),
)


def get_default_device() -> device:
    """Return the CPU device."""
    return device("cpu")


def set_default_device(device: Any) -> None:
    """Accept the CPU, and refuse any other device."""
    check_device(device)


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Do nothing, because the same seed always gives the same result."""


def _blas() -> Any:
    return import_extra("threadpoolctl", "porting").ThreadpoolController().select(user_api="blas")


def get_num_threads() -> int:
    """How many threads a matrix product may use. Other ops use one."""
    return min((library["num_threads"] for library in _blas().info()), default=1)


def set_num_threads(count: int, /) -> None:
    """Let matrix products use `count` threads from now on, in the whole process."""
    if not isinstance(count, int) or count < 1:
        raise ValueError(f"set_num_threads: expected an integer above 0, but got {count!r}")
    _blas().limit(limits=count)
