"""Tokenizers in the style of Llama 2: "▁" for a space and before a text, and bytes for the rest."""

import json

import numpy as np
import pytest

from tests.models.published import edit, write_llama
from tinygrad_edu.models.pretrained import PublishedTokenizer, chat_prompt, tokenizer

library = pytest.importorskip("tokenizers")

BROKEN = "\N{REPLACEMENT CHARACTER}"
SPECIAL = ["<unk>", "<s>", "</s>"]
MERGES = [("▁", "a"), ("a", "b"), ("▁a", "b"), ("▁", "b"), ("▁", "▁"), (".", "▁")]
PARTS = ["a", "b", "ab", ".", " ", " ", "  ", "\n", "懒", "🙂", "</s>", "<s>"]
TEMPLATE = "{{ bos_token }}{% for m in messages %}{{ m.content + eos_token }}{% endfor %}b"


def llama2_definition():
    tokens = [*SPECIAL, *(f"<0x{byte:02X}>" for byte in range(256)), *"▁ab."]
    tokens += ["".join(pair) for pair in MERGES]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    model = library.models.BPE(vocabulary, MERGES, unk_token="<unk>", byte_fallback=True)
    built, normalizers, decoders = library.Tokenizer(model), library.normalizers, library.decoders
    built.add_special_tokens(SPECIAL)
    built.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    built.decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", 1),
        ]
    )
    built.post_processor = library.processors.TemplateProcessing("<s> $A", None, [("<s>", 1)])
    return built.to_str()


@pytest.fixture
def folder(tmp_path):
    write_llama(tmp_path)
    (tmp_path / "tokenizer.json").write_text(llama2_definition(), "utf-8")
    edit(tmp_path / "config.json", vocab_size=300, bos_token_id=1, eos_token_id=2)
    config = {"tokenizer_class": "LlamaTokenizer", "chat_template": TEMPLATE}
    config |= {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    return tmp_path


def texts(count, length):
    return map("".join, np.random.default_rng(0).choice(PARTS, (count, length)))


CONFIGS = pytest.mark.parametrize(
    "config",
    [
        {},
        {"legacy": False},
        {"legacy": True},
        {"legacy": None, "add_prefix_space": None},
        {"add_prefix_space": False},
        {"tokenizer_class": "LlamaTokenizerFast"},
        {"tokenizer_class": "PreTrainedTokenizerFast"},
        {"tokenizer_class": None},
    ],
    ids=str,
)


@CONFIGS
def test_ids_and_text_are_those_of_transformers(folder, transformers, config):
    edit(folder / "tokenizer_config.json", **config)
    ours, theirs = (
        PublishedTokenizer.load(folder),
        transformers.AutoTokenizer.from_pretrained(folder),
    )
    for text in texts(100, 6):
        ids = theirs.encode(text, add_special_tokens=False)
        assert ours.encode(text).tolist() == ids
        assert ours.encode_prompt(text) == theirs.encode(text)
        assert "".join(ours.stream(ids)) == ours.decode(ids) == theirs.decode(ids)
        messages = [{"role": "user", "content": text}] * 2
        expected = theirs.apply_chat_template(messages).input_ids
        assert ours.encode_prompt(chat_prompt(folder, messages), add_start=False) == expected


def test_no_space_follows_a_special_token_also_in_the_copy_that_a_run_keeps(folder):
    kept = PublishedTokenizer(PublishedTokenizer.load(folder).to_json(), 2)
    assert kept.decode(kept.encode("a</s>b").tolist()) == "a</s>b"


@CONFIGS
def test_a_text_in_pieces_gets_the_tokens_of_the_whole(folder, monkeypatch, config):
    edit(folder / "tokenizer_config.json", **config)
    ours, (text,) = PublishedTokenizer.load(folder), texts(1, 1000)
    monkeypatch.setattr(tokenizer, "PIECE_LENGTH", 7)
    assert len(list(ours._cuts(text))) > 50
    assert ours.encode(text).tolist() == ours.encode_prompt(text, add_start=False)


def test_half_a_character_is_streamed_as_a_mark_and_spoils_no_other(folder):
    ours = PublishedTokenizer.load(folder)
    half, word = ours.encode("懒狗").tolist()[:-1], ours.encode("ab").tolist()
    assert list(ours.stream(half)) == ["懒", BROKEN * 2]
    assert list(ours.stream(half + word + word)) == ["懒", BROKEN * 2 + " ab", " ab"]
    assert list(ours.stream(word, continues=True)) == [" ab"]


def test_any_ids_can_be_streamed(folder):
    ours = PublishedTokenizer.load(folder)
    for ids in np.random.default_rng(0).integers(100, 269, (200, 12)).tolist():
        streamed, decoded = "".join(ours.stream(ids)), ours.decode(ids)
        rest = iter(streamed)  # which may have more: `decode` drops the bytes beside a broken one
        assert all(character in rest for character in decoded.replace(BROKEN, ""))
