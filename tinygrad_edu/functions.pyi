# Written by `make generated`.
# ruff: noqa
# mypy: disable-error-code="override, overload-overlap"
import builtins
from collections.abc import Callable, Sequence
from typing import Any, Literal, NoReturn, Self, Unpack, overload

from numpy.typing import DTypeLike

from tinygrad_edu.engine.arguments import Dims
from tinygrad_edu.engine.arrays import Array
from tinygrad_edu.engine.interpreter import Tracer
from tinygrad_edu.engine.tensor import Tensor
from tinygrad_edu.ops.creation import Options
from tinygrad_edu.ops.matrix_functions import SignedLog
from tinygrad_edu.ops.operands import TensorLike, TensorOrArray
from tinygrad_edu.ops.random import Generator
from tinygrad_edu.ops.sorting import Histogram, Selected

__all__ = ['abs', 'absolute', 'acos', 'acosh', 'add', 'addcdiv', 'addcmul', 'all', 'allclose', 'amax', 'amin', 'any', 'arange', 'argmax', 'argmin', 'argsort', 'asin', 'asinh', 'atan', 'atan2', 'atanh', 'bernoulli', 'bincount', 'bitwise_and', 'bitwise_not', 'bitwise_or', 'bitwise_xor', 'bmm', 'broadcast_to', 'cat', 'cdist', 'ceil', 'chunk', 'clamp', 'clamp_max', 'clamp_min', 'clip', 'clone', 'concat', 'concatenate', 'cos', 'cosh', 'count_nonzero', 'cross', 'cummax', 'cummin', 'cumprod', 'cumsum', 'det', 'diag', 'diag_embed', 'diagonal', 'diff', 'digamma', 'dist', 'div', 'divide', 'dot', 'einsum', 'eq', 'equal', 'erf', 'erfc', 'exp', 'expand', 'expm1', 'eye', 'flatten', 'flip', 'floor', 'floor_divide', 'fmod', 'full', 'gather', 'ge', 'greater', 'greater_equal', 'gt', 'histogram', 'hstack', 'hypot', 'index_add', 'index_fill', 'index_select', 'inverse', 'isclose', 'isfinite', 'isin', 'isinf', 'isnan', 'kron', 'le', 'lerp', 'less', 'less_equal', 'lgamma', 'linspace', 'log', 'log10', 'log1p', 'log2', 'log_softmax', 'logaddexp', 'logcumsumexp', 'logdet', 'logical_and', 'logical_not', 'logical_or', 'logical_xor', 'logspace', 'logsumexp', 'lt', 'masked_fill', 'masked_select', 'matmul', 'matrix_exp', 'matrix_power', 'max', 'maximum', 'mean', 'median', 'meshgrid', 'min', 'minimum', 'mm', 'movedim', 'mul', 'multinomial', 'multiply', 'mv', 'nan_to_num', 'narrow', 'ne', 'neg', 'negative', 'nonzero', 'norm', 'normal', 'not_equal', 'one_hot', 'ones', 'outer', 'pad', 'permute', 'positive', 'pow', 'prod', 'rand', 'randint', 'randn', 'randperm', 'ravel', 'reciprocal', 'relu', 'remainder', 'repeat_interleave', 'reshape', 'roll', 'round', 'rsqrt', 'scatter', 'scatter_add', 'scatter_reduce', 'searchsorted', 'sigmoid', 'sign', 'silu', 'sin', 'sinc', 'sinh', 'slogdet', 'softmax', 'softplus', 'sort', 'split', 'sqrt', 'square', 'squeeze', 'stack', 'std', 'sub', 'subtract', 'sum', 'swapaxes', 't', 'take_along_dim', 'tan', 'tanh', 'tensordot', 'tile', 'topk', 'trace', 'transpose', 'tril', 'triu', 'true_divide', 'trunc', 'unbind', 'unflatten', 'unique', 'unsqueeze', 'var', 'view', 'vstack', 'where', 'zeros', 'abs_', 'absolute_', 'acos_', 'acosh_', 'add_', 'addcdiv_', 'addcmul_', 'asin_', 'asinh_', 'atan_', 'atan2_', 'atanh_', 'bitwise_and_', 'bitwise_not_', 'bitwise_or_', 'bitwise_xor_', 'ceil_', 'clamp_', 'clamp_max_', 'clamp_min_', 'clip_', 'cos_', 'cosh_', 'cumprod_', 'cumsum_', 'digamma_', 'div_', 'divide_', 'eq_', 'erf_', 'erfc_', 'exp_', 'expm1_', 'floor_', 'floor_divide_', 'fmod_', 'ge_', 'greater_', 'greater_equal_', 'gt_', 'hypot_', 'index_add_', 'index_fill_', 'le_', 'lerp_', 'less_', 'less_equal_', 'lgamma_', 'log_', 'log10_', 'log1p_', 'log2_', 'logical_and_', 'logical_not_', 'logical_or_', 'logical_xor_', 'lt_', 'masked_fill_', 'mul_', 'multiply_', 'nan_to_num_', 'ne_', 'neg_', 'negative_', 'not_equal_', 'pow_', 'reciprocal_', 'relu_', 'remainder_', 'round_', 'rsqrt_', 'scatter_', 'scatter_add_', 'scatter_reduce_', 'sigmoid_', 'sign_', 'sin_', 'sinc_', 'sinh_', 'sqrt_', 'square_', 'sub_', 'subtract_', 'tan_', 'tanh_', 'tril_', 'triu_', 'true_divide_', 'trunc_']

