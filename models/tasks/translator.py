"""Translators that learn from a file of sentence pairs."""

import dataclasses
import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor

from ..extended_transformer import Transformer, TransformerConfig
from ..recurrent_translator import RecurrentTranslator, RecurrentTranslatorConfig
from . import compiling, seq2seq, workers
from .buckets import Buckets
from .checkpointing import train_in_run
from .pairs import Pair, hold_out, read_pairs, sentence
from .run_writer import RunWriter
from .runs import ELSEWHERE, SETTINGS, TOKENIZER, Run
from .scores import scores
from .settings import Settings, choice, require_limits, setting
from .subwords import Subwords
from .text import PathName
from .training import Recipe, Trainer, in_epochs
from .transfer import copy_weights

TASK = "translator"


@dataclasses.dataclass(kw_only=True)
class TranslatorSettings(Settings):
    """The flags of `train-translator`."""

    model: str = choice(("transformer", "lstm"), "the architecture")
    epochs: int = setting(13, "how many times to go through the pairs")
    vocabulary: int = setting(2000, "subwords in each language; more if it has more characters")
    batch_tokens: int = setting(3000, "the tokens in a step, source and target together")
    layers: int = setting(
        {"transformer": 3, "lstm": 1},
        "the number of layers in the encoder, and in an LSTM's decoder",
    )
    decoder_layers: int = setting(
        {"transformer": 2}, "the number of layers in a Transformer's decoder"
    )
    width: int = setting({"transformer": 192, "lstm": 256}, "the size of the hidden states")
    heads: int = setting(4, "the number of attention heads")
    feedforward: int = setting({"transformer": 384}, "the size of a feed-forward layer")
    dropout: float = setting(
        {"transformer": 0.1, "lstm": 0.3}, "the dropout probability", 0, below=1
    )
    word_dropout: float = setting(0.12, "the probability of dropping a whole token", 0, below=1)
    label_smoothing: float = setting(
        0.1, "the fraction of a target spread over all tokens", 0, below=1
    )
    rate: float = setting(4e-3, "the peak learning rate", 0)
    warmup: int = setting(100, "the steps over which the learning rate rises", 0)
    weight_decay: float = setting(0.4, "the weight decay, for matrices only", 0)
    seed: int = setting(0, "seeds the initial weights and the batches", 0, below=2**32)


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
        # The most by which a training target exceeded 3 times its source's length.
        self.extra_tokens = 0
        with tg.seeded(settings.seed):
            self.model = _new_model(settings, len(source), len(target))

    @classmethod
    def load(cls, folder: PathName) -> Self:
        """Load the translator of a run folder."""
        return cls._from_run(Run.open(folder, TASK))

    @classmethod
    def _from_run(cls, run: Run) -> Self:
        with run.reading(TOKENIZER) as path:
            both = json.loads(path.read_text("utf-8-sig"))
            subwords = [Subwords.from_json(json.dumps(both[side])) for side in ("source", "target")]
        with run.naming_in_errors(SETTINGS):
            loaded = cls(run.settings(TranslatorSettings), *subwords)
            loaded.extra_tokens = int(run.description.get("extra_tokens", 0))
        run.load_weights(loaded.model)
        return loaded

    def translate(
        self, sentences: str | Sequence[str], beam: int = 4, length_penalty: float = 1.0
    ) -> Any:
        """Translate a sentence, or a list of them. A blank one stays blank. Beam 1 is greedy."""
        if isinstance(sentences, str):
            return self.translate([sentences], beam, length_penalty)[0]
        lines = [(n, sentence(text, f"line {n}")) for n, text in enumerate(sentences, 1)]
        return list(map(self.target.decode, self._search(lines, beam, length_penalty)))

    def score(self, pairs: Sequence[Pair], beam: int = 4, length_penalty: float = 1.0) -> list[str]:
        """BLEU and chrF as sacrebleu reports them, each with the signature that defines it."""
        found = self._search([(pair.line, pair.source) for pair in pairs], beam, length_penalty)
        return scores(list(map(self.target.decode, found)), [pair.target for pair in pairs])

    def _search(
        self, lines: list[tuple[int, str]], beam: int, length_penalty: float
    ) -> list[list[int]]:
        """Translate each numbered line to ids. Warn of unknown characters and cut-off results."""
        unknown = ((number, self.source.unknown(text)) for number, text in lines)
        _warn(
            "the model never saw some characters, so it has to guess",
            [f"line {number} {found[:10]!r}" for number, found in unknown if found],
        )
        distinct = list(dict.fromkeys(text for _, text in lines if text))
        sources, extra = self.source.encode(distinct), self.extra_tokens
        targets = seq2seq.translate_ids(self.model, sources, beam, length_penalty, extra)
        found = dict(zip(distinct, targets))
        limits = {text: seq2seq.token_limit(ids, extra) for text, ids in zip(distinct, sources)}
        _warn(
            "the model found no end to some translations, so they are cut short",
            [f"line {n}" for n, text in lines if text and len(found[text]) == limits[text]],
        )
        return [found.get(text, []) for _, text in lines]

    def _examples(self, pairs: Sequence[Pair]) -> list[seq2seq.Example]:
        sources = self.source.encode([pair.source for pair in pairs])
        return list(zip(sources, self.target.encode([pair.target for pair in pairs])))


