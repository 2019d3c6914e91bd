# Written by `make generated`.
# ruff: noqa
# mypy: disable-error-code="override"
import builtins
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike

from ..engine.arguments import Dims
from ..engine.interpreter import Tracer
from ..engine.op import Operand
from ..engine.tensor import Tensor
from ..ops.random import Generator
from ..ops.sorting import Selected

__all__ = ['abs', 'acos', 'acosh', 'add', 'addcdiv', 'addcmul', 'all', 'allclose', 'amax', 'amin', 'any', 'argmax', 'argmin', 'argsort', 'asin', 'asinh', 'atan', 'atan2', 'atanh', 'bernoulli', 'bincount', 'bmm', 'broadcast_to', 'cat', 'cdist', 'ceil', 'chunk', 'clamp', 'clamp_max', 'clamp_min', 'clip', 'clone', 'concat', 'concatenate', 'cos', 'cosh', 'count_nonzero', 'cumprod', 'cumsum', 'det', 'diag', 'diagonal', 'diff', 'digamma', 'dist', 'div', 'dot', 'einsum', 'eq', 'equal', 'erf', 'erfc', 'exp', 'expand', 'expm1', 'flatten', 'flip', 'floor', 'floor_divide', 'fmod', 'gather', 'ge', 'gt', 'histogram', 'hstack', 'hypot', 'index_add', 'index_fill', 'index_select', 'inverse', 'isclose', 'isfinite', 'isin', 'isinf', 'isnan', 'kron', 'le', 'lerp', 'lgamma', 'log', 'log10', 'log1p', 'log2', 'log_softmax', 'logaddexp', 'logdet', 'logical_and', 'logical_not', 'logical_or', 'logical_xor', 'logsumexp', 'lt', 'masked_fill', 'masked_select', 'matmul', 'matrix_power', 'max', 'maximum', 'mean', 'median', 'meshgrid', 'min', 'minimum', 'mm', 'movedim', 'mul', 'multinomial', 'mv', 'nan_to_num', 'narrow', 'ne', 'neg', 'nonzero', 'norm', 'one_hot', 'outer', 'pad', 'permute', 'pow', 'prod', 'ravel', 'reciprocal', 'relu', 'remainder', 'repeat_interleave', 'reshape', 'roll', 'round', 'rsqrt', 'scatter', 'scatter_add', 'searchsorted', 'sigmoid', 'sign', 'silu', 'sin', 'sinc', 'sinh', 'slogdet', 'softmax', 'softplus', 'sort', 'split', 'sqrt', 'square', 'squeeze', 'stack', 'std', 'sub', 'sum', 'swapaxes', 't', 'tan', 'tanh', 'tensordot', 'tile', 'topk', 'trace', 'transpose', 'tril', 'triu', 'trunc', 'unbind', 'unflatten', 'unique', 'unsqueeze', 'var', 'view', 'vstack', 'where']

def abs(input: Operand) -> Tensor:
    """y = |x|, so dy/dx = sign(x), which is 0 at the kink."""
def acos(input: Operand) -> Tensor:
    """y = arccos x, so dy/dx = -1 / √(1 - x²)."""
def acosh(input: Operand) -> Tensor:
    """y = arccosh x, so dy/dx = 1 / √(x² - 1)."""
def add(input: Operand, other: Operand, *, alpha: float=1) -> Tensor:
    """input + alpha · other."""
def addcdiv(input: Operand, tensor1: Operand, tensor2: Operand, *, value: float=1) -> Tensor:
    """input + value · tensor1 / tensor2."""
def addcmul(input: Operand, tensor1: Operand, tensor2: Operand, *, value: float=1) -> Tensor:
    """input + value · tensor1 · tensor2."""
def all(input: Operand, dim: Dims=None, keepdim: bool=False) -> Tensor:
    """Whether every element over `dim` is nonzero."""
def allclose(input: Operand, other: Operand, rtol: float=1e-05, atol: float=1e-08, equal_nan: bool=False) -> bool:
    """Whether `isclose` holds everywhere."""
def amax(input: Operand, dim: Dims=None, keepdim: bool=False) -> Tensor:
    """The largest value over `dim`. Ties share the gradient equally."""
def amin(input: Operand, dim: Dims=None, keepdim: bool=False) -> Tensor:
    """The smallest value over `dim`. Ties share the gradient equally."""
def any(input: Operand, dim: Dims=None, keepdim: bool=False) -> Tensor:
    """Whether some element over `dim` is nonzero."""
