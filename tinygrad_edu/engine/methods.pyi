# Written by `make generated`.
# ruff: noqa
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from ..ops.axes import Dims
from ..ops.op import Operand
from ..ops.random import Generator
from ..ops.selection import Selected
from typing import TypeVar

from ..ops.dtypes import Array
from ..ops.keys import Key
from ..ops.levels import Followed
from .graph import Gradient, Node
from .hooks import Handle
from .tensor import Tensor

Method = TypeVar("Method", bound=Callable[..., Any])

def method(function: Method, name: str = "") -> Method: ...

class Methods(Followed):
    def __array__(self, dtype: Any=None, copy: bool | None=None) -> Array: ...
    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any: ...
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any: ...
    def __bool__(self) -> bool: ...
    def __contains__(self, value: Operand) -> bool: ...
    def __deepcopy__(self, memo: dict[Any, Any]) -> Tensor:
        """Tensors that share memory have copies that do."""
    def __float__(self) -> float: ...
    def __format__(self, spec: str) -> str: ...
    def __getstate__(self) -> tuple[Array, bool, dict[str, Any]]: ...
    def __index__(self) -> int: ...
    def __int__(self) -> int: ...
    def __len__(self) -> int: ...
    def __repr__(self) -> str: ...
    def __setstate__(self, state: tuple[Array, bool, dict[str, Any]]) -> None: ...
    def _add_to_keepers(self, found: dict[Node, Gradient], create_graph: bool) -> None:
        """`x.grad += grad` for each node's keeper x. This only spares a copy where it can."""
    def _assign(self, keys: Sequence[Key], value: Operand) -> None:
        """self[key] = value. All keys but the last pick a view."""
    def _backward_into(self, inputs: Any, outputs: Any, gradients: Any, retain: bool | None, create_graph: bool) -> None:
        """A pass from several outputs. It fills the `.grad` of the `inputs`, or of all leaves."""
    def _become(self, other: Tensor) -> None:
        """Take over another tensor's value and place in the graph."""
    def _from_sizes_or_values(self, arguments: tuple[Any, ...], dtype: Any) -> Array: ...
    def _ordinary(self) -> Tensor:
        """A view that is an ordinary Tensor, also where this one stands for an array."""
    def _read(self, force: bool=False) -> Array:
        """`numpy()`, for a caller that neither writes to the array nor lets the user write to it."""
    def _replace(self, values: Tensor) -> None:
        """`self.data = values`."""
    def _take(self, result: Operand) -> Tensor:
        """Hold an op's result from now on."""
    def abs(self) -> Operand:
        """y = |x|, so dy/dx = sign(x), which is 0 at the kink."""
    def abs_(self) -> Tensor:
        """`abs`, with the result written to this tensor."""
    def acos(self) -> Operand:
        """y = arccos x, so dy/dx = -1 / √(1 - x²)."""
    def acos_(self) -> Tensor:
        """`acos`, with the result written to this tensor."""
    def acosh(self) -> Operand:
        """y = arccosh x, so dy/dx = 1 / √(x² - 1)."""
    def acosh_(self) -> Tensor:
        """`acosh`, with the result written to this tensor."""
    def add(self, other: Operand, *, alpha: float=1) -> Operand:
        """input + alpha · other."""
    def add_(self, other: Operand, *, alpha: float=1) -> Tensor:
        """`add`, with the result written to this tensor."""
    def addcdiv(self, tensor1: Operand, tensor2: Operand, *, value: float=1) -> Operand:
        """input + value · tensor1 / tensor2."""
    def addcdiv_(self, tensor1: Operand, tensor2: Operand, *, value: float=1) -> Tensor:
        """`addcdiv`, with the result written to this tensor."""
    def addcmul(self, tensor1: Operand, tensor2: Operand, *, value: float=1) -> Operand:
        """input + value · tensor1 · tensor2."""
    def addcmul_(self, tensor1: Operand, tensor2: Operand, *, value: float=1) -> Tensor:
        """`addcmul`, with the result written to this tensor."""
    def all(self, dim: Dims=None, keepdim: bool=False) -> Operand:
        """Whether every element over `dim` is nonzero."""
    def allclose(self, other: Operand, rtol: float=1e-05, atol: float=1e-08, equal_nan: bool=False) -> bool:
        """Whether `isclose` holds everywhere."""
    def amax(self, dim: Dims=None, keepdim: bool=False) -> Operand:
        """The largest value over `dim`. Ties share the gradient equally."""
    def amin(self, dim: Dims=None, keepdim: bool=False) -> Operand:
        """The smallest value over `dim`. Ties share the gradient equally."""
    def any(self, dim: Dims=None, keepdim: bool=False) -> Operand:
        """Whether some element over `dim` is nonzero."""
    def argmax(self, dim: int | None=None, keepdim: bool=False) -> Operand:
        """The index of the first largest element along `dim`, or in the flattened input."""
    def argmin(self, dim: int | None=None, keepdim: bool=False) -> Operand:
        """The index of the first smallest element along `dim`, or in the flattened input."""
    def argsort(self, dim: int=-1, descending: bool=False, stable: bool=False) -> Operand:
        """The indices that `sort` gives."""
    def asin(self) -> Operand:
        """y = arcsin x, so dy/dx = 1 / √(1 - x²)."""
    def asin_(self) -> Tensor:
        """`asin`, with the result written to this tensor."""
    def asinh(self) -> Operand:
        """y = arcsinh x, so dy/dx = 1 / √(x² + 1)."""
    def asinh_(self) -> Tensor:
        """`asinh`, with the result written to this tensor."""
    def atan(self) -> Operand:
        """y = arctan x, so dy/dx = 1 / (1 + x²)."""
    def atan2(self, other: Operand) -> Operand:
        """θ is the angle of the point (x, y), so dθ/dy = x / r² and dθ/dx = -y / r², or 0 if r is."""
    def atan2_(self, other: Operand) -> Tensor:
        """`atan2`, with the result written to this tensor."""
    def atan_(self) -> Tensor:
        """`atan`, with the result written to this tensor."""
    def atanh(self) -> Operand:
        """y = arctanh x, so dy/dx = 1 / (1 - x²)."""
    def atanh_(self) -> Tensor:
        """`atanh`, with the result written to this tensor."""
    def bernoulli(self, *, generator: Generator | None=None) -> Operand:
        """1 with the probability that each element gives, and else 0."""
    def bernoulli_(self, p: Operand=0.5, *, generator: Generator | None=None) -> Tensor:
        """Fill with 1 with probability p, and else with 0."""
    def bfloat16(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises: tinygrad-edu has no half precision: use float32, without autocast."""
    def bincount(self, weights: Operand=None, minlength: int=0) -> Operand:
        """How often each of 0, 1, 2, ... occurs in a vector, or the sum of its `weights`."""
    def bmm(self, mat2: Operand) -> Operand:
        """(batch, n, k) @ (batch, k, m). Unlike `matmul`, it does not broadcast."""
    def broadcast_to(self, *sizes: Any) -> Operand:
        """Broadcast to a larger shape without copying. A size of -1 keeps that axis as it is."""
    def byte(self) -> Operand:
        """Cast to uint8."""
    def ceil(self) -> Operand:
        """y is x rounded up, so dy/dx = 0."""
    def ceil_(self) -> Tensor:
        """`ceil`, with the result written to this tensor."""
    def chunk(self, chunks: int, dim: int=0) -> tuple[Operand, ...]:
        """At most `chunks` views of equal size along `dim`; the last may be shorter."""
    def clamp(self, min: Operand=None, max: Operand=None) -> Operand:
        """`input` limited to [min, max]. Right on a bound, `input` still gets the gradient."""
    def clamp_(self, min: Operand=None, max: Operand=None) -> Tensor:
        """`clamp`, with the result written to this tensor."""
    def clamp_max(self, max: Operand) -> Operand:
        """`clamp` from above."""
    def clamp_max_(self, max: Operand) -> Tensor:
        """`clamp_max`, with the result written to this tensor."""
    def clamp_min(self, min: Operand) -> Operand:
        """`clamp` from below."""
    def clamp_min_(self, min: Operand) -> Tensor:
        """`clamp_min`, with the result written to this tensor."""
    def clip(self, min: Operand=None, max: Operand=None) -> Operand:
        """`input` limited to [min, max]. Right on a bound, `input` still gets the gradient."""
    def clip_(self, min: Operand=None, max: Operand=None) -> Tensor:
        """`clip`, with the result written to this tensor."""
    def clone(self) -> Operand:
        """y is a contiguous copy of x, through which gradients flow: dy/dx = 1."""
    def contiguous(self) -> Operand:
        """This tensor if it is contiguous, or else a copy that is."""
    def copy_(self, src: Operand, non_blocking: bool=False) -> Tensor:
        """Take the values of `src`, broadcast to this tensor's shape."""
    def cos(self) -> Operand:
        """y = cos x, so dy/dx = -sin x."""
    def cos_(self) -> Tensor:
        """`cos`, with the result written to this tensor."""
    def cosh(self) -> Operand:
        """y = cosh x, so dy/dx = sinh x."""
    def cosh_(self) -> Tensor:
        """`cosh`, with the result written to this tensor."""
    def count_nonzero(self, dim: Dims=None) -> Operand:
        """How many elements over `dim` are not 0."""
    def cpu(self) -> Tensor:
        """This tensor, which is on the CPU already."""
    def cuda(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises: tinygrad-edu runs on the CPU only: use the device 'cpu'."""
    def cumprod(self, dim: int, *, dtype: DTypeLike | None=None) -> Operand:
        """The running product along `dim`. Built from multiplications, so zeros are no special case."""
    def cumprod_(self, dim: int, *, dtype: DTypeLike | None=None) -> Tensor:
        """`cumprod`, with the result written to this tensor."""
    def cumsum(self, dim: int, *, dtype: DTypeLike | None=None) -> Operand:
        """The running total along `dim`."""
    def cumsum_(self, dim: int, *, dtype: DTypeLike | None=None) -> Tensor:
        """`cumsum`, with the result written to this tensor."""
    def det(self) -> Operand:
        """The determinant. Its gradient is the matrix of cofactors, also where A is singular."""
    def detach(self) -> Tensor:
        """The same memory, outside the graph. A write to it records nothing for this tensor."""
    def detach_(self) -> Tensor:
        """Take this tensor itself out of the graph."""
    def diag(self, diagonal: int=0) -> Operand:
        """A copy of a matrix's diagonal, or the matrix that has a given vector as its diagonal."""
    def diagonal(self, offset: int=0, dim1: int=0, dim2: int=1) -> Operand:
        """The diagonal of two axes, which becomes the last axis."""
    def diff(self, n: int=1, dim: int=-1, prepend: Operand=None, append: Operand=None) -> Operand:
        """Each element minus the one before it along `dim`, n times over, with the ends joined on."""
    def digamma(self) -> Operand:
        """ψ, the derivative of `lgamma`."""
    def digamma_(self) -> Tensor:
        """`digamma`, with the result written to this tensor."""
    def dim(self) -> int:
        """The number of axes."""
    def dist(self, other: Operand, p: float=2) -> Operand:
        """The p-norm of input - other."""
    def div(self, other: Operand, *, rounding_mode: str | None=None) -> Operand:
        """input / other. Integers give float32, unless `rounding_mode` is "floor" or "trunc"."""
    def div_(self, other: Operand, *, rounding_mode: str | None=None) -> Tensor:
        """`div`, with the result written to this tensor."""
    def dot(self, tensor: Operand) -> Operand:
        """The inner product of two vectors."""
    def double(self) -> Operand:
        """Cast to float64."""
    def element_size(self) -> int:
        """The bytes that one element takes."""
    def eq(self, other: Operand) -> Operand:
        """input == other."""
    def eq_(self, other: Operand) -> Tensor:
        """`eq`, with the result written to this tensor."""
    def equal(self, other: Operand) -> bool:
        """Whether the shapes and all the elements are the same."""
    def erf(self) -> Operand:
        """y = erf x, so dy/dx = 2 exp(-x²) / √π."""
    def erf_(self) -> Tensor:
        """`erf`, with the result written to this tensor."""
    def erfc(self) -> Operand:
        """y = 1 - erf x, accurate for large x too, so dy/dx = -2 exp(-x²) / √π."""
    def erfc_(self) -> Tensor:
        """`erfc`, with the result written to this tensor."""
    def exp(self) -> Operand:
        """y = eˣ, so dy/dx = y."""
    def exp_(self) -> Tensor:
        """`exp`, with the result written to this tensor."""
    def expand(self, *sizes: Any) -> Operand:
        """Broadcast to a larger shape without copying. A size of -1 keeps that axis as it is."""
    def expand_as(self, other: Operand) -> Operand:
        """`expand`, to the shape of `other`."""
    def expm1(self) -> Operand:
        """y = eˣ - 1, accurate for tiny x too, so dy/dx = eˣ."""
    def expm1_(self) -> Tensor:
        """`expm1`, with the result written to this tensor."""
    def exponential_(self, lambd: float=1.0, *, generator: Generator | None=None) -> Tensor:
        """Fill with waiting times, whose mean is 1 / lambd."""
    def fill_(self, value: Operand) -> Tensor:
        """Set every element to one value."""
    def fill_diagonal_(self, fill_value: Operand) -> Tensor:
        """Set the diagonal of a matrix to one value."""
    def flatten(self, start_dim: int=0, end_dim: int=-1) -> Operand:
        """Merge the axes from `start_dim` to `end_dim`, inclusive, into one."""
    def flip(self, dims: Any, *more: int) -> Operand:
        """A copy with the given axes reversed."""
    def floor(self) -> Operand:
        """y is x rounded down, so dy/dx = 0."""
    def floor_(self) -> Tensor:
        """`floor`, with the result written to this tensor."""
    def floor_divide(self, other: Operand) -> Operand:
        """input // other, with gradient 0."""
    def floor_divide_(self, other: Operand) -> Tensor:
        """`floor_divide`, with the result written to this tensor."""
    def fmod(self, other: Operand) -> Operand:
        """The remainder that has the sign of `input`."""
    def fmod_(self, other: Operand) -> Tensor:
        """`fmod`, with the result written to this tensor."""
    def gather(self, dim: int, index: Operand) -> Operand:
        """Pick along one axis. For dim=1: out[i, j] = input[i, index[i, j]]."""
    def ge(self, other: Operand) -> Operand:
        """input >= other."""
    def ge_(self, other: Operand) -> Tensor:
        """`ge`, with the result written to this tensor."""
    def gelu(self, approximate: str='none') -> Tensor:
        """x Φ(x), a smooth ReLU. `approximate="tanh"` is the form that GPT-2 uses."""
    def gt(self, other: Operand) -> Operand:
        """input > other."""
    def gt_(self, other: Operand) -> Tensor:
        """`gt`, with the result written to this tensor."""
    def half(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises: tinygrad-edu has no half precision: use float32, without autocast."""
    def histogram(self, bins: Operand=100, *, range: Sequence[float] | None=None, weight: Operand=None, density: bool=False) -> Any:
        """How many elements, or how much `weight`, each bin holds. With `density` the area is 1."""
    def hypot(self, other: Operand) -> Operand:
        """r = √(x² + y²), so dr/dx = x / r and dr/dy = y / r. At the origin both are 0."""
    def hypot_(self, other: Operand) -> Tensor:
        """`hypot`, with the result written to this tensor."""
    def index_add(self, dim: int, index: Operand, source: Operand, *, alpha: float=1) -> Operand:
        """`input` with alpha · source[i] added to its slice index[i] along `dim`. Repeats add up."""
    def index_add_(self, dim: int, index: Operand, source: Operand, *, alpha: float=1) -> Tensor:
        """`index_add`, with the result written to this tensor."""
    def index_fill(self, dim: int, index: Operand, value: Operand) -> Operand:
        """`input` with one value in the slices along `dim` that `index` names."""
    def index_fill_(self, dim: int, index: Operand, value: Operand) -> Tensor:
        """`index_fill`, with the result written to this tensor."""
    def index_select(self, dim: int, index: Operand) -> Operand:
        """The slices along `dim` that `index` names."""
    def inverse(self) -> Operand:
        """A⁻¹, which is `solve` for the identity. So A's gradient is -A⁻ᵀ G A⁻ᵀ."""
    def is_contiguous(self) -> bool:
        """Whether the elements lie in memory row by row, without gaps."""
    def is_floating_point(self) -> bool:
        """Whether the elements are floats."""
    def isclose(self, other: Operand, rtol: float=1e-05, atol: float=1e-08, equal_nan: bool=False) -> Operand:
        """Where |input - other| ≤ atol + rtol · |other|."""
    def isfinite(self) -> Operand:
        """Where `input` is neither NaN nor infinite."""
    def isinf(self) -> Operand:
        """Where `input` is ∞ or -∞."""
    def isnan(self) -> Operand:
        """Where `input` is NaN."""
    def item(self) -> Any:
        """The one element, as a Python number."""
    def kron(self, other: Operand) -> Operand:
        """The Kronecker product: a block for each element of `input`, which is it times `other`."""
    def le(self, other: Operand) -> Operand:
        """input <= other."""
    def le_(self, other: Operand) -> Tensor:
        """`le`, with the result written to this tensor."""
    def lerp(self, end: Operand, weight: Operand) -> Operand:
        """input + weight · (end - input)."""
    def lerp_(self, end: Operand, weight: Operand) -> Tensor:
        """`lerp`, with the result written to this tensor."""
    def lgamma(self) -> Operand:
        """y = ln |Γ(x)|, so dy/dx = ψ(x), the digamma function."""
    def lgamma_(self) -> Tensor:
        """`lgamma`, with the result written to this tensor."""
    def log(self) -> Operand:
        """y = ln x, so dy/dx = 1 / x."""
    def log10(self) -> Operand:
        """y = log₁₀ x, so dy/dx = 1 / (x ln 10)."""
    def log10_(self) -> Tensor:
        """`log10`, with the result written to this tensor."""
    def log1p(self) -> Operand:
        """y = ln(1 + x), so dy/dx = 1 / (1 + x)."""
    def log1p_(self) -> Tensor:
        """`log1p`, with the result written to this tensor."""
    def log2(self) -> Operand:
        """y = log₂ x, so dy/dx = 1 / (x ln 2)."""
    def log2_(self) -> Tensor:
        """`log2`, with the result written to this tensor."""
    def log_(self) -> Tensor:
        """`log`, with the result written to this tensor."""
    def log_softmax(self, dim: int | None=None, dtype: DTypeLike | None=None) -> Operand:
        """ln softmax, accurate even where the probability is too small for a float."""
    def logaddexp(self, other: Operand) -> Operand:
        """ln(exp(input) + exp(other)), without overflow."""
    def logdet(self) -> Operand:
        """ln det, which is NaN for a negative determinant."""
    def logical_and(self, other: Operand) -> Operand:
        """Where both are nonzero."""
    def logical_and_(self, other: Operand) -> Tensor:
        """`logical_and`, with the result written to this tensor."""
    def logical_not(self) -> Operand:
        """Where `input` is zero."""
    def logical_not_(self) -> Tensor:
        """`logical_not`, with the result written to this tensor."""
    def logical_or(self, other: Operand) -> Operand:
        """Where at least one is nonzero."""
    def logical_or_(self, other: Operand) -> Tensor:
        """`logical_or`, with the result written to this tensor."""
    def logical_xor(self, other: Operand) -> Operand:
        """Where exactly one is nonzero."""
    def logical_xor_(self, other: Operand) -> Tensor:
        """`logical_xor`, with the result written to this tensor."""
    def logsumexp(self, dim: Dims, keepdim: bool=False) -> Operand:
        """ln Σ exp(input) over `dim`, without overflow."""
    def long(self) -> Operand:
        """Cast to int64."""
    def lt(self, other: Operand) -> Operand:
        """input < other."""
    def lt_(self, other: Operand) -> Tensor:
        """`lt`, with the result written to this tensor."""
    def masked_fill(self, mask: Operand, value: Operand) -> Operand:
        """`input` with `value` where `mask` is True."""
    def masked_fill_(self, mask: Operand, value: Operand) -> Tensor:
        """`masked_fill`, with the result written to this tensor."""
    def masked_select(self, mask: Operand) -> Operand:
        """A vector of the elements where `mask` is True. The two broadcast."""
    def matmul(self, other: Operand) -> Operand:
        """input @ other. A vector is a row on the left and a column on the right; batches broadcast."""
    def matrix_power(self, n: int) -> Operand:
        """The product of n such matrices, by squaring. A negative n takes the inverse first."""
    def max(self, dim: Any=None, keepdim: bool=False) -> Any:
        """The largest element, where ties share the gradient; given a tensor, `maximum`."""
    def maximum(self, other: Operand) -> Operand:
        """z = max(x, y). The larger gets the gradient, and a tie gives half to each."""
    def mean(self, dim: Dims=None, keepdim: bool=False, *, dtype: DTypeLike | None=None) -> Operand:
        """The average over `dim`, or of everything."""
    def median(self, dim: int | None=None, keepdim: bool=False) -> Any:
        """The middle value, or the lower of two. Its forms, ties and NaNs are those of `max`."""
    def min(self, dim: Any=None, keepdim: bool=False) -> Any:
        """The smallest element, in the three forms of `max`."""
    def minimum(self, other: Operand) -> Operand:
        """z = min(x, y). The smaller gets the gradient, and a tie gives half to each."""
    def mm(self, mat2: Operand) -> Operand:
        """A matrix times a matrix."""
    def movedim(self, source: Dims, destination: Dims) -> Operand:
        """Move one axis or several to new places, and keep the others in their order."""
    def mul(self, other: Operand) -> Operand:
        """z = x y, so dz/dx = y and dz/dy = x."""
    def mul_(self, other: Operand) -> Tensor:
        """`mul`, with the result written to this tensor."""
    def multinomial(self, num_samples: int, replacement: bool=False, *, generator: Generator | None=None) -> Operand:
        """Draw indices from each row of weights, which need not sum to 1."""
    def mv(self, vec: Operand) -> Operand:
        """A matrix times a vector."""
    def nan_to_num(self, nan: float=0.0, posinf: float | None=None, neginf: float | None=None) -> Operand:
        """Replace NaN, ∞ and -∞, by default with 0 and the largest and smallest floats."""
    def nan_to_num_(self, nan: float=0.0, posinf: float | None=None, neginf: float | None=None) -> Tensor:
        """`nan_to_num`, with the result written to this tensor."""
    def narrow(self, dim: int, start: int, length: int) -> Operand:
        """A view of `length` elements along `dim`, from `start` on."""
    def ndimension(self) -> int:
        """The number of axes."""
    def ne(self, other: Operand) -> Operand:
        """input != other."""
    def ne_(self, other: Operand) -> Tensor:
        """`ne`, with the result written to this tensor."""
    def neg(self) -> Operand:
        """y = -x, so dy/dx = -1."""
    def neg_(self) -> Tensor:
        """`neg`, with the result written to this tensor."""
    def nelement(self) -> int:
        """The number of elements."""
    def new(self, *data: Any) -> Operand:
        """Like `Tensor(*data)`, in this tensor's dtype."""
    def new_empty(self, *sizes: Any, size: Any=(), **options: Any) -> Operand:
        """`zeros`, by default in this tensor's dtype."""
    def new_full(self, size: Sequence[int], fill_value: Any, **options: Any) -> Operand:
        """`full`, by default in this tensor's dtype."""
    def new_ones(self, *sizes: Any, size: Any=(), **options: Any) -> Operand:
        """`ones`, by default in this tensor's dtype."""
    def new_tensor(self, data: Any, *, dtype: Any=None, device: Any=None, requires_grad: bool=False) -> Operand:
        """`tensor(data)`, by default in this tensor's dtype."""
    def new_zeros(self, *sizes: Any, size: Any=(), **options: Any) -> Operand:
        """`zeros`, by default in this tensor's dtype."""
    def nonzero(self, *, as_tuple: bool=False) -> Any:
        """The indices of the nonzero elements: a row for each element, or a vector for each axis."""
    def norm(self, p: float | str | None='fro', dim: Dims=None, keepdim: bool=False) -> Operand:
        """(Σ |x|ᵖ)^(1/p) over `dim`; "fro" is p = 2. Where that is 0, so is the gradient."""
    def normal_(self, mean: float=0.0, std: float=1.0, *, generator: Generator | None=None) -> Tensor:
        """Fill with draws from a normal distribution."""
    def numel(self) -> int:
        """The number of elements."""
    def numpy(self, *, force: bool=False) -> Array:
        """The array itself, read-only if this tensor requires a gradient."""
    def outer(self, vec2: Operand) -> Operand:
        """The matrix of all products of two vectors' elements."""
    def permute(self, dims: Any, *more: int) -> Operand:
        """Reorder the axes: axis i of the result is axis `dims[i]` of the input."""
    def pow(self, exponent: Operand) -> Operand:
        """input to the power `exponent`."""
    def pow_(self, exponent: Operand) -> Tensor:
        """`pow`, with the result written to this tensor."""
    def prod(self, dim: Dims=None, keepdim: bool=False, *, dtype: DTypeLike | None=None) -> Operand:
        """The product over `dim`. Built from multiplications, so zeros need no special case."""
    def random_(self, low: int, high: int | None=None, *, generator: Generator | None=None) -> Tensor:
        """Fill with uniform integers in [low, high), or given one number in [0, that)."""
    def ravel(self) -> Operand:
        """All the elements along one axis."""
    def reciprocal(self) -> Operand:
        """1 / input."""
    def reciprocal_(self) -> Tensor:
        """`reciprocal`, with the result written to this tensor."""
    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> Handle:
        """Call `hook(grad)` once this tensor's gradient is complete. It may return a new one."""
    def relu(self) -> Operand:
        """y = max(x, 0), so dy/dx = 1 where x > 0, and 0 elsewhere, the kink included."""
    def relu_(self) -> Tensor:
        """`relu`, with the result written to this tensor."""
    def remainder(self, other: Operand) -> Operand:
        """input % other, which has the sign of `other`."""
    def remainder_(self, other: Operand) -> Tensor:
        """`remainder`, with the result written to this tensor."""
    def repeat(self, repeats: Any, *more: int) -> Operand:
        """`tile`, with a count for every axis."""
    def repeat_interleave(self, repeats: Operand, dim: int | None=None) -> Operand:
        """Repeat each element along `dim` where it stands: all as often, or each by its own count."""
    def reshape(self, shape: Any, *more: int) -> Operand:
        """The same elements in a new shape, sharing memory if possible. One size may be -1."""
    def reshape_as(self, other: Operand) -> Operand:
        """`reshape`, to the shape of `other`."""
    def retain_grad(self) -> None:
        """Keep this tensor's gradient in `.grad`, although it is no leaf."""
    def roll(self, shifts: Any, dims: Any=None) -> Operand:
        """Shift along `dims`, or as if flattened. What leaves at one end enters at the other."""
    def round(self, *, decimals: int=0) -> Operand:
        """Round to the nearest, and a half to the even neighbour, with gradient 0."""
    def round_(self, *, decimals: int=0) -> Tensor:
        """`round`, with the result written to this tensor."""
    def rsqrt(self) -> Operand:
        """1 / √input."""
    def rsqrt_(self) -> Tensor:
        """`rsqrt`, with the result written to this tensor."""
    def scatter(self, dim: int, index: Operand, src: Operand=None, *, value: Operand=None) -> Operand:
        """The opposite of `gather`. For dim=1, a copy with out[i, index[i, j]] = src[i, j]."""
    def scatter_(self, dim: int, index: Operand, src: Operand=None, *, value: Operand=None) -> Tensor:
        """`scatter`, with the result written to this tensor."""
    def scatter_add(self, dim: int, index: Operand, src: Operand) -> Operand:
        """Like `scatter`, but it adds, and a place that is named twice gets both."""
    def scatter_add_(self, dim: int, index: Operand, src: Operand) -> Tensor:
        """`scatter_add`, with the result written to this tensor."""
    def sigmoid(self) -> Operand:
        """y = 1 / (1 + e⁻ˣ), so dy/dx = y (1 - y)."""
    def sigmoid_(self) -> Tensor:
        """`sigmoid`, with the result written to this tensor."""
    def sign(self) -> Operand:
        """y is -1, 0 or 1, as x is negative, zero or positive, so dy/dx = 0."""
    def sign_(self) -> Tensor:
        """`sign`, with the result written to this tensor."""
    def silu(self) -> Operand:
        """x · sigmoid(x)."""
    def sin(self) -> Operand:
        """y = sin x, so dy/dx = cos x."""
    def sin_(self) -> Tensor:
        """`sin`, with the result written to this tensor."""
    def sinc(self) -> Operand:
        """sin(πx) / πx. Near 0, where its derivatives would cancel, it is Taylor's series."""
    def sinc_(self) -> Tensor:
        """`sinc`, with the result written to this tensor."""
    def sinh(self) -> Operand:
        """y = sinh x, so dy/dx = cosh x."""
    def sinh_(self) -> Tensor:
        """`sinh`, with the result written to this tensor."""
    def size(self, dim: int | None=None) -> Any:
        """The shape, or the size of one axis."""
    def slogdet(self) -> Any:
        """The determinant's sign and logarithm, which cannot overflow. A singular A has no gradient."""
    def softmax(self, dim: int | None=None, dtype: DTypeLike | None=None) -> Operand:
        """Scores into probabilities that sum to 1 along `dim`. A row of -∞ gives zeros."""
    def softplus(self, beta: float=1.0, threshold: float=20.0) -> Operand:
        """ln(1 + exp(βx)) / β, a smooth ReLU; just x where βx > threshold."""
    def sort(self, dim: int=-1, descending: bool=False, stable: bool=False) -> Selected:
        """The sorted values along `dim`, and where they stood. Ties always keep their order."""
    def split(self, split_size: Any=None, dim: int=0, *, split_size_or_sections: Any=None) -> tuple[Operand, ...]:
        """Views of the given sizes along `dim`. With one size, the last piece may be shorter."""
    def sqrt(self) -> Operand:
        """y = √x, so dy/dx = 1 / 2y, which is infinite at 0."""
    def sqrt_(self) -> Tensor:
        """`sqrt`, with the result written to this tensor."""
    def square(self) -> Operand:
        """input²."""
    def square_(self) -> Tensor:
        """`square`, with the result written to this tensor."""
    def squeeze(self, dim: Dims=None) -> Operand:
        """Drop the axes of size 1, or just those among `dim`."""
    def squeeze_(self, dim: Dims=None) -> Tensor:
        """`squeeze`, which changes this tensor's own shape."""
    def std(self, dim: Dims=None, unbiased: bool=True, keepdim: bool=False, *, correction: float | None=None) -> Operand:
        """The square root of `var`. Where that is 0, so is the gradient."""
    def sub(self, other: Operand, *, alpha: float=1) -> Operand:
        """input - alpha · other."""
    def sub_(self, other: Operand, *, alpha: float=1) -> Tensor:
        """`sub`, with the result written to this tensor."""
    def sum(self, dim: Dims=None, keepdim: bool=False, *, dtype: DTypeLike | None=None) -> Operand:
        """The sum over `dim`, or of everything. Booleans and integers give int64."""
    def swapaxes(self, dim0: int, dim1: int) -> Operand:
        """Swap two axes."""
    def swapaxes_(self, dim0: int, dim1: int) -> Tensor:
        """`swapaxes`, which changes this tensor's own shape."""
    def t(self) -> Operand:
        """A matrix's transpose. A vector or a number stays as it is."""
    def t_(self) -> Tensor:
        """`t`, which changes this tensor's own shape."""
    def tan(self) -> Operand:
        """y = tan x, so dy/dx = 1 + y²."""
    def tan_(self) -> Tensor:
        """`tan`, with the result written to this tensor."""
    def tanh(self) -> Operand:
        """y = tanh x, so dy/dx = 1 - y²."""
    def tanh_(self) -> Tensor:
        """`tanh`, with the result written to this tensor."""
    def tile(self, dims: Any, *more: int) -> Operand:
        """Copies of the whole tensor side by side: `dims` says how many along each last axis."""
    def to(self, device: Any=None, dtype: DTypeLike | None=None, non_blocking: Any=False, copy: bool=False) -> Operand:
        """Cast, as `to(dtype)`, `to("cpu", dtype)` or `to(other_tensor)`. Nothing ever blocks."""
    def to_numpy(self) -> Array:
        """`numpy()`, under the name that matplotlib looks for, so that `plt.plot(t)` works."""
    def to_sparse(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises: tinygrad-edu has no sparse tensors: use dense ones, or index_add."""
    def tolist(self) -> Any:
        """The values as nested lists."""
    def topk(self, k: int, dim: int=-1, largest: bool=True, sorted: bool=True) -> Selected:
        """The k largest (or smallest) along `dim`. They always come sorted, earlier ties first."""
    def trace(self) -> Operand:
        """The sum of a matrix's diagonal."""
    def transpose(self, dim0: int, dim1: int) -> Operand:
        """Swap two axes."""
    def transpose_(self, dim0: int, dim1: int) -> Tensor:
        """`transpose`, which changes this tensor's own shape."""
    def tril(self, diagonal: int=0) -> Operand:
        """Zero everything above the given diagonal of the last two axes."""
    def tril_(self, diagonal: int=0) -> Tensor:
        """`tril`, with the result written to this tensor."""
    def triu(self, diagonal: int=0) -> Operand:
        """Zero everything below the given diagonal of the last two axes."""
    def triu_(self, diagonal: int=0) -> Tensor:
        """`triu`, with the result written to this tensor."""
    def trunc(self) -> Operand:
        """y is x rounded towards 0, so dy/dx = 0."""
    def trunc_(self) -> Tensor:
        """`trunc`, with the result written to this tensor."""
    def type(self, dtype: DTypeLike | None=None) -> Operand:
        """Cast, as `type(float32)` or `type(FloatTensor)`. `type()` gives PyTorch's name for it."""
    def type_as(self, other: Operand) -> Operand:
        """Cast to the dtype of `other`."""
    def unbind(self, dim: int=0) -> tuple[Operand, ...]:
        """All the slices along `dim`, without that axis."""
    def unflatten(self, dim: int, sizes: Sequence[int]) -> Operand:
        """Split one axis into several. One of their sizes may be -1."""
    def unfold(self, dimension: int, size: int, step: int) -> Operand:
        """Sliding windows along an axis, each in a new last axis."""
    def uniform_(self, a: float=0.0, b: float=1.0, *, generator: Generator | None=None) -> Tensor:
        """Fill with uniform draws between a and b."""
    def unique(self, sorted: bool=True, return_inverse: bool=False, return_counts: bool=False, dim: int | None=None) -> Any:
        """The distinct values, or slices along `dim`, always sorted."""
    def unsqueeze(self, dim: int) -> Operand:
        """Insert an axis of size 1 at `dim`."""
    def unsqueeze_(self, dim: int) -> Tensor:
        """`unsqueeze`, which changes this tensor's own shape."""
    def var(self, dim: Dims=None, unbiased: bool=True, keepdim: bool=False, *, correction: float | None=None) -> Operand:
        """Σ (x - mean)² / (n - correction). The correction is 1, or 0 if not `unbiased`."""
    def view(self, *shape: Any) -> Operand:
        """Like `reshape`, but whatever the layout in memory, a write to either shows in both."""
    def view_as(self, other: Operand) -> Operand:
        """`view`, in the shape of `other`."""
    def where(self, condition: Operand, other: Operand) -> Operand:
        """This tensor where `condition` is True, else `other`."""
    def zero_(self) -> Tensor:
        """Set every element to 0."""
    def bool(self) -> Operand:
        """Cast to bool."""
    def float(self) -> Operand:
        """Cast to float32."""
    def int(self) -> Operand:
        """Cast to int32."""
