import json
import re
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import tinygrad_edu as tg
from tests.memory import peak_growth
from tests.models.published import END, assert_same_gradients, byte_tokenizer, edit
from tinygrad_edu.models import sample
from tinygrad_edu.models.pretrained import PublishedTokenizer, load_gpt2, tokenizer
from tinygrad_edu.models.pretrained.gpt2 import our_weights
from tinygrad_edu.models.tasks import LanguageModel, Trainer, train_language_model

DISTIL = "distilbert/distilgpt2"
real = pytest.mark.pretrained


@pytest.fixture
def source(request):
    return request.param or request.getfixturevalue("gpt2_folder")


@pytest.mark.parametrize("source", [None, pytest.param(DISTIL, marks=real)], indirect=True)
def test_scores_and_gradients_are_those_of_transformers(source, torch, transformers):
    ours, theirs = load_gpt2(source), transformers.GPT2LMHeadModel.from_pretrained(source)
    tokens = tg.randint(0, ours.config.vocabulary_size, (2, 12))
    scores = ours(tokens)
    tg.cross_entropy(scores[:, :-1].flatten(0, 1), tokens[:, 1:].flatten()).backward()
    expected = theirs(torch.tensor(tokens.numpy()), labels=torch.tensor(tokens.numpy()))
    expected.loss.backward()
    np.testing.assert_allclose(scores.numpy(), expected.logits.detach(), atol=1e-3)
    assert_same_gradients(ours, theirs, our_weights, 1e-3)


@real
@pytest.mark.parametrize("name", [DISTIL, "openai-community/gpt2"])
def test_greedy_text_is_that_of_transformers(name, transformers):
    ours, theirs = LanguageModel.load(name), transformers.GPT2LMHeadModel.from_pretrained(name)
    their_tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    for prompt in ("Zürich,  東京\n\nand 🙂", "The meaning of life is"):
        given = their_tokenizer(prompt, return_tensors="pt")
        ids = given.input_ids[0].tolist()
        expected = theirs.generate(**given, max_new_tokens=20, do_sample=False)[0, len(ids) :]
        assert ours.tokenizer.encode(prompt).tolist() == ids
        found = sample(ours.model.predictor(), ids, 20, temperature=0, end=ours.tokenizer.end)
        assert list(found) == expected.tolist()
    assert "".join(ours.generate(prompt, 20, temperature=0)) == their_tokenizer.decode(expected)


@real
def test_a_text_in_pieces_gets_the_tokens_of_the_whole(transformers, monkeypatch):
    text = "Words,  two spaces.\n\n\nIt's 1,000 \t\n times 懒狗 \n" * 20
    monkeypatch.setattr(tokenizer, "PIECE_LENGTH", 7)
    assert len(list(PublishedTokenizer.load(DISTIL)._cuts(text))) > 40
    expected = transformers.AutoTokenizer.from_pretrained(DISTIL).encode(text)
    assert PublishedTokenizer.load(DISTIL).encode(text).tolist() == expected


@real
def test_fine_tuning_lowers_the_loss_on_shakespeare(data, tmp_path):
    text = (data / "text" / "tinyshakespeare.txt").read_text("utf-8")[:4000]
    (tmp_path / "text").write_text(text, "utf-8")
    before = LanguageModel.load(DISTIL).loss(text[-400:])
    learner, _ = train_language_model(
        tmp_path / "text", tmp_path / "run", from_=DISTIL, steps=1, batch_size=1
    )
    shutil.rmtree(tmp_path / "run")  # over a gigabyte
    assert learner.loss(text[-400:]) < before - 0.02


def test_a_character_is_streamed_once_it_is_whole():
    bytewise = PublishedTokenizer(byte_tokenizer(), END)
    ids = bytewise.encode("a懒🙂b").tolist()
    assert len(ids) == 9 and list(bytewise.stream(ids)) == ["a", "懒", "🙂", "b"]
    assert list(bytewise.stream(ids[:3])) == ["a", "\N{REPLACEMENT CHARACTER}"]


def test_streaming_any_bytes_loses_nothing():
    bytewise = PublishedTokenizer(byte_tokenizer(), END)
    for ids in tg.randint(0, END + 1, (200, 12)).tolist():
        assert "".join(bytewise.stream(ids)) == bytewise.decode(ids)


def test_generate_prints_the_prompt_and_the_likeliest_tokens(command, gpt2_folder):
    model, bytewise = load_gpt2(gpt2_folder), PublishedTokenizer.load(gpt2_folder)
    ids = bytewise.encode("Hi").tolist()
    for _ in range(9):
        ids.append(model(tg.tensor([ids]))[0, -1].argmax().item())
    result = command("generate", gpt2_folder, "--prompt", "Hi", "--tokens", 9, "--temperature", 0)
    assert result == (0, bytewise.decode(ids) + "\n", "")

    for end in (ids[2], [END, ids[2]], [ids[2], END]):  # which then ends the text unprinted
        edit(gpt2_folder / "config.json", eos_token_id=end)
        assert (
            command(
                "generate", gpt2_folder, "--prompt", "Hi", "--temperature", 0, "--tokens", 9
            ).out
            == "Hi\n"
        )


def test_a_run_keeps_every_end_token(gpt2_folder, text_file, tmp_path):
    edit(gpt2_folder / "config.json", eos_token_id=[END, 7])
    train_language_model(text_file, tmp_path / "run", from_=str(gpt2_folder), context=8, steps=1)
    assert LanguageModel.load(tmp_path / "run").tokenizer.ends == [END, 7]
    settings = tmp_path / "run" / "settings.json"
    description = json.loads(settings.read_text())
    del description["checksum"]
    description["gpt2"]["end"], description["format_version"] = END, 1
    settings.write_text(json.dumps(description))
    assert LanguageModel.load(tmp_path / "run").tokenizer.ends == [END]


