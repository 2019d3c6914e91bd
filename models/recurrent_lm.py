"""A stack of the layers in `recurrent.py`, and a language model that is built on it."""

from dataclasses import dataclass

from tinygrad_edu import Tensor, nn

from .decoding import Predictor, Rows
from .recurrent import CELLS, RecurrentLayer, State


class RecurrentStack(nn.Module):
    """Recurrent layers. Each reads the hidden states of the layer below it."""

    def __init__(self, cell: str, features: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        if cell not in CELLS:
            raise ValueError(f"the cell must be one of {list(CELLS)}, but got {cell!r}")
        if min(width, layers) < 1:
            raise ValueError(f"width and layers must be at least 1, but got {width} and {layers}")
        input_widths = [features] + [width] * (layers - 1)
        self.layers = nn.ModuleList(RecurrentLayer(cell, each, width) for each in input_widths)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, states: list[State] | None = None) -> tuple[Tensor, list[State]]:
        """Read x (batch, time, features). `states` has each layer's first state, or zeros are used.

        Return the top layer's h at each step (batch, time, width), and each layer's last state.
        """
        if x.ndim != 3:
            raise ValueError(f"expected (batch, time, features), not {x.shape}: add a batch axis")
        sequence = x.transpose(0, 1)  # the layers take and return (time, batch, features)
        last_states = []
        for number, layer in enumerate(self.layers):
            if number > 0:
                sequence = self.dropout(sequence)
            every_step = layer(sequence, None if states is None else states[number])
            last_states.append(tuple(steps[-1] for steps in every_step))
            sequence = every_step[0]  # the next layer reads only h, and not an LSTM's c
        return sequence.transpose(0, 1), last_states


def select_rows(states: list[State], rows: Rows) -> list[State]:
    """Keep only these rows of the batch, in each layer's state."""
    return [tuple(part[rows] for part in state) for state in states]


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
        self.recurrent = RecurrentStack(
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
        self.states: list[State] | None = None

    def feed(self, tokens: Tensor) -> Tensor:
        hidden, self.states = self.model.recurrent(self.model.embedding(tokens), self.states)
        return self.model.output(hidden[:, -1])

    def select(self, rows: Rows) -> None:
        if self.states is not None:
            self.states = select_rows(self.states, rows)
