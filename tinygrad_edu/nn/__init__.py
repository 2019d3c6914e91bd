"""Layers, built from the ops. Read `layers.py` first. This file only gathers the public names."""

import sys
from functools import partial
from typing import TYPE_CHECKING

from ..lazy_names import import_lazily
from ..ops.fused.attention import FastAttention
from ..ops.fused.recurrent import FastGRU, FastLSTM, FastRNN
from . import functional, init, parallel, transformed, utils  # noqa: F401
from .activations import (
    ELU,
    GELU,
    SELU,
    Hardtanh,
    LeakyReLU,
    LogSigmoid,
    LogSoftmax,
    Mish,
    PReLU,
    ReLU,
    ReLU6,
    Sigmoid,
    SiLU,
    Softmax,
    Softplus,
    Tanh,
)
from .attention_maps import record_attention, report_attention
from .cache import KVCache
from .channel_dropout import Dropout2d
from .containers import ModuleDict, ModuleList, ParameterDict, ParameterList, Sequential
from .convolution import Conv1d, Conv2d, ConvTranspose1d, ConvTranspose2d
from .layers import Dropout, Embedding, LayerNorm, Linear
from .lazy import (
    LazyBatchNorm1d,
    LazyBatchNorm2d,
    LazyConv1d,
    LazyConv2d,
    LazyConvTranspose1d,
    LazyConvTranspose2d,
    LazyInstanceNorm2d,
    LazyLinear,
)
from .module import Module
from .norms import (
    BatchNorm1d,
    BatchNorm2d,
    CosineSimilarity,
    GroupNorm,
    InstanceNorm2d,
    RMSNorm,
)
from .parameter import Parameter, UninitializedParameter
from .pooling import (
    AdaptiveAvgPool1d,
    AdaptiveAvgPool2d,
    AdaptiveMaxPool1d,
    AdaptiveMaxPool2d,
    AvgPool1d,
    AvgPool2d,
    MaxPool1d,
    MaxPool2d,
)
from .resizing import Flatten, Identity, Unflatten, Upsample

if TYPE_CHECKING:
    from ..porting.attention import MultiheadAttention
    from ..porting.cells import GRUCell, LSTMCell, RNNCell
    from ..porting.losses import (
        BCELoss,
        BCEWithLogitsLoss,
        CrossEntropyLoss,
        HuberLoss,
        KLDivLoss,
        L1Loss,
        MSELoss,
        NLLLoss,
        SmoothL1Loss,
    )
    from ..porting.recurrent import GRU, LSTM, RNN
    from ..porting.transformer import (
        Transformer,
        TransformerDecoder,
        TransformerDecoderLayer,
        TransformerEncoder,
        TransformerEncoderLayer,
    )
else:
    __getattr__ = partial(import_lazily, __name__)

modules = sys.modules[f"{__name__}.modules"]  # PyTorch's other path here, from porting/imports.py

__all__ = [
    "ELU", "GELU", "GRU", "LSTM", "RNN", "SELU", "AdaptiveAvgPool1d", "AdaptiveAvgPool2d",
    "AdaptiveMaxPool1d", "AdaptiveMaxPool2d", "AvgPool1d", "AvgPool2d", "BCELoss",
    "BCEWithLogitsLoss", "BatchNorm1d", "BatchNorm2d", "Conv1d", "Conv2d", "ConvTranspose1d",
    "ConvTranspose2d", "CosineSimilarity", "CrossEntropyLoss", "Dropout", "Dropout2d", "Embedding",
    "FastAttention", "FastGRU", "FastLSTM", "FastRNN", "Flatten", "GRUCell", "GroupNorm",
    "Hardtanh", "HuberLoss", "Identity", "InstanceNorm2d", "KLDivLoss", "KVCache", "L1Loss",
    "LSTMCell", "LayerNorm", "LazyBatchNorm1d", "LazyBatchNorm2d", "LazyConv1d", "LazyConv2d",
    "LazyConvTranspose1d", "LazyConvTranspose2d", "LazyInstanceNorm2d", "LazyLinear", "LeakyReLU",
    "Linear", "LogSigmoid", "LogSoftmax", "MSELoss", "MaxPool1d", "MaxPool2d", "Mish", "Module",
    "ModuleDict", "ModuleList", "MultiheadAttention", "NLLLoss", "PReLU", "Parameter",
    "ParameterDict", "ParameterList", "RMSNorm", "RNNCell", "ReLU", "ReLU6", "Sequential", "SiLU",
    "Sigmoid", "SmoothL1Loss", "Softmax", "Softplus", "Tanh", "Transformer", "TransformerDecoder",
    "TransformerDecoderLayer", "TransformerEncoder", "TransformerEncoderLayer", "Unflatten",
    "UninitializedParameter", "Upsample", "functional", "init", "parallel", "record_attention",
    "report_attention", "utils",
]  # fmt: skip
