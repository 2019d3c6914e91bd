import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn

from .conftest import assert_close, normal

SRC_PADDING = np.array([[False] * 5, [False] * 3 + [True] * 2])
TGT_PADDING = np.array([[False, False, True], [False] * 3])
SRC_MASK, TGT_MASK = np.eye(5, k=1, dtype=bool), ~np.tri(3, dtype=bool)
MEMORY_MASK = np.eye(3, 5, dtype=bool)

each_option = pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_first": True, "norm_first": True, "activation": "gelu"},
        {"bias": False, "layer_norm_eps": 0.1, "activation": lambda x: x.tanh()},
    ],
)


def sequence(time, options):
    return normal(2, time, 8) if options.get("batch_first") else normal(time, 2, 8)


@each_option
def test_an_encoder_layer_equals_pytorchs(compare, options):
    inputs = sequence(5, options), SRC_MASK, SRC_PADDING
    compare(lambda nn: nn.TransformerEncoderLayer(8, 2, 16, 0.0, **options), *inputs)


@each_option
def test_a_decoder_layer_equals_pytorchs(compare, options):
    inputs = sequence(3, options), sequence(5, options)
    masks = TGT_MASK, MEMORY_MASK, TGT_PADDING, SRC_PADDING
    compare(lambda nn: nn.TransformerDecoderLayer(8, 2, 16, 0.0, **options), *inputs, *masks)


@each_option
def test_a_transformer_equals_pytorchs(compare, options):
    inputs = sequence(5, options), sequence(3, options)
    masks = SRC_MASK, TGT_MASK, MEMORY_MASK, SRC_PADDING, TGT_PADDING, SRC_PADDING
    compare(lambda nn: nn.Transformer(8, 2, 2, 2, 16, 0.0, **options), *inputs, *masks)


def test_a_custom_part_is_kept_even_if_it_is_an_empty_container():
    encoder, decoder = nn.Sequential(), nn.ModuleList()
    model = nn.Transformer(8, 2, custom_encoder=encoder, custom_decoder=decoder)
    assert model.encoder is encoder and model.decoder is decoder


def test_a_custom_encoder_in_evaluation_on_unbatched_input_equals_pytorchs(compare):
    def build(nn):
        encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 4, 6, 0.5, nn.SiLU()), 2)
        return nn.Transformer(8, 2, 1, 1, 16, 0.5, custom_encoder=encoder).eval()

    compare(build, normal(5, 8), normal(3, 8))


@pytest.mark.parametrize("name", ["dropout", "dropout1", "dropout2", "dropout3", "self_attn"])
def test_each_dropout_is_where_pytorchs_is(compare, name):
    def build(nn):
        layer = nn.TransformerDecoderLayer(8, 2, 16, 1.0).eval()
        getattr(layer, name).train()
        return layer

    compare(build, normal(3, 2, 8), normal(5, 2, 8))


def test_the_causal_flags_need_no_masks():
    model = nn.Transformer(8, 2, 2, 2, 16, 0.0).double()
    src, tgt = tg.tensor(normal(5, 2, 8)), tg.tensor(normal(3, 2, 8))
    flagged = model(src, tgt, src_is_causal=True, tgt_is_causal=True, memory_is_causal=True)
    mask = model.generate_square_subsequent_mask(5)
    assert_close(flagged, model(src, tgt, mask, mask[:3, :3], mask[:3]))


def test_the_causal_mask(torch):
    ours, theirs = (n.Transformer.generate_square_subsequent_mask(3) for n in (nn, torch.nn))
    assert_close(ours, theirs)


def test_a_stack_takes_a_layer_that_knows_nothing_of_the_cache():
    class AddOne(nn.Module):
        def forward(self, src, src_mask=None, src_key_padding_mask=None, is_causal=False):
            return src + 1

    assert nn.TransformerEncoder(AddOne(), 3)(tg.zeros(1)).tolist() == [3]


def test_a_transformer_is_the_same_unfused():
    model, x = nn.Transformer(8, 2, 1, 1, 16, 0.0, "gelu").double(), tg.tensor(normal(3, 2, 8))
    with tg.unfused():
        textbook = model(x, x, tgt_is_causal=True)
    assert_close(textbook, model(x, x, tgt_is_causal=True))


def test_errors():
    with pytest.raises(ValueError, match="'relu', 'gelu' or a callable, not 'swish'"):
        nn.TransformerEncoderLayer(8, 2, activation="swish")
    with pytest.raises(ValueError, match="num_layers"):
        nn.Transformer(8, 2, -1)
    with pytest.raises(ValueError, match="batch_first=False.* same batch size"):
        nn.Transformer(8, 2, 1, 1, 16)(tg.ones(2, 5, 8), tg.ones(2, 3, 8))
    with pytest.raises(TypeError, match="memory"):
        nn.TransformerDecoderLayer(8, 2, 16)(tg.ones(3, 8), None)


AT_THE_END = np.arange(4) >= np.array([[2], [4], [3]])
WITH_A_HOLE = np.array([[0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]], bool)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "zeroes, case",
    [
        (True, {}),
        (True, {"layer": {"activation": "gelu"}, "padding": AT_THE_END * -1.0}),
        (True, {"recording": True, "frozen": True}),
        (True, {"stack": {"mask_check": False}, "padding": WITH_A_HOLE}),
        (False, {"padding": WITH_A_HOLE}),
        (False, {"stack": {"enable_nested_tensor": False}}),
        (False, {"recording": True}),
        (False, {"training": True}),
        (False, {"mask": np.zeros((4, 4), bool)}),
        (False, {"layer": {"norm_first": True}}),
        (False, {"layer": {"nhead": 1}}),
        (False, {"layer": {"bias": False}}),
        (False, {"layer": {"activation": abs}}),
        (False, {"layer": {"batch_first": False}, "padding": AT_THE_END.T}),
    ],
)
def test_the_encoder_zeroes_padding_when_pytorchs_does(torch, twins, zeroes, case):
    def build(nn):
        options = {"nhead": 2, "dropout": 0.0, "batch_first": True} | case.get("layer", {})
        layer = nn.TransformerEncoderLayer(4, dim_feedforward=6, **options)
        return nn.TransformerEncoder(layer, 2, nn.LayerNorm(4), **case.get("stack", {}))

    x, found = normal(3, 4, 4), []
    for library, model in zip((tg, torch), twins(build)):
        model.train("training" in case).requires_grad_("frozen" not in case)
        mask = library.tensor(case["mask"]) if "mask" in case else None
        with library.set_grad_enabled("recording" in case):
            out = model(library.tensor(x), mask, library.tensor(case.get("padding", AT_THE_END)))
        assert library.allclose(out[0, -1], model.norm.bias) == zeroes
        found.append(out.detach().numpy())
    np.testing.assert_allclose(*found, atol=1e-9)
