"""PyTorch's longer names for the operators, such as `multiply` for `*`."""

from ..engine.registry import public
from ..engine.tensor import Tensor
from .arithmetic import Abs, Mul, Neg, div, sub
from .masking import ge, gt, le, lt, ne

public("absolute", in_place=True)(Abs)
public("negative", in_place=True)(Neg)
public("subtract", in_place=True)(sub)
public("multiply", in_place=True)(Mul)
public("divide", "true_divide", in_place=True)(div)
public("not_equal", in_place=True)(ne)
public("less", in_place=True)(lt)
public("less_equal", in_place=True)(le)
public("greater", in_place=True)(gt)
public("greater_equal", in_place=True)(ge)


@public()
def positive(input: Tensor) -> Tensor:
    """+input, which is `input` itself."""
    return input
