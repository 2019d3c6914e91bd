"""A translator's cross-attention: the source tokens that each target token attends to."""

from collections.abc import Sequence
from typing import NamedTuple

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn

from ..tokens import END, RESERVED, START, padded
from .pairs import sentence
from .subwords import Subwords
from .translator import Translator


class Alignment(NamedTuple):
    """A translation, the tokens of both sides, and the decoder's attention to the source."""

    translation: str
    source: list[str]
    target: list[str]
    maps: dict[str, Tensor]  # by layer, each (heads, target tokens, source tokens)


@tg.no_grad()
def align(
    translator: Translator, text: str, beam: int = 4, length_penalty: float = 1.0
) -> Alignment:
    """Translate one sentence. Row i of an attention map is the step that chose target token i."""
    text, model = sentence(text, "the sentence"), translator.model
    if not text:
        raise ValueError("the sentence is blank, so there is no attention to show")
    (source,) = translator.source.encode([text])
    (target,) = translator._search([(1, text)], beam, length_penalty)

    # Beam search runs many hypotheses together. So we run the model once more on the best one, to
    # record only its attention.
    with nn.record_attention() as calls:
        model(padded([[*source, END]]), padded([[START, *target]]))
    self_attention = {
        module for name, module in model.named_modules() if name.endswith("self_attention")
    }
    cross_attention = [weights[0] for module, weights in calls if module not in self_attention]
    return Alignment(
        translator.target.decode(target),
        _tokens(translator.source, [*source, END]),
        _tokens(translator.target, [*target, END]),
        {f"layer {number}": weights for number, weights in enumerate(cross_attention)},
    )


def _tokens(subwords: Subwords, ids: Sequence[int]) -> list[str]:
    # A token that is only a space decodes to nothing.
    return [RESERVED[i] if i < len(RESERVED) else subwords.decode([i]) or " " for i in ids]
