"""Our functions on the sample inputs of PyTorch's own `op_db`, for every name that both have.

`python -m tests.ops.op_db` lists what does not agree; with `--edges`, on edge values.
"""

import contextlib
import copy
import functools
import operator
import random
import re
import sys
import traceback
import types
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import tinygrad_edu as tg

AGREES, REFUSED, DELIBERATE, DIFFERS = "agree", "refused", "differ on purpose", "differ silently"
TOLERANCE = {"float32": 1e-4, "float64": 1e-9}
RANDOM = "the random stream is NumPy's: shapes and dtypes agree"
SIGNS = "each LAPACK picks its own signs for the vectors: test_linalg.py compares their squares"

# Deliberate differences: the op, the results that may differ, on which samples, and why.
ON_PURPOSE = [
    (
        "topk", "output 1|gradient", lambda s: s.name in ("zeros", "ties"),
        "of equal values the earlier comes first, where PyTorch promises no order",
    ),
    (
        "clamp", "gradient [12]", lambda s: s.name == "ties",
        "where min equals max, a bound gets the gradient that PyTorch drops",
    ),
    (
        "cdist", "gradient", lambda s: s.name == "ties" and np.inf in s.args[1:2],
        "ties share the gradient, as in norm, where PyTorch gives all of it to each",
    ),
    (
        "nn.functional.binary_cross_entropy", "gradient 1", lambda s: s.name in ("zeros", "ties"),
        "at a probability of 0, the target's gradient is finite, as the logarithm stops at -100",
    ),
    (
        "nn.functional.binary_cross_entropy", "gradient [01]",
        lambda s: s.name in ("zeros", "ties"),
        "at a probability of 0, the gradient divides by 1e-12, which PyTorch rounds to float32",
    ),
    (
        "linalg.det", "gradient", lambda s: s.name == "ties",
        "a singular matrix gets its true gradient, the cofactors, where PyTorch gives 0",
    ),
    (
        "nn.functional.rms_norm", "gradient 0", lambda s: s.kwargs.get("eps", 0) < 0,
        "where a negative eps makes the root 0, the gradient is infinite, and in PyTorch NaN",
    ),
    (
        "nn.functional.kl_div", "gradient 1", lambda s: s.name in ("zeros", "ties"),
        "a target of 0 gets a finite gradient, where PyTorch gives NaN",
    ),
    (
        "hypot", "gradient", lambda s: s.name in ("zeros", "ties"),
        "at the origin the gradient is 0, as for norm, where PyTorch gives NaN",
    ),
    (
        "digamma", "gradient", lambda s: s.name == "ties",
        "at a pole the gradient is infinite, and in PyTorch only huge",
    ),
    (
        "scatter_reduce", "gradient 1",
        lambda s: s.name in ("zeros", "ties") and not s.kwargs.get("include_self", True),
        "an old value that is left out takes no part in a tie, where PyTorch loses its part",
    ),
    (
        "histogram", "output 0", lambda s: s.input.numel() == 1,
        "a single value lies on the middle edge, which PyTorch may round to just above it",
    ),
    *(
        (name, "output|gradient", lambda s: s.input.itemsize == 4, "we compute in float64")
        for name in ("logcumsumexp", "matrix_exp")
    ),
    ("linalg.eigh", "output 1|gradient", lambda s: True, SIGNS),
    ("linalg.svd", "output [02]|gradient", lambda s: True, SIGNS),
    (
        "linalg.pinv", "gradient", lambda s: s.kwargs.get("hermitian"),
        "with hermitian=True the gradient reads one triangle, as the value does",
    ),
    (
        "linalg.pinv", "gradient", lambda s: s.name == "a huge offset",
        "the matrix is so nearly singular that rounding decides the gradient",
    ),
]  # fmt: skip


def find(library, name):
    """The library's function of that name, or else its Tensor's method or property, or None."""
    for root in (library, library.Tensor):
        try:
            found = operator.attrgetter(name)(root)
        except AttributeError:
            continue
        if root is library.Tensor:
            return lambda x, *args, **kwargs: (
                getattr(x, name)(*args, **kwargs) if callable(found) else getattr(x, name)
            )
        if callable(found) and not name.startswith("__"):
            return found
    return None


@functools.cache
def shared_ops():
    """The entries of `op_db` whose name we have too."""
    with warnings.catch_warnings(action="ignore"):
        from torch.testing._internal.common_methods_invocations import op_db
    return [info for info in op_db if find(tg, info.name)]


