"""A recurrent language model: embed each token, carry a state along, score the next token."""

from dataclasses import dataclass
from typing import Any

from tinygrad_edu import Tensor, nn

from .decoding import Predictor, Rows

CELLS = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}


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
    """All that it knows of the past is its state, so each new token costs the same."""

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__()
        if config.cell not in CELLS:
            raise ValueError(f"the cell must be one of {list(CELLS)}, but got {config.cell!r}")
        self.config = config
        self.embedding = nn.Embedding(config.vocabulary_size, config.embedding)
        self.recurrent = CELLS[config.cell](
            config.embedding,
            config.width,
            config.layers,
            batch_first=True,
            dropout=config.dropout if config.layers > 1 else 0.0,  # acts between layers
        )
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(config.width, config.vocabulary_size)

    def forward(self, tokens: Tensor) -> Tensor:
        """Tokens (batch, time) to scores for the token after each (batch, time, vocabulary)."""
        hidden, _ = self.recurrent(self.embedding(tokens))  # (batch, time, width)
        return self.output(self.dropout(hidden))

    def predictor(self) -> Predictor:
        """A fresh start for `sample` or `beam_search`."""
        return _Predictor(self)


class _Predictor:
    def __init__(self, model: RecurrentLM) -> None:
        self.model = model
        self.state: Any = None  # (layers, rows, width); an LSTM has two of them

    def feed(self, tokens: Tensor) -> Tensor:
        hidden, self.state = self.model.recurrent(self.model.embedding(tokens), self.state)
        return self.model.output(hidden[:, -1])

    def select(self, rows: Rows) -> None:
        if isinstance(self.state, tuple):
            self.state = tuple(part[:, rows] for part in self.state)
        else:
            self.state = self.state[:, rows]
