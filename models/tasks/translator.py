"""Translators that learn from a file of sentence pairs."""

import dataclasses
import json
import re
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu.extras import import_extra

from ..recurrent_translator import RecurrentTranslator, RecurrentTranslatorConfig
from ..transformer import Transformer, TransformerConfig
from . import seq2seq
from .checkpointing import train_in_run
from .pairs import Pair, hold_out, read_pairs, sentence
from .runs import SETTINGS, TOKENIZER, Run
from .settings import Settings, choice, setting
from .subwords import Subwords
from .text import PathName
from .training import Recipe, Trainer, in_epochs

TASK = "translator"


@dataclasses.dataclass(kw_only=True)
class TranslatorSettings(Settings):
    """The flags of `train-translator`."""

    model: str = choice(("transformer", "lstm"), "the architecture")
    source_column: str = setting("1", "what to translate from: a number, or a header's name")
    target_column: str = setting("2", "what to translate into")
    epochs: int = setting(13, "how many times to go through the pairs")
    vocabulary: int = setting(2000, "subwords in each language; more if it has more characters")
    batch_tokens: int = setting(3000, "the tokens in a step, source and target together")
    layers: int = setting({"transformer": 3, "lstm": 1}, "in the encoder, and an LSTM's decoder")
    decoder_layers: int = setting({"transformer": 2}, "in a Transformer's decoder")
    width: int = setting({"transformer": 192, "lstm": 256}, "the size of the hidden states")
    heads: int = setting(4, "the number of attention heads")
    feedforward: int = setting({"transformer": 384}, "the size of a feed-forward layer")
    dropout: float = setting({"transformer": 0.1, "lstm": 0.3}, "the share dropped", 0, below=1)
    word_dropout: float = setting(0.12, "the share of whole tokens blanked", 0, below=1)
    label_smoothing: float = setting(0.1, "the share of a target spread evenly", 0, below=1)
    rate: float = setting(4e-3, "the peak learning rate", 0)
    warmup: int = setting(100, "the steps over which the rate rises", 0)
    weight_decay: float = setting(0.4, "how fast the matrices shrink, as in AdamW", 0)
    seed: int = setting(0, "decides the first weights and the batches", 0, below=2**32)

    @property
    def columns(self) -> tuple[str, str]:
        """The source's and the target's."""
        return self.source_column, self.target_column


def _new_model(settings: TranslatorSettings, sources: int, targets: int) -> seq2seq.EncoderDecoder:
    sizes = sources, targets, settings.width, settings.layers, settings.heads
    shared: dict[str, Any] = {"dropout": settings.dropout, "word_dropout": settings.word_dropout}
    if settings.model == "lstm":
        return RecurrentTranslator(RecurrentTranslatorConfig(*sizes, **shared))
    shared |= {"decoder_layers": settings.decoder_layers, "convolution": True}
    return Transformer(TransformerConfig(*sizes, settings.feedforward, **shared))


