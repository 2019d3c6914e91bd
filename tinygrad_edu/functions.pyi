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

__all__ = ['abs', 'acos', 'acosh', 'add', 'addcdiv', 'addcmul', 'all', 'allclose', 'amax', 'amin', 'any', 'arange', 'argmax', 'argmin', 'argsort', 'asin', 'asinh', 'atan', 'atan2', 'atanh', 'bernoulli', 'bincount', 'bmm', 'broadcast_to', 'cat', 'cdist', 'ceil', 'chunk', 'clamp', 'clamp_max', 'clamp_min', 'clip', 'clone', 'concat', 'concatenate', 'cos', 'cosh', 'count_nonzero', 'cumprod', 'cumsum', 'det', 'diag', 'diagonal', 'diff', 'digamma', 'dist', 'div', 'dot', 'einsum', 'eq', 'equal', 'erf', 'erfc', 'exp', 'expand', 'expm1', 'eye', 'flatten', 'flip', 'floor', 'floor_divide', 'fmod', 'full', 'gather', 'ge', 'gt', 'histogram', 'hstack', 'hypot', 'index_add', 'index_fill', 'index_select', 'inverse', 'isclose', 'isfinite', 'isin', 'isinf', 'isnan', 'kron', 'le', 'lerp', 'lgamma', 'linspace', 'log', 'log10', 'log1p', 'log2', 'log_softmax', 'logaddexp', 'logdet', 'logical_and', 'logical_not', 'logical_or', 'logical_xor', 'logspace', 'logsumexp', 'lt', 'masked_fill', 'masked_select', 'matmul', 'matrix_power', 'max', 'maximum', 'mean', 'median', 'meshgrid', 'min', 'minimum', 'mm', 'movedim', 'mul', 'multinomial', 'mv', 'nan_to_num', 'narrow', 'ne', 'neg', 'nonzero', 'norm', 'normal', 'one_hot', 'ones', 'outer', 'pad', 'permute', 'pow', 'prod', 'rand', 'randint', 'randn', 'randperm', 'ravel', 'reciprocal', 'relu', 'remainder', 'repeat_interleave', 'reshape', 'roll', 'round', 'rsqrt', 'scatter', 'scatter_add', 'searchsorted', 'sigmoid', 'sign', 'silu', 'sin', 'sinc', 'sinh', 'slogdet', 'softmax', 'softplus', 'sort', 'split', 'sqrt', 'square', 'squeeze', 'stack', 'std', 'sub', 'sum', 'swapaxes', 't', 'tan', 'tanh', 'tensordot', 'tile', 'topk', 'trace', 'transpose', 'tril', 'triu', 'trunc', 'unbind', 'unflatten', 'unique', 'unsqueeze', 'var', 'view', 'vstack', 'where', 'zeros', 'abs_', 'acos_', 'acosh_', 'add_', 'addcdiv_', 'addcmul_', 'asin_', 'asinh_', 'atan_', 'atan2_', 'atanh_', 'ceil_', 'clamp_', 'clamp_max_', 'clamp_min_', 'clip_', 'cos_', 'cosh_', 'cumprod_', 'cumsum_', 'digamma_', 'div_', 'eq_', 'erf_', 'erfc_', 'exp_', 'expm1_', 'floor_', 'floor_divide_', 'fmod_', 'ge_', 'gt_', 'hypot_', 'index_add_', 'index_fill_', 'le_', 'lerp_', 'lgamma_', 'log_', 'log10_', 'log1p_', 'log2_', 'logical_and_', 'logical_not_', 'logical_or_', 'logical_xor_', 'lt_', 'masked_fill_', 'mul_', 'nan_to_num_', 'ne_', 'neg_', 'pow_', 'reciprocal_', 'relu_', 'remainder_', 'round_', 'rsqrt_', 'scatter_', 'scatter_add_', 'sigmoid_', 'sign_', 'sin_', 'sinc_', 'sinh_', 'sqrt_', 'square_', 'sub_', 'tan_', 'tanh_', 'tril_', 'triu_', 'trunc_']

