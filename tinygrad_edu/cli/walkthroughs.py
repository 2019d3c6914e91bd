"""The flag `--explain` of `translate` and `generate`, which writes a walkthrough page."""

from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import Any

from ..models.decoding import sample
from ..models.tasks.language_model import LanguageModel
from ..models.tasks.pairs import sentence
from ..models.tasks.seq2seq import token_limit
from ..models.tasks.subwords import Subwords
from ..models.tasks.text import Characters
from ..models.tasks.translator import Translator
from ..models.tokens import END, RESERVED, START
from ..study.walkthrough import MAX_STEPS, generation_page, translation_page


def explain_translation(
    translator: Translator, text: str, path: str, beam: int, length_penalty: float
) -> str:
    """Translate one sentence, write its page, and return the translation."""
    if not (text := sentence(text, "the sentence")):
        raise ValueError("the sentence is blank, so there is nothing to explain")
    (source,) = translator.source.encode([text])
    (target,) = translator._search([(1, text)], beam, length_penalty)
    is_cut_short = len(target) == token_limit(source, translator.extra_tokens)
    written = [START, *target] if is_cut_short else [START, *target, END]
    texts = _text_of(translator.source), _text_of(translator.target)
    page = translation_page(translator.model, text, [*source, END], written, *texts)
    Path(path).write_text(page, "utf-8")
    return translator.target.decode(target)


def _text_of(subwords: Subwords) -> Callable[[int], str]:
    # A token that is only a space decodes to nothing.
    return lambda i: RESERVED[i] if i < len(RESERVED) else subwords.decode([i]) or " "


def explain_generation(
    learner: LanguageModel, prompt: str, path: str, chat: bool, tokens: int, **sampling: Any
) -> None:
    """Draw the first tokens as `LanguageModel.generate` does, and write their page."""
    tokenizer, context = learner.tokenizer, getattr(learner.model.config, "context", None)
    prompt, count = learner._chat_prompt(prompt) if chat else prompt, min(tokens, MAX_STEPS)
    if isinstance(tokenizer, Characters):
        ids = tokenizer.encode(prompt, "the prompt").tolist()
        ids, ends = ids or [max(tokenizer.alphabet.find("\n"), 0)], []
    else:
        ends = tokenizer.ends
        ids = tokenizer.encode_prompt(prompt, add_start=not chat) or ends[:1]
        count = min(count, context - len(ids) + 1) if context else count
    drawn = sample(learner.model.predictor(), ids, count, **sampling)
    generated = list(takewhile(lambda token: token not in ends, drawn))

    def text_of(token: int) -> str:
        if isinstance(tokenizer, Characters):
            return tokenizer.alphabet[token]
        return "".join(tokenizer.stream([token], continues=True))

    Path(path).write_text(generation_page(learner.model, ids, generated, text_of, context), "utf-8")
