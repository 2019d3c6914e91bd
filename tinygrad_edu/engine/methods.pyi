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

class OpMethods(Tracer):
    def __abs__(self) -> Tensor:
        """y = |x|, so dy/dx = sign(x), which is 0 at the kink."""
    def __add__(self, other: Any) -> Tensor: ...
    def __and__(self, other: Any) -> Tensor: ...
    def __eq__(self, other: Any) -> Tensor: ...
    def __floordiv__(self, other: Any) -> Tensor: ...
    def __ge__(self, other: Any) -> Tensor: ...
    def __gt__(self, other: Any) -> Tensor: ...
    def __invert__(self) -> Tensor:
        """~input."""
    def __le__(self, other: Any) -> Tensor: ...
    def __lt__(self, other: Any) -> Tensor: ...
    def __matmul__(self, other: Any) -> Tensor: ...
    def __mod__(self, other: Any) -> Tensor: ...
    def __mul__(self, other: Any) -> Tensor: ...
    def __ne__(self, other: Any) -> Tensor: ...
    def __neg__(self) -> Tensor: ...
    def __or__(self, other: Any) -> Tensor: ...
    def __pow__(self, other: Any) -> Tensor: ...
    def __radd__(self, other: Any) -> Tensor: ...
    def __rand__(self, other: Any) -> Tensor: ...
    def __rfloordiv__(self, other: Any) -> Tensor: ...
    def __rmatmul__(self, other: Any) -> Tensor: ...
    def __rmod__(self, other: Any) -> Tensor: ...
    def __rmul__(self, other: Any) -> Tensor: ...
    def __ror__(self, other: Any) -> Tensor: ...
    def __rpow__(self, other: Any) -> Tensor: ...
    def __rsub__(self, other: Any) -> Tensor: ...
    def __rtruediv__(self, other: Any) -> Tensor: ...
    def __rxor__(self, other: Any) -> Tensor: ...
    def __sub__(self, other: Any) -> Tensor: ...
    def __truediv__(self, other: Any) -> Tensor: ...
    def __xor__(self, other: Any) -> Tensor: ...
    def abs(self) -> Tensor:
        """y = |x|, so dy/dx = sign(x), which is 0 at the kink."""
    def abs_(self) -> Self:
        """`abs`, with the result written to this tensor."""
    def absolute(self) -> Tensor:
        """y = |x|, so dy/dx = sign(x), which is 0 at the kink."""
    def absolute_(self) -> Self:
        """`absolute`, with the result written to this tensor."""
    def acos(self) -> Tensor:
        """y = arccos x, so dy/dx = -1 / √(1 - x²)."""
    def acos_(self) -> Self:
        """`acos`, with the result written to this tensor."""
    def acosh(self) -> Tensor:
        """y = arccosh x, so dy/dx = 1 / √(x² - 1)."""
    def acosh_(self) -> Self:
        """`acosh`, with the result written to this tensor."""
    def add(self, other: TensorLike, *, alpha: builtins.float=1) -> Tensor:
        """input + alpha · other."""
    def add_(self, other: TensorLike, *, alpha: builtins.float=1) -> Self:
        """`add`, with the result written to this tensor."""
    def addcdiv(self, tensor1: TensorLike, tensor2: TensorLike, *, value: builtins.float=1) -> Tensor:
        """input + value · tensor1 / tensor2."""
    def addcdiv_(self, tensor1: TensorLike, tensor2: TensorLike, *, value: builtins.float=1) -> Self:
        """`addcdiv`, with the result written to this tensor."""
    def addcmul(self, tensor1: TensorLike, tensor2: TensorLike, *, value: builtins.float=1) -> Tensor:
        """input + value · tensor1 · tensor2."""
    def addcmul_(self, tensor1: TensorLike, tensor2: TensorLike, *, value: builtins.float=1) -> Self:
        """`addcmul`, with the result written to this tensor."""
    def all(self, dim: Dims=None, keepdim: builtins.bool=False, *, keepdims: builtins.bool=..., axis: Dims=...) -> Tensor:
        """Whether every element over `dim` is nonzero."""
    def allclose(self, other: TensorLike, rtol: builtins.float=1e-05, atol: builtins.float=1e-08, equal_nan: builtins.bool=False) -> builtins.bool:
        """Whether `isclose` holds everywhere."""
    def amax(self, dim: Dims=None, keepdim: builtins.bool=False, *, keepdims: builtins.bool=..., axis: Dims=...) -> Tensor:
        """The largest value over `dim`. Ties share the gradient equally."""
    def amin(self, dim: Dims=None, keepdim: builtins.bool=False, *, keepdims: builtins.bool=..., axis: Dims=...) -> Tensor:
        """The smallest value over `dim`. Ties share the gradient equally."""
    def any(self, dim: Dims=None, keepdim: builtins.bool=False, *, keepdims: builtins.bool=..., axis: Dims=...) -> Tensor:
        """Whether some element over `dim` is nonzero."""
    def argmax(self, dim: builtins.int | None=None, keepdim: builtins.bool=False, *, keepdims: builtins.bool=..., axis: builtins.int | None=...) -> Tensor:
        """The index of the first largest element along `dim`, or in the flattened input.

        Example:

            >>> tg.tensor([[1, 5, 2], [7, 0, 3]]).argmax(dim=1)
            tensor([1, 0])
        """
    def argmin(self, dim: builtins.int | None=None, keepdim: builtins.bool=False, *, keepdims: builtins.bool=..., axis: builtins.int | None=...) -> Tensor:
        """The index of the first smallest element along `dim`, or in the flattened input."""
    def argsort(self, dim: builtins.int=-1, descending: builtins.bool=False, stable: builtins.bool=False, *, axis: builtins.int=...) -> Tensor:
        """The indices that `sort` gives."""
    def asin(self) -> Tensor:
        """y = arcsin x, so dy/dx = 1 / √(1 - x²)."""
    def asin_(self) -> Self:
        """`asin`, with the result written to this tensor."""
    def asinh(self) -> Tensor:
        """y = arcsinh x, so dy/dx = 1 / √(x² + 1)."""
    def asinh_(self) -> Self:
        """`asinh`, with the result written to this tensor."""
    def atan(self) -> Tensor:
        """y = arctan x, so dy/dx = 1 / (1 + x²)."""
    def atan2(self, other: TensorLike) -> Tensor:
        """θ is the angle of the point (x, y), so dθ/dy = x / r² and dθ/dx = -y / r², or 0 at r = 0."""
    def atan2_(self, other: TensorLike) -> Self:
        """`atan2`, with the result written to this tensor."""
    def atan_(self) -> Self:
        """`atan`, with the result written to this tensor."""
    def atanh(self) -> Tensor:
        """y = arctanh x, so dy/dx = 1 / (1 - x²)."""
    def atanh_(self) -> Self:
        """`atanh`, with the result written to this tensor."""
    def bernoulli(self, *, generator: Generator | None=None) -> Tensor:
        """Draw 0 or 1 for each element of `input`, which is the probability of a 1."""
    def bernoulli_(self, p: Tensor | builtins.float=0.5, *, generator: Generator | None=None) -> Self:
        """Set each element to 1 with probability p, and otherwise to 0."""
    def bfloat16(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises: tinygrad-edu has no half precision: use float32, without autocast."""
    def bincount(self, weights: Tensor | Array | None=None, minlength: builtins.int=0) -> Tensor:
        """How often each of 0, 1, 2, ... occurs in a vector, or the sum of its `weights`."""
    def bitwise_and(self, other: TensorLike) -> Tensor:
        """input & other."""
    def bitwise_and_(self, other: TensorLike) -> Self:
        """`bitwise_and`, with the result written to this tensor."""
    def bitwise_not(self) -> Tensor:
        """~input."""
    def bitwise_not_(self) -> Self:
        """`bitwise_not`, with the result written to this tensor."""
    def bitwise_or(self, other: TensorLike) -> Tensor:
        """input | other."""
    def bitwise_or_(self, other: TensorLike) -> Self:
        """`bitwise_or`, with the result written to this tensor."""
    def bitwise_xor(self, other: TensorLike) -> Tensor:
        """input ^ other."""
    def bitwise_xor_(self, other: TensorLike) -> Self:
        """`bitwise_xor`, with the result written to this tensor."""
    def bmm(self, mat2: Tensor | Array) -> Tensor:
        """(batch, n, k) @ (batch, k, m). Unlike `matmul`, it does not broadcast."""
    def bool(self) -> Tensor:
        """Cast to bool."""
    def broadcast_to(self, *sizes: Any) -> Tensor:
        """Broadcast to a larger shape without copying. A size of -1 keeps that axis as it is."""
    def byte(self) -> Tensor:
        """Cast to uint8."""
    def ceil(self) -> Tensor:
        """y is x rounded up, so dy/dx = 0."""
    def ceil_(self) -> Self:
        """`ceil`, with the result written to this tensor."""
    def chunk(self, chunks: builtins.int, dim: builtins.int=0, *, axis: builtins.int=...) -> tuple[Tensor, ...]:
        """At most `chunks` views of equal size along `dim`; the last may be shorter.

        Example:

            >>> tg.arange(6).chunk(2)
            (tensor([0, 1, 2]), tensor([3, 4, 5]))
        """
    def clamp(self, min: TensorLike | None=None, max: TensorLike | None=None) -> Tensor:
        """`input` limited to [min, max]. Exactly at a limit, `input` still gets the gradient."""
    def clamp_(self, min: TensorLike | None=None, max: TensorLike | None=None) -> Self:
        """`clamp`, with the result written to this tensor."""
    def clamp_max(self, max: TensorLike) -> Tensor:
        """`clamp` from above."""
    def clamp_max_(self, max: TensorLike) -> Self:
        """`clamp_max`, with the result written to this tensor."""
    def clamp_min(self, min: TensorLike) -> Tensor:
        """`clamp` from below."""
    def clamp_min_(self, min: TensorLike) -> Self:
        """`clamp_min`, with the result written to this tensor."""
    def clip(self, min: TensorLike | None=None, max: TensorLike | None=None) -> Tensor:
        """`input` limited to [min, max]. Exactly at a limit, `input` still gets the gradient."""
    def clip_(self, min: TensorLike | None=None, max: TensorLike | None=None) -> Self:
        """`clip`, with the result written to this tensor."""
    def clone(self) -> Tensor:
        """y is a contiguous copy of x, through which gradients flow: dy/dx = 1."""
    def contiguous(self) -> Tensor:
        """Return this tensor if its memory is contiguous, and otherwise a contiguous copy."""
    def cos(self) -> Tensor:
        """y = cos x, so dy/dx = -sin x."""
    def cos_(self) -> Self:
        """`cos`, with the result written to this tensor."""
    def cosh(self) -> Tensor:
        """y = cosh x, so dy/dx = sinh x."""
    def cosh_(self) -> Self:
        """`cosh`, with the result written to this tensor."""
    def count_nonzero(self, dim: Dims=None, *, axis: Dims=...) -> Tensor:
        """How many elements over `dim` are not 0."""
    def cpu(self) -> Tensor:
        """Return this tensor, because every tensor is on the CPU."""
    def cross(self, other: Tensor | Array, dim: builtins.int | None=None, *, axis: builtins.int | None=...) -> Tensor:
        """The cross product of the vectors along `dim`. By default that is the first axis of size 3."""
    def cuda(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises: tinygrad-edu runs on the CPU only: use the device 'cpu'."""
    @overload
    def cummax(self, dim: builtins.int) -> Selected:
        """The running maximum along `dim`, and its indices. The latest of a tie gets the gradient."""
    @overload
    def cummax(self, axis: builtins.int) -> Selected:
        """The running maximum along `dim`, and its indices. The latest of a tie gets the gradient."""
    @overload
    def cummin(self, dim: builtins.int) -> Selected:
        """The running minimum along `dim`, and its indices. The latest of a tie gets the gradient."""
    @overload
    def cummin(self, axis: builtins.int) -> Selected:
        """The running minimum along `dim`, and its indices. The latest of a tie gets the gradient."""
    @overload
    def cumprod(self, dim: builtins.int, *, dtype: DTypeLike | None=None) -> Tensor:
        """The running product along `dim`. Its gradient is also right if some elements are 0."""
    @overload
    def cumprod(self, axis: builtins.int, *, dtype: DTypeLike | None=None) -> Tensor:
        """The running product along `dim`. Its gradient is also right if some elements are 0."""
    @overload
    def cumprod_(self, dim: builtins.int, *, dtype: DTypeLike | None=None) -> Self:
        """`cumprod`, with the result written to this tensor."""
    @overload
    def cumprod_(self, axis: builtins.int, *, dtype: DTypeLike | None=None) -> Self:
        """`cumprod`, with the result written to this tensor."""
    @overload
    def cumsum(self, dim: builtins.int, *, dtype: DTypeLike | None=None) -> Tensor:
        """The running total along `dim`."""
    @overload
    def cumsum(self, axis: builtins.int, *, dtype: DTypeLike | None=None) -> Tensor:
        """The running total along `dim`."""
    @overload
    def cumsum_(self, dim: builtins.int, *, dtype: DTypeLike | None=None) -> Self:
        """`cumsum`, with the result written to this tensor."""
    @overload
    def cumsum_(self, axis: builtins.int, *, dtype: DTypeLike | None=None) -> Self:
        """`cumsum`, with the result written to this tensor."""
    def det(self) -> Tensor:
        """The determinant. Its gradient is the matrix of cofactors, also where A is singular."""
    def diag(self, diagonal: builtins.int=0) -> Tensor:
        """A copy of a matrix's diagonal, or the matrix that has a given vector as its diagonal."""
    def diag_embed(self, offset: builtins.int=0, dim1: builtins.int=-2, dim2: builtins.int=-1) -> Tensor:
        """Matrices with the last axis of `input` as their diagonal. `diagonal` undoes this."""
    def diagonal(self, offset: builtins.int=0, dim1: builtins.int=0, dim2: builtins.int=1) -> Tensor:
        """The diagonal of two axes, which becomes the last axis."""
    def diff(self, n: builtins.int=1, dim: builtins.int=-1, prepend: Tensor | Array | None=None, append: Tensor | Array | None=None, *, axis: builtins.int=...) -> Tensor:
        """The differences between neighbours along `dim`, taken n times.

        `prepend` and `append` are first joined to the two ends of the input.
        """
    def digamma(self) -> Tensor:
        """ψ, the derivative of `lgamma`."""
    def digamma_(self) -> Self:
        """`digamma`, with the result written to this tensor."""
    def dist(self, other: TensorLike, p: builtins.float=2) -> Tensor:
        """The p-norm of input - other."""
    def div(self, other: TensorLike, *, rounding_mode: str | None=None) -> Tensor:
        """input / other. Integers give float32, unless `rounding_mode` is "floor" or "trunc"."""
    def div_(self, other: TensorLike, *, rounding_mode: str | None=None) -> Self:
        """`div`, with the result written to this tensor."""
    def divide(self, other: TensorLike, *, rounding_mode: str | None=None) -> Tensor:
        """input / other. Integers give float32, unless `rounding_mode` is "floor" or "trunc"."""
    def divide_(self, other: TensorLike, *, rounding_mode: str | None=None) -> Self:
        """`divide`, with the result written to this tensor."""
    def dot(self, tensor: Tensor | Array) -> Tensor:
        """The inner product of two vectors."""
    def double(self) -> Tensor:
        """Cast to float64."""
    def eq(self, other: TensorLike) -> Tensor:
        """input == other."""
    def eq_(self, other: TensorLike) -> Self:
        """`eq`, with the result written to this tensor."""
    def equal(self, other: Tensor | Array) -> builtins.bool:
        """Whether the shapes and all the elements are the same."""
    def erf(self) -> Tensor:
        """y = erf x, so dy/dx = 2 exp(-x²) / √π."""
    def erf_(self) -> Self:
        """`erf`, with the result written to this tensor."""
    def erfc(self) -> Tensor:
        """y = 1 - erf x, accurate for large x too, so dy/dx = -2 exp(-x²) / √π."""
    def erfc_(self) -> Self:
        """`erfc`, with the result written to this tensor."""
    def exp(self) -> Tensor:
        """eˣ for each element.

        Example:

            >>> tg.tensor([0.0, 1.0]).exp()
            tensor([1.    , 2.7183])
        """
    def exp_(self) -> Self:
        """`exp`, with the result written to this tensor."""
    def expand(self, *sizes: Any) -> Tensor:
        """Broadcast to a larger shape without copying. A size of -1 keeps that axis as it is."""
    def expand_as(self, other: Tensor | Array) -> Tensor:
        """`expand`, to the shape of `other`."""
    def expm1(self) -> Tensor:
        """y = eˣ - 1, accurate for tiny x too, so dy/dx = eˣ."""
    def expm1_(self) -> Self:
        """`expm1`, with the result written to this tensor."""
    def exponential_(self, lambd: builtins.float=1.0, *, generator: Generator | None=None) -> Self:
        """Fill with draws from the exponential distribution whose mean is 1 / lambd."""
    def flatten(self, start_dim: builtins.int=0, end_dim: builtins.int=-1) -> Tensor:
        """Merge the axes from `start_dim` to `end_dim`, inclusive, into one.

        Example:

            >>> tg.zeros(8, 28, 28).flatten(1).shape
            (8, 784)
        """
    def flip(self, dims: Any, *more: builtins.int) -> Tensor:
        """A copy with the given axes reversed."""
    def float(self) -> Tensor:
        """Cast to float32."""
    def floor(self) -> Tensor:
        """y is x rounded down, so dy/dx = 0."""
    def floor_(self) -> Self:
        """`floor`, with the result written to this tensor."""
    def floor_divide(self, other: TensorLike) -> Tensor:
        """input // other, with gradient 0."""
    def floor_divide_(self, other: TensorLike) -> Self:
        """`floor_divide`, with the result written to this tensor."""
    def fmod(self, other: TensorLike) -> Tensor:
        """The remainder that has the sign of `input`."""
    def fmod_(self, other: TensorLike) -> Self:
        """`fmod`, with the result written to this tensor."""
    @overload
    def gather(self, dim: builtins.int, index: Tensor | Array) -> Tensor:
        """Pick along one axis. For dim=1: out[i, j] = input[i, index[i, j]]."""
    @overload
    def gather(self, axis: builtins.int, index: Tensor | Array) -> Tensor:
        """Pick along one axis. For dim=1: out[i, j] = input[i, index[i, j]]."""
    def ge(self, other: TensorLike) -> Tensor:
        """input >= other."""
    def ge_(self, other: TensorLike) -> Self:
        """`ge`, with the result written to this tensor."""
    def gelu(self, approximate: str='none') -> Tensor:
        """x Φ(x), a smooth ReLU. `approximate="tanh"` is the form that GPT-2 uses."""
    def greater(self, other: TensorLike) -> Tensor:
        """input > other."""
    def greater_(self, other: TensorLike) -> Self:
        """`greater`, with the result written to this tensor."""
    def greater_equal(self, other: TensorLike) -> Tensor:
        """input >= other."""
    def greater_equal_(self, other: TensorLike) -> Self:
        """`greater_equal`, with the result written to this tensor."""
    def gt(self, other: TensorLike) -> Tensor:
        """input > other."""
    def gt_(self, other: TensorLike) -> Self:
        """`gt`, with the result written to this tensor."""
    def half(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises: tinygrad-edu has no half precision: use float32, without autocast."""
    def histogram(self, bins: Any=100, *, range: Sequence[builtins.float] | None=None, weight: Tensor | Array | None=None, density: builtins.bool=False) -> Histogram:
        """How many elements, or how much `weight`, each bin holds. With `density` the area is 1.

        `bins` is a vector of edges, or a number of equal bins. Equal bins cover `range`, which by
        default goes from the smallest value to the largest.
        """
    def hypot(self, other: TensorLike) -> Tensor:
        """r = √(x² + y²), so dr/dx = x / r and dr/dy = y / r. At the origin both are 0."""
    def hypot_(self, other: TensorLike) -> Self:
        """`hypot`, with the result written to this tensor."""
    @overload
    def index_add(self, dim: builtins.int, index: Tensor | Array, source: Tensor | Array, *, alpha: builtins.float=1) -> Tensor:
        """Add alpha · source[i] to the slice index[i] along `dim`. Repeated indices add up."""
    @overload
    def index_add(self, axis: builtins.int, index: Tensor | Array, source: Tensor | Array, *, alpha: builtins.float=1) -> Tensor:
        """Add alpha · source[i] to the slice index[i] along `dim`. Repeated indices add up."""
    @overload
    def index_add_(self, dim: builtins.int, index: Tensor | Array, source: Tensor | Array, *, alpha: builtins.float=1) -> Self:
        """`index_add`, with the result written to this tensor."""
    @overload
    def index_add_(self, axis: builtins.int, index: Tensor | Array, source: Tensor | Array, *, alpha: builtins.float=1) -> Self:
        """`index_add`, with the result written to this tensor."""
    @overload
    def index_fill(self, dim: builtins.int, index: Tensor | Array, value: TensorLike) -> Tensor:
        """`input` with one value in the slices along `dim` that `index` names."""
    @overload
    def index_fill(self, axis: builtins.int, index: Tensor | Array, value: TensorLike) -> Tensor:
        """`input` with one value in the slices along `dim` that `index` names."""
    @overload
    def index_fill_(self, dim: builtins.int, index: Tensor | Array, value: TensorLike) -> Self:
        """`index_fill`, with the result written to this tensor."""
    @overload
    def index_fill_(self, axis: builtins.int, index: Tensor | Array, value: TensorLike) -> Self:
        """`index_fill`, with the result written to this tensor."""
    @overload
    def index_select(self, dim: builtins.int, index: Tensor | Array) -> Tensor:
        """The slices along `dim` that `index` names."""
    @overload
    def index_select(self, axis: builtins.int, index: Tensor | Array) -> Tensor:
        """The slices along `dim` that `index` names."""
    def int(self) -> Tensor:
        """Cast to int32."""
    def inverse(self) -> Tensor:
        """A⁻¹, which is `solve` for the identity. So A's gradient is -A⁻ᵀ G A⁻ᵀ."""
    def isclose(self, other: TensorLike, rtol: builtins.float=1e-05, atol: builtins.float=1e-08, equal_nan: builtins.bool=False) -> Tensor:
        """Where |input - other| ≤ atol + rtol · |other|."""
    def isfinite(self) -> Tensor:
        """Where `input` is neither NaN nor infinite."""
    def isinf(self) -> Tensor:
        """Where `input` is ∞ or -∞."""
    def isnan(self) -> Tensor:
        """Where `input` is NaN."""
    def kron(self, other: Tensor | Array) -> Tensor:
        """The Kronecker product: each element x of `input` is replaced by the block x · other."""
    def le(self, other: TensorLike) -> Tensor:
        """input <= other."""
    def le_(self, other: TensorLike) -> Self:
        """`le`, with the result written to this tensor."""
    def lerp(self, end: TensorLike, weight: TensorLike) -> Tensor:
        """input + weight · (end - input)."""
    def lerp_(self, end: TensorLike, weight: TensorLike) -> Self:
        """`lerp`, with the result written to this tensor."""
    def less(self, other: TensorLike) -> Tensor:
        """input < other."""
    def less_(self, other: TensorLike) -> Self:
        """`less`, with the result written to this tensor."""
    def less_equal(self, other: TensorLike) -> Tensor:
        """input <= other."""
    def less_equal_(self, other: TensorLike) -> Self:
        """`less_equal`, with the result written to this tensor."""
    def lgamma(self) -> Tensor:
        """y = ln |Γ(x)|, so dy/dx = ψ(x), the digamma function."""
    def lgamma_(self) -> Self:
        """`lgamma`, with the result written to this tensor."""
    def log(self) -> Tensor:
        """The natural logarithm of each element.

        Example:

            >>> tg.tensor([1.0, 10.0]).log()
            tensor([0.    , 2.3026])
        """
    def log10(self) -> Tensor:
        """y = log₁₀ x, so dy/dx = 1 / (x ln 10)."""
    def log10_(self) -> Self:
        """`log10`, with the result written to this tensor."""
    def log1p(self) -> Tensor:
        """y = ln(1 + x), so dy/dx = 1 / (1 + x)."""
    def log1p_(self) -> Self:
        """`log1p`, with the result written to this tensor."""
    def log2(self) -> Tensor:
        """y = log₂ x, so dy/dx = 1 / (x ln 2)."""
    def log2_(self) -> Self:
        """`log2`, with the result written to this tensor."""
    def log_(self) -> Self:
        """`log`, with the result written to this tensor."""
    def log_softmax(self, dim: builtins.int | None=None, dtype: DTypeLike | None=None, *, axis: builtins.int | None=...) -> Tensor:
        """ln softmax, accurate even where the probability is too small for a float."""
    def logaddexp(self, other: TensorLike) -> Tensor:
        """ln(exp(input) + exp(other)), without overflow."""
    @overload
    def logcumsumexp(self, dim: builtins.int) -> Tensor:
        """ln cumsum(exp(input)) along `dim`, without overflow. An input of -∞ gets a gradient of 0."""
    @overload
    def logcumsumexp(self, axis: builtins.int) -> Tensor:
        """ln cumsum(exp(input)) along `dim`, without overflow. An input of -∞ gets a gradient of 0."""
    def logdet(self) -> Tensor:
        """ln det, which is NaN for a negative determinant."""
    def logical_and(self, other: TensorLike) -> Tensor:
        """Where both are nonzero."""
    def logical_and_(self, other: TensorLike) -> Self:
        """`logical_and`, with the result written to this tensor."""
    def logical_not(self) -> Tensor:
        """Where `input` is zero."""
    def logical_not_(self) -> Self:
        """`logical_not`, with the result written to this tensor."""
    def logical_or(self, other: TensorLike) -> Tensor:
        """Where at least one is nonzero."""
    def logical_or_(self, other: TensorLike) -> Self:
        """`logical_or`, with the result written to this tensor."""
    def logical_xor(self, other: TensorLike) -> Tensor:
        """Where exactly one is nonzero."""
    def logical_xor_(self, other: TensorLike) -> Self:
        """`logical_xor`, with the result written to this tensor."""
    @overload
    def logsumexp(self, dim: Dims, keepdim: builtins.bool=False, *, keepdims: builtins.bool=...) -> Tensor:
        """ln Σ exp(input) over `dim`, without overflow."""
    @overload
    def logsumexp(self, axis: Dims, keepdim: builtins.bool=False, *, keepdims: builtins.bool=...) -> Tensor:
        """ln Σ exp(input) over `dim`, without overflow."""
    def long(self) -> Tensor:
        """Cast to int64."""
    def lt(self, other: TensorLike) -> Tensor:
        """input < other."""
    def lt_(self, other: TensorLike) -> Self:
        """`lt`, with the result written to this tensor."""
    def masked_fill(self, mask: Tensor | Array, value: TensorLike) -> Tensor:
        """`input` with `value` where `mask` is True.

        Example:

            >>> x = tg.tensor([1.0, 2.0, 3.0])
            >>> x.masked_fill(x > 2, -tg.inf)
            tensor([  1.,   2., -inf])
        """
    def masked_fill_(self, mask: Tensor | Array, value: TensorLike) -> Self:
        """`masked_fill`, with the result written to this tensor."""
    def masked_select(self, mask: Tensor | Array) -> Tensor:
        """A vector of the elements where `mask` is True. The two broadcast."""
    def matmul(self, other: Tensor | Array) -> Tensor:
        """input @ other. Leading axes are a batch, and they broadcast.

        A vector counts as a row on the left, and as a column on the right.
        """
    def matrix_exp(self) -> Tensor:
        """exp A = I + A + A² / 2! + ... The solution of dx/dt = A x is exp(t A) x(0)."""
    def matrix_power(self, n: builtins.int) -> Tensor:
        """The matrix to the power n, by repeated squaring. A negative n takes the inverse first."""
    @overload
    def max(self, dim: Tensor | Array | None=None, keepdim: builtins.bool=False, *, keepdims: builtins.bool=..., axis: Tensor | Array | None=...) -> Tensor:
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
    def max(self, dim: builtins.int, keepdim: builtins.bool=False, *, keepdims: builtins.bool=...) -> Selected:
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
    def max(self, axis: builtins.int, keepdim: builtins.bool=False, *, keepdims: builtins.bool=...) -> Selected:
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
    def maximum(self, other: TensorLike) -> Tensor:
        """z = max(x, y). The larger gets the gradient, and a tie gives half to each."""
    def mean(self, dim: Dims=None, keepdim: builtins.bool=False, *, dtype: DTypeLike | None=None, keepdims: builtins.bool=..., axis: Dims=...) -> Tensor:
        """The average over `dim`, or of everything.

        Example:

            >>> x = tg.tensor([[1.0, 2.0], [3.0, 4.0]])
            >>> x.mean(dim=1, keepdim=True)
            tensor([[1.5],
                    [3.5]])
        """
    @overload
    def median(self, dim: None=None, keepdim: builtins.bool=False, *, keepdims: builtins.bool=..., axis: None=...) -> Tensor:
        """The middle value, or the lower of the two. It treats `dim`, ties and NaNs as `max` does."""
    @overload
    def median(self, dim: builtins.int, keepdim: builtins.bool=False, *, keepdims: builtins.bool=...) -> Selected:
        """The middle value, or the lower of the two. It treats `dim`, ties and NaNs as `max` does."""
    @overload
    def median(self, axis: builtins.int, keepdim: builtins.bool=False, *, keepdims: builtins.bool=...) -> Selected:
        """The middle value, or the lower of the two. It treats `dim`, ties and NaNs as `max` does."""
    @overload
    def min(self, dim: Tensor | Array | None=None, keepdim: builtins.bool=False, *, keepdims: builtins.bool=..., axis: Tensor | Array | None=...) -> Tensor:
        """The smallest element. It takes the same arguments as `max`."""
    @overload
    def min(self, dim: builtins.int, keepdim: builtins.bool=False, *, keepdims: builtins.bool=...) -> Selected:
        """The smallest element. It takes the same arguments as `max`."""
    @overload
    def min(self, axis: builtins.int, keepdim: builtins.bool=False, *, keepdims: builtins.bool=...) -> Selected:
        """The smallest element. It takes the same arguments as `max`."""
    def minimum(self, other: TensorLike) -> Tensor:
        """z = min(x, y). The smaller gets the gradient, and a tie gives half to each."""
    def mm(self, mat2: Tensor | Array) -> Tensor:
        """A matrix times a matrix."""
    def movedim(self, source: Dims, destination: Dims) -> Tensor:
        """Move one axis or several to new places, and keep the others in their order."""
    def mul(self, other: TensorLike) -> Tensor:
        """z = x y, so dz/dx = y and dz/dy = x."""
    def mul_(self, other: TensorLike) -> Self:
        """`mul`, with the result written to this tensor."""
    def multinomial(self, num_samples: builtins.int, replacement: builtins.bool=False, *, generator: Generator | None=None) -> Tensor:
        """Draw indices from each row of weights, which need not sum to 1."""
    def multiply(self, other: TensorLike) -> Tensor:
        """z = x y, so dz/dx = y and dz/dy = x."""
    def multiply_(self, other: TensorLike) -> Self:
        """`multiply`, with the result written to this tensor."""
    def mv(self, vec: Tensor | Array) -> Tensor:
        """A matrix times a vector."""
    def nan_to_num(self, nan: builtins.float=0.0, posinf: builtins.float | None=None, neginf: builtins.float | None=None) -> Tensor:
        """Replace NaN, ∞ and -∞, by default with 0 and the largest and smallest floats."""
    def nan_to_num_(self, nan: builtins.float=0.0, posinf: builtins.float | None=None, neginf: builtins.float | None=None) -> Self:
        """`nan_to_num`, with the result written to this tensor."""
    @overload
    def narrow(self, dim: builtins.int, start: builtins.int, length: builtins.int) -> Tensor:
        """A view of `length` elements along `dim`, from `start` on."""
    @overload
    def narrow(self, axis: builtins.int, start: builtins.int, length: builtins.int) -> Tensor:
        """A view of `length` elements along `dim`, from `start` on."""
    def ne(self, other: TensorLike) -> Tensor:
        """input != other."""
    def ne_(self, other: TensorLike) -> Self:
        """`ne`, with the result written to this tensor."""
    def neg(self) -> Tensor:
        """y = -x, so dy/dx = -1."""
    def neg_(self) -> Self:
        """`neg`, with the result written to this tensor."""
    def negative(self) -> Tensor:
        """y = -x, so dy/dx = -1."""
    def negative_(self) -> Self:
        """`negative`, with the result written to this tensor."""
    def new(self, *data: Any) -> Tensor:
        """Like `Tensor(*data)`, in this tensor's dtype."""
    def new_empty(self, *sizes: Any, size: Any=(), **options: Any) -> Tensor:
        """`zeros`, by default in this tensor's dtype."""
    def new_full(self, size: Sequence[builtins.int], fill_value: Any, **options: Any) -> Tensor:
        """`full`, by default in this tensor's dtype."""
    def new_ones(self, *sizes: Any, size: Any=(), **options: Any) -> Tensor:
        """`ones`, by default in this tensor's dtype."""
    def new_tensor(self, data: Any, *, dtype: Any=None, device: Any=None, requires_grad: builtins.bool=False) -> Tensor:
        """`tensor(data)`, by default in this tensor's dtype."""
    def new_zeros(self, *sizes: Any, size: Any=(), **options: Any) -> Tensor:
        """`zeros`, by default in this tensor's dtype."""
    @overload
    def nonzero(self, *, as_tuple: Literal[False]=False) -> Tensor:
        """The indices of the nonzero elements: a row for each element, or a vector for each axis."""
    @overload
    def nonzero(self, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]:
        """The indices of the nonzero elements: a row for each element, or a vector for each axis."""
    def norm(self, p: builtins.float | str | None='fro', dim: Dims=None, keepdim: builtins.bool=False, *, keepdims: builtins.bool=..., axis: Dims=...) -> Tensor:
        """(Σ |x|ᵖ)^(1/p) over `dim`; "fro" is p = 2. Where that is 0, so is the gradient.

        Example:

            >>> tg.tensor([3.0, 4.0]).norm()
            tensor(5.)
        """
    def normal_(self, mean: builtins.float=0.0, std: builtins.float=1.0, *, generator: Generator | None=None) -> Self:
        """Fill with draws from a normal distribution."""
    def not_equal(self, other: TensorLike) -> Tensor:
        """input != other."""
    def not_equal_(self, other: TensorLike) -> Self:
        """`not_equal`, with the result written to this tensor."""
    def outer(self, vec2: Tensor | Array) -> Tensor:
        """The matrix of all products of two vectors' elements."""
    def permute(self, dims: Any, *more: builtins.int) -> Tensor:
        """Reorder the axes: axis i of the result is axis `dims[i]` of the input.

        Example:

            >>> tg.zeros(2, 3, 4).permute(2, 0, 1).shape
            (4, 2, 3)
        """
    def positive(self) -> Tensor:
        """+input, which is `input` itself."""
    def pow(self, exponent: TensorLike) -> Tensor:
        """input to the power `exponent`."""
    def pow_(self, exponent: TensorLike) -> Self:
        """`pow`, with the result written to this tensor."""
    def prod(self, dim: Dims=None, keepdim: builtins.bool=False, *, dtype: DTypeLike | None=None, keepdims: builtins.bool=..., axis: Dims=...) -> Tensor:
        """The product over `dim`. Its gradient is also right if some elements are 0."""
    def random_(self, low: builtins.int, high: builtins.int | None=None, *, generator: Generator | None=None) -> Self:
        """Fill with uniform integers in [low, high). `random_(n)` draws from [0, n)."""
    def ravel(self) -> Tensor:
        """All the elements along one axis."""
    def reciprocal(self) -> Tensor:
        """1 / input."""
    def reciprocal_(self) -> Self:
        """`reciprocal`, with the result written to this tensor."""
    def relu(self) -> Tensor:
        """max(x, 0) for each element. The gradient at 0 is 0.

        Example:

            >>> tg.tensor([-1.0, 0.0, 2.0]).relu()
            tensor([0., 0., 2.])
        """
    def relu_(self) -> Self:
        """`relu`, with the result written to this tensor."""
    def remainder(self, other: TensorLike) -> Tensor:
        """input % other, which has the sign of `other`."""
    def remainder_(self, other: TensorLike) -> Self:
        """`remainder`, with the result written to this tensor."""
    def repeat(self, repeats: Any, *more: builtins.int) -> Tensor:
        """`tile`, with a count for every axis."""
    def repeat_interleave(self, repeats: TensorLike | Sequence[builtins.int], dim: builtins.int | None=None, *, axis: builtins.int | None=...) -> Tensor:
        """Repeat each element along `dim`, so that [1, 2] becomes [1, 1, 2, 2] for `repeats=2`.

        `repeats` is one count for all elements, or a count for each element.
        """
    def reshape(self, shape: Any, *more: builtins.int) -> Tensor:
        """The same elements in a new shape, sharing memory if possible. One size may be -1.

        Example:

            >>> tg.arange(6).reshape(2, -1)
            tensor([[0, 1, 2],
                    [3, 4, 5]])
        """
    def reshape_as(self, other: Tensor | Array) -> Tensor:
        """`reshape`, to the shape of `other`."""
    def roll(self, shifts: Any, dims: Any=None) -> Tensor:
        """Shift the elements along `dims`. Those that leave at one end come back at the other.

        Without `dims`, the tensor is shifted as if it were flattened.
        """
    def round(self, *, decimals: builtins.int=0) -> Tensor:
        """Round to the nearest value. A tie goes to the even neighbour. The gradient is 0."""
    def round_(self, *, decimals: builtins.int=0) -> Self:
        """`round`, with the result written to this tensor."""
    def rsqrt(self) -> Tensor:
        """1 / √input."""
    def rsqrt_(self) -> Self:
        """`rsqrt`, with the result written to this tensor."""
    @overload
    def scatter(self, dim: builtins.int, index: Tensor | Array, src: TensorLike | None=None, *, value: TensorLike | None=None) -> Tensor:
        """The opposite of `gather`. For dim=1, a copy with out[i, index[i, j]] = src[i, j]."""
    @overload
    def scatter(self, axis: builtins.int, index: Tensor | Array, src: TensorLike | None=None, *, value: TensorLike | None=None) -> Tensor:
        """The opposite of `gather`. For dim=1, a copy with out[i, index[i, j]] = src[i, j]."""
    @overload
    def scatter_(self, dim: builtins.int, index: Tensor | Array, src: TensorLike | None=None, *, value: TensorLike | None=None) -> Self:
        """`scatter`, with the result written to this tensor."""
    @overload
    def scatter_(self, axis: builtins.int, index: Tensor | Array, src: TensorLike | None=None, *, value: TensorLike | None=None) -> Self:
        """`scatter`, with the result written to this tensor."""
    @overload
    def scatter_add(self, dim: builtins.int, index: Tensor | Array, src: Tensor | Array) -> Tensor:
        """Like `scatter`, but it adds the values to `input`. Repeated indices add up."""
    @overload
    def scatter_add(self, axis: builtins.int, index: Tensor | Array, src: Tensor | Array) -> Tensor:
        """Like `scatter`, but it adds the values to `input`. Repeated indices add up."""
    @overload
    def scatter_add_(self, dim: builtins.int, index: Tensor | Array, src: Tensor | Array) -> Self:
        """`scatter_add`, with the result written to this tensor."""
    @overload
    def scatter_add_(self, axis: builtins.int, index: Tensor | Array, src: Tensor | Array) -> Self:
        """`scatter_add`, with the result written to this tensor."""
    @overload
    def scatter_reduce(self, dim: builtins.int, index: Tensor | Array, src: Tensor | Array, reduce: str, *, include_self: builtins.bool=True) -> Tensor:
        """Like `scatter`, but all the values that reach one place are combined.

        `reduce` is "sum", "prod", "mean", "amax" or "amin". The old value of that place is among the
        combined values if `include_self` is set. Ties for an extreme share the gradient equally.

        Example:

            >>> groups, values = tg.tensor([0, 0, 1]), tg.tensor([1.0, 3.0, 5.0])
            >>> tg.zeros(3).scatter_reduce(0, groups, values, "mean", include_self=False)
            tensor([2., 5., 0.])
        """
    @overload
    def scatter_reduce(self, axis: builtins.int, index: Tensor | Array, src: Tensor | Array, reduce: str, *, include_self: builtins.bool=True) -> Tensor:
        """Like `scatter`, but all the values that reach one place are combined.

        `reduce` is "sum", "prod", "mean", "amax" or "amin". The old value of that place is among the
        combined values if `include_self` is set. Ties for an extreme share the gradient equally.

        Example:

            >>> groups, values = tg.tensor([0, 0, 1]), tg.tensor([1.0, 3.0, 5.0])
            >>> tg.zeros(3).scatter_reduce(0, groups, values, "mean", include_self=False)
            tensor([2., 5., 0.])
        """
    @overload
    def scatter_reduce_(self, dim: builtins.int, index: Tensor | Array, src: Tensor | Array, reduce: str, *, include_self: builtins.bool=True) -> Self:
        """`scatter_reduce`, with the result written to this tensor."""
    @overload
    def scatter_reduce_(self, axis: builtins.int, index: Tensor | Array, src: Tensor | Array, reduce: str, *, include_self: builtins.bool=True) -> Self:
        """`scatter_reduce`, with the result written to this tensor."""
    def sigmoid(self) -> Tensor:
        """1 / (1 + e⁻ˣ), which maps each element to the range from 0 to 1.

        Example:

            >>> tg.tensor([-2.0, 0.0, 2.0]).sigmoid()
            tensor([0.1192, 0.5   , 0.8808])
        """
    def sigmoid_(self) -> Self:
        """`sigmoid`, with the result written to this tensor."""
    def sign(self) -> Tensor:
        """y is -1, 0 or 1, as x is negative, zero or positive, so dy/dx = 0."""
    def sign_(self) -> Self:
        """`sign`, with the result written to this tensor."""
    def silu(self) -> Tensor:
        """x · sigmoid(x)."""
    def sin(self) -> Tensor:
        """The sine of each element, which is an angle in radians.

        Example:

            >>> tg.tensor([0.0, tg.pi / 2]).sin()
            tensor([0., 1.])
        """
    def sin_(self) -> Self:
        """`sin`, with the result written to this tensor."""
    def sinc(self) -> Tensor:
        """sin(πx) / πx. Near 0 it uses the Taylor series, because the quotient's derivatives lose
        digits.
        """
    def sinc_(self) -> Self:
        """`sinc`, with the result written to this tensor."""
    def sinh(self) -> Tensor:
        """y = sinh x, so dy/dx = cosh x."""
    def sinh_(self) -> Self:
        """`sinh`, with the result written to this tensor."""
    def slogdet(self) -> SignedLog:
        """The sign and the logarithm of the determinant. The logarithm cannot overflow.

        A singular A has no gradient.
        """
    def softmax(self, dim: builtins.int | None=None, dtype: DTypeLike | None=None, *, axis: builtins.int | None=...) -> Tensor:
        """Turn logits into probabilities that sum to 1 along `dim`. A row of -∞ gives zeros.

        Example:

            >>> tg.tensor([1.0, 1.0, -tg.inf]).softmax(dim=0)
            tensor([0.5, 0.5, 0. ])
        """
    def softplus(self, beta: builtins.float=1.0, threshold: builtins.float=20.0) -> Tensor:
        """ln(1 + exp(βx)) / β, a smooth ReLU. Where βx > threshold, it returns x itself."""
    def sort(self, dim: builtins.int=-1, descending: builtins.bool=False, stable: builtins.bool=False, *, axis: builtins.int=...) -> Selected:
        """The sorted values along `dim`, and their indices in the input. Ties keep their order."""
    def split(self, split_size: Any=None, dim: builtins.int=0, *, split_size_or_sections: Any=None, axis: builtins.int=...) -> tuple[Tensor, ...]:
        """Views of the given sizes along `dim`. With one size, the last piece may be shorter.

        Example:

            >>> tg.arange(5).split(2)
            (tensor([0, 1]), tensor([2, 3]), tensor([4]))
        """
    def sqrt(self) -> Tensor:
        """The square root of each element. The derivative at 0 is infinite.

        Example:

            >>> tg.tensor([4.0, 9.0]).sqrt()
            tensor([2., 3.])
        """
    def sqrt_(self) -> Self:
        """`sqrt`, with the result written to this tensor."""
    def square(self) -> Tensor:
        """input²."""
    def square_(self) -> Self:
        """`square`, with the result written to this tensor."""
    def squeeze(self, dim: Dims=None, *, axis: Dims=...) -> Tensor:
        """Drop the axes of size 1, or just those among `dim`."""
    def std(self, dim: Dims=None, unbiased: builtins.bool=True, keepdim: builtins.bool=False, *, correction: builtins.float | None=None, keepdims: builtins.bool=..., axis: Dims=...) -> Tensor:
        """The square root of `var`. Where that is 0, so is the gradient."""
    def sub(self, other: TensorLike, *, alpha: builtins.float=1) -> Tensor:
        """input - alpha · other."""
    def sub_(self, other: TensorLike, *, alpha: builtins.float=1) -> Self:
        """`sub`, with the result written to this tensor."""
    def subtract(self, other: TensorLike, *, alpha: builtins.float=1) -> Tensor:
        """input - alpha · other."""
    def subtract_(self, other: TensorLike, *, alpha: builtins.float=1) -> Self:
        """`subtract`, with the result written to this tensor."""
    def sum(self, dim: Dims=None, keepdim: builtins.bool=False, *, dtype: DTypeLike | None=None, keepdims: builtins.bool=..., axis: Dims=...) -> Tensor:
        """The sum over `dim`, or of everything. Booleans and integers give int64.

        Example:

            >>> x = tg.tensor([[1.0, 2.0], [3.0, 4.0]])
            >>> x.sum()
            tensor(10.)
            >>> x.sum(dim=0)
            tensor([4., 6.])
        """
    def swapaxes(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """Swap two axes.

        Example:

            >>> tg.zeros(2, 3, 4).transpose(1, 2).shape
            (2, 4, 3)
        """
    def t(self) -> Tensor:
        """The transpose of a matrix. A vector or a number is returned as it is."""
    def take_along_dim(self, indices: Tensor | Array, dim: builtins.int | None=None, *, axis: builtins.int | None=...) -> Tensor:
        """Like `gather`, but the other axes broadcast. Without `dim`, both tensors are flattened."""
    def tan(self) -> Tensor:
        """y = tan x, so dy/dx = 1 + y²."""
    def tan_(self) -> Self:
        """`tan`, with the result written to this tensor."""
    def tanh(self) -> Tensor:
        """The hyperbolic tangent, which maps each element to the range from -1 to 1.

        Example:

            >>> x = tg.tensor(0.5, requires_grad=True)
            >>> x.tanh().backward()
            >>> x.grad  # 1 - tanh²(0.5)
            tensor(0.7864)
        """
    def tanh_(self) -> Self:
        """`tanh`, with the result written to this tensor."""
    def tile(self, dims: Any, *more: builtins.int) -> Tensor:
        """Repeat the whole tensor. `dims` gives the number of copies along each of the last axes."""
    def to(self, device: Tensor | DTypeLike | None=None, dtype: DTypeLike | None=None, non_blocking: builtins.bool=False, copy: builtins.bool=False) -> Tensor:
        """Cast, as in `to(dtype)`, `to("cpu", dtype)` or `to(other)`. `non_blocking` has no effect.

        Example:

            >>> tg.tensor([1.5, 2.5]).to(tg.int64)
            tensor([1, 2])
        """
    def to_sparse(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises: tinygrad-edu has no sparse tensors: use dense ones, or index_add."""
    def topk(self, k: builtins.int, dim: builtins.int=-1, largest: builtins.bool=True, sorted: builtins.bool=True, *, axis: builtins.int=...) -> Selected:
        """The k largest (or smallest) elements along `dim`, always sorted. Ties keep their order."""
    def trace(self) -> Tensor:
        """The sum of a matrix's diagonal."""
    def transpose(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """Swap two axes.

        Example:

            >>> tg.zeros(2, 3, 4).transpose(1, 2).shape
            (2, 4, 3)
        """
    def tril(self, diagonal: builtins.int=0) -> Tensor:
        """Zero everything above the given diagonal of the last two axes."""
    def tril_(self, diagonal: builtins.int=0) -> Self:
        """`tril`, with the result written to this tensor."""
    def triu(self, diagonal: builtins.int=0) -> Tensor:
        """Zero everything below the given diagonal of the last two axes."""
    def triu_(self, diagonal: builtins.int=0) -> Self:
        """`triu`, with the result written to this tensor."""
    def true_divide(self, other: TensorLike, *, rounding_mode: str | None=None) -> Tensor:
        """input / other. Integers give float32, unless `rounding_mode` is "floor" or "trunc"."""
    def true_divide_(self, other: TensorLike, *, rounding_mode: str | None=None) -> Self:
        """`true_divide`, with the result written to this tensor."""
    def trunc(self) -> Tensor:
        """y is x rounded towards 0, so dy/dx = 0."""
    def trunc_(self) -> Self:
        """`trunc`, with the result written to this tensor."""
    def type(self, dtype: DTypeLike | None=None) -> Any:
        """Cast, as `type(float32)` or `type(FloatTensor)`. `type()` gives PyTorch's name for it."""
    def type_as(self, other: Tensor) -> Tensor:
        """Cast to the dtype of `other`."""
    def unbind(self, dim: builtins.int=0, *, axis: builtins.int=...) -> tuple[Tensor, ...]:
        """All the slices along `dim`, without that axis."""
    @overload
    def unflatten(self, dim: builtins.int, sizes: Sequence[builtins.int]) -> Tensor:
        """Split one axis into several. One of their sizes may be -1."""
    @overload
    def unflatten(self, axis: builtins.int, sizes: Sequence[builtins.int]) -> Tensor:
        """Split one axis into several. One of their sizes may be -1."""
    def unfold(self, dimension: builtins.int, size: builtins.int, step: builtins.int) -> Tensor:
        """Sliding windows along an axis, each in a new last axis."""
    def uniform_(self, a: builtins.float=0.0, b: builtins.float=1.0, *, generator: Generator | None=None) -> Self:
        """Fill with uniform draws between a and b."""
    def unique(self, sorted: builtins.bool=True, return_inverse: builtins.bool=False, return_counts: builtins.bool=False, dim: builtins.int | None=None, *, axis: builtins.int | None=...) -> Any:
        """The distinct values, or slices along `dim`, always sorted.

        `return_inverse` adds the index of each input element in the result. `return_counts` adds how
        often each distinct value occurs.
        """
    @overload
    def unsqueeze(self, dim: builtins.int) -> Tensor:
        """Insert an axis of size 1 at `dim`.

        Example:

            >>> tg.zeros(2, 3).unsqueeze(1).shape
            (2, 1, 3)
        """
    @overload
    def unsqueeze(self, axis: builtins.int) -> Tensor:
        """Insert an axis of size 1 at `dim`.

        Example:

            >>> tg.zeros(2, 3).unsqueeze(1).shape
            (2, 1, 3)
        """
    def var(self, dim: Dims=None, unbiased: builtins.bool=True, keepdim: builtins.bool=False, *, correction: builtins.float | None=None, keepdims: builtins.bool=..., axis: Dims=...) -> Tensor:
        """Σ (x - mean)² / (n - correction). The correction is 1, or 0 if not `unbiased`."""
    def view(self, *shape: Any) -> Tensor:
        """Like `reshape`, but a write to the result always shows in the input, and the other way round.

        Example:

            >>> x = tg.zeros(4)
            >>> x.view(2, 2)[1, 0] = 7
            >>> x
            tensor([0., 0., 7., 0.])
        """
    def view_as(self, other: Tensor | Array) -> Tensor:
        """`view`, in the shape of `other`."""
    def where(self, condition: Tensor | Array, other: Any) -> Tensor:
        """This tensor where `condition` is True, else `other`."""
