"""The models, written once. BENCHMARK_LIBRARY says whether `torch` below is PyTorch or us.

Each holds its own batch, and calling it gives the loss.
"""

import importlib
import os
from collections.abc import Callable
from typing import Any

from .workloads import Workload, floats, ids, weight

torch: Any = importlib.import_module(os.environ.get("BENCHMARK_LIBRARY", "tinygrad_edu"))
nn, F = torch.nn, torch.nn.functional

CHARACTERS = 65


def _loss(logits: Any, targets: Any, **options: Any) -> Any:
    return F.cross_entropy(logits.flatten(0, -2), targets.flatten(), **options)


def _text(batch: int, length: int, vocabulary: int = CHARACTERS) -> tuple[Any, Any]:
    tokens = torch.tensor(ids("text", vocabulary, batch, length + 1))
    return tokens[:, :-1], tokens[:, 1:]


class MLP(nn.Module):
    def __init__(self, inputs: int = 784, width: int = 512, batch: int = 128) -> None:
        super().__init__()
        self.x = torch.tensor(floats("x", batch, inputs))
        self.y = torch.tensor(ids("y", 10, batch))
        hidden = [nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()]
        self.layers = nn.Sequential(*hidden, nn.Linear(width, 10))

    def forward(self) -> Any:
        return _loss(self.layers(self.x), self.y)


class CNN(nn.Module):
    def __init__(self, batch: int = 64) -> None:
        super().__init__()
        self.x = torch.tensor(floats("x", batch, 1, 28, 28))
        self.y = torch.tensor(ids("y", 10, batch))
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Linear(32 * 7 * 7, 10)),
        )

    def forward(self) -> Any:
        return _loss(self.layers(self.x), self.y)


class NormedCNN(nn.Module):
    def __init__(self, batch: int = 32) -> None:
        super().__init__()
        self.x = torch.tensor(floats("x", batch, 3, 32, 32))
        self.y = torch.tensor(ids("y", 10, batch))
        self.layers = nn.Sequential()
        for inputs, outputs, stride in (
            (3, 16, 1),
            (16, 16, 1),
            (16, 32, 2),
            (32, 32, 1),
            (32, 64, 2),
        ):
            convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
            self.layers.extend([convolution, nn.BatchNorm2d(outputs), nn.ReLU()])
        self.layers.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)])

    def forward(self) -> Any:
        return _loss(self.layers(self.x), self.y)


class Recurrent(nn.Module):
    def __init__(
        self, cell: str, layers: int = 1, width: int = 256, batch: int = 32, length: int = 64
    ) -> None:
        super().__init__()
        self.x, self.y = _text(batch, length)
        self.embedding = nn.Embedding(CHARACTERS, 64)
        self.recurrent = getattr(nn, cell)(64, width, layers, batch_first=True)
        self.output = nn.Linear(width, CHARACTERS)

    def forward(self) -> Any:
        return _loss(self.output(self.recurrent(self.embedding(self.x))[0]), self.y)


class Block(nn.Module):
    """Written out on the fused attention, which is PyTorch's fastest form on a CPU."""

    def __init__(self, width: int, heads: int, gelu: str) -> None:
        super().__init__()
        self.heads, self.gelu = heads, gelu
        self.norm1, self.norm2 = nn.LayerNorm(width, bias=False), nn.LayerNorm(width, bias=False)
        self.qkv, self.out = nn.Linear(width, 3 * width, False), nn.Linear(width, width, False)
        self.up, self.down = nn.Linear(width, 4 * width, False), nn.Linear(4 * width, width, False)

    def forward(self, x: Any, cache: dict[Any, Any] | None) -> Any:
        batch, length, width = x.shape
        parts = self.qkv(self.norm1(x)).split(width, 2)
        q, k, v = (part.view(batch, length, self.heads, -1).transpose(1, 2) for part in parts)
        if cache is not None:
            if self in cache:
                k, v = torch.cat([cache[self][0], k], 2), torch.cat([cache[self][1], v], 2)
            cache[self] = k, v
        found = F.scaled_dot_product_attention(q, k, v, is_causal=length > 1)
        x = x + self.out(found.transpose(1, 2).reshape(batch, length, width))
        return x + self.down(F.gelu(self.up(self.norm2(x)), approximate=self.gelu))


