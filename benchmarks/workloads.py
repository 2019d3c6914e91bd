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
    in_mean: bool = True


def _other(title: str, model: str, **sizes: Any) -> Workload:
    return Workload(title, model, sizes, in_mean=False)


_LARGE = {"layers": 6, "heads": 6, "width": 384, "length": 256, "batch": 8}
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
    "mlp-tiny": _other("MLP 4-16-16-10, batch 32", "MLP", inputs=4, width=16, batch=32),
    "cnn": _other("CNN, 16 and 32 channels on 28×28, batch 64", "CNN"),
    # Other shapes, to see that nothing is tuned to the rows above alone.
    "mlp-wide": _other("MLP 300-1000-1000-10, batch 500", "MLP", inputs=300, width=1000, batch=500),
    "gru-deep": _other(
        "GRU, 2 layers of 100, batch 50, length 35",
        "Recurrent",
        **{"cell": "GRU", "layers": 2, "width": 100, "batch": 50, "length": 35},
    ),
    "cnn-deep": _other("CNN, 5 layers with batch norm on 32×32, batch 32", "NormedCNN"),
    "encoder": _other("nn.TransformerEncoder, width 192, length 100", "StockEncoder"),
    # Published weights, for which PyTorch's column is transformers.
    "whisper": _other("whisper-tiny, 8 clips from file to text", "Whisper"),
    "gpt2": _other("distilgpt2, generating 50 tokens", "GPT-2", tokens=50),
    "llama": _other("SmolLM2-135M, generating 50 tokens", "Llama", tokens=50),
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
