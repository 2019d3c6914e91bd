"""What PyTorch has and we lack, each with the line that says so."""

from collections.abc import Callable
from typing import Any, NoReturn

from ..engine.methods import method

_NAMES = {
    "runs on the CPU only: use the device 'cpu'": "cuda xpu",
    "has no half precision: use float32, without autocast": (
        "BFloat16Tensor GradScaler HalfTensor amp autocast bfloat16 float16 half"
    ),
    "has no complex numbers: keep real and imaginary parts in two tensors": (
        "cdouble cfloat complex complex64 complex128 fft polar stft view_as_complex view_as_real"
    ),
    "has no sparse tensors: use dense ones, or index_add": (
        "sparse sparse_coo_tensor sparse_csr_tensor spmm to_sparse"
    ),
    "has no compiler: use the model as it is, or see tg.program for small ops": (
        "compile export fx jit onnx"
    ),
    "runs on the CPU only: for the dtype, use set_default_dtype": (
        "set_default_device set_default_tensor_type"
    ),
}
LACKING = {name: f"tinygrad-edu {why}" for why, names in _NAMES.items() for name in names.split()}


def refusal(name: str) -> Callable[..., NoReturn]:
    """A method that raises with the line for `name`."""

    def refuse(self: Any, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"{name}(): {LACKING[name]}")

    refuse.__doc__ = f"Raises: {LACKING[name]}."
    return refuse


for _name in ("bfloat16", "cuda", "half", "to_sparse"):
    method(refusal(_name), _name)
