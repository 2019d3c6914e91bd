"""Evaluate translations by BLEU and chrF, with the `sacrebleu` package."""

import re
import unicodedata
from collections.abc import Sequence

from tinygrad_edu.extras import import_extra

# In a script without spaces, BLEU's usual tokenizer would take a whole clause for one word.
_CHINESE = "\u3400-\u9fff"
_OTHER_UNSPACED = (
    "\u0e00-\u109f"  # Thai, Lao, Tibetan, Myanmar
    "\u1780-\u17ff\u1950-\u1aaf"  # Khmer, Tai
    "\u3040-\u30ff\uff66-\uff9f"  # kana
    "\ua000-\ua48f\ua980-\ua9df"  # Yi, Javanese
)


def scores(hypotheses: Sequence[str], references: Sequence[str]) -> list[str]:
    """BLEU and chrF as sacrebleu reports them, each with the signature that defines it."""
    metrics = import_extra("sacrebleu.metrics", "text")
    # Like a model's output.
    references = [unicodedata.normalize("NFC", text) for text in references]
    tokenize = _tokenizer(references)
    split = metrics.BLEU(tokenize=tokenize).tokenizer
    short = all(len(split(text).split()) < 4 for text in references)  # no 4-gram could match
    lines = []
    for metric in (metrics.BLEU(tokenize=tokenize, effective_order=short), metrics.CHRF()):
        result = metric.corpus_score(hypotheses, [references])
        lines.append(f"{result.name.rstrip('2')} {result.score:.1f}  {metric.get_signature()}")
    return lines


def _tokenizer(texts: Sequence[str]) -> str:
    unspaced = [text for text in texts if re.search(f"[{_CHINESE}{_OTHER_UNSPACED}]", text)]
    if len(unspaced) <= len(texts) / 2:
        return "13a"
    others = sum(bool(re.search(f"[{_OTHER_UNSPACED}]", text)) for text in unspaced)
    return "char" if others > len(unspaced) / 10 else "zh"