def argmax(input: Operand, dim: int | None=None, keepdim: bool=False) -> Tensor:
    """The index of the first largest element along `dim`, or in the flattened input."""
def argmin(input: Operand, dim: int | None=None, keepdim: bool=False) -> Tensor:
    """The index of the first smallest element along `dim`, or in the flattened input."""
def argsort(input: Operand, dim: int=-1, descending: bool=False, stable: bool=False) -> Tensor:
    """The indices that `sort` gives."""
def asin(input: Operand) -> Tensor:
    """y = arcsin x, so dy/dx = 1 / √(1 - x²)."""
def asinh(input: Operand) -> Tensor:
    """y = arcsinh x, so dy/dx = 1 / √(x² + 1)."""
def atan(input: Operand) -> Tensor:
    """y = arctan x, so dy/dx = 1 / (1 + x²)."""
def atan2(input: Operand, other: Operand) -> Tensor:
    """θ is the angle of the point (x, y), so dθ/dy = x / r² and dθ/dx = -y / r², or 0 if r is."""
def atanh(input: Operand) -> Tensor:
    """y = arctanh x, so dy/dx = 1 / (1 - x²)."""
def bernoulli(input: Tensor, *, generator: Generator | None=None) -> Tensor:
    """1 with the probability that each element gives, and else 0."""