def _warn(problem: str, places: list[str]) -> None:
    if places:
        more = f" and {len(places) - 3} more" if len(places) > 3 else ""
        warnings.warn(f"{problem}: {', '.join(places[:3])}{more}", stacklevel=4)


def train_translator(
    file: PathName,
    out: PathName,
    *,
    from_: PathName | None = None,
    source_column: str | int | None = None,
    target_column: str | int | None = None,
    dev: PathName | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    delimiter: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
    compile: bool = True,
    **given: Any,
) -> tuple[Translator, float]:
    """Train on a file of pairs. Return the translator at its lowest dev loss, and that loss.

    The keywords are the flags of `train-translator`, with `from_` for `--from` and `compile=False`
    for `--no-compile`. A resumed run uses its stored settings.
    """
    with RunWriter.for_training(out, TASK, resume, overwrite) as run:
        origin = run.origin(from_)
        settings = run.choose_settings(TranslatorSettings, origin, given)
        inherits_columns = source_column is None and target_column is None
        if origin and inherits_columns:
            columns = {"source_column": None, "target_column": None}
            run.input(**origin.input(**columns) | run.input(**columns))
        layout = run.input(
            source_column=None if source_column is None else str(source_column),
            target_column=None if target_column is None else str(target_column),
            encoding=encoding,
            skip_rows=skip_rows,
            delimiter=delimiter,
        )
        pairs, dev = read_pairs(file, **layout), _dev_file(run, Path(file), dev)
        pairs, dev_pairs = (pairs, read_pairs(dev, **layout)) if dev else hold_out(pairs)
        old = Translator._from_run(origin) if origin else None
        if old and inherits_columns and _seem_swapped(old, pairs[:: len(pairs) // 200 + 1]):
            raise ValueError(
                f"{file} seems to have the languages of {from_} the other way round, as in "
                f"{pairs[0].source} -> {pairs[0].target}: give --source-column and --target-column"
            )
        learner = _learner(run, old, settings, pairs)
        return _train(run, learner, pairs, dev_pairs, progress, compile)


def _dev_file(run: Run, file: Path, dev: PathName | None) -> PathName | None:
    """Return the given validation file, or else the one that the run used before.

    A run stores only the file's name, so that file must be in the same folder as `file`.
    """
    if dev:
        beside = Path(dev).parent.resolve() == file.parent.resolve()
        run.input(dev=("" if beside else ELSEWHERE) + Path(dev).name)
        return dev
    name = run.input(dev=None).get("dev")
    if name and not (file.parent / name).is_file():
        raise FileNotFoundError(
            f"{run.folder} validates on {name}, which is not beside {file}: give it with --dev"
        )
    return file.parent / name if name else None


def _seem_swapped(translator: Translator, pairs: list[Pair]) -> bool:
    """Return whether the source and target columns seem to be swapped.

    A sentence needs far fewer tokens in its own language's subwords than in the other's.
    """
    swapped = [Pair(pair.target, pair.source, pair.line) for pair in pairs]
    tokens_as_given, tokens_swapped = (
        sum(len(source) + len(target) for source, target in translator._examples(each))
        for each in (pairs, swapped)
    )
    return tokens_swapped < 0.8 * tokens_as_given


def _learner(
    run: RunWriter, old: Translator | None, settings: TranslatorSettings, pairs: list[Pair]
) -> Translator:
    """Return the initial translator: from a checkpoint, from `old`, or with random weights."""
    if run.resumed:
        learner = Translator._from_run(run)
        learner.settings = settings  # the number of epochs may be new
        return learner
    characters = sum(len(pair.source) + len(pair.target) for pair in pairs)
    require_limits(settings, batch_tokens=min(settings.batch_tokens, characters))
    sources, targets = [pair.source for pair in pairs], [pair.target for pair in pairs]
    if old is None:
        size = settings.vocabulary
        return Translator(settings, Subwords.learn(sources, size), Subwords.learn(targets, size))
    learner = Translator(
        settings, old.source.with_characters_of(sources), old.target.with_characters_of(targets)
    )
    copy_weights(old.model, learner.model)
    learner.extra_tokens = old.extra_tokens
    return learner


def _train(
    run: RunWriter,
    learner: Translator,
    pairs: list[Pair],
    dev_pairs: list[Pair],
    progress: bool,
    compile: bool,
) -> tuple[Translator, float]:
    settings, model, examples = learner.settings, learner.model, learner._examples(pairs)
    excess = (len(target) - 3 * len(source) for source, target in examples)
    learner.extra_tokens = max(learner.extra_tokens, *excess)
    run.description["extra_tokens"] = learner.extra_tokens
    buckets = Buckets(examples, settings.batch_tokens)
    gains = compiling.training_gains(
        model, settings.epochs * buckets.batch_count, buckets.tokens_per_batch, len(buckets)
    )
    compile = compiling.choose(run, compile, gains)

    def shuffle(random: np.random.Generator) -> list[tuple[list[seq2seq.Example], seq2seq.Lengths]]:
        """Return an epoch's batches, each with the lengths to pad it to."""
        if run.is_compiled:
            return buckets.batches(random)
        batches = seq2seq.batches_by_length(examples, settings.batch_tokens, random)
        return [(batch, (0, 0)) for batch in batches]

    examples_at, epoch = in_epochs(shuffle, settings.seed)
    dev_batches = seq2seq.batches_by_length(
        learner._examples(dev_pairs), settings.batch_tokens, np.random.default_rng(0)
    )
    steps = settings.epochs * epoch

    def batch_at(step: int) -> tuple[Tensor, Tensor, Tensor]:
        batch, lengths = examples_at(step)
        tokens = [len(target) + 1 for _, target in batch]  # with END, without padding
        shard, weight = workers.shard(batch, tokens)
        return *seq2seq.as_tensors(shard, lengths), tg.tensor(weight)

    def loss(source: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        return seq2seq.padded_loss(model, source, target, settings.label_smoothing) * weight

    trainer = Trainer(
        model,
        loss,
        Recipe(
            steps, settings.rate, settings.warmup, settings.weight_decay, settings.seed, muon=True
        ),
        batch_at=batch_at,
        compile=compile,
    )

    def show_samples() -> str:
        shown = [pair.source for pair in dev_pairs[len(dev_pairs) // 6 :: len(dev_pairs) // 3 + 1]]
        ids = seq2seq.translate_ids(
            model, learner.source.encode(shown), 1, extra=learner.extra_tokens
        )
        samples = zip(shown, map(learner.target.decode, ids))
        lines = [f" (epoch {trainer.step // epoch} of {settings.epochs})"]
        return "\n".join(lines + [f"    {source} -> {found}" for source, found in samples])

    data = {
        f"{name} data": "\n".join(f"{pair.source}\t{pair.target}" for pair in part)
        for name, part in (("training", pairs), ("dev", dev_pairs))
    }
    tokenizer = f'{{"source": {learner.source.to_json()}, "target": {learner.target.to_json()}}}'
    run.prepare(dataclasses.asdict(settings), data, tokenizer)
    train_in_run(
        run,
        trainer,
        lambda: seq2seq.mean_loss(model, dev_batches),
        epoch,
        keep_best=True,
        progress=progress,
        opening=f"{len(pairs)} pairs to train on, and {len(dev_pairs)} to validate on. "
        f"The first is in line {pairs[0].line}:\n    {pairs[0].source} -> {pairs[0].target}",
        show_samples=show_samples,
    )
    return learner, seq2seq.mean_loss(model, dev_batches)
