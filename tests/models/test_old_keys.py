"""Weights and optimizer states that were saved under the models' earlier keys still load.

The fixture was written by the release that had those keys. For each model it holds the state after
one step of SGD with momentum, the logits in that state, and the logits after one more step.
"""

from pathlib import Path

import pytest

import tinygrad_edu as tg
from tinygrad_edu import models, nn

FIXTURE = Path(__file__).parents[1] / "fixtures" / "stock-layer-keys.safetensors"
TOKENS, MEL = tg.tensor([[1, 4, 2], [3, 2, 0]]), tg.linspace(-1, 1, 16).reshape(2, 2, 4)
STACK = models.StackConfig(2, 1, 2, 4)
MODELS = {
    "gpt": lambda: (models.GPT(models.GPTConfig(5, 3, 4, 2, 2, bias=True)), [TOKENS]),
    "llama": lambda: (models.Llama(models.LlamaConfig(5, 3, 4, 1, 2, 1, 4)), [TOKENS]),
    "transformer": lambda: (
        models.Transformer(models.TransformerConfig(5, 5, 4, 1, 2, 4, 0.0, False, None, 0.0, True)),
        [TOKENS, TOKENS[:, :2]],
    ),
    "whisper": lambda: (
        models.Whisper(models.WhisperConfig(5, 2, 4, STACK, STACK)),
        [MEL, TOKENS[:, :2]],
    ),
}


def step(model, inputs, optimizer):
    optimizer.zero_grad()
    model(*inputs).sin().sum().backward()
    optimizer.step()


@pytest.mark.parametrize("listing", ["parameters", "named_parameters"])
@pytest.mark.parametrize("name", MODELS)
def test_training_goes_on_as_it_would_have(name, listing):
    (model, inputs), saved = MODELS[name](), tg.load(FIXTURE)[name]
    optimizer = tg.optim.SGD(getattr(model, listing)(), 0.01, momentum=0.9)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    assert tg.allclose(model(*inputs), saved["logits"], atol=1e-5)
    step(model, inputs, optimizer)
    assert tg.allclose(model(*inputs), saved["next_logits"], atol=1e-5)


def test_a_model_inside_a_users_module_is_renamed_and_a_stock_layer_beside_it_is_not():
    (gpt, inputs), saved = MODELS["gpt"](), tg.load(FIXTURE)["gpt"]
    whole = nn.ModuleDict({"body": gpt, "head": nn.TransformerEncoderLayer(4, 2, 4)})
    state = {f"body.{key}": weight for key, weight in saved["model"].items()}
    state |= {f"head.{key}": weight for key, weight in whole["head"].state_dict().items()}
    given = list(state)
    whole.load_state_dict(state)
    assert tg.allclose(gpt(*inputs), saved["logits"], atol=1e-5) and list(state) == given


def test_a_weight_under_both_its_keys_or_an_unknown_one_is_refused():
    gpt, old = MODELS["gpt"]()[0], tg.load(FIXTURE)["gpt"]["model"]
    for key in ("blocks.norm.weight", "blocks.layers.7.linear1.weight"):
        with pytest.raises(RuntimeError, match=rf"unexpected_keys: \['{key}'\]"):
            gpt.load_state_dict(gpt.state_dict() | {key: old["blocks.norm.weight"]})