def abs(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = |x|, so dy/dx = sign(x), which is 0 at the kink."""
def absolute(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = |x|, so dy/dx = sign(x), which is 0 at the kink."""
def acos(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = arccos x, so dy/dx = -1 / √(1 - x²)."""
def acosh(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = arccosh x, so dy/dx = 1 / √(x² - 1)."""
def add(input: TensorLike, other: TensorLike, *, alpha: float=1, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input + alpha · other."""
def addcdiv(input: Tensor, tensor1: TensorLike, tensor2: TensorLike, *, value: float=1, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input + value · tensor1 / tensor2."""
def addcmul(input: Tensor, tensor1: TensorLike, tensor2: TensorLike, *, value: float=1, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input + value · tensor1 · tensor2."""
def all(input: Tensor, dim: Dims=None, keepdim: bool=False, *, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Whether every element over `dim` is nonzero."""
def allclose(input: Tensor, other: TensorLike, rtol: float=1e-05, atol: float=1e-08, equal_nan: bool=False, *, out: Tensor | tuple[Tensor, ...] | None=...) -> bool:
    """Whether `isclose` holds everywhere."""
def amax(input: Tensor, dim: Dims=None, keepdim: bool=False, *, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The largest value over `dim`. Ties share the gradient equally."""
def amin(input: Tensor, dim: Dims=None, keepdim: bool=False, *, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The smallest value over `dim`. Ties share the gradient equally."""
def any(input: Tensor, dim: Dims=None, keepdim: bool=False, *, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Whether some element over `dim` is nonzero."""
def arange(start: float=0, end: float | None=None, step: float=1, *, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """start, start + step, and so on, stopping before `end`. `arange(n)` counts from 0 to n - 1.

    Example:

        >>> tg.arange(2, 10, 3)
        tensor([2, 5, 8])
    """
def argmax(input: Tensor, dim: int | None=None, keepdim: bool=False, *, keepdims: bool=..., axis: int | None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The index of the first largest element along `dim`, or in the flattened input.

    Example:

        >>> tg.tensor([[1, 5, 2], [7, 0, 3]]).argmax(dim=1)
        tensor([1, 0])
    """
def argmin(input: Tensor, dim: int | None=None, keepdim: bool=False, *, keepdims: bool=..., axis: int | None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The index of the first smallest element along `dim`, or in the flattened input."""
def argsort(input: Tensor, dim: int=-1, descending: bool=False, stable: bool=False, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The indices that `sort` gives."""
def asin(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = arcsin x, so dy/dx = 1 / √(1 - x²)."""
def asinh(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = arcsinh x, so dy/dx = 1 / √(x² + 1)."""
def atan(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = arctan x, so dy/dx = 1 / (1 + x²)."""
def atan2(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """θ is the angle of the point (x, y), so dθ/dy = x / r² and dθ/dx = -y / r², or 0 at r = 0."""
def atanh(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = arctanh x, so dy/dx = 1 / (1 - x²)."""
def bernoulli(input: Tensor, *, generator: Generator | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Draw 0 or 1 for each element of `input`, which is the probability of a 1."""
def bincount(input: Tensor, weights: Tensor | Array | None=None, minlength: int=0, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """How often each of 0, 1, 2, ... occurs in a vector, or the sum of its `weights`."""
def bitwise_and(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input & other."""
def bitwise_not(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """~input."""
def bitwise_or(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input | other."""
def bitwise_xor(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input ^ other."""
def bmm(input: Tensor, mat2: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """(batch, n, k) @ (batch, k, m). Unlike `matmul`, it does not broadcast."""
def broadcast_to(input: Tensor | Array, *sizes: Any, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Broadcast to a larger shape without copying. A size of -1 keeps that axis as it is."""
def cat(tensors: Sequence[Tensor | Array], dim: int=0, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Join tensors along an existing axis. An empty tensor of shape (0,) is skipped.

    Example:

        >>> tg.cat([tg.zeros(2), tg.ones(3)])
        tensor([0., 0., 1., 1., 1.])
    """
def cdist(x1: Tensor, x2: Tensor | Array, p: float=2, compute_mode: str | None=None, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The distance between each row of x1 and each of x2.

    PyTorch's `compute_mode` has no effect. The distance between close rows is always accurate.
    """
def ceil(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y is x rounded up, so dy/dx = 0."""
def chunk(input: Tensor, chunks: int, dim: int=0, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> tuple[Tensor, ...]:
    """At most `chunks` views of equal size along `dim`; the last may be shorter.

    Example:

        >>> tg.arange(6).chunk(2)
        (tensor([0, 1, 2]), tensor([3, 4, 5]))
    """
def clamp(input: Tensor, min: TensorLike | None=None, max: TensorLike | None=None, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`input` limited to [min, max]. Exactly at a limit, `input` still gets the gradient."""
def clamp_max(input: Tensor, max: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`clamp` from above."""
def clamp_min(input: Tensor, min: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`clamp` from below."""
def clip(input: Tensor, min: TensorLike | None=None, max: TensorLike | None=None, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`input` limited to [min, max]. Exactly at a limit, `input` still gets the gradient."""
def clone(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y is a contiguous copy of x, through which gradients flow: dy/dx = 1."""
def concat(tensors: Sequence[Tensor | Array], dim: int=0, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Join tensors along an existing axis. An empty tensor of shape (0,) is skipped.

    Example:

        >>> tg.cat([tg.zeros(2), tg.ones(3)])
        tensor([0., 0., 1., 1., 1.])
    """
def concatenate(tensors: Sequence[Tensor | Array], dim: int=0, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Join tensors along an existing axis. An empty tensor of shape (0,) is skipped.

    Example:

        >>> tg.cat([tg.zeros(2), tg.ones(3)])
        tensor([0., 0., 1., 1., 1.])
    """
def cos(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = cos x, so dy/dx = -sin x."""
def cosh(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = cosh x, so dy/dx = sinh x."""
def count_nonzero(input: Tensor, dim: Dims=None, *, axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """How many elements over `dim` are not 0."""
def cross(input: Tensor, other: Tensor | Array, dim: int | None=None, *, axis: int | None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The cross product of the vectors along `dim`. By default that is the first axis of size 3."""
@overload
def cummax(input: Tensor, dim: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The running maximum along `dim`, and its indices. The latest of a tie gets the gradient."""
@overload
def cummax(input: Tensor, axis: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The running maximum along `dim`, and its indices. The latest of a tie gets the gradient."""
@overload
def cummin(input: Tensor, dim: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The running minimum along `dim`, and its indices. The latest of a tie gets the gradient."""
@overload
def cummin(input: Tensor, axis: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The running minimum along `dim`, and its indices. The latest of a tie gets the gradient."""
@overload
def cumprod(input: TensorOrArray, dim: int, *, dtype: DTypeLike | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """The running product along `dim`. Its gradient is also right if some elements are 0."""
@overload
def cumprod(input: TensorOrArray, axis: int, *, dtype: DTypeLike | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """The running product along `dim`. Its gradient is also right if some elements are 0."""
@overload
def cumsum(input: Tensor, dim: int, *, dtype: DTypeLike | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The running total along `dim`."""
@overload
def cumsum(input: Tensor, axis: int, *, dtype: DTypeLike | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The running total along `dim`."""
def det(A: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The determinant. Its gradient is the matrix of cofactors, also where A is singular."""
def diag(input: Tensor, diagonal: int=0, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """A copy of a matrix's diagonal, or the matrix that has a given vector as its diagonal."""
def diag_embed(input: Tensor, offset: int=0, dim1: int=-2, dim2: int=-1, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Matrices with the last axis of `input` as their diagonal. `diagonal` undoes this."""
def diagonal(input: Tensor, offset: int=0, dim1: int=0, dim2: int=1, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The diagonal of two axes, which becomes the last axis."""
def diff(input: Tensor | Array, n: int=1, dim: int=-1, prepend: Tensor | Array | None=None, append: Tensor | Array | None=None, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The differences between neighbours along `dim`, taken n times.

    `prepend` and `append` are first joined to the two ends of the input.
    """
def digamma(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """ψ, the derivative of `lgamma`."""
def dist(input: Tensor, other: TensorLike, p: float=2, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The p-norm of input - other."""
def div(input: TensorLike, other: TensorLike, *, rounding_mode: str | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input / other. Integers give float32, unless `rounding_mode` is "floor" or "trunc"."""
def divide(input: TensorLike, other: TensorLike, *, rounding_mode: str | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input / other. Integers give float32, unless `rounding_mode` is "floor" or "trunc"."""
def dot(input: Tensor | Array, tensor: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The inner product of two vectors."""
def einsum(equation: str, *operands: Any, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Multiply, and sum over the labels that the result lacks: "bij,bjk->bik" is a batched @."""
def eq(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input == other."""
def equal(input: Tensor, other: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> bool:
    """Whether the shapes and all the elements are the same."""
def erf(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = erf x, so dy/dx = 2 exp(-x²) / √π."""
def erfc(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = 1 - erf x, accurate for large x too, so dy/dx = -2 exp(-x²) / √π."""
def exp(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """eˣ for each element.

    Example:

        >>> tg.tensor([0.0, 1.0]).exp()
        tensor([1.    , 2.7183])
    """
def expand(input: Tensor | Array, *sizes: Any, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Broadcast to a larger shape without copying. A size of -1 keeps that axis as it is."""
def expm1(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = eˣ - 1, accurate for tiny x too, so dy/dx = eˣ."""
def eye(n: int, m: int | None=None, *, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """An n by m matrix with ones on its diagonal.

    Example:

        >>> tg.eye(2)
        tensor([[1., 0.],
                [0., 1.]])
    """
def flatten(input: Tensor | Array, start_dim: int=0, end_dim: int=-1, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`, inclusive, into one.

    Example:

        >>> tg.zeros(8, 28, 28).flatten(1).shape
        (8, 784)
    """
def flip(input: Tensor, dims: Any, *more: int, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """A copy with the given axes reversed."""
def floor(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y is x rounded down, so dy/dx = 0."""
def floor_divide(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input // other, with gradient 0."""
def fmod(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The remainder that has the sign of `input`."""
def full(size: Sequence[int], fill_value: Any, *, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """A tensor filled with one value. The type of that value decides the default dtype."""
@overload
def gather(input: Tensor | Array, dim: int, index: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Pick along one axis. For dim=1: out[i, j] = input[i, index[i, j]]."""
@overload
def gather(input: Tensor | Array, axis: int, index: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Pick along one axis. For dim=1: out[i, j] = input[i, index[i, j]]."""
def ge(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input >= other."""
def greater(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input > other."""
def greater_equal(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input >= other."""
def gt(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input > other."""
def histogram(input: Tensor, bins: Any=100, *, range: Sequence[float] | None=None, weight: Tensor | Array | None=None, density: bool=False, out: Tensor | tuple[Tensor, ...] | None=...) -> Histogram:
    """How many elements, or how much `weight`, each bin holds. With `density` the area is 1.

    `bins` is a vector of edges, or a number of equal bins. Equal bins cover `range`, which by
    default goes from the smallest value to the largest.
    """
def hstack(tensors: Sequence[Tensor | Array], *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Join tensors along axis 1. Vectors are joined end to end."""
def hypot(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """r = √(x² + y²), so dr/dx = x / r and dr/dy = y / r. At the origin both are 0."""
@overload
def index_add(input: Tensor | Array, dim: int, index: Tensor | Array, source: Tensor | Array, *, alpha: float=1, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Add alpha · source[i] to the slice index[i] along `dim`. Repeated indices add up."""
@overload
def index_add(input: Tensor | Array, axis: int, index: Tensor | Array, source: Tensor | Array, *, alpha: float=1, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Add alpha · source[i] to the slice index[i] along `dim`. Repeated indices add up."""
@overload
def index_fill(input: Tensor, dim: int, index: Tensor | Array, value: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`input` with one value in the slices along `dim` that `index` names."""
@overload
def index_fill(input: Tensor, axis: int, index: Tensor | Array, value: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`input` with one value in the slices along `dim` that `index` names."""
@overload
def index_select(input: Tensor, dim: int, index: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The slices along `dim` that `index` names."""
@overload
def index_select(input: Tensor, axis: int, index: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The slices along `dim` that `index` names."""
def inverse(A: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """A⁻¹, which is `solve` for the identity. So A's gradient is -A⁻ᵀ G A⁻ᵀ."""
def isclose(input: Tensor, other: TensorLike, rtol: float=1e-05, atol: float=1e-08, equal_nan: bool=False, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Where |input - other| ≤ atol + rtol · |other|."""
def isfinite(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """Where `input` is neither NaN nor infinite."""
def isin(elements: TensorLike, test_elements: TensorLike, *, assume_unique: bool=False, invert: bool=False, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Which elements are among `test_elements`, or with `invert` which are not."""
def isinf(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """Where `input` is ∞ or -∞."""
def isnan(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """Where `input` is NaN."""
def kron(input: Tensor, other: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The Kronecker product: each element x of `input` is replaced by the block x · other."""
def le(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input <= other."""
def lerp(input: Tensor, end: TensorLike, weight: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input + weight · (end - input)."""
def less(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input < other."""
def less_equal(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input <= other."""
def lgamma(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = ln |Γ(x)|, so dy/dx = ψ(x), the digamma function."""
def linspace(start: float, end: float, steps: int, *, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """`steps` evenly spaced values from `start` to `end`, both included.

    Example:

        >>> tg.linspace(0, 1, 3)
        tensor([0. , 0.5, 1. ])
    """
def log(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """The natural logarithm of each element.

    Example:

        >>> tg.tensor([1.0, 10.0]).log()
        tensor([0.    , 2.3026])
    """
def log10(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = log₁₀ x, so dy/dx = 1 / (x ln 10)."""
def log1p(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = ln(1 + x), so dy/dx = 1 / (1 + x)."""
def log2(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = log₂ x, so dy/dx = 1 / (x ln 2)."""
def log_softmax(input: Tensor, dim: int | None=None, dtype: DTypeLike | None=None, *, axis: int | None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """ln softmax, accurate even where the probability is too small for a float."""
def logaddexp(input: Tensor, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """ln(exp(input) + exp(other)), without overflow."""
@overload
def logcumsumexp(input: Tensor, dim: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """ln cumsum(exp(input)) along `dim`, without overflow. An input of -∞ gets a gradient of 0."""
@overload
def logcumsumexp(input: Tensor, axis: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """ln cumsum(exp(input)) along `dim`, without overflow. An input of -∞ gets a gradient of 0."""
def logdet(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """ln det, which is NaN for a negative determinant."""
def logical_and(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Where both are nonzero."""
def logical_not(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """Where `input` is zero."""
def logical_or(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Where at least one is nonzero."""
def logical_xor(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Where exactly one is nonzero."""
def logspace(start: float, end: float, steps: int, base: float=10.0, *, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """`base` to the power of each of `linspace(start, end, steps)`."""
@overload
def logsumexp(input: Tensor, dim: Dims, keepdim: bool=False, *, keepdims: bool=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """ln Σ exp(input) over `dim`, without overflow."""
@overload
def logsumexp(input: Tensor, axis: Dims, keepdim: bool=False, *, keepdims: bool=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """ln Σ exp(input) over `dim`, without overflow."""
def lt(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input < other."""
def masked_fill(input: Tensor, mask: Tensor | Array, value: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`input` with `value` where `mask` is True.

    Example:

        >>> x = tg.tensor([1.0, 2.0, 3.0])
        >>> x.masked_fill(x > 2, -tg.inf)
        tensor([  1.,   2., -inf])
    """
def masked_select(input: Tensor, mask: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """A vector of the elements where `mask` is True. The two broadcast."""
def matmul(input: Tensor | Array, other: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input @ other. Leading axes are a batch, and they broadcast.

    A vector counts as a row on the left, and as a column on the right.
    """
def matrix_exp(A: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """exp A = I + A + A² / 2! + ... The solution of dx/dt = A x is exp(t A) x(0)."""
def matrix_power(input: Tensor, n: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The matrix to the power n, by repeated squaring. A negative n takes the inverse first."""
@overload
def max(input: Tensor, dim: Tensor | Array | None=None, keepdim: bool=False, *, keepdims: bool=..., axis: Tensor | Array | None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The largest element. If several elements tie, the gradient is divided equally among them.

    With a `dim`, it returns (values, indices), and the first of a tie gets the whole gradient. With
    a second tensor, it is `maximum`.

    Example:

        >>> x = tg.tensor([[1, 5, 2], [7, 0, 3]])
        >>> x.max()
        tensor(7)
        >>> x.max(dim=1).values
        tensor([5, 7])
    """
@overload
def max(input: Tensor, dim: int, keepdim: bool=False, *, keepdims: bool=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The largest element. If several elements tie, the gradient is divided equally among them.

    With a `dim`, it returns (values, indices), and the first of a tie gets the whole gradient. With
    a second tensor, it is `maximum`.

    Example:

        >>> x = tg.tensor([[1, 5, 2], [7, 0, 3]])
        >>> x.max()
        tensor(7)
        >>> x.max(dim=1).values
        tensor([5, 7])
    """
@overload
def max(input: Tensor, axis: int, keepdim: bool=False, *, keepdims: bool=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The largest element. If several elements tie, the gradient is divided equally among them.

    With a `dim`, it returns (values, indices), and the first of a tie gets the whole gradient. With
    a second tensor, it is `maximum`.

    Example:

        >>> x = tg.tensor([[1, 5, 2], [7, 0, 3]])
        >>> x.max()
        tensor(7)
        >>> x.max(dim=1).values
        tensor([5, 7])
    """
def maximum(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """z = max(x, y). The larger gets the gradient, and a tie gives half to each."""
def mean(input: Tensor, dim: Dims=None, keepdim: bool=False, *, dtype: DTypeLike | None=None, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The average over `dim`, or of everything.

    Example:

        >>> x = tg.tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> x.mean(dim=1, keepdim=True)
        tensor([[1.5],
                [3.5]])
    """
@overload
def median(input: Tensor, dim: None=None, keepdim: bool=False, *, keepdims: bool=..., axis: None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The middle value, or the lower of the two. It treats `dim`, ties and NaNs as `max` does."""
@overload
def median(input: Tensor, dim: int, keepdim: bool=False, *, keepdims: bool=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The middle value, or the lower of the two. It treats `dim`, ties and NaNs as `max` does."""
@overload
def median(input: Tensor, axis: int, keepdim: bool=False, *, keepdims: bool=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The middle value, or the lower of the two. It treats `dim`, ties and NaNs as `max` does."""
def meshgrid(*tensors: Any, indexing: str='ij', out: Tensor | tuple[Tensor, ...] | None=...) -> tuple[Tensor, ...]:
    """Coordinate grids, one for each vector. `indexing="xy"` swaps the first two axes."""
@overload
def min(input: Tensor, dim: Tensor | Array | None=None, keepdim: bool=False, *, keepdims: bool=..., axis: Tensor | Array | None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The smallest element. It takes the same arguments as `max`."""
@overload
def min(input: Tensor, dim: int, keepdim: bool=False, *, keepdims: bool=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The smallest element. It takes the same arguments as `max`."""
@overload
def min(input: Tensor, axis: int, keepdim: bool=False, *, keepdims: bool=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The smallest element. It takes the same arguments as `max`."""
def minimum(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """z = min(x, y). The smaller gets the gradient, and a tie gives half to each."""
def mm(input: Tensor, mat2: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """A matrix times a matrix."""
def movedim(input: Tensor, source: Dims, destination: Dims, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Move one axis or several to new places, and keep the others in their order."""
def mul(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """z = x y, so dz/dx = y and dz/dy = x."""
def multinomial(input: Tensor, num_samples: int, replacement: bool=False, *, generator: Generator | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Draw indices from each row of weights, which need not sum to 1."""
def multiply(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """z = x y, so dz/dx = y and dz/dy = x."""
def mv(input: Tensor, vec: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """A matrix times a vector."""
def nan_to_num(input: Tensor, nan: float=0.0, posinf: float | None=None, neginf: float | None=None, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Replace NaN, ∞ and -∞, by default with 0 and the largest and smallest floats."""
@overload
def narrow(input: Tensor, dim: int, start: int, length: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """A view of `length` elements along `dim`, from `start` on."""
@overload
def narrow(input: Tensor, axis: int, start: int, length: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """A view of `length` elements along `dim`, from `start` on."""
def ne(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input != other."""
def neg(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = -x, so dy/dx = -1."""
def negative(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = -x, so dy/dx = -1."""
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False]=False, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The indices of the nonzero elements: a row for each element, or a vector for each axis."""
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True], out: Tensor | tuple[Tensor, ...] | None=...) -> tuple[Tensor, ...]:
    """The indices of the nonzero elements: a row for each element, or a vector for each axis."""
def norm(input: Tensor | Array, p: float | str | None='fro', dim: Dims=None, keepdim: bool=False, *, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """(Σ |x|ᵖ)^(1/p) over `dim`; "fro" is p = 2. Where that is 0, so is the gradient.

    Example:

        >>> tg.tensor([3.0, 4.0]).norm()
        tensor(5.)
    """
def normal(mean: Any=0.0, std: Any=1.0, size: Sequence[int] | None=None, *, generator: Generator | None=None, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """Draws from normal distributions. No gradient flows back to `mean` or `std`.

    Without `size`, there is one draw for each element of `mean` and `std`.

    Example:

        >>> tg.normal(5.0, 0.1, size=(1000,)).mean().round()
        tensor(5.)
    """
def not_equal(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input != other."""
def one_hot(tensor: Tensor, num_classes: int=-1, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Turn each index into an int64 vector with a 1 at that index, and zeros elsewhere.

    The vectors lie along a new last axis. By default their length is the largest index plus 1.
    """
def ones(*sizes: Any, size: Any=(), out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """Ones of the given shape.

    Example:

        >>> tg.ones(3)
        tensor([1., 1., 1.])
    """
def outer(input: Tensor | Array, vec2: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The matrix of all products of two vectors' elements."""
def pad(input: Tensor, pad: Sequence[int], mode: str='constant', value: float | None=None, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Pad by (before, after) pairs, starting with the last axis. A negative amount removes
    elements.

    `mode` is "constant" (with `value`, or 0), "reflect", "replicate" or "circular".
    """
def permute(input: Tensor, dims: Any, *more: int, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Reorder the axes: axis i of the result is axis `dims[i]` of the input.

    Example:

        >>> tg.zeros(2, 3, 4).permute(2, 0, 1).shape
        (4, 2, 3)
    """
def positive(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """+input, which is `input` itself."""
def pow(input: TensorLike, exponent: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input to the power `exponent`."""
def prod(input: Tensor, dim: Dims=None, keepdim: bool=False, *, dtype: DTypeLike | None=None, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The product over `dim`. Its gradient is also right if some elements are 0."""
def rand(*sizes: Any, size: Any=(), generator: Generator | None=None, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """Uniform draws from [0, 1)."""
def randint(low: int=0, high: Any=None, size: Any=None, *, generator: Generator | None=None, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """Uniform integers in [low, high): `randint(high, size)` or `randint(low, high, size)`."""
def randn(*sizes: Any, size: Any=(), generator: Generator | None=None, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """Draws from the standard normal distribution.

    Example:

        >>> tg.randn(2, 3).shape
        (2, 3)
    """
def randperm(n: int, *, generator: Generator | None=None, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """The integers from 0 to n - 1, in a random order."""
def ravel(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """All the elements along one axis."""
def reciprocal(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """1 / input."""
def relu(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """max(x, 0) for each element. The gradient at 0 is 0.

    Example:

        >>> tg.tensor([-1.0, 0.0, 2.0]).relu()
        tensor([0., 0., 2.])
    """
def remainder(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input % other, which has the sign of `other`."""
def repeat_interleave(input: Tensor, repeats: TensorLike | Sequence[int], dim: int | None=None, *, axis: int | None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Repeat each element along `dim`, so that [1, 2] becomes [1, 1, 2, 2] for `repeats=2`.

    `repeats` is one count for all elements, or a count for each element.
    """
def reshape(input: Tensor | Array, shape: Any, *more: int, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The same elements in a new shape, sharing memory if possible. One size may be -1.

    Example:

        >>> tg.arange(6).reshape(2, -1)
        tensor([[0, 1, 2],
                [3, 4, 5]])
    """
def roll(input: Tensor, shifts: Any, dims: Any=None, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Shift the elements along `dims`. Those that leave at one end come back at the other.

    Without `dims`, the tensor is shifted as if it were flattened.
    """
def round(input: Tensor, *, decimals: int=0, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Round to the nearest value. A tie goes to the even neighbour. The gradient is 0."""
def rsqrt(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """1 / √input."""
@overload
def scatter(input: Tensor, dim: int, index: Tensor | Array, src: TensorLike | None=None, *, value: TensorLike | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The opposite of `gather`. For dim=1, a copy with out[i, index[i, j]] = src[i, j]."""
@overload
def scatter(input: Tensor, axis: int, index: Tensor | Array, src: TensorLike | None=None, *, value: TensorLike | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The opposite of `gather`. For dim=1, a copy with out[i, index[i, j]] = src[i, j]."""
@overload
def scatter_add(input: Tensor, dim: int, index: Tensor | Array, src: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Like `scatter`, but it adds the values to `input`. Repeated indices add up."""
@overload
def scatter_add(input: Tensor, axis: int, index: Tensor | Array, src: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Like `scatter`, but it adds the values to `input`. Repeated indices add up."""
@overload
def scatter_reduce(input: Tensor, dim: int, index: Tensor | Array, src: Tensor | Array, reduce: str, *, include_self: bool=True, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Like `scatter`, but all the values that reach one place are combined.

    `reduce` is "sum", "prod", "mean", "amax" or "amin". The old value of that place is among the
    combined values if `include_self` is set. Ties for an extreme share the gradient equally.

    Example:

        >>> groups, values = tg.tensor([0, 0, 1]), tg.tensor([1.0, 3.0, 5.0])
        >>> tg.zeros(3).scatter_reduce(0, groups, values, "mean", include_self=False)
        tensor([2., 5., 0.])
    """
@overload
def scatter_reduce(input: Tensor, axis: int, index: Tensor | Array, src: Tensor | Array, reduce: str, *, include_self: bool=True, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Like `scatter`, but all the values that reach one place are combined.

    `reduce` is "sum", "prod", "mean", "amax" or "amin". The old value of that place is among the
    combined values if `include_self` is set. Ties for an extreme share the gradient equally.

    Example:

        >>> groups, values = tg.tensor([0, 0, 1]), tg.tensor([1.0, 3.0, 5.0])
        >>> tg.zeros(3).scatter_reduce(0, groups, values, "mean", include_self=False)
        tensor([2., 5., 0.])
    """
def searchsorted(sorted_sequence: Tensor, input: TensorLike, *, out_int32: bool=False, right: bool=False, side: str | None=None, sorter: Tensor | Array | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The index at which each value would be inserted into a sorted vector.

    A value goes before equal elements, or after them if `right` is set. With more axes, each row
    has its own vector. If the vector is not sorted, `sorter` gives the indices that sort it.
    """
def sigmoid(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """1 / (1 + e⁻ˣ), which maps each element to the range from 0 to 1.

    Example:

        >>> tg.tensor([-2.0, 0.0, 2.0]).sigmoid()
        tensor([0.1192, 0.5   , 0.8808])
    """
def sign(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y is -1, 0 or 1, as x is negative, zero or positive, so dy/dx = 0."""
def silu(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """x · sigmoid(x)."""
def sin(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """The sine of each element, which is an angle in radians.

    Example:

        >>> tg.tensor([0.0, tg.pi / 2]).sin()
        tensor([0., 1.])
    """
def sinc(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """sin(πx) / πx. Near 0 it uses the Taylor series, because the quotient's derivatives lose
    digits.
    """
def sinh(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = sinh x, so dy/dx = cosh x."""
def slogdet(A: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> SignedLog:
    """The sign and the logarithm of the determinant. The logarithm cannot overflow.

    A singular A has no gradient.
    """
def softmax(input: Tensor, dim: int | None=None, dtype: DTypeLike | None=None, *, axis: int | None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Turn logits into probabilities that sum to 1 along `dim`. A row of -∞ gives zeros.

    Example:

        >>> tg.tensor([1.0, 1.0, -tg.inf]).softmax(dim=0)
        tensor([0.5, 0.5, 0. ])
    """
def softplus(input: Tensor, beta: float=1.0, threshold: float=20.0, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """ln(1 + exp(βx)) / β, a smooth ReLU. Where βx > threshold, it returns x itself."""
def sort(input: Tensor, dim: int=-1, descending: bool=False, stable: bool=False, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The sorted values along `dim`, and their indices in the input. Ties keep their order."""
def split(tensor: Tensor, split_size: Any=None, dim: int=0, *, split_size_or_sections: Any=None, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> tuple[Tensor, ...]:
    """Views of the given sizes along `dim`. With one size, the last piece may be shorter.

    Example:

        >>> tg.arange(5).split(2)
        (tensor([0, 1]), tensor([2, 3]), tensor([4]))
    """
def sqrt(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """The square root of each element. The derivative at 0 is infinite.

    Example:

        >>> tg.tensor([4.0, 9.0]).sqrt()
        tensor([2., 3.])
    """
def square(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input²."""
def squeeze(input: Tensor, dim: Dims=None, *, axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Drop the axes of size 1, or just those among `dim`."""
def stack(tensors: Sequence[Tensor | Array], dim: int=0, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Join tensors of one shape along a new axis.

    Example:

        >>> tg.stack([tg.zeros(3), tg.ones(3)])
        tensor([[0., 0., 0.],
                [1., 1., 1.]])
    """
def std(input: Tensor, dim: Dims=None, unbiased: bool=True, keepdim: bool=False, *, correction: float | None=None, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The square root of `var`. Where that is 0, so is the gradient."""
def sub(input: TensorLike, other: TensorLike, *, alpha: float=1, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input - alpha · other."""
def subtract(input: TensorLike, other: TensorLike, *, alpha: float=1, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input - alpha · other."""
def sum(input: Tensor, dim: Dims=None, keepdim: bool=False, *, dtype: DTypeLike | None=None, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The sum over `dim`, or of everything. Booleans and integers give int64.

    Example:

        >>> x = tg.tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> x.sum()
        tensor(10.)
        >>> x.sum(dim=0)
        tensor([4., 6.])
    """
def swapaxes(input: Tensor, dim0: int, dim1: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Swap two axes.

    Example:

        >>> tg.zeros(2, 3, 4).transpose(1, 2).shape
        (2, 4, 3)
    """
def t(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The transpose of a matrix. A vector or a number is returned as it is."""
def take_along_dim(input: Tensor, indices: Tensor | Array, dim: int | None=None, *, axis: int | None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Like `gather`, but the other axes broadcast. Without `dim`, both tensors are flattened."""
def tan(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = tan x, so dy/dx = 1 + y²."""
def tanh(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """The hyperbolic tangent, which maps each element to the range from -1 to 1.

    Example:

        >>> x = tg.tensor(0.5, requires_grad=True)
        >>> x.tanh().backward()
        >>> x.grad  # 1 - tanh²(0.5)
        tensor(0.7864)
    """
def tensordot(a: Tensor, b: Tensor | Array, dims: Any=2, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Multiply, and sum over a's last `dims` axes and b's first, or over two lists of axes."""
def tile(input: Tensor, dims: Any, *more: int, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Repeat the whole tensor. `dims` gives the number of copies along each of the last axes."""
def topk(input: Tensor, k: int, dim: int=-1, largest: bool=True, sorted: bool=True, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The k largest (or smallest) elements along `dim`, always sorted. Ties keep their order."""
def trace(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The sum of a matrix's diagonal."""
def transpose(input: Tensor, dim0: int, dim1: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Swap two axes.

    Example:

        >>> tg.zeros(2, 3, 4).transpose(1, 2).shape
        (2, 4, 3)
    """
def tril(input: TensorOrArray, diagonal: int=0, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """Zero everything above the given diagonal of the last two axes."""
def triu(input: TensorOrArray, diagonal: int=0, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """Zero everything below the given diagonal of the last two axes."""
def true_divide(input: TensorLike, other: TensorLike, *, rounding_mode: str | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input / other. Integers give float32, unless `rounding_mode` is "floor" or "trunc"."""
def trunc(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y is x rounded towards 0, so dy/dx = 0."""
def unbind(input: Tensor, dim: int=0, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> tuple[Tensor, ...]:
    """All the slices along `dim`, without that axis."""
@overload
def unflatten(input: Tensor, dim: int, sizes: Sequence[int], *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Split one axis into several. One of their sizes may be -1."""
@overload
def unflatten(input: Tensor, axis: int, sizes: Sequence[int], *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Split one axis into several. One of their sizes may be -1."""
def unique(input: Tensor, sorted: bool=True, return_inverse: bool=False, return_counts: bool=False, dim: int | None=None, *, axis: int | None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Any:
    """The distinct values, or slices along `dim`, always sorted.

    `return_inverse` adds the index of each input element in the result. `return_counts` adds how
    often each distinct value occurs.
    """
@overload
def unsqueeze(input: Tensor | Array, dim: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Insert an axis of size 1 at `dim`.

    Example:

        >>> tg.zeros(2, 3).unsqueeze(1).shape
        (2, 1, 3)
    """
@overload
def unsqueeze(input: Tensor | Array, axis: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Insert an axis of size 1 at `dim`.

    Example:

        >>> tg.zeros(2, 3).unsqueeze(1).shape
        (2, 1, 3)
    """
def var(input: Tensor, dim: Dims=None, unbiased: bool=True, keepdim: bool=False, *, correction: float | None=None, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Σ (x - mean)² / (n - correction). The correction is 1, or 0 if not `unbiased`."""
def view(input: Tensor, *shape: Any, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Like `reshape`, but a write to the result always shows in the input, and the other way round.

    Example:

        >>> x = tg.zeros(4)
        >>> x.view(2, 2)[1, 0] = 7
        >>> x
        tensor([0., 0., 7., 0.])
    """
def vstack(tensors: Sequence[Tensor | Array], *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Join tensors along axis 0. A vector counts as a row."""
@overload
def where(condition: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> tuple[Tensor, ...]:
    """`input` where `condition` is True, and `other` elsewhere.

    Both branches are differentiated. If the unused one has an infinite derivative, the gradient is
    0 · ∞, which is NaN. `where(condition)` alone returns the indices of the True elements.

    Example:

        >>> x = tg.tensor([-1.0, 2.0, -3.0])
        >>> tg.where(x > 0, x, 0)
        tensor([0., 2., 0.])
    """
@overload
def where(condition: Array, input: Array | float, other: Array | float, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Array:
    """`input` where `condition` is True, and `other` elsewhere.

    Both branches are differentiated. If the unused one has an infinite derivative, the gradient is
    0 · ∞, which is NaN. `where(condition)` alone returns the indices of the True elements.

    Example:

        >>> x = tg.tensor([-1.0, 2.0, -3.0])
        >>> tg.where(x > 0, x, 0)
        tensor([0., 2., 0.])
    """
@overload
def where(condition: Tensor, input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`input` where `condition` is True, and `other` elsewhere.

    Both branches are differentiated. If the unused one has an infinite derivative, the gradient is
    0 · ∞, which is NaN. `where(condition)` alone returns the indices of the True elements.

    Example:

        >>> x = tg.tensor([-1.0, 2.0, -3.0])
        >>> tg.where(x > 0, x, 0)
        tensor([0., 2., 0.])
    """
@overload
def where(condition: Array, input: Tensor, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`input` where `condition` is True, and `other` elsewhere.

    Both branches are differentiated. If the unused one has an infinite derivative, the gradient is
    0 · ∞, which is NaN. `where(condition)` alone returns the indices of the True elements.

    Example:

        >>> x = tg.tensor([-1.0, 2.0, -3.0])
        >>> tg.where(x > 0, x, 0)
        tensor([0., 2., 0.])
    """
@overload
def where(condition: Array, input: TensorLike, other: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`input` where `condition` is True, and `other` elsewhere.

    Both branches are differentiated. If the unused one has an infinite derivative, the gradient is
    0 · ∞, which is NaN. `where(condition)` alone returns the indices of the True elements.

    Example:

        >>> x = tg.tensor([-1.0, 2.0, -3.0])
        >>> tg.where(x > 0, x, 0)
        tensor([0., 2., 0.])
    """
def zeros(*sizes: Any, size: Any=(), out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """Zeros of the given shape.

    Example:

        >>> tg.zeros(2, 3)
        tensor([[0., 0., 0.],
                [0., 0., 0.]])
    """
abs_ = Tensor.abs_
absolute_ = Tensor.absolute_
acos_ = Tensor.acos_
acosh_ = Tensor.acosh_
add_ = Tensor.add_
addcdiv_ = Tensor.addcdiv_
addcmul_ = Tensor.addcmul_
asin_ = Tensor.asin_
asinh_ = Tensor.asinh_
atan_ = Tensor.atan_
atan2_ = Tensor.atan2_
atanh_ = Tensor.atanh_
bitwise_and_ = Tensor.bitwise_and_
bitwise_not_ = Tensor.bitwise_not_
bitwise_or_ = Tensor.bitwise_or_
bitwise_xor_ = Tensor.bitwise_xor_
ceil_ = Tensor.ceil_
clamp_ = Tensor.clamp_
clamp_max_ = Tensor.clamp_max_
clamp_min_ = Tensor.clamp_min_
clip_ = Tensor.clip_
cos_ = Tensor.cos_
cosh_ = Tensor.cosh_
cumprod_ = Tensor.cumprod_
cumsum_ = Tensor.cumsum_
digamma_ = Tensor.digamma_
div_ = Tensor.div_
divide_ = Tensor.divide_
eq_ = Tensor.eq_
erf_ = Tensor.erf_
erfc_ = Tensor.erfc_
exp_ = Tensor.exp_
expm1_ = Tensor.expm1_
floor_ = Tensor.floor_
floor_divide_ = Tensor.floor_divide_
fmod_ = Tensor.fmod_
ge_ = Tensor.ge_
greater_ = Tensor.greater_
greater_equal_ = Tensor.greater_equal_
gt_ = Tensor.gt_
hypot_ = Tensor.hypot_
index_add_ = Tensor.index_add_
index_fill_ = Tensor.index_fill_
le_ = Tensor.le_
lerp_ = Tensor.lerp_
less_ = Tensor.less_
less_equal_ = Tensor.less_equal_
lgamma_ = Tensor.lgamma_
log_ = Tensor.log_
log10_ = Tensor.log10_
log1p_ = Tensor.log1p_
log2_ = Tensor.log2_
logical_and_ = Tensor.logical_and_
logical_not_ = Tensor.logical_not_
logical_or_ = Tensor.logical_or_
logical_xor_ = Tensor.logical_xor_
lt_ = Tensor.lt_
masked_fill_ = Tensor.masked_fill_
mul_ = Tensor.mul_
multiply_ = Tensor.multiply_
nan_to_num_ = Tensor.nan_to_num_
ne_ = Tensor.ne_
neg_ = Tensor.neg_
negative_ = Tensor.negative_
not_equal_ = Tensor.not_equal_
pow_ = Tensor.pow_
reciprocal_ = Tensor.reciprocal_
relu_ = Tensor.relu_
remainder_ = Tensor.remainder_
round_ = Tensor.round_
rsqrt_ = Tensor.rsqrt_
scatter_ = Tensor.scatter_
scatter_add_ = Tensor.scatter_add_
scatter_reduce_ = Tensor.scatter_reduce_
sigmoid_ = Tensor.sigmoid_
sign_ = Tensor.sign_
sin_ = Tensor.sin_
sinc_ = Tensor.sinc_
sinh_ = Tensor.sinh_
sqrt_ = Tensor.sqrt_
square_ = Tensor.square_
sub_ = Tensor.sub_
subtract_ = Tensor.subtract_
tan_ = Tensor.tan_
tanh_ = Tensor.tanh_
tril_ = Tensor.tril_
triu_ = Tensor.triu_
true_divide_ = Tensor.true_divide_
trunc_ = Tensor.trunc_