class GPT(nn.Module):
    def __init__(
        self,
        layers: int = 4,
        heads: int = 4,
        width: int = 128,
        length: int = 64,
        batch: int = 12,
        gelu: str = "tanh",
    ) -> None:
        super().__init__()
        self.x, self.y = _text(batch, length)
        self.embedding = nn.Embedding(CHARACTERS, width)
        self.positions = nn.Embedding(length, width)
        self.blocks = nn.ModuleList(Block(width, heads, gelu) for _ in range(layers))
        self.norm = nn.LayerNorm(width, bias=False)

    def logits(self, tokens: Any, start: int = 0, cache: dict[Any, Any] | None = None) -> Any:
        x = self.embedding(tokens) + self.positions.weight[start : start + tokens.shape[1]]
        for block in self.blocks:
            x = block(x, cache)
        return F.linear(self.norm(x), self.embedding.weight)

    def forward(self) -> Any:
        return _loss(self.logits(self.x), self.y)


class Generation(GPT):
    """Greedy decoding at batch size 1. In place of a loss, it returns the last top logit."""

    @torch.no_grad()
    def forward(self) -> Any:
        token, cache = self.x[:1, :1], dict[Any, Any]()
        for position in range(63):
            logits = self.logits(token, position, cache)
            token = logits.argmax(-1)
        return logits.max()


class EncoderDecoder(nn.Module):
    def __init__(self, batch: int = 64, length: int = 12, vocabulary: int = 4000) -> None:
        super().__init__()
        self.x, self.y = _text(batch, length, vocabulary)
        self.source = torch.tensor(ids("source", vocabulary, batch, length))
        self.padding = torch.tensor(ids("padding", 4, batch, 1)) + torch.arange(length) >= length
        self.future = nn.Transformer.generate_square_subsequent_mask(length)
        self.source_embedding = nn.Embedding(vocabulary, 256)
        self.target_embedding = nn.Embedding(vocabulary, 256)
        self.positions = nn.Embedding(length, 256)
        self.stacks = nn.Transformer(256, 4, 3, 3, 512, 0.1, batch_first=True, norm_first=True)

    def forward(self) -> Any:
        features = self.stacks(
            self.source_embedding(self.source) * 16 + self.positions.weight,
            self.target_embedding(self.x) * 16 + self.positions.weight,
            tgt_mask=self.future,
            src_key_padding_mask=self.padding,
            memory_key_padding_mask=self.padding,
            tgt_is_causal=True,
        )
        return _loss(F.linear(features, self.target_embedding.weight), self.y, label_smoothing=0.1)


class StockEncoder(nn.Module):
    def __init__(self, width: int = 192, batch: int = 10, length: int = 100) -> None:
        super().__init__()
        self.x, self.y = _text(batch, length)
        self.embedding, self.output = nn.Embedding(CHARACTERS, width), nn.Linear(width, CHARACTERS)
        layer = nn.TransformerEncoderLayer(width, 3, 3 * width, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)

    def forward(self) -> Any:
        return _loss(self.output(self.encoder(self.embedding(self.x))), self.y)


class Chain(nn.Module):
    """Measures the overhead of an op: there is no optimizer, and almost no arithmetic."""

    def __init__(self, length: int = 1000) -> None:
        super().__init__()
        self.length = length
        self.weight, self.bias = nn.Parameter(torch.zeros(4)), nn.Parameter(torch.zeros(4))

    def forward(self) -> Any:
        x, weight, bias = torch.ones(4), self.weight, self.bias
        for _ in range(self.length // 4):
            x = (x * weight + bias).tanh() * 1.1
        return x.sum()


def build(workload: Workload, compiled: bool = False) -> tuple[Any, Callable[[], float]]:
    """The model, and a function that takes one whole step and returns the loss."""
    model = globals()[workload.model](**workload.sizes)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.copy_(torch.from_numpy(weight(name, tuple(parameter.shape))))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    forward, trains = model, workload.model != "Generation"

    def step() -> Any:
        optimizer.zero_grad()
        loss = forward()
        loss.backward()
        if workload.model != "Chain":
            optimizer.step()
        return loss

    run = step if trains else model
    if compiled and torch.__name__ != "torch":
        run = torch.compile(run, fullgraph=True)
    elif compiled and trains:  # PyTorch compiles a model with its backward pass, but not a step
        forward = torch.compile(model)
    elif compiled:  # and it needs many minutes to unroll a loop of 63 tokens
        model.logits = torch.compile(model.logits, dynamic=True)
    return model, lambda: run().item()
