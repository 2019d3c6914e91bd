"""Predictors whose step is compiled. The loop in `decoding.py` uses them like any other.

`tg.compile` traces again for each new shape and each new Python number. So every value that
changes from token to token is passed as a tensor, and each tensor keeps its shape.
"""

from collections.abc import Hashable, Sequence

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn

from .decoding import Predictor, Rows
from .gpt import GPT
from .recurrent import State
from .recurrent_lm import RecurrentLM, select_rows


def compiled_predictor(model: GPT | RecurrentLM) -> Predictor:
    """Like `model.predictor()`. It takes a second or more to start, and less time for a token."""
    return _GPTPredictor(model) if isinstance(model, GPT) else _RecurrentPredictor(model)


class _FixedCache(nn.KVCache):
    """The cache of one compiled step. It writes into buffers whose shapes never change."""

    def __init__(self, positions: Tensor, buffers: Sequence[Sequence[Tensor]]) -> None:
        """`buffers` has each layer's keys and values, as (batch, heads, context, head width)."""
        super().__init__()
        self.positions, self.remaining = positions, list(buffers)

    def append(self, owner: Hashable, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Store the next layer's keys and values at `positions`, and return its whole buffers."""
        all_keys, all_values = self.remaining.pop(0)
        all_keys[:, :, self.positions], all_values[:, :, self.positions] = keys, values
        return all_keys, all_values


def _gpt_step(model: GPT, tokens: Tensor, positions: Tensor, buffers: list[State]) -> Tensor:
    if buffers:
        # The empty part of the buffers lies in the future, so the causal mask hides it too.
        mask = tg.arange(model.config.context) > positions[:, None]
        features = model.features_at(tokens, positions, mask, _FixedCache(positions, buffers))
    else:
        features = model.features(tokens)
    return model.scores(features[:, -1])


class _GPTPredictor:
    def __init__(self, model: GPT) -> None:
        self.model, self.step = model, tg.compile(_gpt_step)
        self.buffers: list[State] = []  # each layer's keys and values
        self.window = tg.zeros(0, dtype=tg.int64)  # (rows, time): the tokens that the model sees

    @tg.no_grad()
    def feed(self, tokens: Tensor) -> Tensor:
        self.window = tg.cat([self.window, tokens], 1)
        config, (rows, stop) = self.model.config, self.window.shape
        if stop > config.context:  # every token moves to a new position, so a cache cannot help
            self.window, self.buffers = self.window[:, -config.context :].clone(), []
            return self.step(self.model, self.window, tg.arange(config.context), [])
        start = stop - tokens.shape[1]
        if start == 0:
            shape = rows, config.heads, config.context, config.width // config.heads
            zeros = self.model.embedding.weight.new_zeros
            self.buffers = [(zeros(shape), zeros(shape)) for _ in range(config.layers)]
        step = self.step if tokens.shape[1] == 1 else _gpt_step  # a prompt is not worth a trace
        return step(self.model, tokens, tg.arange(start, stop), self.buffers)

    def select(self, rows: Rows) -> None:
        self.window, self.buffers = self.window[rows], select_rows(self.buffers, rows)


def _recurrent_step(
    model: RecurrentLM, tokens: Tensor, states: list[State] | None
) -> tuple[Tensor, list[State]]:
    hidden, last_states = model.recurrent(model.embedding(tokens), states)
    return model.output(hidden[:, -1]), last_states


class _RecurrentPredictor:
    def __init__(self, model: RecurrentLM) -> None:
        self.model, self.step = model, tg.compile(_recurrent_step)
        self.states: list[State] | None = None

    @tg.no_grad()
    def feed(self, tokens: Tensor) -> Tensor:
        step = self.step if self.states else _recurrent_step  # a prompt is not worth a trace
        logits, self.states = step(self.model, tokens, self.states)
        return logits

    def select(self, rows: Rows) -> None:
        self.states = self.states and select_rows(self.states, rows)
