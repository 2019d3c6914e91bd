"""Lazy layers. They infer their input size from their first input."""

import inspect
from typing import Any, ClassVar

from ..engine.errors import ShapeError
from ..engine.mode import mode, switch
from ..engine.tensor import Tensor
from .convolution import Conv1d, Conv2d, ConvTranspose1d, ConvTranspose2d
from .layers import Linear
from .module import Module
from .norms import BatchNorm1d, BatchNorm2d, InstanceNorm2d
from .parameter import Parameter, Uninitialized, UninitializedBuffer, UninitializedParameter


class _Lazy(Module):
    """`class LazyX(_Lazy, X, axis=1)` becomes an X at its first call, of size `shape[axis]`.

    Its tensors then get values but stay the same objects, so an optimizer may already hold them.
    """

    cls_to_become: ClassVar[Any]
    _axis: ClassVar[int]
    _size_name: ClassVar[str]
    __signature__: ClassVar[inspect.Signature]  # for `help`

    def __init_subclass__(cls, axis: int | None = None, **defaults: Any) -> None:
        if axis is not None:
            cls.cls_to_become, cls._axis = cls.__bases__[1], axis
            size, *others = inspect.signature(cls.cls_to_become).parameters.values()
            settings = [one.replace(default=defaults.get(one.name, one.default)) for one in others]
            cls._size_name, cls.__signature__ = size.name, inspect.Signature(settings)
        elif "forward" in vars(cls):
            raise TypeError(
                f"{cls.__name__} would lose its forward, since a lazy layer changes its class at "
                "the first call: keep the lazy layer as a part of your module"
            )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        given = self.__signature__.bind(*args, **kwargs)
        given.apply_defaults()
        self._settings = given.arguments
        with switch("initialising", False):
            self.cls_to_become.__init__(self, 0, **self._settings)
        tensors = *self._own(Parameter), *self._own_buffers()
        self._weights = {name: x for name, x in tensors if x.is_floating_point()}
        for name, tensor in self._weights.items():
            kind = UninitializedParameter if isinstance(tensor, Parameter) else UninitializedBuffer
            setattr(self, name, kind(tensor.requires_grad, dtype=tensor.dtype))

    def has_uninitialized_params(self) -> bool:
        """Whether a parameter or a buffer still waits for its shape."""
        return bool(self._own(Uninitialized))

    def reset_parameters(self) -> None:
        """Initialise the weights again, if their shapes are known."""
        if not self.has_uninitialized_params():
            self.cls_to_become.reset_parameters(self)

    # The weights outlive the call, so a running transform must not trace their creation.
    @switch("interpreters", ())
    def initialize_parameters(self, input: Tensor) -> None:
        """Give each weight the shape that `input` needs, and initialise it unless it was loaded."""
        shape, axis = input.shape, self._axis
        if not -len(shape) <= axis < len(shape) or (axis < -1 and len(shape) > 1 - axis):
            raise ShapeError(
                f"{type(self).__name__}: an input of {shape} has too few or too many axes"
            )
        is_fresh = len(self._own(Uninitialized)) == len(self._weights)  # none was loaded or tied
        with switch("initialising", not is_fresh):
            sized = self.cls_to_become(shape[axis], **self._settings)
        for name, needed in sized.state_dict().items():
            if isinstance(own := getattr(self, name), Uninitialized):
                own.materialize(needed.shape)
                own.detach().copy_(needed)
            elif own is not None and own.shape != needed.shape:
                raise ShapeError(
                    f"{type(self).__name__}: an input of shape {shape} needs a {name} of shape "
                    f"{needed.shape}, but it was given one of {own.shape}"
                )
        setattr(self, self._size_name, shape[axis])
        if is_fresh:
            self.reset_parameters()

    def __call__(self, input: Tensor) -> Any:
        if mode.tracer:
            mode.tracer.give_up("a lazy layer changes at its first call, so make that call first")
        self.initialize_parameters(input)
        del self._settings, self._weights
        self.__class__ = self.cls_to_become
        return self(input)


class LazyLinear(_Lazy, Linear, axis=-1):
    """Becomes a `Linear` at its first call, which gives `in_features`."""


class LazyConv1d(_Lazy, Conv1d, axis=-2):
    """Becomes a `Conv1d` at its first call, which gives `in_channels`."""


class LazyConv2d(_Lazy, Conv2d, axis=-3):
    """Becomes a `Conv2d` at its first call, which gives `in_channels`."""


class LazyConvTranspose1d(_Lazy, ConvTranspose1d, axis=-2):
    """Becomes a `ConvTranspose1d` at its first call, which gives `in_channels`."""


class LazyConvTranspose2d(_Lazy, ConvTranspose2d, axis=-3):
    """Becomes a `ConvTranspose2d` at its first call, which gives `in_channels`."""


class LazyBatchNorm1d(_Lazy, BatchNorm1d, axis=1):
    """Becomes a `BatchNorm1d` at its first call, which gives `num_features`."""


class LazyBatchNorm2d(_Lazy, BatchNorm2d, axis=1):
    """Becomes a `BatchNorm2d` at its first call, which gives `num_features`."""


class LazyInstanceNorm2d(_Lazy, InstanceNorm2d, axis=-3, affine=True, track_running_stats=True):
    """Becomes an `InstanceNorm2d` at its first call.

    As in PyTorch, `affine` and `track_running_stats` default to True here.
    """
