"""Pages that follow a translation or a generated text, token by token.

The tokens are chosen first. The model then reads them all in one recorded forward pass. No position
sees a later one, so position i of that pass holds the numbers of the step that chose token i.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.mode import no_grad
from ..engine.tensor import Tensor
from ..nn import Module, record_attention
from ..ops.creation import tensor
from .cell_states import CELL, HIDDEN, States, cell_states
from .markup import (
    Html,
    document,
    figure,
    heat_table,
    likeliest,
    paragraph,
    section,
    side_by_side,
    step_links,
    token_row,
)
from .notation import token_label
from .recording import Recording

TextOf = Callable[[int], str]  # from a token's id to its text

MAX_STEPS = 20  # of a generated text
MAX_SENTENCE = 100  # tokens of a source or a translation; the page grows with the square of this
MAX_KEYS = 24  # a step of a generated text shows this many of the latest tokens
MAX_UNITS = 12  # of a recurrent layer


class Pass(NamedTuple):
    """What one forward pass computed. The keys are the modules' paths."""

    probabilities: Array  # (time, vocabulary)
    attention: dict[str, Array]  # each is (heads, queries, keys)
    states: dict[str, States]


@no_grad()
def _run(model: Module, *inputs: Sequence[int], with_states: bool) -> Pass:
    paths: dict[Module | None, str] = {module: path for path, module in model.named_modules()}
    batches = [tensor([list(ids)]) for ids in inputs]
    with record_attention() as maps:
        # A recording keeps every value, which a large Transformer has no memory for.
        recording = Recording(model, batches) if with_states else None
        logits = recording.result if recording else model(*batches)
    assert isinstance(logits, Tensor)
    states = cell_states(recording) if recording else {}
    return Pass(
        logits[0].softmax(-1).numpy(),
        {paths[module]: weights[0].numpy() for module, weights in maps},
        {paths[module]: layer for module, layer in states.items()},
    )


def translation_page(
    model: Module,
    sentence: str,
    source: list[int],
    target: list[int],
    source_text: TextOf,
    target_text: TextOf,
) -> str:
    """Return the page of one translation. `target` includes the start and end tokens."""
    if (longest := max(len(source), len(target))) > MAX_SENTENCE:
        raise ValueError(
            f"a page shows at most {MAX_SENTENCE} tokens in each language, but this needs "
            f"{longest}: explain a shorter sentence"
        )
    found = _run(model, source, target[:-1], with_states=True)
    sources, targets = [*map(source_text, source)], [*map(target_text, target)]
    keys, queries = _labels(sources), _labels(targets[:-1])
    encoder = [x for path, x in found.attention.items() if path.startswith("encoder")]
    decoder = {path: x for path, x in found.attention.items() if not path.startswith("encoder")}
    own = [x for path, x in decoder.items() if path.endswith("self_attention")]
    cross = [x for path, x in decoder.items() if not path.endswith("self_attention")]
    states = [x for path, x in found.states.items() if path.startswith("decoder")]
    future = ~np.tri(len(queries), dtype=bool)

    parts = [
        section(
            "The tokens",
            paragraph(_TOKENS),
            figure("The source, which the encoder reads", token_row(sources, source)),
            figure("The translation, which the decoder writes", token_row(targets, target)),
        ),
        section("The encoder's self-attention", paragraph(_ENCODER), *_head_maps(encoder, keys))
        if encoder
        else section("The encoder", paragraph(_RECURRENT_ENCODER)),
        section(
            "The decoder, one token at a time",
            paragraph(_DECODER),
            *(_causal_mask(queries) if own else [paragraph(_CELLS)]),
            figure("Go to the step that chooses", step_links(targets[1:])),
        ),
    ]
    for i, chosen in enumerate(target[1:]):
        panels = [_state_table(layer, i, number) for number, layer in enumerate(states)]
        if own:
            table = _head_rows([x[:, i] for x in own], queries, future[i])
            panels.append(figure("Self-attention (%), where × is the causal mask", table))
        table = _head_rows([x[:, i] for x in cross], keys)
        panels.append(figure("Cross-attention to the source (%)", table))
        given = figure("The decoder's input", token_row(targets[: i + 1], mark_last=True))
        parts.append(_step(i, given, panels, found.probabilities[i], chosen, target_text))
    return document(f"What happens to “{sentence}”?", parts)


def generation_page(
    model: Module, prompt: list[int], generated: list[int], text_of: TextOf, context: int | None
) -> str:
    """Return the page of a generated text. `context` is None for a recurrent model."""
    ids = [*prompt, *generated[:MAX_STEPS]]
    tokens = [*map(text_of, ids)]
    fits = min(max(len(ids) - 1, len(prompt)), context or len(ids))
    first = _run(model, ids[:fits], with_states=context is None)
    parts = [
        section(
            "The tokens",
            paragraph(_TOKENS),
            figure("The prompt", token_row(tokens[: len(prompt)], prompt)),
            paragraph(_SAMPLING),
            figure("Go to the step that chooses", step_links(tokens[len(prompt) :])),
        )
    ]
    if context is None:
        parts.append(_hidden_states([*first.states.values()], tokens[:fits]))
    else:
        mask = _causal_mask(_labels(tokens[: min(fits, 8)]))
        parts.append(section("Self-attention", paragraph(_SELF_ATTENTION), *mask))
    for i, end in enumerate(range(len(prompt), len(ids))):
        # Once the text is longer than the context, each step reads a window of its own.
        start = max(end - fits, 0)
        found = _run(model, ids[start:end], with_states=False) if start else first
        seen, now = tokens[start:end], end - start - 1
        panels = [_state_table(x, now, number) for number, x in enumerate(found.states.values())]
        if found.attention:
            rows = [x[:, now, : now + 1] for x in found.attention.values()]
            panels.append(figure("Self-attention (%)", _latest_keys(rows, _labels(seen))))
        caption = "The input" + f", last {MAX_KEYS} of {len(seen):,}" * (len(seen) > MAX_KEYS)
        given = figure(caption, token_row(seen[-MAX_KEYS:], mark_last=True))
        parts.append(_step(i, given, panels, found.probabilities[now], ids[end], text_of))
    return document("How the model continues a text", parts)


