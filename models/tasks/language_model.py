"""Language models that learn a text file, a character at a time."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import tinygrad_edu as tg
from tinygrad_edu import Tensor
from tinygrad_edu.nn import functional as F

from ..decoding import sample
from ..gpt import GPT, GPTConfig
from ..recurrent import CELLS, RecurrentConfig, RecurrentLM
from .checkpointing import train_in_run
from .runs import SETTINGS, TOKENIZER, Run
from .settings import Settings, choice, setting
from .text import Characters, PathName, read_text
from .training import Recipe, Trainer, in_epochs

TASK = "language model"
Ids = NDArray[np.int32]


def _by_model(recurrent: Any, transformer: Any) -> dict[str, Any]:
    return {**dict.fromkeys(CELLS, recurrent), "transformer": transformer}


@dataclasses.dataclass(kw_only=True)
class LanguageModelSettings(Settings):
    """The flags of `train-lm`."""

    model: str = choice(("lstm", "gru", "rnn", "transformer"), "the architecture")
    steps: int = setting(2000, "how many times the weights are updated")
    context: int = setting(64, "how many characters the model sees at once")
    batch_size: int = setting(_by_model(32, 12), "how many stretches of text make a step")
    layers: int = setting(_by_model(1, 4), "the number of layers")
    width: int = setting(_by_model(256, 128), "the size of the hidden state")
    embedding: int = setting(dict.fromkeys(CELLS, 64), "the size of a character's embedding")
    heads: int = setting({"transformer": 4}, "the number of attention heads")
    dropout: float = setting(0.0, "the share of units dropped in training", 0, below=1)
    rate: float = setting(
        {"lstm": 1e-2, "gru": 1e-2, "rnn": 5e-3, "transformer": 4e-3}, "the peak learning rate", 0
    )
    warmup: int = setting(100, "the steps over which the rate rises", 0)
    weight_decay: float = setting(0.1, "AdamW's decay of the matrices", 0)
    seed: int = setting(0, "decides the first weights and the batches", 0, below=2**32)


class LanguageModel:
    """A model together with its tokenizer: text in, text out."""

    def __init__(self, settings: LanguageModelSettings, tokenizer: Characters) -> None:
        self.settings, self.tokenizer = settings, tokenizer
        self.model = _new_model(settings, len(tokenizer))

    @classmethod
    def load(cls, folder: PathName) -> Self:
        """The model that a run folder holds."""
        run = Run.open(folder, TASK)
        with run.reading(TOKENIZER) as path:
            tokenizer = Characters.from_json(path.read_text("utf-8-sig"))
        with run.reading(SETTINGS):
            loaded = cls(run.settings(LanguageModelSettings), tokenizer)
        run.load_weights(loaded.model)
        return loaded

    def generate(self, prompt: str = "", tokens: int = 500, **sampling: Any) -> Iterator[str]:
        """The text that follows the prompt, a piece at a time. `sampling` goes to `sample`."""
        alphabet = self.tokenizer.alphabet
        prompt = prompt or ("\n" if "\n" in alphabet else alphabet[0])
        ids = self.tokenizer.encode(prompt, "the prompt").tolist()
        return self.tokenizer.stream(sample(self.model.predictor(), ids, tokens, **sampling))

    def loss(self, text: str, name: str = "the text") -> float:
        """The mean loss, in nats, over every token of the text but the first."""
        ids = self.tokenizer.encode(text, name)
        if len(ids) < 2:
            raise ValueError(f"{name} is too short: it takes 2 tokens to predict one")
        return self._mean_loss(ids)

    def _batch_loss(self, ids: Ids, starts: NDArray[np.int64], length: int) -> Tensor:
        windows = tg.tensor(ids[starts[:, None] + np.arange(length + 1)])  # (batch, length + 1)
        scores = self.model(windows[:, :-1])
        return F.cross_entropy(scores.flatten(0, 1), windows[:, 1:].flatten())

    @tg.no_grad()
    def _mean_loss(self, ids: Ids, max_batches: int | None = None) -> float:
        """Over windows that lie end to end, each read from a fresh start, as in training."""
        context, size = self.settings.context, self.settings.batch_size
        whole, rest = divmod(len(ids) - 1, context)
        starts = np.arange(whole) * context
        if max_batches:
            starts = starts[:: max(whole // (max_batches * size), 1)]
        batches = [(starts[i : i + size], context) for i in range(0, len(starts), size)]
        batches += [(np.array([whole * context]), rest)] if rest else []
        losses = [self._batch_loss(ids, *batch).item() for batch in batches]
        return float(np.average(losses, weights=[len(rows) * length for rows, length in batches]))


def _new_model(settings: LanguageModelSettings, vocabulary_size: int) -> GPT | RecurrentLM:
    shared: dict[str, Any] = {"width": settings.width, "layers": settings.layers}
    shared |= {"vocabulary_size": vocabulary_size, "dropout": settings.dropout}
    if settings.model == "transformer":
        return GPT(GPTConfig(context=settings.context, heads=settings.heads, **shared))
    return RecurrentLM(RecurrentConfig(cell=settings.model, embedding=settings.embedding, **shared))


def read_corpus(path: PathName, encoding: str = "utf-8") -> str:
    """A file's text. Spaces that end a line, and newlines that end the file, do not count."""
    lines = read_text(path, encoding).split("\n")
    text = "\n".join(line.rstrip(" \t") for line in lines).rstrip("\n")
    if not text.strip():
        raise ValueError(f"{path} is empty: expected some text")
    return text


def train_language_model(
    file: PathName,
    out: PathName,
    *,
    encoding: str = "utf-8",
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
    **given: Any,
) -> tuple[LanguageModel, float]:
    """Train on the first nine tenths of a file. Return the model, and its loss on the last tenth.

    The keywords are the flags of `train-lm`. A resumed run needs no settings: it has its own.
    """
    run = Run.for_training(out, TASK, resume, overwrite)
    settings = run.settings(LanguageModelSettings, **given)
    text, context = read_corpus(file, encoding), settings.context
    if len(text) < (needed := 3 * context + 10):
        raise ValueError(
            f"{file} is too short: it has {len(text)} characters, and a context of {context} "
            f"needs {needed}. Give more text, or a smaller --context"
        )
    tg.manual_seed(settings.seed)
    learner = LanguageModel(settings, Characters(text))
    ids, split = learner.tokenizer.encode(text), len(text) * 9 // 10
    training, validation = ids[:split], ids[split - 1 :]

    def shuffle(random: np.random.Generator) -> list[NDArray[np.int64]]:
        """Cut the text into windows, at other places each epoch."""
        starts = random.permutation(split // context - 1) * context + random.integers(context)
        return np.array_split(starts, math.ceil(len(starts) / settings.batch_size))

    starts_at, _ = in_epochs(shuffle, settings.seed)
    trainer = Trainer(
        learner.model,
        lambda step: learner._batch_loss(training, starts_at(step), context),
        Recipe(
            settings.steps, settings.rate, settings.warmup, settings.weight_decay, settings.seed
        ),
    )
    run.begin(settings, {"text": text}, learner.tokenizer.to_json())
    train_in_run(
        run,
        trainer,
        lambda: learner._mean_loss(validation, max_batches=8),  # a quick estimate on the way
        max(settings.steps // 10, 1),
        keep_best=False,
        progress=progress,
    )
    return learner, learner._mean_loss(validation)