def caller(library, info):
    """How to call the op. Where `op_db` adapts the call with a lambda, that runs on `library`."""
    if getattr(info.op, "__name__", "") != "<lambda>":
        return find(library, info.name) or info.op
    if library is tg and not hasattr(tg, info.name) and hasattr(tg.Tensor, info.name):
        library = types.SimpleNamespace(**vars(tg), **{info.name: getattr(tg.Tensor, info.name)})
    names = {"torch": library, "wrapper_set_seed": lambda op, *a, **k: op(*a, **k)}
    adapter = info.op
    return types.FunctionType(
        adapter.__code__,
        adapter.__globals__ | names,
        None,
        adapter.__defaults__,
        adapter.__closure__,
    )


def flattened(value):
    if isinstance(value, tuple | list):
        return [leaf for part in value for leaf in flattened(part)]
    return [value]


def converted(torch, library, value, leaves):
    """A copy of a sample's argument for `library`. Tensors that need a gradient join `leaves`."""
    if isinstance(value, tuple | list):
        kind = list if isinstance(value, list) else tuple
        return kind(converted(torch, library, part, leaves) for part in value)
    if isinstance(value, dict):
        return {key: converted(torch, library, part, leaves) for key, part in value.items()}
    if isinstance(value, torch.Tensor):
        tensor = value.detach()  # the slow deepcopy keeps gaps in memory, which clone() closes
        tensor = tensor.clone() if tensor.is_contiguous() else copy.deepcopy(tensor)
        tensor = tensor if library is torch else tg.from_numpy(tensor.numpy())
        if value.requires_grad:
            leaves.append(tensor.requires_grad_())
        return tensor
    if library is tg and isinstance(value, torch.dtype) and value != torch.bfloat16:
        return torch.empty(0, dtype=value).numpy().dtype
    return value


def results(torch, library, info, sample, seed=0):
    """The outputs, then the inputs' gradients, as arrays."""
    leaves = []
    args, kwargs = converted(torch, library, ((sample.input, *sample.args), sample.kwargs), leaves)
    (tg if library is tg else torch.default_generator).manual_seed(seed)
    outputs = flattened(caller(library, info)(*args, **kwargs))
    found = {f"output {i}": as_array(library, y) for i, y in enumerate(outputs)}
    stream = np.random.default_rng(0)
    for y, values in zip(outputs, list(found.values())):
        upstream = np.asarray(stream.uniform(0.5, 2, values.shape), values.dtype)
        if getattr(y, "requires_grad", False):
            y.backward(library.tensor(upstream), retain_graph=True)
    for i, x in enumerate(leaves):
        found[f"gradient {i}"] = as_array(
            library, library.zeros_like(x) if x.grad is None else x.grad
        )
    return found


def as_array(library, value):
    if not isinstance(value, library.Tensor):
        return np.array(value)
    return np.array((value if library is tg else value.to_dense()).detach().numpy())


def difference(ours, theirs, tolerance, values=True):
    """The first way in which two sets of results differ, or ""."""
    if ours.keys() != theirs.keys():
        return f"we give {list(ours)}, and PyTorch {list(theirs)}"
    for name, expected in theirs.items():
        got = ours[name]
        if (got.dtype, got.shape) != (expected.dtype, expected.shape):
            return f"{name} is {got.dtype}{got.shape}, not {expected.dtype}{expected.shape}"
        same = got == expected
        if got.dtype.kind == "f":
            same = np.isclose(got, expected, tolerance, tolerance, equal_nan=True)
        if values and not same.all():
            return f"{name} has {got[~same][:3]} for {expected[~same][:3]}"
    return ""


