"""PyTorch's features that tinygrad-edu lacks, each with advice on what to use instead."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from ..engine.registry import public

_NAMES = {
    "runs on the CPU only: use the device 'cpu'": ("accelerator backends cuda mps xpu Tensor.cuda"),
    "has no half precision: use float32, without autocast": (
        "BFloat16Tensor GradScaler HalfTensor amp autocast bfloat16 float16 half "
        "Tensor.bfloat16 Tensor.half"
    ),
    "has no complex numbers: keep real and imaginary parts in two tensors": (
        "cdouble cfloat complex complex64 complex128 fft polar stft view_as_complex view_as_real"
    ),
    "has no sparse tensors: use dense ones, or index_add": (
        "sparse sparse_coo_tensor sparse_csr_tensor spmm Tensor.to_sparse"
    ),
    "has no compiler that exports a model: use the model as it is, or tg.compile": (
        "export fx jit onnx"
    ),
    "has a compiler with no such settings: leave this out, and use tg.compile alone": (
        "_dynamo _inductor compiler.allow_in_graph compiler.disable compiler.is_compiling "
        "compiler.reset compiler.set_stance"
    ),
    "has no tensor types to choose from: use set_default_dtype": "set_default_tensor_type",
    "shares no tensors between processes: start workers with mpiexec, and use distributed": (
        "multiprocessing nn.DataParallel nn.SyncBatchNorm Tensor.share_memory_"
    ),
    "lacks this exchange: use all_reduce, all_gather, or mpi4py itself": (
        "distributed.gather distributed.new_group distributed.recv distributed.reduce "
        "distributed.scatter distributed.send"
    ),
    "lacks this function: use NumPy's if no gradient is needed, or write an Op": (
        "erfinv histc linalg.eig linalg.lstsq linalg.lu mode quantile"
    ),
    "lacks this product: use @ or einsum": "addmm baddbmm",
    "has no storage apart from the array: use x.numpy()": (
        "Tensor.data_ptr Tensor.resize_ Tensor.storage Tensor.stride"
    ),
    "has a profiler of its own: use tg.profile": "autograd.profiler profiler",
    "cannot use libraries that are built on PyTorch: hand the data over as NumPy arrays": (
        "torchtext torchvision"
    ),
}
LACKING = {name: f"tinygrad-edu {why}" for why, names in _NAMES.items() for name in names.split()}


def advice(path: str) -> str | None:
    """Return the advice for a dotted name, such as "jit.script", or else for its parent module."""
    path = path.removeprefix("tinygrad_edu.")
    return LACKING.get(path) or (advice(path.rpartition(".")[0]) if path else None)


def refusal(path: str) -> Callable[..., NoReturn]:
    """Return a method that raises an error with the advice for `path`."""

    def refuse(self: Any, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"{path}(): {advice(path)}")

    refuse.__doc__ = f"Raises: {advice(path)}."
    return refuse


for _name in ("bfloat16", "cuda", "half", "to_sparse"):
    public(_name, function=False)(refusal(f"Tensor.{_name}"))


class Absent(ModuleType):
    """A placeholder for a missing feature. A program may import it, but using it is an error.

    Many programs import such names and never use them. The dotted `names` become placeholders too,
    and the `working` members are real. A name that ends in "*" matches every name in that module.
    Any other attribute raises AttributeError.
    """

    def __init__(self, path: str, names: str = "", **working: Any) -> None:
        super().__init__(path, f"Only for PyTorch's programs: {advice(path)}.")
        sys.modules[path] = self  # `import` looks here first
        vars(self).update(working, __all__=list(working))
        parts = [name.partition(".") for name in names.split()]
        for first in {first for first, _, _ in parts}:
            below = " ".join(rest for name, _, rest in parts if name == first)
            setattr(self, first, Absent(f"{path}.{first}", below))

    def __getattr__(self, name: str) -> Any:
        if "*" in vars(self) and not name.startswith("_"):
            return Absent(f"{self.__name__}.{name}", "*")
        raise AttributeError(f"{self.__name__}.{name}: {advice(self.__name__)}")

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(repr(self))

    __mro_entries__ = __call__  # Python calls this when it is used as a base class

    def __reduce__(self) -> str:  # so that settings which name it can be copied
        return self.__name__

    def __repr__(self) -> str:  # NumPy's error quotes this, when it is given as a dtype
        return f"{self.__name__.removeprefix('tinygrad_edu.')}: {advice(self.__name__)}"
