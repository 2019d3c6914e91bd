"""PyTorch's `nn.RNNCell`, `nn.LSTMCell` and `nn.GRUCell`, which run one step of a network.

The formulas are in `models/recurrent.py`. These classes add PyTorch's arguments and checks.
"""

import math
from collections.abc import Sequence

from numpy.typing import DTypeLike

from ..engine.arrays import Shape
from ..engine.errors import ShapeError
from ..engine.tensor import Tensor
from ..models.recurrent import State, gru_cell, lstm_cell, rnn_cell
from ..nn import functional as F
from ..nn import init
from ..nn.module import Module
from ..nn.parameter import Parameter, blank
from ..ops.creation import zeros

WEIGHT_NAMES = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
GivenState = Tensor | Sequence[Tensor] | None  # h, or (h, c) for an LSTM. None means zeros.


class Recurrent(Module):
    """What the cells and the whole-sequence layers share: their weights, and their checks."""

    _gates = 1  # how many blocks of hidden_size rows a weight has
    _state_names: tuple[str, ...] = ("h",)

    def __init__(self, input_size: int, hidden_size: int, bias: bool) -> None:
        super().__init__()
        if hidden_size < 1:
            raise ValueError(f"hidden_size must be at least 1, but got {hidden_size}")
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias

    def _add_weights(
        self, suffix: str, input_size: int, device: str | None, dtype: DTypeLike | None
    ) -> None:
        rows = self._gates * self.hidden_size
        shapes = (rows, input_size), (rows, self.hidden_size), (rows,), (rows,)
        for name, shape in zip(WEIGHT_NAMES, shapes):
            wanted = self.bias or name.startswith("weight")
            setattr(
                self, name + suffix, blank(*shape, device=device, dtype=dtype) if wanted else None
            )

    def reset_parameters(self) -> None:
        """Draw every parameter uniformly within ±1 / √hidden_size."""
        bound = 1 / math.sqrt(self.hidden_size)
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _check_input(self, input: Tensor, unbatched_ndim: int) -> None:
        if input.ndim - unbatched_ndim not in (0, 1) or input.shape[-1] != self.input_size:
            raise ShapeError(
                f"{type(self).__name__}: expected an input with {unbatched_ndim} or "
                f"{unbatched_ndim + 1} axes, the last of size {self.input_size}, "
                f"but got shape {input.shape}"
            )

    def _states(self, hx: GivenState, shape: Shape) -> list[Tensor]:
        """The given state as [h] or [h, c], each of `shape`; zeros if none is given."""
        names = self._state_names
        if hx is None:
            return [zeros(shape, dtype=self._own(Parameter)[0][1].dtype) for _ in names]
        states = list(hx) if isinstance(hx, Sequence) else [hx]
        shapes = [state.shape for state in states]
        if shapes != [shape] * len(names):
            raise ShapeError(
                f"{type(self).__name__}: expected the state {' and '.join(names)} of shape "
                f"{shape}, but got {' and '.join(map(str, shapes))}"
            )
        return states

    def extra_repr(self) -> str:
        usual = {"num_layers": 1, "bias": True, "nonlinearity": "tanh"}
        usual |= {"batch_first": False, "dropout": 0, "bidirectional": False}
        changed = [f"{n}={getattr(self, n)}" for n, v in usual.items() if getattr(self, n, v) != v]
        return ", ".join([str(self.input_size), str(self.hidden_size), *changed])


def check_nonlinearity(name: str) -> str:
    """Return the name of a simple RNN's activation. Raise unless it is "tanh" or "relu"."""
    if name not in ("tanh", "relu"):
        raise ValueError(f"nonlinearity must be 'tanh' or 'relu', but got {name!r}")
    return name


class _Cell(Recurrent):
    weight_ih: Parameter
    weight_hh: Parameter
    bias_ih: Parameter | None
    bias_hh: Parameter | None

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        """x is (batch, `input_size`) and h (batch, `hidden_size`). `bias` adds b_ih and b_hh."""
        super().__init__(input_size, hidden_size, bias)
        self._add_weights("", input_size, device=device, dtype=dtype)
        self.reset_parameters()

    def _project(self, input: Tensor, hx: GivenState) -> tuple[Tensor, Tensor, State]:
        """W_ih x + b_ih, W_hh h + b_hh, and the state."""
        self._check_input(input, 1)
        states = self._states(hx, (*input.shape[:-1], self.hidden_size))
        from_x = F.linear(input, self.weight_ih, self.bias_ih)
        return from_x, F.linear(states[0], self.weight_hh, self.bias_hh), tuple(states)


class RNNCell(_Cell):
    """Computes the next h from x and the previous h. The `nonlinearity` is "tanh" or "relu"."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, device, dtype)
        self.nonlinearity = check_nonlinearity(nonlinearity)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        from_x, from_h, state = self._project(input, hx)
        return rnn_cell(from_x, from_h, state, self.nonlinearity)[0]


class LSTMCell(_Cell):
    """Computes the next (h, c) from x and the previous (h, c). The gates' order is i, f, g, o."""

    _gates, _state_names = 4, ("h", "c")

    def forward(
        self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        from_x, from_h, state = self._project(input, hx)
        h, c = lstm_cell(from_x, from_h, state)
        return h, c


class GRUCell(_Cell):
    """Computes the next h from x and the previous h. The weights' rows are the gates r, z, n."""

    _gates = 3

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        from_x, from_h, state = self._project(input, hx)
        return gru_cell(from_x, from_h, state)[0]
