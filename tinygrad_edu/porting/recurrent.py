"""PyTorch's `nn.RNN`, `nn.LSTM` and `nn.GRU`, which run whole sequences.

The loop over time is in `models/recurrent.py`. These classes add PyTorch's layouts and options.
"""

import warnings
from typing import Any

from numpy.typing import DTypeLike

from ..engine.errors import ShapeError
from ..engine.tensor import Tensor, as_tensor
from ..models.recurrent import Bias, gru, lstm, rnn
from ..nn import functional as F
from ..nn.utils.rnn import NoPadding, PackedSequence, Padding, pad_packed_sequence
from ..ops import cat, stack
from ..ops.fused.dropout import check_probability
from .cells import WEIGHT_NAMES, Recurrent, check_nonlinearity

Weights = tuple[Tensor, Tensor, Bias, Bias]


class _Layers(Recurrent):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        """
        Args:
            input_size, hidden_size: the widths of x and of h.
            num_layers: how many are stacked. Each reads the h of the one below.
            bias: whether to add the learned `bias_ih` and `bias_hh`.
            batch_first: input and output are (batch, time, width). The state's layout stays.
            dropout: the probability of a zero in each layer's output but the last, in training.
            bidirectional: also read backwards, with other weights. The output is twice as wide.
        """
        super().__init__(input_size, hidden_size, bias)
        if num_layers < 1:
            raise ValueError(f"num_layers must be at least 1, but got {num_layers}")
        dropout = check_probability(dropout)
        if dropout and num_layers == 1:
            warnings.warn("dropout acts between layers, so one layer gets none", stacklevel=2)
        self.num_layers, self.batch_first = num_layers, batch_first
        self.dropout, self.bidirectional = float(dropout), bidirectional
        self._directions = ("", "_reverse") if bidirectional else ("",)
        for layer in range(num_layers):
            width = hidden_size * len(self._directions) if layer else input_size
            for direction in self._directions:
                self._add_weights(f"_l{layer}{direction}", width, device=device, dtype=dtype)
        self.reset_parameters()

    @property
    def _flat_weights_names(self) -> list[str]:  # private in PyTorch too, but textbooks use it
        return list(self._parameters)

    def flatten_parameters(self) -> None:
        """Do nothing. In PyTorch, this arranges the weights in memory for a GPU."""

    def forward(self, input: Any, hx: Any = None, *, lengths: Any = None) -> tuple[Any, Any]:
        """Return the top layer's h at every step, and each layer's final state.

        Args:
            input: (time, batch, input_size), or with `batch_first` (batch, time, input_size),
                or (time, input_size) alone, or a `PackedSequence`. The output is laid out likewise.
            hx: the initial h, or an LSTM's (h, c), each (layers · directions, batch, hidden_size)
                as the final state is. Zeros by default.
            lengths: how many steps of each row are real. The rest are padding: they change
                nothing, and their outputs are zeros.
        """
        if isinstance(input, PackedSequence):
            if lengths is not None:
                raise ValueError("a PackedSequence has its own lengths, so leave out lengths=")
            padded, lengths = pad_packed_sequence(input, self.batch_first)
            output, state = _Layers.forward(self, padded, hx, lengths=lengths)
            return input._filled_from(output, self.batch_first), state
        self._check_input(input, 2)
        batched, x = input.ndim == 3, as_tensor(input)
        x = x.unsqueeze(1) if not batched else x.transpose(0, 1) if self.batch_first else x
        time, batch, _ = x.shape
        if time == 0:
            raise ShapeError(f"{type(self).__name__}: an input of shape {input.shape} has no steps")
        count = self.num_layers * len(self._directions)
        if batched:
            states = self._states(hx, (count, batch, self.hidden_size))
        else:
            states = [state[:, None] for state in self._states(hx, (count, self.hidden_size))]
        padding = NoPadding() if lengths is None else Padding(lengths, time, batch)

        x, states = self._through_layers(x, states, padding)

        if not batched:
            x, states = x[:, 0], [state[:, 0] for state in states]
        elif self.batch_first:
            x = x.transpose(0, 1)
        return x, tuple(states) if len(states) > 1 else states[0]

    def _loop(self, x: Tensor, weights: Weights, first: list[Tensor]) -> tuple[Tensor, ...]:
        """Run one layer in one direction. Return h at every step, and for an LSTM also c."""
        raise NotImplementedError

    def _weights(self, suffix: str) -> Weights:
        w_ih, w_hh, b_ih, b_hh = (getattr(self, name + suffix) for name in WEIGHT_NAMES)
        return w_ih, w_hh, b_ih, b_hh

    def _through_layers(
        self, x: Tensor, states: list[Tensor], padding: NoPadding
    ) -> tuple[Tensor, list[Tensor]]:
        x = padding.cleared(x)  # a NaN there would reach the weights' gradients
        finals: list[list[Tensor]] = []
        for layer in range(self.num_layers):
            if layer:
                x = F.dropout(x, self.dropout, self.training)
            outputs = []
            for reverse in self._directions:
                weights = self._weights(f"_l{layer}{reverse}")
                initial = [state[len(finals)] for state in states]
                inputs = padding.reversed(x) if reverse else x
                steps = self._loop(inputs, weights, initial)
                outputs.append(padding.reversed(steps[0]) if reverse else steps[0])
                finals.append([padding.last(state) for state in steps])
            x = cat(outputs, -1) if self.bidirectional else outputs[0]
        return padding.cleared(x), [stack(state) for state in zip(*finals)]


class RNN(_Layers):
    """hₜ = tanh(W_ih xₜ + b_ih + W_hh hₜ₋₁ + b_hh), or the same with `nonlinearity="relu"`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        shared = input_size, hidden_size, num_layers, bias, batch_first, dropout, bidirectional
        super().__init__(*shared, device=device, dtype=dtype)
        self.nonlinearity = check_nonlinearity(nonlinearity)

    def _loop(self, x: Tensor, weights: Weights, first: list[Tensor]) -> tuple[Tensor, ...]:
        return (rnn(x, *weights, first[0], nonlinearity=self.nonlinearity),)


class LSTM(_Layers):
    """Long short-term memory: `LSTMCell` at every step. Its state is a pair (h, c)."""

    _gates, _state_names = 4, ("h", "c")

    def _loop(self, x: Tensor, weights: Weights, first: list[Tensor]) -> tuple[Tensor, ...]:
        return lstm(x, *weights, first[0], first[1])


class GRU(_Layers):
    """The gated recurrent unit: `GRUCell` at every step."""

    _gates = 3

    def _loop(self, x: Tensor, weights: Weights, first: list[Tensor]) -> tuple[Tensor, ...]:
        return (gru(x, *weights, first[0]),)
