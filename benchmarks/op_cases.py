"""What `benchmarks.ops` times: a call of every public op and layer, and the inputs of those calls.

A call is Python source that runs in both libraries. Most are generated from the function's
signature. A call that mentions `dim` runs along the first axis and along the last.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import functions
from tinygrad_edu.engine.registry import METHODS


class Size(NamedTuple):
    """The dimensions of the inputs. The calls use these names too."""

    n: int  # the side of the matrices x, y and z
    m: int  # the side of the matrix A, for work that grows faster than a matrix's size
    c: int  # the batch, channels, height and width of `image`
    d: int  # the width of `tokens`, whose batch is c / 2 and whose length is d / 2


SIZES = {
    "tiny": Size(8, 4, 4, 8),
    "medium": Size(120, 32, 12, 48),
    "large": Size(1000, 256, 32, 192),
}


def inputs(size: Size) -> dict[str, Any]:
    """The arrays that the calls name. Each array of floats gets a gradient, except `target`."""
    n, m, c, d = size
    random = np.random.default_rng(0)

    def normal(*shape: int) -> Any:
        return random.standard_normal(shape, np.float32)

    root = normal(m, m)
    return {
        **{name: normal(n, n) for name in "xyz"},
        **{name: random.uniform(0.05, 0.95, (n, n)).astype(np.float32) for name in ("p", "target")},
        "v": normal(n),
        "flat": normal(n * n),
        "points": normal(n * n // 3, 3),
        "ascending": np.sort(normal(n)),
        "mask": normal(n, n) > 0,
        "ids": random.integers(n, size=(n, n)),
        "order": random.permutation(n),
        "A": root @ root.T / m + np.eye(m, dtype=np.float32),  # positive definite
        "B": normal(m, m),
        "image": normal(c, c, c, c),
        "signal": normal(c, c, c * c),
        "kernel": normal(c, c, 3, 3),
        "channels": normal(c),
        "tokens": normal(c // 2, d // 2, d),
        "heads": normal(c // 2, 4, d, d // 4),
    }


def _each(names: str, value: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), value)


# The argument for each required parameter, by the parameter's name.
ARGUMENTS = {
    **_each("input tensor logits x x1 a", "x"),
    **_each("other end mat2 tensor1 src source x2 b", "y"),
    **_each("tensor2 weight", "z"),
    **_each("mask condition", "mask"),
    **_each("dim dimension", "dim"),
    **_each("min max value", "0.5"),
    **_each("chunks n kernel_size", "2"),
    **_each("k output_size num_groups num_samples", "4"),
    **{name: name for name in ("A", "B", "target")},
    **_each("index indices", "ids"),
    "vec": "v",
    "tensors": "[x, y]",
    "normalized_shape": "[n]",
}

# The arguments of the functions whose signature does not say enough. A list gives several calls.
CALLS: dict[str, str | list[str]] = {
    **_each("log log1p log2 log10 sqrt rsqrt lgamma digamma asin acos atanh bernoulli", "p"),
    **_each("logical_and logical_or logical_xor", "mask, ids"),
    **_each("clamp clip", "x, -0.5, 0.5"),
    **_each("reshape view", "x, (n // 2, -1)"),
    **_each("transpose swapaxes movedim", "x, 0, 1"),
    **_each("expand broadcast_to", "v, (n, n)"),
    **_each("tile repeat", "x, (2, 2)"),
    "logdet": "A",
    **_each("matrix_power linalg.matrix_power", "A, 5"),
    **_each("sum mean max norm", ["x", "x, dim=dim"]),
    "equal": "x, x.clone()",  # PyTorch would stop at the first difference
    **_each("bitwise_and bitwise_or bitwise_xor", "ids, order"),
    **_each("cross linalg.cross", "points, points.flip(0), dim=-1"),
    "bitwise_not": "ids",
    "diag": ["x", "v"],
    "diag_embed": "v",
    "scatter_reduce": [
        "x, dim, ids, y, 'mean'",
        "x, dim, ids, y, 'amax'",
        "x, dim, ids, y, 'prod'",
    ],
    "F.unfold": "image, 3",
    "acosh": "1 + p",
    "floor_divide": "target, 0.3",  # PyTorch has no gradient for it
    "pow": ["x, 2", "x, 3", "x, -2", "p, 0.5", "p, 1.7", "p, y", "x.new_tensor(2.0), x"],
    "where": "x, mask, y",
    "permute": "x, (1, 0)",
    "flip": "x, [dim]",
    "unflatten": "x, dim, (2, -1)",
    "split": "x, n // 4, dim",
    "narrow": "x, dim, 1, n // 2",
    "unfold": ["x, dim, 4, 1", "x, dim, 4, 4"],
    "repeat_interleave": "x, 2, dim",
    "roll": "x, 3, dim",
    "F.pad": ["x, (2, 2, 2, 2)", "image, (2, 2, 2, 2), 'reflect'"],
    "meshgrid": "v, v, indexing='ij'",
    "index_select": "x, dim, order",
    "index_add": "x, dim, order, y",
    "index_fill": "x, dim, order[::2], 0.5",
    "scatter": "x, dim, ids, y",
    "F.one_hot": "order, n",
    "dot": "flat, flat",
    "outer": "v, v",
    "bmm": "tokens, tokens.mT",
    "kron": "B, x[:4, :4]",
    "tensordot": "x, y, 1",
    "einsum": ["'ij,jk->ik', x, y", "'ij,ij->i', x, y"],
    "cdist": "A, B",
    "multinomial": "p, 4",
    "searchsorted": "ascending, x",
    "isin": "ids, order[:4]",
    "unique": "ids",
    "bincount": "ids.flatten()",
    "histogram": "target",
    "to": "x, tg.float64",
    "type": "x, tg.float64",
    "contiguous": "x.T",
    **_each("normal_ uniform_ exponential_ bernoulli_", "target.clone()"),
    "random_": "ids.clone(), n",
    **_each("new_zeros new_ones", "x, (n, n)"),
    "new_full": "x, (n, n), 0.5",
    **_each("zeros ones rand randn", "n, n"),
    "full": "(n, n), 0.5",
    "eye": "n",
    **_each("arange randperm", "n * n"),
    **_each("linspace logspace", "0, 1, n * n"),
    "normal": "0.0, 1.0, (n, n)",
    "randint": "n, (n, n)",
    "linalg.solve_triangular": "A, B, upper=True",
    **_each("F.conv1d F.conv_transpose1d", "signal, kernel[..., 0], padding=1"),
    **_each("F.conv2d F.conv_transpose2d", "image, kernel, padding=1"),
    "F.batch_norm": "image, None, None, channels, channels, True",
    "F.group_norm": "image, 4, channels, channels",
    **_each("F.instance_norm F.dropout2d", "image"),
    **_each("F.layer_norm F.rms_norm", "x, [n], v"),
    "F.interpolate": ["image, scale_factor=2", "image, scale_factor=2, mode='bilinear'"],
    "F.binary_cross_entropy": "p, target",
    **_each("F.cross_entropy F.nll_loss", "x, order"),
    "F.embedding": "ids[0], x",
    "F.prelu": "image, channels",
    "F.scaled_dot_product_attention": "heads, heads, heads, is_causal=True",
}

# The settings and the inputs of the layers. Any other layer has no settings, and takes x.
LAYERS: dict[str, tuple[str, str]] = {
    **_each("RNN GRU LSTM", ("d, d, batch_first=True", "tokens")),
    **_each("RNNCell GRUCell LSTMCell", ("m, m", "B")),
    **_each("AdaptiveAvgPool1d AdaptiveMaxPool1d AvgPool1d MaxPool1d", ("2", "signal")),
    **_each("AdaptiveAvgPool2d AdaptiveMaxPool2d", ("1", "image")),
    **_each("AvgPool2d MaxPool2d", ("3, 2, 1", "image")),
    **_each("Conv1d ConvTranspose1d", ("c, c, 3, 2", "signal")),
    **_each("Conv2d ConvTranspose2d", ("c, c, 3, 2", "image")),
    **_each("BatchNorm2d InstanceNorm2d", ("c", "image")),
    **_each("BatchNorm1d LayerNorm RMSNorm", ("n", "x")),
    **_each("BCEWithLogitsLoss HuberLoss KLDivLoss L1Loss MSELoss SmoothL1Loss", ("", "x, target")),
    **_each("CrossEntropyLoss NLLLoss", ("", "x, order")),
    **_each("Softmax LogSoftmax", ("dim", "x")),
    "BCELoss": ("", "p, target"),
    "CosineSimilarity": ("dim", "x, y"),
    "Dropout2d": ("", "image"),
    "Embedding": ("n, n", "ids[0]"),
    "GroupNorm": ("4, c", "image"),
    "Linear": ("n, n", "x"),
    "Unflatten": ("dim, (2, -1)", "x"),
    "Upsample": ("scale_factor=2", "image"),
    "MultiheadAttention": ("d, 4, batch_first=True", "tokens, tokens, tokens"),
    "TransformerEncoderLayer": ("d, 4, d, batch_first=True", "tokens"),
    "TransformerDecoderLayer": ("d, 4, d, batch_first=True", "tokens, tokens"),
    "Transformer": ("d, 4, 1, 1, d, batch_first=True", "tokens, tokens"),
}

NOT_TIMED = {
    **_each("bfloat16 cuda half to_sparse", "it only raises an error"),
    **_each("gelu one_hot pad silu softplus", "it is timed as a function of F, as PyTorch has it"),
    **_each("new new_empty new_tensor", "it only allocates or copies an array"),
    **_each(
        "nn.Module nn.ModuleDict nn.ModuleList nn.ParameterDict nn.ParameterList nn.Sequential",
        "it is a container, with no formula of its own",
    ),
    **_each("nn.TransformerEncoder nn.TransformerDecoder", "nn.Transformer runs it"),
    **{
        f"nn.{name}": "after its first call it is the ordinary layer"
        for name in tg.nn.__all__
        if name.startswith("Lazy")
    },
}

# For the calls that stay slow, the NumPy kernels that they cannot do without, forward and backward.
# A key is a regular expression for the call's source.
FLOORS = {
    # A gradient owns its memory here, so it is a copy. PyTorch's can be the caller's own tensor.
    r"\.(view|view_as|reshape|reshape_as|(un|Un)?flatten|ravel|(un)?squeeze)\(": "x.copy()",
    r"\.(chunk|split)\(.*-1": "np.concatenate([x[:, : n // 2], x[:, n // 2 :]], 1)",
    r"\.(trace|diag|diagonal|diag_embed)\(": "np.diag(v)",
    r"\.sum\(x\)": "x.sum(dtype=float), np.full_like(x, 1)",
    r"\.flip\(x, \[-1": "x[:, ::-1].copy(), y[:, ::-1].copy()",
    r"\.cumsum\(.*-1": "x.cumsum(1), y.cumsum(1)",
    r"\.cumprod\(.*-1": "x.cumprod(1), y.cumsum(1)",
    r"\.cumm(ax|in)\(": "np.maximum.accumulate(x, 1), np.maximum.accumulate(ids, 1)",
    r"\.remainder\(": "x % y, x // y",
    r"\.fmod\(": "np.fmod(x, y)",
    r"\.floor_divide\(": "target // 0.3",
    r"\.(randn|normal_?)\(": "np.random.default_rng(0).standard_normal(n * n, np.float32)",
    r"\.scatter\(.*-1": "np.put_along_axis(x.copy(), ids, y, 1), np.take_along_axis(y, ids, 1)",
    r"adaptive_max_pool2d": "image.reshape(-1, 8).argmax(1)",
}


def public_names() -> dict[str, Callable[..., Any]]:
    """Every public op and layer. A function of `nn.functional` or `linalg` has a prefix."""
    found: dict[str, Any] = METHODS | {name: getattr(tg, name) for name in functions.__all__}
    for prefix, module in ("linalg", tg.linalg), ("F", tg.nn.functional), ("nn", tg.nn):
        for name in module.__all__:
            member = getattr(module, name)
            is_layer = inspect.isclass(member) and issubclass(member, tg.nn.Module)
            if is_layer if prefix == "nn" else not inspect.isclass(member):
                found[f"{prefix}.{name}"] = member
    return found


def calls_of(name: str, function: Callable[..., Any]) -> list[tuple[str, str]]:
    """The source of the function or layer, and of its arguments, for each call to time."""
    if name.startswith("nn."):
        settings, arguments = LAYERS.get(name.removeprefix("nn."), ("", "x"))
        return [(f"{name}({settings})", arguments)]
    calls = CALLS.get(name) or _from_signature(name, function)
    if "." not in name:
        name = f"Tensor.{name}" if name in METHODS else f"tg.{name}"
    return [(name, call) for call in ([calls] if isinstance(calls, str) else calls)]


def _from_signature(name: str, function: Callable[..., Any]) -> str:
    arguments = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.default is parameter.empty:
            if parameter.name not in ARGUMENTS:
                raise LookupError(f"{name}: add its arguments to CALLS, or a reason to NOT_TIMED")
            arguments.append(ARGUMENTS[parameter.name])
        elif parameter.name == "dim" and isinstance(parameter.default, int | None):
            arguments.append("dim=dim")
    if name.endswith(("1d", "2d")):
        arguments[0] = "signal" if name.endswith("1d") else "image"
    return ", ".join(arguments)
