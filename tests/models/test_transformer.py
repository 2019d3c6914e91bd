"""The Transformer's parts: they equal PyTorch's layers, and every attention runs one formula."""

import cProfile
import pstats

import pytest

import tinygrad_edu as tg
from tests.models.test_old_keys import MODELS
from tinygrad_edu import models, nn
from tinygrad_edu.models import fast_attention, transformer
from tinygrad_edu.models.tokens import PAD
from tinygrad_edu.nn import functional as F


def functions_run(call):
    """The pairs (file, name) of the Python functions that run during the call."""
    profile = cProfile.Profile()
    profile.runcall(call)
    return {(file, name) for file, _, name in pstats.Stats(profile).stats}


@pytest.mark.parametrize("name", MODELS)
def test_no_model_runs_a_stock_layer(name):
    def build_and_run():
        model, inputs = MODELS[name]()
        model(*inputs)

    stock = nn.MultiheadAttention.forward, nn.Transformer.forward, F.scaled_dot_product_attention
    files = {file for file, _ in functions_run(build_and_run)}
    assert transformer.attention.__code__.co_filename in files
    assert not files & {function.__code__.co_filename for function in stock}


@pytest.mark.parametrize("name", [*MODELS, "stock layer", "stock function"])
def test_unfused_runs_the_formula_and_gives_the_same_values_and_gradients(name):
    x = tg.randn(3, 2, 4, requires_grad=True)
    model, inputs = {
        "stock layer": lambda: (nn.TransformerDecoderLayer(4, 2, 4, 0.0), [x, x]),
        "stock function": lambda: (F.scaled_dot_product_attention, [x, x, x]),
        **MODELS,
    }[name]()
    leaves = [x] if name.startswith("stock") else [model_embedding(model).weight]
    found = []

    def run():
        out = model(*inputs)
        found.append([out, *tg.autograd.grad(out.sin().sum(), leaves)])

    formula = transformer.attention.__code__.co_filename, "attention"
    assert formula not in functions_run(run)
    with tg.unfused():
        assert formula in functions_run(run)
    for fused, plain in zip(*found):
        assert tg.allclose(fused, plain, rtol=1e-3, atol=1e-4)


def model_embedding(model):
    return model.source_embedding if isinstance(model, models.Transformer) else model.embedding


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("norm_first", [False, True])
def test_the_stacks_equal_pytorch_s(torch, norm_first):
    theirs = torch.nn.Transformer(8, 2, 2, 2, 16, 0.0, batch_first=True, norm_first=norm_first)
    for parameter in theirs.parameters():
        parameter.data += torch.tensor(tg.randn(*parameter.shape).numpy()) / 10
    ours = models.Transformer(models.TransformerConfig(5, 5, 8, 2, 2, 16, 0.0, norm_first))
    state = {f"stacks.{key}": weight.numpy() for key, weight in theirs.state_dict().items()}
    assert not ours.load_state_dict(state, strict=False).unexpected_keys

    source = tg.tensor([[4, 4, 4], [4, PAD, PAD]])
    x, y, padding = tg.randn(2, 3, 8), tg.randn(2, 4, 8), transformer.padding_mask(source)
    found = ours.decoder(y, transformer.causal_mask(0, 4), ours.encoder(x, padding), padding, None)
    x, y, padding = (torch.tensor(each.numpy()) for each in (x, y, source == PAD))
    masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
    expected = theirs(x, y, tgt_mask=theirs.generate_square_subsequent_mask(4), **masks)
    assert found.numpy() == pytest.approx(expected.detach().numpy(), abs=1e-4)


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_extended_model_equals_the_paper_s_in_values_and_gradients(norm_first):
    sizes = 5, 6, 8, 2, 2, 16, 0.0, norm_first
    paper = transformer.PaperTransformer(transformer.PaperConfig(*sizes))
    extended = models.Transformer(models.TransformerConfig(*sizes))

    def stacked(tensors):
        """The paper's tensors under the extended model's keys."""
        parts = "query", "key", "value"
        return {
            key: tg.cat([tensors[key.replace("qkv", part)] for part in parts])
            if "qkv" in key
            else tensors[key]
            for key in extended.state_dict()
        }

    extended.load_state_dict(stacked(paper.state_dict()))
    source, target = tg.tensor([[4, 3, 4], [4, PAD, PAD]]), tg.tensor([[1, 5], [1, 4]])
    expected, found = paper(source, target), extended(source, target)
    assert tg.allclose(found, expected, atol=1e-5)
    (expected.sin().sum() + found.sin().sum()).backward()
    grads = stacked({key: parameter.grad for key, parameter in paper.named_parameters()})
    for key, parameter in extended.named_parameters():
        assert tg.allclose(parameter.grad, grads[key], atol=1e-4), key


@pytest.mark.parametrize("name", MODELS)
def test_recording_lists_each_attention_with_its_heads_and_changes_nothing(name):
    model, inputs = MODELS[name]()
    with nn.record_attention() as maps:
        logits = model(*inputs)
    assert tg.equal(logits, model(*inputs))
    layers = [m for m in model.modules() if isinstance(m, fast_attention.AttentionHeads)]
    assert [found.module for found in maps] == layers
    for _, weights in maps:
        assert weights.ndim == 4 and weights.shape[:2] == (2, 2) and not weights.requires_grad
        assert tg.allclose(weights.sum(-1), tg.ones(()))


def test_cross_attention_projects_the_memory_once_for_a_cache():
    layer, cache = fast_attention.StackedAttention(4, 2), nn.KVCache()
    x, memory = tg.randn(1, 2, 4), tg.randn(1, 3, 4)
    layer(x[:, :1], None, memory, cache)
    later = layer(x[:, 1:], None, tg.zeros_like(memory), cache)
    assert tg.allclose(later, layer(x, None, memory)[:, 1:], atol=1e-6) and cache.length == 0


def test_dropout_of_the_weights_keeps_their_mean_and_acts_only_in_training():
    layer = fast_attention.StackedAttention(4, 2, dropout=0.25)
    q, v = tg.zeros(1000, 2, 1, 2), tg.ones(1000, 2, 1, 2)
    out = layer.attend(q, q, v, None)
    assert out.mean().item() == pytest.approx(1, abs=0.05)
    assert (out == 0).float().mean().item() == pytest.approx(0.25, abs=0.04)
    assert tg.equal(layer.eval().attend(q, q, v, None), v)


def test_heads_must_divide_the_width():
    with pytest.raises(ValueError, match="width 6 does not divide into 4"):
        models.GPT(models.GPTConfig(5, width=6))
