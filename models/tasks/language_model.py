"""Train a character-level language model on a text file, or fine-tune a published model."""

import dataclasses
import functools
import math
import warnings
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn import functional as F

from ..compiled_decoding import compiled_predictor
from ..decoding import Predictor, sample
from ..gpt import GPT, GPTConfig
from ..llama import Llama
from ..pretrained import PublishedTokenizer, chat_prompt
from ..pretrained.chat import Messages
from ..pretrained.files import CONFIG
from ..pretrained.gpt2 import GPT2
from ..pretrained.llama import LLAMA
from ..pretrained.tokenizer import end_ids
from ..pretrained.weights import load_model
from ..recurrent import CELLS
from ..recurrent_lm import RecurrentConfig, RecurrentLM
from . import compiling, workers
from .checkpointing import train_in_run
from .run_writer import RunWriter
from .runs import ELSEWHERE, SETTINGS, TOKENIZER, Run, without_folders
from .settings import Settings, choice, require_limits, setting
from .text import Characters, PathName, read_text
from .training import Recipe, Trainer, in_epochs
from .transfer import copy_weights

TASK = "language model"
PUBLISHED = {"gpt2": GPT2, "llama": LLAMA}
Ids = NDArray[np.int32]


def _by_model(recurrent: Any, transformer: Any, published: Any = None) -> dict[str, Any]:
    defaults = {**dict.fromkeys(CELLS, recurrent), "transformer": transformer}
    return defaults if published is None else defaults | dict.fromkeys(PUBLISHED, published)


@dataclasses.dataclass(kw_only=True)
class LanguageModelSettings(Settings):
    """The flags of `train-lm`."""

    model: str = choice(("lstm", "gru", "rnn", "transformer", *PUBLISHED), "the architecture")
    from_: str = setting(
        {"gpt2": "distilbert/distilgpt2", "llama": "HuggingFaceTB/SmolLM2-135M-Instruct"},
        "start from a run folder, or from a GPT-2 or Llama: a hub name or a folder",
    )
    steps: int = setting(_by_model(2000, 2000, 200), "how many times the weights are updated")
    context: int = setting(_by_model(64, 64, 128), "how many tokens the model sees at once")
    batch_size: int = setting(_by_model(32, 12, 4), "the number of sequences in a batch")
    layers: int = setting(_by_model(1, 4), "the number of layers")
    width: int = setting(_by_model(256, 128), "the size of the hidden state")
    embedding: int = setting(dict.fromkeys(CELLS, 64), "the size of a character's embedding")
    heads: int = setting({"transformer": 4}, "the number of attention heads")
    dropout: float = setting(0.0, "the dropout probability", 0, below=1)
    rate: float = setting(_by_model(1e-2, 4e-3, 1e-4) | {"rnn": 5e-3}, "the peak learning rate", 0)
    warmup: int = setting(100, "the steps over which the learning rate rises", 0)
    weight_decay: float = setting(0.1, "AdamW's weight decay, for matrices only", 0)
    seed: int = setting(0, "seeds the initial weights and the batches", 0, below=2**32)

    def __post_init__(self) -> None:
        if self.from_ is not None:
            self.model = self.model or "gpt2"  # config.json gives the real architecture later
        super().__post_init__()

    def architecture(self) -> dict[str, Any]:
        """Add the context for a Transformer, which learns an embedding for each position."""
        context = {"context": self.context} if self.model == "transformer" else {}
        return super().architecture() | context


