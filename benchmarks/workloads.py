"""What is timed: the shapes, the weights and the data, which are the same for every library."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SPEECH = Path(__file__).resolve().parents[2] / "shared" / "data" / "speech"
US, COMPILED, PROGRAM = "eager", "compiled", "program"
PYTORCH, TORCH_COMPILE, JAX, AUTOGRAD = "PyTorch", "torch.compile", "JAX", "autograd"
PUBLISHED = ("Whisper", "GPT-2", "Llama")


@dataclass(frozen=True)
class Workload:
    """A row of the table."""

    title: str
    model: str  # a class in models.py, or one of PUBLISHED
    sizes: dict[str, Any] = field(default_factory=dict)

    @property
    def trains(self) -> bool:
        """Whether a step trains a model. Only these rows count towards a mean."""
        return self.model not in ("Generation", "Chain", *PUBLISHED)


_LARGE = {"layers": 6, "heads": 6, "width": 384, "length": 256, "batch": 8}
_TINY = {"inputs": 4, "width": 16, "batch": 32}
_WIDE = {"inputs": 300, "width": 1000, "batch": 500}
_DEEP = {"cell": "GRU", "layers": 2, "width": 100, "batch": 50, "length": 35}
WORKLOADS = {
    "mlp": Workload("MLP 784-512-512-10, batch 128", "MLP"),
    "rnn": Workload("RNN language model", "Recurrent", {"cell": "RNN"}),
    "gru": Workload("GRU language model", "Recurrent", {"cell": "GRU"}),
    "lstm": Workload("LSTM language model", "Recurrent", {"cell": "LSTM"}),
    "gpt": Workload("GPT, tanh GELU", "GPT"),
    "gpt-exact": Workload("GPT, exact GELU", "GPT", {"gelu": "none"}),
    "gpt-large": Workload("GPT, 6 layers, width 384, context 256", "GPT", _LARGE),
    "translator": Workload("encoder-decoder, 3+3 layers, width 256", "EncoderDecoder"),
    "generate": Workload("generating 63 tokens with a cache", "Generation"),
    "chain": Workload("a chain of 1,000 tiny ops", "Chain"),
    "mlp-tiny": Workload("MLP 4-16-16-10, batch 32", "MLP", _TINY),
    "cnn": Workload("CNN, 16 and 32 channels on 28×28, batch 64", "CNN"),
    # Other shapes, to see that nothing is tuned to the rows above alone.
    "mlp-wide": Workload("MLP 300-1000-1000-10, batch 500", "MLP", _WIDE),
    "gru-deep": Workload("GRU, 2 layers of 100, batch 50, length 35", "Recurrent", _DEEP),
    "cnn-deep": Workload("CNN, 5 layers with batch norm on 32×32, batch 32", "NormedCNN"),
    "encoder": Workload("nn.TransformerEncoder, width 192, length 100", "StockEncoder"),
    # Published weights, for which PyTorch's column is transformers.
    "whisper": Workload("whisper-tiny, 8 clips from file to text", "Whisper"),
    "gpt2": Workload("distilgpt2, generating 50 tokens", "GPT-2", {"tokens": 50}),
    "llama": Workload("SmolLM2-135M, generating 50 tokens", "Llama", {"tokens": 50}),
}


def _random(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def floats(name: str, *shape: int) -> NDArray[np.float32]:
    """Return normal samples, seeded by the name."""
    return _random(name).standard_normal(shape, np.float32)


def ids(name: str, below: int, *shape: int) -> NDArray[np.int64]:
    """Return uniform integers, seeded by the name."""
    return _random(name).integers(below, size=shape)


def weight(name: str, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Return a parameter's initial value. A vector that is not a bias is a norm's scale."""
    if len(shape) > 1:
        return floats(name, *shape) / np.float32(np.prod(shape[1:]) ** 0.5)
    return floats(name, *shape) / 10 + np.float32("bias" not in name)