def abs(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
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
    """start, start + step, ... up to but without `end`. `arange(n)` counts from 0."""
def argmax(input: Tensor, dim: int | None=None, keepdim: bool=False, *, keepdims: bool=..., axis: int | None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The index of the first largest element along `dim`, or in the flattened input."""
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
    """θ is the angle of the point (x, y), so dθ/dy = x / r² and dθ/dx = -y / r², or 0 if r is."""
def atanh(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = arctanh x, so dy/dx = 1 / (1 - x²)."""
def bernoulli(input: Tensor, *, generator: Generator | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """1 with the probability that each element gives, and else 0."""
def bincount(input: Tensor, weights: Tensor | Array | None=None, minlength: int=0, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """How often each of 0, 1, 2, ... occurs in a vector, or the sum of its `weights`."""
def bmm(input: Tensor, mat2: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """(batch, n, k) @ (batch, k, m). Unlike `matmul`, it does not broadcast."""
def broadcast_to(input: Tensor | Array, *sizes: Any, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Broadcast to a larger shape without copying. A size of -1 keeps that axis as it is."""
def cat(tensors: Sequence[Tensor | Array], dim: int=0, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Join tensors along an axis that they have. A tensor of shape (0,) fits anywhere."""
def cdist(x1: Tensor, x2: Tensor | Array, p: float=2, compute_mode: str | None=None, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The distance between each row of x1 and each of x2.

    Whichever of PyTorch's `compute_mode`s is named, it holds all their differences, which is exact.
    """
def ceil(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y is x rounded up, so dy/dx = 0."""
def chunk(input: Tensor, chunks: int, dim: int=0, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> tuple[Tensor, ...]:
    """At most `chunks` views of equal size along `dim`; the last may be shorter."""
def clamp(input: Tensor, min: TensorLike | None=None, max: TensorLike | None=None, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`input` limited to [min, max]. Right on a bound, `input` still gets the gradient."""
def clamp_max(input: Tensor, max: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`clamp` from above."""
def clamp_min(input: Tensor, min: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`clamp` from below."""
def clip(input: Tensor, min: TensorLike | None=None, max: TensorLike | None=None, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`input` limited to [min, max]. Right on a bound, `input` still gets the gradient."""
def clone(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y is a contiguous copy of x, through which gradients flow: dy/dx = 1."""
def concat(tensors: Sequence[Tensor | Array], dim: int=0, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Join tensors along an axis that they have. A tensor of shape (0,) fits anywhere."""
def concatenate(tensors: Sequence[Tensor | Array], dim: int=0, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Join tensors along an axis that they have. A tensor of shape (0,) fits anywhere."""
def cos(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = cos x, so dy/dx = -sin x."""
def cosh(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = cosh x, so dy/dx = sinh x."""
def count_nonzero(input: Tensor, dim: Dims=None, *, axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """How many elements over `dim` are not 0."""
@overload
def cumprod(input: TensorOrArray, dim: int, *, dtype: DTypeLike | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """The running product along `dim`. Built from multiplications, so zeros are no special case."""
@overload
def cumprod(input: TensorOrArray, axis: int, *, dtype: DTypeLike | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """The running product along `dim`. Built from multiplications, so zeros are no special case."""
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
def diagonal(input: Tensor, offset: int=0, dim1: int=0, dim2: int=1, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The diagonal of two axes, which becomes the last axis."""
def diff(input: Tensor | Array, n: int=1, dim: int=-1, prepend: Tensor | Array | None=None, append: Tensor | Array | None=None, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Each element minus the one before it along `dim`, n times over, with the ends joined on."""
def digamma(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """ψ, the derivative of `lgamma`."""
def dist(input: Tensor, other: TensorLike, p: float=2, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The p-norm of input - other."""
def div(input: TensorLike, other: TensorLike, *, rounding_mode: str | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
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
    """y = eˣ, so dy/dx = y."""
def expand(input: Tensor | Array, *sizes: Any, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Broadcast to a larger shape without copying. A size of -1 keeps that axis as it is."""
def expm1(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = eˣ - 1, accurate for tiny x too, so dy/dx = eˣ."""
def eye(n: int, m: int | None=None, *, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """An n by m matrix with ones on its diagonal."""
def flatten(input: Tensor | Array, start_dim: int=0, end_dim: int=-1, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`, inclusive, into one."""
def flip(input: Tensor, dims: Any, *more: int, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """A copy with the given axes reversed."""
def floor(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y is x rounded down, so dy/dx = 0."""
def floor_divide(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input // other, with gradient 0."""
def fmod(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The remainder that has the sign of `input`."""
def full(size: Sequence[int], fill_value: Any, *, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """One value throughout. Its type decides the dtype."""
@overload
def gather(input: Tensor | Array, dim: int, index: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Pick along one axis. For dim=1: out[i, j] = input[i, index[i, j]]."""
@overload
def gather(input: Tensor | Array, axis: int, index: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Pick along one axis. For dim=1: out[i, j] = input[i, index[i, j]]."""
def ge(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input >= other."""
def gt(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input > other."""
def histogram(input: Tensor, bins: Any=100, *, range: Sequence[float] | None=None, weight: Tensor | Array | None=None, density: bool=False, out: Tensor | tuple[Tensor, ...] | None=...) -> Histogram:
    """How many elements, or how much `weight`, each bin holds. With `density` the area is 1.

    `bins` gives their edges, or their number across `range` or else all the values.
    """
def hstack(tensors: Sequence[Tensor | Array], *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Join vectors end to end, or else along axis 1."""
def hypot(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """r = √(x² + y²), so dr/dx = x / r and dr/dy = y / r. At the origin both are 0."""
@overload
def index_add(input: Tensor | Array, dim: int, index: Tensor | Array, source: Tensor | Array, *, alpha: float=1, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`input` with alpha · source[i] added to its slice index[i] along `dim`. Repeats add up."""
@overload
def index_add(input: Tensor | Array, axis: int, index: Tensor | Array, source: Tensor | Array, *, alpha: float=1, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`input` with alpha · source[i] added to its slice index[i] along `dim`. Repeats add up."""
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
    """The Kronecker product: a block for each element of `input`, which is it times `other`."""
def le(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input <= other."""
def lerp(input: Tensor, end: TensorLike, weight: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input + weight · (end - input)."""
def lgamma(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = ln |Γ(x)|, so dy/dx = ψ(x), the digamma function."""
def linspace(start: float, end: float, steps: int, *, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """`steps` evenly spaced values from `start` to `end`, both included."""
def log(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = ln x, so dy/dx = 1 / x."""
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
    """`input` with `value` where `mask` is True."""
def masked_select(input: Tensor, mask: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """A vector of the elements where `mask` is True. The two broadcast."""
def matmul(input: Tensor | Array, other: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input @ other. A vector is a row on the left and a column on the right; batches broadcast."""
def matrix_power(input: Tensor, n: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The product of n such matrices, by squaring. A negative n takes the inverse first."""
@overload
def max(input: Tensor, dim: Tensor | Array | None=None, keepdim: bool=False, *, keepdims: bool=..., axis: Tensor | Array | None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The largest element, where ties share the gradient; given a tensor, `maximum`.

    Along a `dim` it returns (values, indices), and the first of a tie gets the whole gradient.
    """
@overload
def max(input: Tensor, dim: int, keepdim: bool=False, *, keepdims: bool=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The largest element, where ties share the gradient; given a tensor, `maximum`.

    Along a `dim` it returns (values, indices), and the first of a tie gets the whole gradient.
    """
@overload
def max(input: Tensor, axis: int, keepdim: bool=False, *, keepdims: bool=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The largest element, where ties share the gradient; given a tensor, `maximum`.

    Along a `dim` it returns (values, indices), and the first of a tie gets the whole gradient.
    """
def maximum(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """z = max(x, y). The larger gets the gradient, and a tie gives half to each."""
def mean(input: Tensor, dim: Dims=None, keepdim: bool=False, *, dtype: DTypeLike | None=None, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The average over `dim`, or of everything."""
@overload
def median(input: Tensor, dim: None=None, keepdim: bool=False, *, keepdims: bool=..., axis: None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The middle value, or the lower of two. Its forms, ties and NaNs are those of `max`."""
@overload
def median(input: Tensor, dim: int, keepdim: bool=False, *, keepdims: bool=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The middle value, or the lower of two. Its forms, ties and NaNs are those of `max`."""
@overload
def median(input: Tensor, axis: int, keepdim: bool=False, *, keepdims: bool=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The middle value, or the lower of two. Its forms, ties and NaNs are those of `max`."""
def meshgrid(*tensors: Any, indexing: str='ij', out: Tensor | tuple[Tensor, ...] | None=...) -> tuple[Tensor, ...]:
    """Each vector spread over the grid of them all. "xy" swaps the first two axes."""
@overload
def min(input: Tensor, dim: Tensor | Array | None=None, keepdim: bool=False, *, keepdims: bool=..., axis: Tensor | Array | None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The smallest element, in the three forms of `max`."""
@overload
def min(input: Tensor, dim: int, keepdim: bool=False, *, keepdims: bool=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The smallest element, in the three forms of `max`."""
@overload
def min(input: Tensor, axis: int, keepdim: bool=False, *, keepdims: bool=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The smallest element, in the three forms of `max`."""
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
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False]=False, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The indices of the nonzero elements: a row for each element, or a vector for each axis."""
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True], out: Tensor | tuple[Tensor, ...] | None=...) -> tuple[Tensor, ...]:
    """The indices of the nonzero elements: a row for each element, or a vector for each axis."""
def norm(input: Tensor | Array, p: float | str | None='fro', dim: Dims=None, keepdim: bool=False, *, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """(Σ |x|ᵖ)^(1/p) over `dim`; "fro" is p = 2. Where that is 0, so is the gradient."""
def normal(mean: Any=0.0, std: Any=1.0, size: Sequence[int] | None=None, *, generator: Generator | None=None, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """Normal draws, of the given size or else one for each mean and std. No gradient flows back."""
def one_hot(tensor: Tensor, num_classes: int=-1, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """For each id, a new last axis of int64 zeros with a 1 at that id. -1 infers the size."""
def ones(*sizes: Any, size: Any=(), out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """Ones of the given shape."""
def outer(input: Tensor | Array, vec2: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The matrix of all products of two vectors' elements."""
def pad(input: Tensor, pad: Sequence[int], mode: str='constant', value: float | None=None, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Pad by (before, after) pairs, the last axis's first. A negative amount cuts.

    `mode` is "constant" (with `value`, or 0), "reflect", "replicate" or "circular".
    """
def permute(input: Tensor, dims: Any, *more: int, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Reorder the axes: axis i of the result is axis `dims[i]` of the input."""
def pow(input: TensorLike, exponent: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input to the power `exponent`."""
def prod(input: Tensor, dim: Dims=None, keepdim: bool=False, *, dtype: DTypeLike | None=None, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The product over `dim`. Built from multiplications, so zeros need no special case."""
def rand(*sizes: Any, size: Any=(), generator: Generator | None=None, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """Uniform draws from [0, 1)."""
def randint(low: int=0, high: Any=None, size: Any=None, *, generator: Generator | None=None, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """Uniform integers in [low, high): `randint(high, size)` or `randint(low, high, size)`."""
def randn(*sizes: Any, size: Any=(), generator: Generator | None=None, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """Draws from the standard normal distribution."""
def randperm(n: int, *, generator: Generator | None=None, out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """The integers from 0 to n - 1, in a random order."""
def ravel(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """All the elements along one axis."""
def reciprocal(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """1 / input."""
def relu(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = max(x, 0), so dy/dx = 1 where x > 0, and 0 elsewhere, the kink included."""
def remainder(input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input % other, which has the sign of `other`."""
def repeat_interleave(input: Tensor, repeats: TensorLike | Sequence[int], dim: int | None=None, *, axis: int | None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Repeat each element along `dim` where it stands: all as often, or each by its own count."""
def reshape(input: Tensor | Array, shape: Any, *more: int, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The same elements in a new shape, sharing memory if possible. One size may be -1."""
def roll(input: Tensor, shifts: Any, dims: Any=None, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Shift along `dims`, or as if flattened. What leaves at one end enters at the other."""
def round(input: Tensor, *, decimals: int=0, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Round to the nearest, and a half to the even neighbour, with gradient 0."""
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
    """Like `scatter`, but it adds, and a place that is named twice gets both."""
@overload
def scatter_add(input: Tensor, axis: int, index: Tensor | Array, src: Tensor | Array, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Like `scatter`, but it adds, and a place that is named twice gets both."""
def searchsorted(sorted_sequence: Tensor, input: TensorLike, *, out_int32: bool=False, right: bool=False, side: str | None=None, sorter: Tensor | Array | None=None, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Where each value would go in a sorted vector: before its equals, or if `right` after.

    With more axes, each row has its own vector. `sorter` holds the indices that would sort it.
    """
def sigmoid(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = 1 / (1 + e⁻ˣ), so dy/dx = y (1 - y)."""
def sign(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y is -1, 0 or 1, as x is negative, zero or positive, so dy/dx = 0."""
def silu(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """x · sigmoid(x)."""
def sin(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = sin x, so dy/dx = cos x."""
def sinc(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """sin(πx) / πx. Near 0, where its derivatives would cancel, it is Taylor's series."""
def sinh(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = sinh x, so dy/dx = cosh x."""
def slogdet(A: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> SignedLog:
    """The determinant's sign and logarithm, which cannot overflow. A singular A has no gradient."""
def softmax(input: Tensor, dim: int | None=None, dtype: DTypeLike | None=None, *, axis: int | None=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Scores into probabilities that sum to 1 along `dim`. A row of -∞ gives zeros."""
def softplus(input: Tensor, beta: float=1.0, threshold: float=20.0, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """ln(1 + exp(βx)) / β, a smooth ReLU; just x where βx > threshold."""
def sort(input: Tensor, dim: int=-1, descending: bool=False, stable: bool=False, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The sorted values along `dim`, and where they stood. Ties always keep their order."""
def split(tensor: Tensor, split_size: Any=None, dim: int=0, *, split_size_or_sections: Any=None, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> tuple[Tensor, ...]:
    """Views of the given sizes along `dim`. With one size, the last piece may be shorter."""
def sqrt(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = √x, so dy/dx = 1 / 2y, which is infinite at 0."""
def square(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input²."""
def squeeze(input: Tensor, dim: Dims=None, *, axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Drop the axes of size 1, or just those among `dim`."""
def stack(tensors: Sequence[Tensor | Array], dim: int=0, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Join tensors of one shape along a new axis."""
def std(input: Tensor, dim: Dims=None, unbiased: bool=True, keepdim: bool=False, *, correction: float | None=None, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The square root of `var`. Where that is 0, so is the gradient."""
def sub(input: TensorLike, other: TensorLike, *, alpha: float=1, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """input - alpha · other."""
def sum(input: Tensor, dim: Dims=None, keepdim: bool=False, *, dtype: DTypeLike | None=None, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The sum over `dim`, or of everything. Booleans and integers give int64."""
def swapaxes(input: Tensor, dim0: int, dim1: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Swap two axes."""
def t(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """A matrix's transpose. A vector or a number stays as it is."""
def tan(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = tan x, so dy/dx = 1 + y²."""
def tanh(input: TensorOrArray, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """y = tanh x, so dy/dx = 1 - y²."""
def tensordot(a: Tensor, b: Tensor | Array, dims: Any=2, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Multiply, and sum over a's last `dims` axes and b's first, or over two lists of axes."""
def tile(input: Tensor, dims: Any, *more: int, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Copies of the whole tensor side by side: `dims` says how many along each last axis."""
def topk(input: Tensor, k: int, dim: int=-1, largest: bool=True, sorted: bool=True, *, axis: int=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Selected:
    """The k largest (or smallest) along `dim`. They always come sorted, earlier ties first."""
def trace(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """The sum of a matrix's diagonal."""
def transpose(input: Tensor, dim0: int, dim1: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Swap two axes."""
def tril(input: TensorOrArray, diagonal: int=0, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """Zero everything above the given diagonal of the last two axes."""
def triu(input: TensorOrArray, diagonal: int=0, *, out: Tensor | tuple[Tensor, ...] | None=...) -> TensorOrArray:
    """Zero everything below the given diagonal of the last two axes."""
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

    If asked, it also gives each one's place among them, and their counts.
    """
@overload
def unsqueeze(input: Tensor | Array, dim: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Insert an axis of size 1 at `dim`."""
@overload
def unsqueeze(input: Tensor | Array, axis: int, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Insert an axis of size 1 at `dim`."""
def var(input: Tensor, dim: Dims=None, unbiased: bool=True, keepdim: bool=False, *, correction: float | None=None, keepdims: bool=..., axis: Dims=..., out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Σ (x - mean)² / (n - correction). The correction is 1, or 0 if not `unbiased`."""
def view(input: Tensor, *shape: Any, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Like `reshape`, but whatever the layout in memory, a write to either shows in both."""
def vstack(tensors: Sequence[Tensor | Array], *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """Join along axis 0, where a vector is a row."""
@overload
def where(condition: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> tuple[Tensor, ...]:
    """`input` where `condition` is True, else `other`. Without those two, the indices where it is.

    Both branches are differentiated: a 0 times an infinite slope in the unused one is NaN.
    """
@overload
def where(condition: Array, input: Array | float, other: Array | float, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Array:
    """`input` where `condition` is True, else `other`. Without those two, the indices where it is.

    Both branches are differentiated: a 0 times an infinite slope in the unused one is NaN.
    """
@overload
def where(condition: Tensor, input: TensorLike, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`input` where `condition` is True, else `other`. Without those two, the indices where it is.

    Both branches are differentiated: a 0 times an infinite slope in the unused one is NaN.
    """
@overload
def where(condition: Array, input: Tensor, other: TensorLike, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`input` where `condition` is True, else `other`. Without those two, the indices where it is.

    Both branches are differentiated: a 0 times an infinite slope in the unused one is NaN.
    """
@overload
def where(condition: Array, input: TensorLike, other: Tensor, *, out: Tensor | tuple[Tensor, ...] | None=...) -> Tensor:
    """`input` where `condition` is True, else `other`. Without those two, the indices where it is.

    Both branches are differentiated: a 0 times an infinite slope in the unused one is NaN.
    """
def zeros(*sizes: Any, size: Any=(), out: Tensor | tuple[Tensor, ...] | None=..., **options: Unpack[Options]) -> Tensor:
    """Zeros of the given shape."""
abs_ = Tensor.abs_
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
eq_ = Tensor.eq_
erf_ = Tensor.erf_
erfc_ = Tensor.erfc_
exp_ = Tensor.exp_
expm1_ = Tensor.expm1_
floor_ = Tensor.floor_
floor_divide_ = Tensor.floor_divide_
fmod_ = Tensor.fmod_
ge_ = Tensor.ge_
gt_ = Tensor.gt_
hypot_ = Tensor.hypot_
index_add_ = Tensor.index_add_
index_fill_ = Tensor.index_fill_
le_ = Tensor.le_
lerp_ = Tensor.lerp_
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
nan_to_num_ = Tensor.nan_to_num_
ne_ = Tensor.ne_
neg_ = Tensor.neg_
pow_ = Tensor.pow_
reciprocal_ = Tensor.reciprocal_
relu_ = Tensor.relu_
remainder_ = Tensor.remainder_
round_ = Tensor.round_
rsqrt_ = Tensor.rsqrt_
scatter_ = Tensor.scatter_
scatter_add_ = Tensor.scatter_add_
sigmoid_ = Tensor.sigmoid_
sign_ = Tensor.sign_
sin_ = Tensor.sin_
sinc_ = Tensor.sinc_
sinh_ = Tensor.sinh_
sqrt_ = Tensor.sqrt_
square_ = Tensor.square_
sub_ = Tensor.sub_
tan_ = Tensor.tan_
tanh_ = Tensor.tanh_
tril_ = Tensor.tril_
triu_ = Tensor.triu_
trunc_ = Tensor.trunc_