def _labels(tokens: Sequence[str]) -> list[str]:
    return [*map(token_label, tokens)]


def _step(
    number: int, given: Html, panels: list[Html], probabilities: Array, chosen: int, text_of: TextOf
) -> Html:
    choice = figure("The likeliest next tokens", likeliest(probabilities, chosen, text_of))
    title = f"Step {number} chooses “{token_label(text_of(chosen))}”"
    return section(title, given, side_by_side([*panels, choice]), address=f"step-{number}")


def _head_maps(layers: list[Array], tokens: list[str]) -> list[Html]:
    """Return a row of whole attention maps for each layer."""
    return [
        side_by_side(
            figure(f"layer {layer}, head {head}", heat_table(weights, tokens, tokens))
            for head, weights in enumerate(heads)
        )
        for layer, heads in enumerate(layers)
    ]


def _head_rows(layers: list[Array], keys: list[str], hidden: Array | None = None) -> Html:
    """Return one query's weights, with a row for each head. Each layer is (heads, keys)."""
    rows = [f"layer {i}, head {j}" for i, heads in enumerate(layers) for j in range(len(heads))]
    return heat_table(np.concatenate(layers), rows, keys, hidden=hidden)


def _latest_keys(layers: list[Array], keys: list[str]) -> Html:
    """Like `_head_rows`, but one column holds the sum for all but the latest keys."""
    if len(keys) <= MAX_KEYS:
        return _head_rows(layers, keys)
    summed = [np.column_stack([x[:, :-MAX_KEYS].sum(1), x[:, -MAX_KEYS:]]) for x in layers]
    return _head_rows(summed, ["all earlier", *keys[-MAX_KEYS:]])


def _causal_mask(tokens: list[str]) -> list[Html]:
    allowed = np.tri(len(tokens))
    table = heat_table(allowed, tokens, tokens, written=lambda _: "✓", hidden=allowed == 0)
    return [paragraph(_MASK), figure("The causal mask", table)]


def _unit_table(values: Array, rows: list[str]) -> Html:
    units = [*map(str, range(min(values.shape[1], MAX_UNITS)))]
    return heat_table(values[:, :MAX_UNITS], rows, units, written=lambda x: f"{x:z.2f}")


def _units(layer: States) -> str:
    width = layer[HIDDEN].shape[1]
    return f"the first {MAX_UNITS} of {width} units" if width > MAX_UNITS else f"{width} units"


def _state_table(layer: States, time: int, number: int) -> Html:
    titles = sorted(layer, key=lambda title: (title == HIDDEN, title == CELL))  # the gates first
    values = np.stack([layer[title][time] for title in titles])
    return figure(f"Layer {number}, {_units(layer)}", _unit_table(values, titles))


def _hidden_states(layers: list[States], tokens: list[str]) -> Html:
    shown = MAX_KEYS + MAX_STEPS
    tables = [
        figure(
            f"Layer {number}: h after each token, {_units(layer)}",
            _unit_table(layer[HIDDEN][-shown:], _labels(tokens[-shown:])),
        )
        for number, layer in enumerate(layers)
    ]
    return section("The hidden state", paragraph(_CELLS), side_by_side(tables))


_TOKENS = (
    "The text is cut into tokens, and the model sees only their ids, which stand below them. "
    "It looks up a vector for each id, the token's embedding. ␣ is a space."
)
_ENCODER = (
    "Each source token collects information from all the source tokens. A row shows how one token "
    "(the query) divides its attention among the columns (the keys), in percent, so it adds up to "
    "about 100. Each head has its own weights, and can look for something else."
)
_RECURRENT_ENCODER = (
    "This encoder is an LSTM, which has no self-attention. It reads the source in both directions, "
    "and keeps one vector for each token."
)
_DECODER = (
    "At each step the decoder reads the tokens that it has written so far. Cross-attention shows "
    "which source tokens the newest of them looks at. The decoder then gives each token of the "
    "vocabulary a probability. Beam search wants the best whole sentence, so it does not always "
    "choose the likeliest token."
)
_SAMPLING = (
    "At each step the model gives every token a probability, and one token is drawn. This page "
    f"follows at most {MAX_STEPS} steps. It shows the model's own probabilities, before the "
    "temperature, top-k and top-p change them."
)
_SELF_ATTENTION = (
    "At each step the newest token looks at itself and at the tokens before it. A row shows how "
    "one head divides its attention, in percent."
)
_MASK = (
    "The causal mask stops a token (a row) from looking at later tokens (the columns with ×). "
    "Their scores become -∞, so softmax gives them a weight of 0."
)
_CELLS = (
    "A recurrent layer reads one token at a time, and remembers the past only in its state. So it "
    "needs no causal mask. A gate lies between 0 (closed) and 1 (open). An LSTM computes "
    "c = f·c + i·g and h = o·tanh(c), and a GRU computes h = (1 - z)·n + z·h. A simple RNN has no "
    "gates. Blue is positive, and orange is negative."
)