def is_clear(error):
    """An error that we raise ourselves, or Python's for an argument that we do not take."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    if Path(last.filename).is_relative_to(Path(tg.__file__).parent) and last.line.startswith(
        "raise"
    ):
        return True
    arguments = "unexpected keyword argument|positional arguments? but"
    return isinstance(error, TypeError) and bool(re.search(arguments, str(error)))


def judge(torch, info, sample, dtype):
    """The verdict on one sample, and the reason for it."""
    try:
        ours = results(torch, tg, info, sample)
    except Exception as error:
        return REFUSED if is_clear(error) else DIFFERS, f"{type(error).__name__}: {error}"
    theirs = results(torch, torch, info, sample)
    is_narrow = dtype == "float32" or any(y.dtype == np.float32 for y in theirs.values())
    tolerance = TOLERANCE["float32" if is_narrow else "float64"]
    if sample.name == "a huge offset":  # which costs both libraries four digits
        tolerance = max(tolerance, 1e-5)
    if not (problem := difference(ours, theirs, tolerance)):
        return AGREES, ""
    is_random = info.has_nondeterministic_output or any(
        difference(results(torch, torch, info, sample, seed), theirs, tolerance)
        for seed in range(1, 20)
    )
    if is_random and not difference(ours, theirs, tolerance, values=False):
        return DELIBERATE, RANDOM
    for name, excused, applies, reason in ON_PURPOSE:
        others = ({k: x for k, x in r.items() if not re.match(excused, k)} for r in (ours, theirs))
        if name == info.name and applies(sample) and not difference(*others, tolerance):
            return DELIBERATE, reason
    return DIFFERS, problem


def samples(torch, info, dtype):
    dtype = getattr(torch, dtype)
    if not info.supports_dtype(dtype, "cpu"):
        return []
    for seed in (torch.default_generator.manual_seed, random.seed, np.random.seed):
        seed(0)  # op_db draws from all three
    # `sample_inputs` inspects the call stack for each sample, which takes minutes under pytest.
    has_gradient = dtype in info.supported_backward_dtypes("cpu")
    return list(info.sample_inputs_func(info, "cpu", dtype, has_gradient))


def spread(found, most):
    """No more than `most` of the samples, the same ones in every run."""
    return [found[i] for i in sorted(np.random.default_rng(0).permutation(len(found))[:most])]


def plain_samples(torch, info, most=None):
    """Every sample in float32 and in float64, or no more than `most` of each."""
    return [(s, dtype) for dtype in TOLERANCE for s in spread(samples(torch, info, dtype), most)]


EDGES = {
    "zeros": lambda x: x * 0,
    "ties": lambda x: (x * 7).round().remainder(3) - 1,
    "a huge offset": lambda x: x + 1e4,
    "gaps in memory": lambda x: x,
}


def edge_samples(torch, info):
    """Some of the float64 samples again, with each kind of edge value in their inputs."""

    def changed(x, edge):
        if not (isinstance(x, torch.Tensor) and x.requires_grad):
            return x
        values = EDGES[edge](x.detach())
        if edge == "gaps in memory":
            values = torch.stack([values, values], -1)[..., 0]
        return values.requires_grad_()

    found = samples(torch, info, "float64")
    for sample in spread(found, 6):
        for edge in EDGES:
            variant = sample.transform(functools.partial(changed, edge=edge))
            variant.name = edge
            with contextlib.suppress(RuntimeError, TypeError):  # PyTorch refuses, or gives bfloat16
                results(torch, torch, info, variant)
                yield variant, "float64"


def verdicts(torch, source):
    """For each sample of each shared op: the op's name, the verdict, why, and the sample."""
    with warnings.catch_warnings(action="ignore"):
        return [
            (info.full_name, *judge(torch, info, sample, dtype), sample)
            for info in shared_ops()
            for sample, dtype in source(torch, info)
        ]


def summary(rows):
    counts = Counter(verdict for _, verdict, _, _ in rows)
    lines = [f"{len(rows)} samples of {len({row[0] for row in rows})} op_db entries"]
    for verdict in (AGREES, REFUSED, DELIBERATE, DIFFERS):
        lines.append(f"{counts[verdict]:6} {verdict} ({counts[verdict] / len(rows):.1%})")
    return "\n".join(lines)


def details(rows, wanted):
    """A line for each op and reason that has this verdict."""
    groups = {}
    for name, verdict, why, sample in rows:
        if verdict == wanted:
            groups.setdefault((name, re.sub(r"[\[(].*|-?\d+", "", why)), []).append((why, sample))
    return [
        f"{name}, {len(others) + 1} times: {why}" + f" on {sample.summary()}" * (wanted == DIFFERS)
        for (name, _), ((why, sample), *others) in groups.items()
    ]


if __name__ == "__main__":
    import torch

    rows = verdicts(torch, edge_samples if "--edges" in sys.argv else plain_samples)
    for verdict in (REFUSED, DELIBERATE, DIFFERS):
        print(f"{verdict}:", *details(rows, verdict), sep="\n  ")
    print(summary(rows))
