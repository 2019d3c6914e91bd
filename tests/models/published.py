"""Tiny models with random weights, in folders like those that the hub's models have."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import tinygrad_edu as tg

WIDTH = 8
END, START, ENGLISH, GERMAN, TRANSLATE, TRANSCRIBE, NO_SPEECH, NO_TIMESTAMPS, ZERO = range(256, 265)
GENERATION = {
    "decoder_start_token_id": START,
    "eos_token_id": END,
    "no_timestamps_token_id": NO_TIMESTAMPS,
    "lang_to_id": {"<|en|>": ENGLISH, "<|de|>": GERMAN},
    "task_to_id": {"translate": TRANSLATE, "transcribe": TRANSCRIBE},
    "max_initial_timestamp_index": 50,
    "suppress_tokens": [1, 2, START, TRANSLATE, TRANSCRIBE, NO_SPEECH],
    "begin_suppress_tokens": [3, END],
}


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | changes), "utf-8")


def shard(folder):
    """Split the weights over two files and an index, as transformers does with a large model."""
    weights, places = load_file(folder / "model.safetensors"), {}
    (folder / "model.safetensors").unlink()
    for part in (1, 2):
        name, own = f"model-0000{part}-of-00002.safetensors", list(weights)[part - 1 :: 2]
        save_file({key: weights[key] for key in own}, folder / name, {"format": "pt"})
        places |= dict.fromkeys(own, name)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))


def byte_tokenizer():
    """A token for each byte, one for the end, and no merges."""
    library = pytest.importorskip("tokenizers")
    alphabet = sorted(library.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = library.Tokenizer(library.models.BPE({c: i for i, c in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = library.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = library.decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|endoftext|>"])
    return tokenizer.to_str()


def _write(folder, shapes, **files):
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.5, shape).astype("f") for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "tokenizer.json").write_text(byte_tokenizer(), "utf-8")
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content), "utf-8")
    return folder


def _layer(name, *shape, outputs=WIDTH):
    return {f"{name}.weight": shape, f"{name}.bias": (outputs,)}


def write_gpt2(folder):
    shapes = {"wte.weight": (257, WIDTH), "wpe.weight": (32, WIDTH), **_layer("ln_f", WIDTH)}
    for block in ("h.0", "h.1"):
        shapes |= _layer(f"{block}.ln_1", WIDTH) | _layer(f"{block}.ln_2", WIDTH)
        shapes |= _layer(f"{block}.attn.c_attn", WIDTH, 3 * WIDTH, outputs=3 * WIDTH)
        shapes |= _layer(f"{block}.attn.c_proj", WIDTH, WIDTH)
        shapes |= _layer(f"{block}.mlp.c_fc", WIDTH, 4 * WIDTH, outputs=4 * WIDTH)
        shapes |= _layer(f"{block}.mlp.c_proj", 4 * WIDTH, WIDTH)
        shapes[f"{block}.attn.bias"] = (1, 1, 32, 32)
    config = {"model_type": "gpt2", "vocab_size": 257, "n_positions": 32, "n_embd": WIDTH}
    config |= {"n_layer": 2, "n_head": 2, "bos_token_id": END, "eos_token_id": END}
    return _write(folder, shapes, config=config)


def write_llama(folder, tied=True):
    shapes = {"model.embed_tokens.weight": (257, 16), "model.norm.weight": (16,)}
    shapes |= {} if tied else {"lm_head.weight": (257, 16)}
    block = {"input_layernorm": (16,), "post_attention_layernorm": (16,)}
    block |= {f"self_attn.{x}_proj": (16 if x in "qo" else 8, 16) for x in "qkvo"}
    block |= {"mlp.gate_proj": (12, 16), "mlp.up_proj": (12, 16), "mlp.down_proj": (16, 12)}
    shapes |= {f"model.layers.{n}.{name}.weight": block[name] for n in (0, 1) for name in block}
    config = {"model_type": "llama", "vocab_size": 257, "hidden_size": 16, "intermediate_size": 12}
    config |= {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
    config |= {"bos_token_id": END, "eos_token_id": END}
    if tied:  # and otherwise every default
        config |= {"tie_word_embeddings": True, "rope_theta": 50, "rms_norm_eps": 0.01}
    template = "{% for m in messages %}{{ m.role }}: {{ m.content + eos_token }}{% endfor %}"
    chat = {"chat_template": template, "eos_token": "<|endoftext|>"}
    return _write(folder, shapes, config=config, tokenizer_config=chat)


def write_whisper(folder):
    """It hears 2 seconds at once. Its encoder and its decoder differ in every size."""
    config = {"model_type": "whisper", "vocab_size": ZERO + 101, "d_model": WIDTH}
    config |= {"num_mel_bins": 20, "max_source_positions": 100, "max_target_positions": 16}
    config |= {"eos_token_id": END, "bos_token_id": END, "pad_token_id": END}
    config["decoder_start_token_id"] = START
    shapes = _layer("encoder.conv1", WIDTH, 20, 3) | _layer("encoder.conv2", WIDTH, WIDTH, 3)
    shapes["decoder.embed_tokens.weight"] = (ZERO + 101, WIDTH)
    for side, context, layers, heads, inner, attentions in (
        ("encoder", 100, 1, 4, 12, ["self_attn"]),
        ("decoder", 16, 2, 2, 10, ["self_attn", "encoder_attn"]),
    ):
        config |= {f"{side}_layers": layers, f"{side}_attention_heads": heads}
        config[f"{side}_ffn_dim"] = inner
        shapes[f"{side}.embed_positions.weight"] = (context, WIDTH)
        shapes |= _layer(f"{side}.layer_norm", WIDTH)
        for block in (f"{side}.layers.{n}" for n in range(layers)):
            shapes |= _layer(f"{block}.fc1", inner, WIDTH, outputs=inner)
            shapes |= _layer(f"{block}.fc2", WIDTH, inner)
            for name in [*attentions, "final"]:
                shapes |= _layer(f"{block}.{name}_layer_norm", WIDTH)
            for name in attentions:
                shapes[f"{block}.{name}.k_proj.weight"] = (WIDTH, WIDTH)
                for part in ("q", "v", "out"):
                    shapes |= _layer(f"{block}.{name}.{part}_proj", WIDTH, WIDTH)
    return _write(
        folder,
        {f"model.{name}": shape for name, shape in shapes.items()},
        config=config,
        generation_config=GENERATION,
        preprocessor_config={"sampling_rate": 16000, "n_fft": 400, "hop_length": 160},
    )


def assert_same_gradients(ours, theirs, our_weights, tolerance):
    """Each parameter's gradient, to a share of its largest entry. `our_weights` renames."""
    grads = {
        name: tg.zeros(*p.shape) if p.grad is None else tg.tensor(p.grad.numpy())
        for name, p in theirs.named_parameters()
    }
    expected = our_weights(grads)
    learned = {name: p for name, p in ours.named_parameters() if p.requires_grad}
    assert set(expected) - set(learned) <= {"sound_positions.weight"}
    for name, parameter in learned.items():
        wanted = expected[name].numpy()
        scale = np.abs(wanted).max()
        assert np.abs(parameter.grad.numpy() - wanted).max() < tolerance * scale, name