@pytest.mark.parametrize("end", [None, [], "end", [1, None]])
def test_an_end_that_is_no_id_is_named(refused, gpt2_folder, end):
    edit(gpt2_folder / "config.json", eos_token_id=end)
    assert "eos_token_id must be an id or a list" in refused("generate", gpt2_folder)


@pytest.mark.filterwarnings("default:the context")
def test_the_context_limits_the_prompt_and_what_follows(command, refused, gpt2_folder):
    line = refused("generate", gpt2_folder, "--prompt", "a" * 33)
    assert "the prompt has 33 tokens, but the model's context holds 32" in line
    status, out, err = command("generate", gpt2_folder, "--prompt", "a" * 32, "--temperature", 0)
    assert (status, len(out)) == (0, 34) and "room for 1 new" in err
    assert "not valid Unicode" in refused("generate", gpt2_folder, "--prompt", "a\udcff")
    assert command("generate", gpt2_folder, "--tokens", 3, "--seed", 0).out.strip()


def test_a_fine_tuned_run_learns_and_needs_its_source_no_more(
    command, gpt2_folder, text_file, tmp_path, monkeypatch
):
    before = float(command("evaluate", gpt2_folder, text_file).out.split()[1])
    train = ["train-lm", text_file, "--from", gpt2_folder, "--context", 16, "--rate", 0.05]
    train += ["--steps", 20, "--dropout", 0.1]
    monkeypatch.setattr(LanguageModel, "generate", lambda *_, **__: ())
    whole = command(*train, "--out", tmp_path / "whole")
    assert "before training: dev loss" in whole.err
    assert float(whole.out.split()[2]) < before - 1

    def stop_at_10(trainer, take_step=Trainer.take_step):
        if trainer.step == 10:
            raise KeyboardInterrupt
        return take_step(trainer)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "take_step", stop_at_10)
        assert command(*train, "--out", tmp_path / "stopped").status == 130
    shutil.rmtree(gpt2_folder)
    assert command(*train, "--out", tmp_path / "stopped", "--resume").out == whole.out
    monkeypatch.undo()
    assert LanguageModel.load(tmp_path / "stopped").loss("the quick brown fox") < before - 1
    assert command("generate", tmp_path / "stopped", "--tokens", 5, "--seed", 0).out.strip()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--layers", 2], "--layers does not apply to --model gpt2"),
        (["--model", "lstm"], "--from does not apply to --model lstm"),
        (["--context", 33], "--context must be at most 32"),
    ],
)
def test_settings_that_do_not_go_with_from(
    refused, gpt2_folder, text_file, tmp_path, flags, message
):
    out = tmp_path / "run"
    assert message in refused("train-lm", text_file, "--from", gpt2_folder, "--out", out, *flags)
    assert not out.exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "bert"}, "architecture is 'bert', but only 'gpt2' or 'llama'"),
        ({"activation_function": "relu"}, "activation_function is 'relu'"),
        ({"scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx"),
        ({"layer_norm_epsilon": 1e-3}, "layer_norm_epsilon"),
        ({"n_inner": 5}, "n_inner"),
        ({"n_head": "2"}, "n_head must be a whole number"),
        ({"n_layer": 3}, "model.safetensors.*missing_keys"),
        ({"n_positions": 64}, "model.safetensors.*positions.weight has shape"),
    ],
)
def test_a_model_that_ours_would_get_wrong_is_refused(refused, gpt2_folder, changes, message):
    edit(gpt2_folder / "config.json", **changes)
    assert re.search(message, refused("generate", gpt2_folder))


def test_other_ways_to_save_the_same_weights(refused, gpt2_folder):
    tokens, path = tg.tensor([[1, 2, 3]]), gpt2_folder / "model.safetensors"
    expected, weights = load_gpt2(gpt2_folder)(tokens).numpy(), load_file(path)
    halves = {f"transformer.{name}": weight.astype("f2") for name, weight in weights.items()}
    save_file(halves | {"lm_head.weight": halves["transformer.wte.weight"]}, path)
    np.testing.assert_allclose(load_gpt2(gpt2_folder)(tokens).numpy(), expected, atol=0.02)
    save_file(halves | {"lm_head.weight": -halves["transformer.wte.weight"]}, path)
    assert "output layer differs" in refused("generate", gpt2_folder)
    weights["lm_head.weight"] = weights.pop("wte.weight")
    save_file(weights, path)
    np.testing.assert_array_equal(load_gpt2(gpt2_folder)(tokens).numpy(), expected)


def test_shards_of_bfloat16_as_transformers_saves_them(gpt2_folder, tmp_path, torch, transformers):
    edit(gpt2_folder / "config.json", activation_function="gelu_pytorch_tanh")
    theirs = transformers.GPT2LMHeadModel.from_pretrained(gpt2_folder).bfloat16()
    theirs.save_pretrained(tmp_path, max_shard_size="2KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 2
    expected = theirs.float()(torch.tensor([[1, 2, 3]])).logits.detach()
    scores = load_gpt2(tmp_path)(tg.tensor([[1, 2, 3]]))
    np.testing.assert_allclose(scores.numpy(), expected, atol=1e-5)


@real
def test_loading_holds_the_weights_once():
    size = 4 * sum(p.numel() for p in load_gpt2(DISTIL).parameters())
    setup = "from tinygrad_edu.models.pretrained import load_gpt2"
    assert peak_growth(setup, f"load_gpt2({DISTIL!r})") < 1.25 * size