def bincount(input: Operand, weights: Operand=None, minlength: int=0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs in a vector, or the sum of its `weights`."""
def bmm(input: Operand, mat2: Operand) -> Tensor:
    """(batch, n, k) @ (batch, k, m). Unlike `matmul`, it does not broadcast."""
def broadcast_to(input: Operand, *sizes: Any) -> Tensor:
    """Broadcast to a larger shape without copying. A size of -1 keeps that axis as it is."""
def cat(tensors: Sequence[Operand], dim: int=0) -> Tensor:
    """Join tensors along an axis that they have. A tensor of shape (0,) fits anywhere."""
def cdist(x1: Operand, x2: Operand, p: float=2, compute_mode: str | None=None) -> Tensor:
    """The distance between each row of x1 and each of x2."""
def ceil(input: Operand) -> Tensor:
    """y is x rounded up, so dy/dx = 0."""
def chunk(input: Operand, chunks: int, dim: int=0) -> tuple[Tensor, ...]:
    """At most `chunks` views of equal size along `dim`; the last may be shorter."""
def clamp(input: Operand, min: Operand=None, max: Operand=None) -> Tensor:
    """`input` limited to [min, max]. Right on a bound, `input` still gets the gradient."""
def clamp_max(input: Operand, max: Operand) -> Tensor:
    """`clamp` from above."""
def clamp_min(input: Operand, min: Operand) -> Tensor:
    """`clamp` from below."""
def clip(input: Operand, min: Operand=None, max: Operand=None) -> Tensor:
    """`input` limited to [min, max]. Right on a bound, `input` still gets the gradient."""
def clone(input: Operand) -> Tensor:
    """y is a contiguous copy of x, through which gradients flow: dy/dx = 1."""
def concat(tensors: Sequence[Operand], dim: int=0) -> Tensor:
    """Join tensors along an axis that they have. A tensor of shape (0,) fits anywhere."""
def concatenate(tensors: Sequence[Operand], dim: int=0) -> Tensor:
    """Join tensors along an axis that they have. A tensor of shape (0,) fits anywhere."""
def cos(input: Operand) -> Tensor:
    """y = cos x, so dy/dx = -sin x."""
def cosh(input: Operand) -> Tensor:
    """y = cosh x, so dy/dx = sinh x."""
def count_nonzero(input: Operand, dim: Dims=None) -> Tensor:
    """How many elements over `dim` are not 0."""
def cumprod(input: Operand, dim: int, *, dtype: DTypeLike | None=None) -> Tensor:
    """The running product along `dim`. Built from multiplications, so zeros are no special case."""
def cumsum(input: Operand, dim: int, *, dtype: DTypeLike | None=None) -> Tensor:
    """The running total along `dim`."""
def det(A: Operand) -> Tensor:
    """The determinant. Its gradient is the matrix of cofactors, also where A is singular."""
def diag(input: Operand, diagonal: int=0) -> Tensor:
    """A copy of a matrix's diagonal, or the matrix that has a given vector as its diagonal."""
def diagonal(input: Operand, offset: int=0, dim1: int=0, dim2: int=1) -> Tensor:
    """The diagonal of two axes, which becomes the last axis."""
def diff(input: Operand, n: int=1, dim: int=-1, prepend: Operand=None, append: Operand=None) -> Tensor:
    """Each element minus the one before it along `dim`, n times over, with the ends joined on."""
def digamma(input: Operand) -> Tensor:
    """ψ, the derivative of `lgamma`."""
def dist(input: Operand, other: Operand, p: float=2) -> Tensor:
    """The p-norm of input - other."""
def div(input: Operand, other: Operand, *, rounding_mode: str | None=None) -> Tensor:
    """input / other. Integers give float32, unless `rounding_mode` is "floor" or "trunc"."""
def dot(input: Operand, tensor: Operand) -> Tensor:
    """The inner product of two vectors."""
def einsum(equation: str, *operands: Operand) -> Tensor:
    """Multiply, and sum over the labels that the result lacks: "bij,bjk->bik" is a batched @."""
def eq(input: Operand, other: Operand) -> Tensor:
    """input == other."""
def equal(input: Operand, other: Operand) -> bool:
    """Whether the shapes and all the elements are the same."""
def erf(input: Operand) -> Tensor:
    """y = erf x, so dy/dx = 2 exp(-x²) / √π."""
def erfc(input: Operand) -> Tensor:
    """y = 1 - erf x, accurate for large x too, so dy/dx = -2 exp(-x²) / √π."""
def exp(input: Operand) -> Tensor:
    """y = eˣ, so dy/dx = y."""
def expand(input: Operand, *sizes: Any) -> Tensor:
    """Broadcast to a larger shape without copying. A size of -1 keeps that axis as it is."""
def expm1(input: Operand) -> Tensor:
    """y = eˣ - 1, accurate for tiny x too, so dy/dx = eˣ."""
def flatten(input: Operand, start_dim: int=0, end_dim: int=-1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`, inclusive, into one."""
def flip(input: Operand, dims: Any, *more: int) -> Tensor:
    """A copy with the given axes reversed."""
def floor(input: Operand) -> Tensor:
    """y is x rounded down, so dy/dx = 0."""
def floor_divide(input: Operand, other: Operand) -> Tensor:
    """input // other, with gradient 0."""
def fmod(input: Operand, other: Operand) -> Tensor:
    """The remainder that has the sign of `input`."""
def gather(input: Operand, dim: int, index: Operand) -> Tensor:
    """Pick along one axis. For dim=1: out[i, j] = input[i, index[i, j]]."""
def ge(input: Operand, other: Operand) -> Tensor:
    """input >= other."""
def gt(input: Operand, other: Operand) -> Tensor:
    """input > other."""
def histogram(input: Operand, bins: Operand=100, *, range: Sequence[float] | None=None, weight: Operand=None, density: bool=False) -> Any:
    """How many elements, or how much `weight`, each bin holds. With `density` the area is 1."""
def hstack(tensors: Sequence[Operand]) -> Tensor:
    """Join vectors end to end, or else along axis 1."""
def hypot(input: Operand, other: Operand) -> Tensor:
    """r = √(x² + y²), so dr/dx = x / r and dr/dy = y / r. At the origin both are 0."""
def index_add(input: Operand, dim: int, index: Operand, source: Operand, *, alpha: float=1) -> Tensor:
    """`input` with alpha · source[i] added to its slice index[i] along `dim`. Repeats add up."""
def index_fill(input: Operand, dim: int, index: Operand, value: Operand) -> Tensor:
    """`input` with one value in the slices along `dim` that `index` names."""
def index_select(input: Operand, dim: int, index: Operand) -> Tensor:
    """The slices along `dim` that `index` names."""
def inverse(A: Operand) -> Tensor:
    """A⁻¹, which is `solve` for the identity. So A's gradient is -A⁻ᵀ G A⁻ᵀ."""
def isclose(input: Operand, other: Operand, rtol: float=1e-05, atol: float=1e-08, equal_nan: bool=False) -> Tensor:
    """Where |input - other| ≤ atol + rtol · |other|."""
def isfinite(input: Operand) -> Tensor:
    """Where `input` is neither NaN nor infinite."""
def isin(elements: Operand, test_elements: Operand, *, assume_unique: bool=False, invert: bool=False) -> Tensor:
    """Which elements are among `test_elements`, or with `invert` which are not."""
def isinf(input: Operand) -> Tensor:
    """Where `input` is ∞ or -∞."""
def isnan(input: Operand) -> Tensor:
    """Where `input` is NaN."""
def kron(input: Operand, other: Operand) -> Tensor:
    """The Kronecker product: a block for each element of `input`, which is it times `other`."""
def le(input: Operand, other: Operand) -> Tensor:
    """input <= other."""
def lerp(input: Operand, end: Operand, weight: Operand) -> Tensor:
    """input + weight · (end - input)."""
def lgamma(input: Operand) -> Tensor:
    """y = ln |Γ(x)|, so dy/dx = ψ(x), the digamma function."""
def log(input: Operand) -> Tensor:
    """y = ln x, so dy/dx = 1 / x."""
def log10(input: Operand) -> Tensor:
    """y = log₁₀ x, so dy/dx = 1 / (x ln 10)."""
def log1p(input: Operand) -> Tensor:
    """y = ln(1 + x), so dy/dx = 1 / (1 + x)."""
def log2(input: Operand) -> Tensor:
    """y = log₂ x, so dy/dx = 1 / (x ln 2)."""
def log_softmax(input: Operand, dim: int | None=None, dtype: DTypeLike | None=None) -> Tensor:
    """ln softmax, accurate even where the probability is too small for a float."""
def logaddexp(input: Operand, other: Operand) -> Tensor:
    """ln(exp(input) + exp(other)), without overflow."""
def logdet(input: Operand) -> Tensor:
    """ln det, which is NaN for a negative determinant."""
def logical_and(input: Operand, other: Operand) -> Tensor:
    """Where both are nonzero."""
def logical_not(input: Operand) -> Tensor:
    """Where `input` is zero."""
def logical_or(input: Operand, other: Operand) -> Tensor:
    """Where at least one is nonzero."""
def logical_xor(input: Operand, other: Operand) -> Tensor:
    """Where exactly one is nonzero."""
def logsumexp(input: Operand, dim: Dims, keepdim: bool=False) -> Tensor:
    """ln Σ exp(input) over `dim`, without overflow."""
def lt(input: Operand, other: Operand) -> Tensor:
    """input < other."""
def masked_fill(input: Operand, mask: Operand, value: Operand) -> Tensor:
    """`input` with `value` where `mask` is True."""
def masked_select(input: Operand, mask: Operand) -> Tensor:
    """A vector of the elements where `mask` is True. The two broadcast."""
def matmul(input: Operand, other: Operand) -> Tensor:
    """input @ other. A vector is a row on the left and a column on the right; batches broadcast."""
def matrix_power(input: Operand, n: int) -> Tensor:
    """The product of n such matrices, by squaring. A negative n takes the inverse first."""
def max(input: Operand, dim: Any=None, keepdim: bool=False) -> Any:
    """The largest element, where ties share the gradient; given a tensor, `maximum`."""
def maximum(input: Operand, other: Operand) -> Tensor:
    """z = max(x, y). The larger gets the gradient, and a tie gives half to each."""
def mean(input: Operand, dim: Dims=None, keepdim: bool=False, *, dtype: DTypeLike | None=None) -> Tensor:
    """The average over `dim`, or of everything."""
def median(input: Operand, dim: int | None=None, keepdim: bool=False) -> Any:
    """The middle value, or the lower of two. Its forms, ties and NaNs are those of `max`."""
def meshgrid(*tensors: Any, indexing: str='ij') -> tuple[Tensor, ...]:
    """Each vector spread over the grid of them all. "xy" swaps the first two axes."""
def min(input: Operand, dim: Any=None, keepdim: bool=False) -> Any:
    """The smallest element, in the three forms of `max`."""
def minimum(input: Operand, other: Operand) -> Tensor:
    """z = min(x, y). The smaller gets the gradient, and a tie gives half to each."""
def mm(input: Operand, mat2: Operand) -> Tensor:
    """A matrix times a matrix."""
def movedim(input: Operand, source: Dims, destination: Dims) -> Tensor:
    """Move one axis or several to new places, and keep the others in their order."""
def mul(input: Operand, other: Operand) -> Tensor:
    """z = x y, so dz/dx = y and dz/dy = x."""
def multinomial(input: Operand, num_samples: int, replacement: bool=False, *, generator: Generator | None=None) -> Tensor:
    """Draw indices from each row of weights, which need not sum to 1."""
def mv(input: Operand, vec: Operand) -> Tensor:
    """A matrix times a vector."""
def nan_to_num(input: Operand, nan: float=0.0, posinf: float | None=None, neginf: float | None=None) -> Tensor:
    """Replace NaN, ∞ and -∞, by default with 0 and the largest and smallest floats."""
def narrow(input: Operand, dim: int, start: int, length: int) -> Tensor:
    """A view of `length` elements along `dim`, from `start` on."""
def ne(input: Operand, other: Operand) -> Tensor:
    """input != other."""
def neg(input: Operand) -> Tensor:
    """y = -x, so dy/dx = -1."""
def nonzero(input: Operand, *, as_tuple: bool=False) -> Any:
    """The indices of the nonzero elements: a row for each element, or a vector for each axis."""
def norm(input: Operand, p: float | str | None='fro', dim: Dims=None, keepdim: bool=False) -> Tensor:
    """(Σ |x|ᵖ)^(1/p) over `dim`; "fro" is p = 2. Where that is 0, so is the gradient."""
def one_hot(tensor: Operand, num_classes: int=-1) -> Tensor:
    """For each id, a new last axis of int64 zeros with a 1 at that id. -1 infers the size."""
def outer(input: Operand, vec2: Operand) -> Tensor:
    """The matrix of all products of two vectors' elements."""
def pad(input: Operand, pad: Sequence[int], mode: str='constant', value: float | None=None) -> Tensor:
    """Pad by (before, after) pairs, the last axis's first. A negative amount cuts."""
def permute(input: Operand, dims: Any, *more: int) -> Tensor:
    """Reorder the axes: axis i of the result is axis `dims[i]` of the input."""
def pow(input: Operand, exponent: Operand) -> Tensor:
    """input to the power `exponent`."""
def prod(input: Operand, dim: Dims=None, keepdim: bool=False, *, dtype: DTypeLike | None=None) -> Tensor:
    """The product over `dim`. Built from multiplications, so zeros need no special case."""
def ravel(input: Operand) -> Tensor:
    """All the elements along one axis."""
def reciprocal(input: Operand) -> Tensor:
    """1 / input."""
def relu(input: Operand) -> Tensor:
    """y = max(x, 0), so dy/dx = 1 where x > 0, and 0 elsewhere, the kink included."""
def remainder(input: Operand, other: Operand) -> Tensor:
    """input % other, which has the sign of `other`."""
def repeat_interleave(input: Operand, repeats: Operand, dim: int | None=None) -> Tensor:
    """Repeat each element along `dim` where it stands: all as often, or each by its own count."""
def reshape(input: Operand, shape: Any, *more: int) -> Tensor:
    """The same elements in a new shape, sharing memory if possible. One size may be -1."""
def roll(input: Operand, shifts: Any, dims: Any=None) -> Tensor:
    """Shift along `dims`, or as if flattened. What leaves at one end enters at the other."""
def round(input: Operand, *, decimals: int=0) -> Tensor:
    """Round to the nearest, and a half to the even neighbour, with gradient 0."""
def rsqrt(input: Operand) -> Tensor:
    """1 / √input."""
def scatter(input: Operand, dim: int, index: Operand, src: Operand=None, *, value: Operand=None) -> Tensor:
    """The opposite of `gather`. For dim=1, a copy with out[i, index[i, j]] = src[i, j]."""
def scatter_add(input: Operand, dim: int, index: Operand, src: Operand) -> Tensor:
    """Like `scatter`, but it adds, and a place that is named twice gets both."""
def searchsorted(sorted_sequence: Operand, input: Operand, *, out_int32: bool=False, right: bool=False, side: str | None=None, sorter: Operand=None) -> Tensor:
    """Where each value would go in a sorted vector: before its equals, or if `right` after."""
def sigmoid(input: Operand) -> Tensor:
    """y = 1 / (1 + e⁻ˣ), so dy/dx = y (1 - y)."""
def sign(input: Operand) -> Tensor:
    """y is -1, 0 or 1, as x is negative, zero or positive, so dy/dx = 0."""
def silu(input: Operand) -> Tensor:
    """x · sigmoid(x)."""
def sin(input: Operand) -> Tensor:
    """y = sin x, so dy/dx = cos x."""
def sinc(input: Operand) -> Tensor:
    """sin(πx) / πx. Near 0, where its derivatives would cancel, it is Taylor's series."""
def sinh(input: Operand) -> Tensor:
    """y = sinh x, so dy/dx = cosh x."""
def slogdet(A: Operand) -> Any:
    """The determinant's sign and logarithm, which cannot overflow. A singular A has no gradient."""
def softmax(input: Operand, dim: int | None=None, dtype: DTypeLike | None=None) -> Tensor:
    """Scores into probabilities that sum to 1 along `dim`. A row of -∞ gives zeros."""
def softplus(input: Operand, beta: float=1.0, threshold: float=20.0) -> Tensor:
    """ln(1 + exp(βx)) / β, a smooth ReLU; just x where βx > threshold."""
def sort(input: Operand, dim: int=-1, descending: bool=False, stable: bool=False) -> Selected:
    """The sorted values along `dim`, and where they stood. Ties always keep their order."""
def split(tensor: Operand, split_size: Any=None, dim: int=0, *, split_size_or_sections: Any=None) -> tuple[Tensor, ...]:
    """Views of the given sizes along `dim`. With one size, the last piece may be shorter."""
def sqrt(input: Operand) -> Tensor:
    """y = √x, so dy/dx = 1 / 2y, which is infinite at 0."""
def square(input: Operand) -> Tensor:
    """input²."""
def squeeze(input: Operand, dim: Dims=None) -> Tensor:
    """Drop the axes of size 1, or just those among `dim`."""
def stack(tensors: Sequence[Operand], dim: int=0) -> Tensor:
    """Join tensors of one shape along a new axis."""
def std(input: Operand, dim: Dims=None, unbiased: bool=True, keepdim: bool=False, *, correction: float | None=None) -> Tensor:
    """The square root of `var`. Where that is 0, so is the gradient."""
def sub(input: Operand, other: Operand, *, alpha: float=1) -> Tensor:
    """input - alpha · other."""
def sum(input: Operand, dim: Dims=None, keepdim: bool=False, *, dtype: DTypeLike | None=None) -> Tensor:
    """The sum over `dim`, or of everything. Booleans and integers give int64."""
def swapaxes(input: Operand, dim0: int, dim1: int) -> Tensor:
    """Swap two axes."""
def t(input: Operand) -> Tensor:
    """A matrix's transpose. A vector or a number stays as it is."""
def tan(input: Operand) -> Tensor:
    """y = tan x, so dy/dx = 1 + y²."""
def tanh(input: Operand) -> Tensor:
    """y = tanh x, so dy/dx = 1 - y²."""
def tensordot(a: Operand, b: Operand, dims: Any=2) -> Tensor:
    """Multiply, and sum over a's last `dims` axes and b's first, or over two lists of axes."""
def tile(input: Operand, dims: Any, *more: int) -> Tensor:
    """Copies of the whole tensor side by side: `dims` says how many along each last axis."""
def topk(input: Operand, k: int, dim: int=-1, largest: bool=True, sorted: bool=True) -> Selected:
    """The k largest (or smallest) along `dim`. They always come sorted, earlier ties first."""
def trace(input: Operand) -> Tensor:
    """The sum of a matrix's diagonal."""
def transpose(input: Operand, dim0: int, dim1: int) -> Tensor:
    """Swap two axes."""
def tril(input: Operand, diagonal: int=0) -> Tensor:
    """Zero everything above the given diagonal of the last two axes."""
def triu(input: Operand, diagonal: int=0) -> Tensor:
    """Zero everything below the given diagonal of the last two axes."""
def trunc(input: Operand) -> Tensor:
    """y is x rounded towards 0, so dy/dx = 0."""
def unbind(input: Operand, dim: int=0) -> tuple[Tensor, ...]:
    """All the slices along `dim`, without that axis."""
def unflatten(input: Operand, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one axis into several. One of their sizes may be -1."""
def unique(input: Operand, sorted: bool=True, return_inverse: bool=False, return_counts: bool=False, dim: int | None=None) -> Any:
    """The distinct values, or slices along `dim`, always sorted."""
def unsqueeze(input: Operand, dim: int) -> Tensor:
    """Insert an axis of size 1 at `dim`."""
def var(input: Operand, dim: Dims=None, unbiased: bool=True, keepdim: bool=False, *, correction: float | None=None) -> Tensor:
    """Σ (x - mean)² / (n - correction). The correction is 1, or 0 if not `unbiased`."""
def view(input: Operand, *shape: Any) -> Tensor:
    """Like `reshape`, but whatever the layout in memory, a write to either shows in both."""
def vstack(tensors: Sequence[Operand]) -> Tensor:
    """Join along axis 0, where a vector is a row."""
def where(condition: Operand, input: Operand=None, other: Operand=None) -> Tensor:
    """`input` where `condition` is True, else `other`. Without those two, the indices where it is."""
