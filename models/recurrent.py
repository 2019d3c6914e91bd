"""Recurrent networks: the RNN, LSTM and GRU cells, the loop over time, and a layer that runs it.

At each step a cell computes the next hidden state h (batch, width) from the input x and the last h.
It starts from two linear maps, "input to hidden" and "hidden to hidden":
from_x = W_ih x + b_ih and from_h = W_hh h + b_hh. `F.linear(x, W, b)` does that for each row of x.
A gate is a sigmoid, between 0 and 1, that says how much of another value passes. Each gate has its
own block of `width` features in from_x and from_h. `recurrent_lm.py` stacks layers into a model.
"""

import math
from collections.abc import Callable
from functools import partial

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

State = tuple[Tensor, ...]  # what a cell remembers: (h,), or (h, c) for an LSTM
Cell = Callable[[Tensor, Tensor, State], State]
Bias = Tensor | None


def rnn_cell(from_x: Tensor, from_h: Tensor, state: State, nonlinearity: str = "tanh") -> State:
    """The simple RNN (Elman, 1990)."""
    h = (from_x + from_h).tanh() if nonlinearity == "tanh" else (from_x + from_h).relu()
    return (h,)


def lstm_cell(from_x: Tensor, from_h: Tensor, state: State) -> State:
    """The LSTM (Hochreiter and Schmidhuber, 1997), with the forget gate of Gers et al. (2000)."""
    h, c = state  # c, the cell state, is the long-term memory
    i, f, g, o = (from_x + from_h).chunk(4, -1)  # cut the features into 4 equal blocks
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()  # forget gate · c + input gate · candidate
    h = o.sigmoid() * c.tanh()  # o is the output gate
    return h, c


def gru_cell(from_x: Tensor, from_h: Tensor, state: State) -> State:
    """The gated recurrent unit. Cho et al. (2014) use W_hh (r h); PyTorch uses r (W_hh h)."""
    (h,) = state
    x_r, x_z, x_n = from_x.chunk(3, -1)
    h_r, h_z, h_n = from_h.chunk(3, -1)
    r = (x_r + h_r).sigmoid()  # reset gate
    z = (x_z + h_z).sigmoid()  # update gate
    n = (x_n + r * h_n).tanh()  # candidate
    return ((1 - z) * n + z * h,)


def unroll(
    cell: Cell, x: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Bias, b_hh: Bias, state: State
) -> State:
    """The loop over time. Return every step's h, and an LSTM's c, as (time, batch, width)."""
    from_x = F.linear(x, w_ih, b_ih)  # for all steps at once: x is (time, batch, features)
    states = []
    for from_x_now in from_x.unbind():  # from_x[0], from_x[1], and so on
        h = state[0]
        state = cell(from_x_now, F.linear(h, w_hh, b_hh), state)  # the same weights at every step
        states.append(state)
    return tuple(tg.stack(steps) for steps in zip(*states))  # all the h together, then all the c


# `@tg.fused` names an op that computes the same values as the function, in less time.


@tg.fused(nn.FastRNN)
def rnn(
    x: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Bias, b_hh: Bias, h: Tensor, *, nonlinearity: str
) -> Tensor:
    """Unroll `rnn_cell`, and return every h."""
    return unroll(partial(rnn_cell, nonlinearity=nonlinearity), x, w_ih, w_hh, b_ih, b_hh, (h,))[0]


@tg.fused(nn.FastLSTM)
def lstm(
    x: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Bias, b_hh: Bias, h: Tensor, c: Tensor
) -> State:
    """Unroll `lstm_cell`, and return every h and every c."""
    return unroll(lstm_cell, x, w_ih, w_hh, b_ih, b_hh, (h, c))


@tg.fused(nn.FastGRU)
def gru(x: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Bias, b_hh: Bias, h: Tensor) -> Tensor:
    """Unroll `gru_cell`, and return every h."""
    return unroll(gru_cell, x, w_ih, w_hh, b_ih, b_hh, (h,))[0]


CELLS = {"rnn": 1, "lstm": 4, "gru": 3}  # how many blocks of `width` features each cell needs


class RecurrentLayer(nn.Module):
    """One cell's weights. Calling the layer unrolls the cell over x (time, batch, features)."""

    def __init__(self, cell: str, features: int, width: int) -> None:
        super().__init__()
        self.cell, self.width = cell, width
        rows, bound = CELLS[cell] * width, 1 / math.sqrt(width)
        # A `Parameter` is a tensor that training updates. `uniform_` fills it with random numbers.
        self.weight_ih = nn.Parameter(tg.zeros(rows, features).uniform_(-bound, bound))
        self.weight_hh = nn.Parameter(tg.zeros(rows, width).uniform_(-bound, bound))
        self.bias_ih = nn.Parameter(tg.zeros(rows).uniform_(-bound, bound))
        self.bias_hh = nn.Parameter(tg.zeros(rows).uniform_(-bound, bound))

    def forward(self, x: Tensor, state: State | None = None) -> State:
        """Return the state after every step, as `unroll` does. By default it starts from zeros."""
        if state is None:
            zeros = tg.zeros(x.shape[1], self.width, dtype=x.dtype)
            state = (zeros, zeros) if self.cell == "lstm" else (zeros,)
        weights = self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh
        if self.cell == "lstm":
            return lstm(x, *weights, *state)
        if self.cell == "gru":
            return (gru(x, *weights, *state),)
        return (rnn(x, *weights, *state, nonlinearity="tanh"),)

    def extra_repr(self) -> str:
        return f"{self.cell!r}, width={self.width}"
