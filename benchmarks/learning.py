"""Compare the losses of `train-lm` with PyTorch's, from the same weights, batches and recipe."""

import argparse
import math
import re
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from tinygrad_edu.models.tasks import LanguageModel, Recipe, train_language_model
from tinygrad_edu.models.tasks.language_model import read_corpus
from tinygrad_edu.models.tasks.training import in_epochs
from tinygrad_edu.optim.lr_scheduler import warmup_cosine

MODELS = "rnn", "gru", "lstm", "transformer"


class Recurrent(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        self.embedding = nn.Embedding(config.vocabulary_size, config.embedding)
        cell = getattr(nn, config.cell.upper())
        self.recurrent = cell(config.embedding, config.width, config.layers, batch_first=True)
        self.output = nn.Linear(config.width, config.vocabulary_size)

    def forward(self, tokens: Any) -> Any:
        return self.output(self.recurrent(self.embedding(tokens))[0])


class Block(nn.Module):
    """Its parts have the names of ours, so that it loads our state dict."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config, width, bias = config, config.width, config.bias
        self.attention, self.feed_forward = nn.Module(), nn.Module()
        self.attention.qkv = nn.Linear(width, 3 * width, bias)
        self.attention.output = nn.Linear(width, width, bias)
        self.feed_forward.up = nn.Linear(width, 4 * width, bias)
        self.feed_forward.down = nn.Linear(4 * width, width, bias)
        self.norm1, self.norm2 = nn.LayerNorm(width, bias=bias), nn.LayerNorm(width, bias=bias)

    def forward(self, x: Any) -> Any:
        qkv = self.attention.qkv(self.norm1(x)).unflatten(2, (3 * self.config.heads, -1))
        heads = F.scaled_dot_product_attention(*qkv.transpose(1, 2).chunk(3, 1), is_causal=True)
        x = x + self.attention.output(heads.transpose(1, 2).flatten(2))
        hidden = F.gelu(self.feed_forward.up(self.norm2(x)), approximate=self.config.gelu)
        return x + self.feed_forward.down(hidden)


class GPT(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        self.embedding = nn.Embedding(config.vocabulary_size, config.width)
        self.positions = nn.Embedding(config.context, config.width)
        self.blocks = nn.Sequential(*(Block(config) for _ in range(config.layers)))
        self.norm = nn.LayerNorm(config.width, bias=config.bias)

    def forward(self, tokens: Any) -> Any:
        x = self.embedding(tokens) + self.positions.weight[: tokens.shape[1]]
        return F.linear(self.norm(self.blocks(x)), self.embedding.weight)


def in_pytorch(start: LanguageModel, settings: Any, text: str) -> tuple[list[float], float]:
    """Return each step's loss, and the loss on the last tenth of the text."""
    model = (GPT if settings.model == "transformer" else Recurrent)(start.model.config)
    weights = {}
    for key, value in start.model.state_dict().items():
        key = re.sub(r"layers\.(\d+)\.(\w+)", r"\2_l\1", key)  # as in PyTorch's recurrent layers
        weights[key] = torch.tensor(value.numpy())
    model.load_state_dict(weights)
    ids, context = torch.tensor(start.tokenizer.encode(text, "the text")).long(), settings.context
    split = len(ids) * 9 // 10

    def loss_of(windows: Any, reduction: str = "mean") -> Any:
        logits = model(windows[:, :-1]).flatten(0, 1)
        return F.cross_entropy(logits, windows[:, 1:].flatten(), reduction=reduction)

    def shuffle(random: np.random.Generator) -> list[Any]:
        starts = random.permutation(split // context - 1) * context + random.integers(context)
        return np.array_split(starts, math.ceil(len(starts) / settings.batch_size))

    starts_at, _ = in_epochs(shuffle, settings.seed)
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1]},
        {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0.0},
    ]
    adamw = torch.optim.AdamW(groups, settings.rate, Recipe.betas, 1e-8, settings.weight_decay)
    factor = warmup_cosine(min(settings.warmup, settings.steps // 4), settings.steps)
    schedule, losses = torch.optim.lr_scheduler.LambdaLR(adamw, factor), []
    for step in range(settings.steps):
        adamw.zero_grad()
        loss = loss_of(ids[starts_at(step)[:, None] + np.arange(context + 1)])
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), Recipe.max_gradient_norm)
        adamw.step()
        schedule.step()
        losses.append(loss.item())
    with torch.no_grad():
        windows = (ids[None, i : i + context + 1] for i in range(split - 1, len(ids) - 1, context))
        return losses, sum(loss_of(one, "sum").item() for one in windows) / (len(ids) - split)


def compare(file: Path, **flags: Any) -> tuple[float, float, float]:
    """Our validation loss, PyTorch's, and our CPU seconds. The first steps' losses must agree."""
    with tempfile.TemporaryDirectory() as folder:
        untrained = flags | {"rate": 0, "steps": 1}
        start, _ = train_language_model(file, f"{folder}/start", **untrained)
        began = time.process_time()
        learned, ours = train_language_model(file, f"{folder}/run", **flags)
        seconds = time.process_time() - began
        first = np.genfromtxt(f"{folder}/run/metrics.csv", delimiter=",", skip_header=1)[:10, 1]
    losses, theirs = in_pytorch(start, learned.settings, read_corpus(file))
    if not np.allclose(first, losses[:10], rtol=1e-3):
        raise SystemExit(f"{flags}: the first losses disagree: {first} and {losses[:10]}")
    return ours, theirs, seconds


def main() -> None:
    """Print the table, in Markdown."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learning", description=__doc__)
    parser.add_argument("file", type=Path, help="the text to learn")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options = parser.parse_args()
    print("| model | validation loss | PyTorch's | our CPU seconds |\n" + "| --- " * 4 + "|")
    for model in options.models:
        ours, theirs, seconds = compare(options.file, model=model)
        print(f"| {model} | {ours:.3f} | {theirs:.3f} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