class Translator:
    """A model together with the subwords of its two languages: sentences in, sentences out."""

    def __init__(self, settings: TranslatorSettings, source: Subwords, target: Subwords) -> None:
        self.settings, self.source, self.target = settings, source, target
        with tg.seeded(settings.seed):
            self.model = _new_model(settings, len(source), len(target))

    @classmethod
    def load(cls, folder: PathName) -> Self:
        """The translator that a run folder holds."""
        run = Run.open(folder, TASK)
        with run.reading(TOKENIZER) as path:
            both = json.loads(path.read_text("utf-8-sig"))
            subwords = [Subwords.from_json(json.dumps(both[side])) for side in ("source", "target")]
        with run.reading(SETTINGS):
            loaded = cls(run.settings(TranslatorSettings), *subwords)
        run.load_weights(loaded.model)
        return loaded

    def translate(
        self, sentences: str | Sequence[str], beam: int = 4, length_penalty: float = 1.0
    ) -> Any:
        """Translate a sentence, or a list of them. A blank one stays blank. Beam 1 is greedy."""
        if isinstance(sentences, str):
            return self.translate([sentences], beam, length_penalty)[0]
        lines = {n: sentence(text, f"line {n}") for n, text in enumerate(sentences, 1)}
        self._warn_of_unknown(lines)
        return self._translate(list(lines.values()), beam, length_penalty)

    def score(self, pairs: Sequence[Pair], beam: int = 4, length_penalty: float = 1.0) -> list[str]:
        """BLEU and chrF as sacrebleu reports them, each with the signature that defines it."""
        metrics = import_extra("sacrebleu.metrics", "text")
        self._warn_of_unknown({pair.line: pair.source for pair in pairs})
        found = self._translate([pair.source for pair in pairs], beam, length_penalty)
        references = [pair.target for pair in pairs]
        # Chinese has no spaces, so BLEU's usual tokenizer would take a clause for one word.
        chinese = np.mean([bool(re.search("[\u4e00-\u9fff]", text)) for text in references]) > 0.5
        lines = []
        for metric in (metrics.BLEU(tokenize="zh" if chinese else "13a"), metrics.CHRF()):
            result = metric.corpus_score(found, [references])
            lines.append(f"{result.name.rstrip('2')} {result.score:.1f}  {metric.get_signature()}")
        return lines

    def _translate(self, sentences: list[str], beam: int, length_penalty: float = 1.0) -> list[str]:
        distinct = list(dict.fromkeys(filter(None, sentences)))
        sources = self.source.encode(distinct)
        targets = seq2seq.translate_ids(self.model, sources, beam, length_penalty)
        translations = dict(zip(distinct, map(self.target.decode, targets)))
        return [translations.get(text, "") for text in sentences]

    def _warn_of_unknown(self, lines: dict[int, str]) -> None:
        unknown = {number: self.source.unknown(text) for number, text in lines.items()}
        places = [f"line {number} {found[:10]!r}" for number, found in unknown.items() if found]
        if places:
            message = "the model never saw some characters, so it has to guess: "
            warnings.warn(message + ", ".join(places), stacklevel=3)

    def _examples(self, pairs: Sequence[Pair]) -> list[seq2seq.Example]:
        sources = self.source.encode([pair.source for pair in pairs])
        return list(zip(sources, self.target.encode([pair.target for pair in pairs])))


def train_translator(
    file: PathName,
    out: PathName,
    *,
    dev: PathName | None = None,
    encoding: str = "utf-8",
    skip_rows: int = 0,
    delimiter: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
    **given: Any,
) -> tuple[Translator, float]:
    """Train on a file of pairs. Return the translator at its lowest dev loss, and that loss.

    The keywords are the flags of `train-translator`. A resumed run has its own settings.
    """
    given |= {
        name: str(given[name]) for name in given if "column" in name and given[name] is not None
    }
    run = Run.for_training(out, TASK, resume, overwrite)
    settings = run.settings(TranslatorSettings, **given)
    layout: dict[str, Any] = {"encoding": encoding, "skip_rows": skip_rows, "delimiter": delimiter}
    pairs = read_pairs(file, settings.columns, **layout)
    pairs, dev_pairs = (
        (pairs, read_pairs(dev, settings.columns, **layout)) if dev else hold_out(pairs)
    )

    if run.resumed:
        learner = Translator.load(out)
    else:
        source = Subwords.learn((pair.source for pair in pairs), settings.vocabulary)
        target = Subwords.learn((pair.target for pair in pairs), settings.vocabulary)
        learner = Translator(settings, source, target)
    model, examples = learner.model, learner._examples(pairs)
    batch_at, epoch = in_epochs(
        lambda random: seq2seq.batches_by_length(examples, settings.batch_tokens, random),
        settings.seed,
    )
    dev_batches = seq2seq.batches_by_length(
        learner._examples(dev_pairs), settings.batch_tokens, np.random.default_rng(0)
    )
    steps = settings.epochs * epoch
    trainer = Trainer(
        model,
        lambda step: seq2seq.teacher_forced_loss(model, batch_at(step), settings.label_smoothing),
        Recipe(
            steps, settings.rate, settings.warmup, settings.weight_decay, settings.seed, muon=True
        ),
    )

    def show_samples() -> str:
        shown = [pair.source for pair in dev_pairs[len(dev_pairs) // 6 :: len(dev_pairs) // 3 + 1]]
        samples = zip(shown, learner._translate(shown, beam=1))
        lines = [f" (epoch {trainer.step // epoch} of {settings.epochs})"]
        return "\n".join(lines + [f"    {source} -> {found}" for source, found in samples])

    data = {
        f"{name} data": "\n".join(f"{pair.source}\t{pair.target}" for pair in part)
        for name, part in (("training", pairs), ("dev", dev_pairs))
    }
    tokenizer = f'{{"source": {learner.source.to_json()}, "target": {learner.target.to_json()}}}'
    run.begin(settings, data, tokenizer)
    train_in_run(
        run,
        trainer,
        lambda: seq2seq.mean_loss(model, dev_batches),
        epoch,
        keep_best=True,
        progress=progress,
        show_samples=show_samples,
    )
    return learner, seq2seq.mean_loss(model, dev_batches)
