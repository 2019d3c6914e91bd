"""Recurrent networks: the RNN, LSTM and GRU cells, their loops over time, and a language model.

A cell computes the next hidden state h (batch, width). Every cell starts from the same two linear
maps, from_x = W_ih x + b_ih and from_h = W_hh h + b_hh, with one block of `width` for each gate.
"""

import math
from dataclasses import dataclass

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

from .decoding import Predictor, Rows

Bias = Tensor | None
State = tuple[Tensor, ...]  # (h,), or (h, c) for an LSTM. Each is (layers, batch, width).


def rnn_cell(from_x: Tensor, from_h: Tensor, nonlinearity: str) -> Tensor:
    """The simple RNN (Elman, 1990)."""
    return (from_x + from_h).tanh() if nonlinearity == "tanh" else (from_x + from_h).relu()


def lstm_cell(from_x: Tensor, from_h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    """Long short-term memory (Hochreiter and Schmidhuber, 1997). c is the cell state."""
    i, f, g, o = (from_x + from_h).chunk(4, -1)  # input gate, forget gate, candidate, output gate
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    h = o.sigmoid() * c.tanh()
    return h, c


def gru_cell(from_x: Tensor, from_h: Tensor, h: Tensor) -> Tensor:
    """The gated recurrent unit (Cho et al., 2014)."""
    x_r, x_z, x_n = from_x.chunk(3, -1)
    h_r, h_z, h_n = from_h.chunk(3, -1)
    r = (x_r + h_r).sigmoid()  # reset gate
    z = (x_z + h_z).sigmoid()  # update gate
    n = (x_n + r * h_n).tanh()  # candidate
    return (1 - z) * n + z * h


# The loops over time. Each takes x (time, batch, features), the weights and the first state.
# It returns the state after every step, (time, batch, width). `@tg.fused` names an op that
# computes the same values in less time.


@tg.fused(nn.FastRNN)
def rnn(
    x: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Bias, b_hh: Bias, h: Tensor, *, nonlinearity: str
) -> Tensor:
    """Apply `rnn_cell` at every step, always with the same weights."""
    hs = []
    for from_x in F.linear(x, w_ih, b_ih).unbind():  # from_x needs no h, so do all steps at once
        h = rnn_cell(from_x, F.linear(h, w_hh, b_hh), nonlinearity)
        hs.append(h)
    return tg.stack(hs)


@tg.fused(nn.FastLSTM)
def lstm(
    x: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Bias, b_hh: Bias, h: Tensor, c: Tensor
) -> tuple[Tensor, Tensor]:
    """Apply `lstm_cell` at every step."""
    hs, cs = [], []
    for from_x in F.linear(x, w_ih, b_ih).unbind():
        h, c = lstm_cell(from_x, F.linear(h, w_hh, b_hh), c)
        hs.append(h)
        cs.append(c)
    return tg.stack(hs), tg.stack(cs)


@tg.fused(nn.FastGRU)
def gru(x: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Bias, b_hh: Bias, h: Tensor) -> Tensor:
    """Apply `gru_cell` at every step."""
    hs = []
    for from_x in F.linear(x, w_ih, b_ih).unbind():
        h = gru_cell(from_x, F.linear(h, w_hh, b_hh), h)
        hs.append(h)
    return tg.stack(hs)


CELLS = {"rnn": 1, "lstm": 4, "gru": 3}  # how many blocks of `width` rows each cell's weights have
WEIGHT_NAMES = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def add_weights(module: nn.Module, suffix: str, cell: str, features: int, width: int) -> None:
    """Give the module one layer's parameters, under names such as `weight_ih_l0`."""
    rows, bound = CELLS[cell] * width, 1 / math.sqrt(width)
    for name, shape in zip(WEIGHT_NAMES, [(rows, features), (rows, width), (rows,), (rows,)]):
        values = nn.init.uniform_(tg.zeros(shape), -bound, bound)
        setattr(module, name + suffix, nn.Parameter(values))


def get_weights(module: nn.Module, suffix: str) -> tuple[Tensor, Tensor, Bias, Bias]:
    """One layer's w_ih, w_hh, b_ih and b_hh."""
    w_ih, w_hh, b_ih, b_hh = (getattr(module, name + suffix) for name in WEIGHT_NAMES)
    return w_ih, w_hh, b_ih, b_hh


class RecurrentLayers(nn.Module):
    """A stack of recurrent layers. Each reads the hidden states of the layer below it."""

    def __init__(self, cell: str, features: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        if cell not in CELLS:
            raise ValueError(f"the cell must be one of {list(CELLS)}, but got {cell!r}")
        if min(width, layers) < 1:
            raise ValueError(f"width and layers must be at least 1, but got {width} and {layers}")
        self.cell, self.width, self.layers, self.dropout = cell, width, layers, nn.Dropout(dropout)
        for layer in range(layers):
            add_weights(self, f"_l{layer}", cell, width if layer else features, width)

    def forward(self, x: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """x (batch, time, features) to the top layer's h at each step, and the last state."""
        if x.ndim != 3:
            raise ValueError(f"expected (batch, time, features), not {x.shape}: add a batch axis")
        if state is None:
            zeros = x.new_zeros(self.layers, len(x), self.width)
            state = (zeros, zeros) if self.cell == "lstm" else (zeros,)
        x, last_h, last_c = x.transpose(0, 1), [], []  # (time, batch, features)
        for layer in range(self.layers):
            x = self.dropout(x) if layer else x
            weights, h = get_weights(self, f"_l{layer}"), state[0][layer]
            if self.cell == "lstm":
                x, cs = lstm(x, *weights, h, state[1][layer])
                last_c.append(cs[-1])
            elif self.cell == "gru":
                x = gru(x, *weights, h)
            else:
                x = rnn(x, *weights, h, nonlinearity="tanh")
            last_h.append(x[-1])
        return x.transpose(0, 1), tuple(tg.stack(last) for last in (last_h, last_c) if last)

    def extra_repr(self) -> str:
        return f"{self.cell!r}, width={self.width}, layers={self.layers}"


@dataclass(frozen=True)
class RecurrentConfig:
    """The sizes of a `RecurrentLM`. `cell` is "rnn", "lstm" or "gru"."""

    vocabulary_size: int
    cell: str = "lstm"
    embedding: int = 64
    width: int = 256
    layers: int = 1
    dropout: float = 0.0


class RecurrentLM(nn.Module):
    """A language model that knows the past only through its state, so each token costs the same."""

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.vocabulary_size, config.embedding)
        self.recurrent = RecurrentLayers(
            config.cell, config.embedding, config.width, config.layers, config.dropout
        )
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(config.width, config.vocabulary_size)

    def forward(self, tokens: Tensor) -> Tensor:
        """Tokens (batch, time) to the logits of each next token (batch, time, vocabulary)."""
        hidden, _ = self.recurrent(self.embedding(tokens))  # (batch, time, width)
        return self.output(self.dropout(hidden))

    def predictor(self) -> Predictor:
        """What `sample` and `beam_search` need to generate a token at a time."""
        return _Predictor(self)


class _Predictor:
    """Carries the state from one generated token to the next."""

    def __init__(self, model: RecurrentLM) -> None:
        self.model = model
        self.state: State | None = None

    def feed(self, tokens: Tensor) -> Tensor:
        hidden, self.state = self.model.recurrent(self.model.embedding(tokens), self.state)
        return self.model.output(hidden[:, -1])

    def select(self, rows: Rows) -> None:
        if self.state is not None:
            self.state = tuple(part[:, rows] for part in self.state)