class LanguageModel:
    """A model together with its tokenizer: text in, text out."""

    def __init__(
        self,
        settings: LanguageModelSettings,
        tokenizer: Characters | PublishedTokenizer,
        model: GPT | Llama | RecurrentLM,
    ) -> None:
        self.settings, self.tokenizer, self.model = settings, tokenizer, model

    @classmethod
    def load(cls, source: PathName) -> Self:
        """Load the model of a run folder, or a GPT-2 or Llama from the hub or a folder."""
        if is_published(source):
            model = load_model(source, PUBLISHED, dropout=0.0)
            settings = LanguageModelSettings(model=_architecture(model), from_=str(source))
            settings.context = min(settings.context, model.config.context)
            return cls(settings, PublishedTokenizer.load(source), model)
        run = Run.open(source, TASK)
        loaded = cls._untrained(run, run.settings(LanguageModelSettings))
        run.load_weights(loaded.model)
        return loaded

    @classmethod
    def _untrained(cls, run: Run, settings: LanguageModelSettings) -> Self:
        """Build the run's model, without loading its weights."""
        if published := PUBLISHED.get(settings.model):
            with run.naming_in_errors(SETTINGS):
                stored = run.description[settings.model]
                end, config = end_ids(stored["end"]), published.config(**stored["config"])
                config = dataclasses.replace(config, dropout=settings.dropout)
                model: Any = nn.utils.skip_init(published.model, config)
            with run.reading(TOKENIZER) as path:
                return cls(settings, PublishedTokenizer(path.read_text("utf-8-sig"), end), model)
        with run.reading(TOKENIZER) as path:
            tokenizer = Characters.from_json(path.read_text("utf-8-sig"))
        with run.naming_in_errors(SETTINGS):
            return cls(settings, tokenizer, _new_model(settings, len(tokenizer)))

    def generate(
        self,
        prompt: str | Messages = "",
        tokens: int = 500,
        *,
        chat: bool = False,
        compile: bool = True,
        **sampling: Any,
    ) -> Iterator[str]:
        """Yield the text that follows the prompt, piece by piece. `sampling` goes to `sample`.

        With `chat`, the text is the model's answer to the prompt. A list of messages is always a
        chat. A published model stops early if it generates an end token, or if its context is full.
        A long text from a character-level model uses `tg.compile`, unless `compile` is False.

        A published model refuses a prompt that is longer than its context, and warns if fewer
        tokens fit than you ask for.
        """
        if chat or not isinstance(prompt, str):
            prompt, chat = self._chat_prompt(prompt), True
        if isinstance(self.tokenizer, Characters):
            ids = self.tokenizer.encode(prompt, "the prompt").tolist()
            ids = ids or [max(self.tokenizer.alphabet.find("\n"), 0)]
            predictor = self._predictor(tokens) if compile else self.model.predictor()
            return self.tokenizer.stream(sample(predictor, ids, tokens, **sampling))
        assert not isinstance(self.model, RecurrentLM)
        ids, ends = self.tokenizer.encode_prompt(prompt, add_start=not chat), self.tokenizer.ends
        ids = ids or ends[:1]  # in GPT-2's training, the end of one text began the next
        tokens = _as_many_as_fit(tokens, len(ids), self.model.config.context)
        drawn = sample(self.model.predictor(), ids, tokens, **sampling)
        text = takewhile(lambda token: token not in ends, drawn)
        return self.tokenizer.stream(text, continues=bool(prompt) and not chat)

    def _predictor(self, tokens: int) -> Predictor:
        """Return the faster predictor for this many tokens."""
        assert not isinstance(self.model, Llama)
        # While a large context fills, the growing cache of eager mode is as fast as a fixed one.
        gains = compiling.generation_gains(self.model, tokens - self.settings.context)
        if gains and compiling.is_installed():
            return compiled_predictor(self.model)
        return self.model.predictor()

    def _chat_prompt(self, prompt: str | Messages) -> str:
        source = self.settings.from_
        if not source or source.startswith(ELSEWHERE):
            raise ValueError("this run has no chat template: it did not start from a hub's model")
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        return chat_prompt(source, messages)

    def loss(self, text: str, name: str = "the text") -> float:
        """Return the mean loss, in nats, over every token of the text but the first."""
        ids = self.tokenizer.encode(text, name)
        if len(ids) < 2:
            raise ValueError(f"{name} is too short: it takes 2 tokens to predict one")
        return self._mean_loss(ids)

    def _batch_loss(self, windows: Tensor) -> Tensor:
        logits = self.model(windows[:, :-1])
        return F.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())

    @tg.no_grad()
    def _mean_loss(self, ids: Ids, max_batches: int | None = None) -> float:
        """Return the mean loss over consecutive windows. As in training, each is read by itself."""
        context, size = self.settings.context, self.settings.batch_size
        whole, rest = divmod(len(ids) - 1, context)
        starts = np.arange(whole) * context
        if max_batches:
            starts = starts[:: max(whole // (max_batches * size), 1)]
        batches = [(starts[i : i + size], context) for i in range(0, len(starts), size)]
        batches += [(np.array([whole * context]), rest)] if rest else []
        losses = [self._batch_loss(_windows(ids, *batch)).item() for batch in batches]
        return float(np.average(losses, weights=[len(rows) * length for rows, length in batches]))


def _windows(ids: Ids, starts: NDArray[np.int64], length: int) -> Tensor:
    """Return (batch, length + 1) tokens: from each start, the inputs and the token after them."""
    return tg.tensor(ids[starts[:, None] + np.arange(length + 1)])


def is_published(source: PathName) -> bool:
    """Return whether `source` names a published model, and not a run folder."""
    return not Path(source).is_dir() or Path(source, CONFIG).exists()


def _architecture(model: nn.Module) -> str:
    return next(name for name, published in PUBLISHED.items() if published.model is type(model))


def _as_many_as_fit(tokens: int, prompt: int, context: int) -> int:
    if prompt > context:
        raise ValueError(
            f"the prompt has {prompt} tokens, but the model's context holds {context}: shorten it"
        )
    room = context - prompt + 1  # the last token is generated, but is never an input
    if tokens > room:
        warnings.warn(f"the context of {context} leaves room for {room} new tokens", stacklevel=3)
    return min(tokens, room)


def _new_model(settings: LanguageModelSettings, vocabulary_size: int) -> GPT | RecurrentLM:
    shared: dict[str, Any] = {"width": settings.width, "layers": settings.layers}
    shared |= {"vocabulary_size": vocabulary_size, "dropout": settings.dropout}
    with tg.seeded(settings.seed):
        if settings.model == "transformer":
            return GPT(GPTConfig(context=settings.context, heads=settings.heads, **shared))
        shared |= {"cell": settings.model, "embedding": settings.embedding}
        return RecurrentLM(RecurrentConfig(**shared))


def read_corpus(path: PathName, encoding: str = "utf-8") -> str:
    """Read a text file, without trailing spaces in its lines or newlines at its end."""
    lines = read_text(path, encoding).split("\n")
    text = "\n".join(line.rstrip(" \t") for line in lines).rstrip("\n")
    if not text.strip():
        raise ValueError(f"{path} is empty: expected some text")
    return text


def _learner(
    run: RunWriter,
    origin: Run | None,
    settings: LanguageModelSettings,
    source: PathName,
    text: str,
    name: str,
) -> tuple[LanguageModel, Ids]:
    """Return the initial model and the text's token ids.

    A checkpoint's weights are loaded later.
    """
    if run.resumed and (settings.from_ or "started_from" in run.description):
        learner = LanguageModel._untrained(run, settings)
        return learner, learner.tokenizer.encode(text, name)
    if origin:
        return _learner_from_run(run, origin, settings, text, name)
    if str(source).startswith(ELSEWHERE):
        raise ValueError(
            f"{run.folder} has no checkpoint yet, and keeps no path: give --from again"
        )
    tokenizer = PublishedTokenizer.load(source) if settings.from_ else Characters(text)
    ids = tokenizer.encode(text, name)
    batch_size = _batch_size(settings, ids, name)
    if isinstance(tokenizer, Characters):
        if not run.resumed:
            require_limits(settings, batch_size=batch_size, vocabulary=len(tokenizer))
        return LanguageModel(settings, tokenizer, _new_model(settings, len(tokenizer))), ids
    model = load_model(source, PUBLISHED, dropout=settings.dropout)
    settings.model = _architecture(model)
    learner = LanguageModel(settings, tokenizer, model)
    _prepare_fine_tuning(run, learner, source, batch_size)
    return learner, ids


def _learner_from_run(
    run: RunWriter, origin: Run, settings: LanguageModelSettings, text: str, name: str
) -> tuple[LanguageModel, Ids]:
    """Start from the model of an earlier run. New characters are added to its alphabet."""
    old = LanguageModel._untrained(origin, settings)
    origin.load_weights(old.model)
    if not isinstance(old.tokenizer, Characters):
        ids = old.tokenizer.encode(text, name)
        _prepare_fine_tuning(run, old, origin.folder, _batch_size(settings, ids, name))
        return old, ids
    tokenizer = Characters(old.tokenizer.alphabet + text)
    ids = tokenizer.encode(text, name)
    require_limits(settings, batch_size=_batch_size(settings, ids, name), vocabulary=len(tokenizer))
    model = _new_model(settings, len(tokenizer))
    copy_weights(old.model, model, tokenizer.encode(old.tokenizer.alphabet).tolist())
    return LanguageModel(settings, tokenizer, model), ids


def _batch_size(settings: LanguageModelSettings, ids: Ids, name: str) -> int:
    """Return the batch size, reduced if the text is short. Refuse a text that is too short."""
    context = settings.context
    if len(ids) < (needed := 3 * context + 10):
        raise ValueError(
            f"{name} is too short: it has {len(ids)} {'tokens' if settings.from_ else 'characters'}"
            f", and a context of {context} needs {needed}. Give more text, or a smaller --context"
        )
    return min(settings.batch_size, len(ids) // context)


def _prepare_fine_tuning(
    run: RunWriter, learner: LanguageModel, source: PathName, batch_size: int
) -> None:
    """Check the sizes for a GPT-2 or a Llama, and store its config so the run needs no hub."""
    assert not isinstance(learner.model, RecurrentLM)
    assert isinstance(learner.tokenizer, PublishedTokenizer)
    settings, config = learner.settings, learner.model.config
    if settings.context > config.context:
        raise ValueError(f"--context must be at most {config.context} for {source}")
    require_limits(settings, batch_size=batch_size, vocabulary=config.vocabulary_size)
    description = {"config": dataclasses.asdict(config), "end": learner.tokenizer.ends}
    run.description[settings.model] = description


def _names_a_run(run: RunWriter, source: PathName) -> bool:
    """Whether `--from` names a run folder. After a checkpoint, that folder need not exist."""
    if run.resumed:
        return "started_from" in run.description
    return not is_published(source)


def train_language_model(
    file: PathName,
    out: PathName,
    *,
    from_: PathName | None = None,
    encoding: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
    compile: bool = True,
    **given: Any,
) -> tuple[LanguageModel, float]:
    """Train on the first nine tenths of a file. Return the model, and its loss on the last tenth.

    The keywords are the flags of `train-lm`, with `from_` for `--from` and `compile=False` for
    `--no-compile`. A resumed run uses its stored settings.
    """
    with RunWriter.for_training(out, TASK, resume, overwrite) as run:
        if from_ is None or _names_a_run(run, from_):
            origin = run.origin(from_)
        else:
            origin, given["from_"] = None, without_folders(from_)
            run.description.pop("started_from", None)
        settings = run.choose_settings(LanguageModelSettings, origin, given)
        text = read_corpus(file, **run.input(encoding=encoding))
        learner, ids = _learner(run, origin, settings, from_ or settings.from_, text, str(file))
        if given.get("model") not in (None, settings.model):
            raise ValueError(f"--from names a {settings.model}, but --model is {given['model']}")
        run.prepare(dataclasses.asdict(settings), {"text": text}, learner.tokenizer.to_json())
        if run.resumed and isinstance(learner.tokenizer, Characters):
            with run.reading(TOKENIZER) as path:  # an older run has no checksum for this file
                stored = Characters.from_json(path.read_text("utf-8-sig"))
                if stored.alphabet != learner.tokenizer.alphabet:
                    raise ValueError("its characters are not those of the text")
        return learner, _train(run, learner, ids, progress, compile)


def _train(
    run: RunWriter, learner: LanguageModel, ids: Ids, progress: bool, compile: bool
) -> float:
    settings, context = learner.settings, learner.settings.context
    split = len(ids) * 9 // 10
    training, validation = ids[:split], ids[split - 1 :]

    def shuffle(random: np.random.Generator) -> list[NDArray[np.int64]]:
        """Cut the text into windows, at a different offset in each epoch."""
        starts = random.permutation(split // context - 1) * context + random.integers(context)
        return np.array_split(starts, math.ceil(len(starts) / settings.batch_size))

    starts_at, _ = in_epochs(shuffle, settings.seed)

    def batch_at(step: int) -> tuple[Tensor, Tensor]:
        starts, weight = workers.shard(starts_at(step), [context] * len(starts_at(step)))
        return _windows(training, starts, context), tg.tensor(weight)

    # The batches of an epoch differ by at most one window, so they have two shapes.
    tokens = len(starts_at(0)) * context
    gains = compiling.training_gains(learner.model, settings.steps, tokens, shapes=2)
    trainer = Trainer(
        learner.model,
        lambda windows, weight: learner._batch_loss(windows) * weight,
        Recipe(
            settings.steps, settings.rate, settings.warmup, settings.weight_decay, settings.seed
        ),
        batch_at=batch_at,
        compile=compiling.choose(run, compile, gains),
    )
    # 8 batches are quick.
    estimate = functools.partial(learner._mean_loss, validation, max_batches=8)
    is_trained = settings.from_ or "started_from" in run.description
    is_shown = progress and is_trained and not run.resumed
    learner.model.eval()
    opening = f"before training: dev loss {estimate():.3f}" if is_shown else ""
    every = max(settings.steps // 10, 1)
    train_in_run(run, trainer, estimate, every, keep_best=False, progress=progress, opening=opening)
    return learner._mean_loss(validation)
