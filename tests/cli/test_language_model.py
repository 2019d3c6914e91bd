import math
import re
import subprocess
import sys

import pytest

import tinygrad_edu as tg
from tinygrad_edu.cli import parsers
from tinygrad_edu.models.tasks import LanguageModel, text, train_language_model

SMALL = ["--width", 32, "--context", 16, "--layers", 1]


@pytest.fixture(scope="module")
def run(text_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    train_language_model(text_file, out, steps=60, width=32, context=16)
    return out


@pytest.mark.parametrize(
    "model",
    ["lstm", "transformer", *(pytest.param(x, marks=pytest.mark.slow) for x in ("rnn", "gru"))],
)
def test_a_model_learns_a_text_and_recites_it(command, text_file, tmp_path, model):
    flags = ["--model", model, "--steps", 120, "--rate", 0.02, *SMALL]
    status, out, err = command("train-lm", text_file, "--out", tmp_path, *flags)
    assert status == 0 and "step 120/120" in err
    loss, sample = re.fullmatch(r"validation loss (\S+)\n\n(.*)\n", out, re.DOTALL).groups()
    assert float(loss) < 0.2 and len(sample) == 300
    recited = command("generate", tmp_path, "--prompt", "the q", "--tokens", 29, "--temperature", 0)
    assert recited.out == "the quick brown fox jumps over 懒狗.\n"


def test_the_validation_loss_covers_each_character_of_the_last_tenth_once(text_file, tmp_path):
    learner, loss = train_language_model(text_file, tmp_path, steps=3, width=8, context=16)
    content = text_file.read_text("utf-8").rstrip()
    ids = tg.tensor(learner.tokenizer.encode(content)[len(content) * 9 // 10 - 1 :])
    total = 0
    for inputs, targets in zip(ids[:-1].split(16), ids[1:].split(16)):
        total += tg.cross_entropy(learner.model(inputs[None])[0], targets, reduction="sum").item()
    assert (len(ids) - 1) % 16 and loss == pytest.approx(total / (len(ids) - 1), rel=1e-5)


def test_the_last_tenth_is_never_trained_on(tmp_path):
    weights = []
    for name, ending in enumerate(["ab" * 10, "ba" * 10]):
        (tmp_path / "text").write_text("aab" * 60 + ending)
        learner, _ = train_language_model(
            tmp_path / "text", tmp_path / str(name), steps=30, width=4, context=4
        )
        weights.append(learner.model.output.weight.tolist())
    assert weights[0] == weights[1]


def test_evaluate_prints_the_loss(command, run, text_file):
    expected = LanguageModel.load(run).loss(text_file.read_text("utf-8").rstrip())
    assert command("evaluate", run, text_file).out == f"loss {expected:.4f}\n"
    assert 0 < expected < math.log(28)


def test_a_seed_repeats_a_sample(command, run):
    flags = ["--tokens", 50, "--temperature", 2, "--top-k", 20, "--top-p", 0.99]
    first, again, other = (command("generate", run, *flags, "--seed", n).out for n in (1, 1, 2))
    assert first == again != other and len(first) == 51


@pytest.mark.parametrize(
    ("save", "flags"),
    [
        (lambda text: text.encode("utf-8-sig"), []),
        (lambda text: text.replace("\n", "\r\n").encode(), []),
        (lambda text: text.replace("\n", "\r").encode(), []),
        (lambda text: text.rstrip().encode(), []),
        (lambda text: text.replace("\n", " \t\n").encode() + b"  ", []),
        (lambda text: text.encode() + b"\n\n", []),
        (lambda text: text.encode("utf-16"), ["--encoding", "utf-16"]),
        (lambda text: text.encode("gbk"), ["--encoding", "gbk"]),
    ],
)
def test_how_a_text_was_saved_makes_no_difference(command, text_file, tmp_path, save, flags):
    (tmp_path / "saved").write_bytes(save(text_file.read_text("utf-8")))
    clean = command("train-lm", text_file, "--out", tmp_path / "a", "--steps", 2, *SMALL)
    saved = command(
        "train-lm", tmp_path / "saved", "--out", tmp_path / "b", "--steps", 2, *SMALL, *flags
    )
    assert saved == clean and clean.status == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b" \n" * 500, "is empty"),
        (b"hello", "too short: it has 5 characters"),
        ("中文".encode("gbk") * 500, "not utf-8 text.*--encoding"),
        ("text".encode("utf-16") * 500, "not utf-8 text.*--encoding"),
        ("text".encode("utf-16-le") * 500, "NUL.*--encoding"),
    ],
    ids=["missing", "empty", "blank", "short", "gbk", "utf-16", "utf-16 without a mark"],
)
def test_a_bad_file_gives_one_line_and_no_folder(refused, tmp_path, content, message):
    if content is not None:
        (tmp_path / "bad.txt").write_bytes(content)
    line = refused("train-lm", tmp_path / "bad.txt", "--out", tmp_path / "run")
    assert re.search(f"bad.txt.*{message}", line)
    assert not (tmp_path / "run").exists()


def test_a_file_past_the_limit_is_refused(refused, text_file, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 1000)
    assert "over the limit" in refused("train-lm", text_file, "--out", tmp_path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--steps", 0], "--steps must be at least 1"),
        (["--steps", "many"], "invalid int"),
        (["--rate", "nan"], "--rate must be"),
        (["--dropout", 1], "below 1"),
        (["--heads", 2], "does not apply to --model lstm"),
        (["--model", "transformer", "--heads", 3], "--width 128 .* 3 equal heads"),
        (["--encoding", "klingon"], "not a text encoding"),
        (["--rate", 1e38, *SMALL], "became (NaN|infinite) after . steps.*learning rate"),
    ],
)
def test_bad_settings_give_one_line(refused, text_file, tmp_path, flags, message):
    assert re.search(message, refused("train-lm", text_file, "--out", tmp_path, *flags))


def test_bad_requests_to_generate_give_one_line(refused, run, tmp_path):
    assert "'Q', '€'" in refused("generate", run, "--prompt", "the Quick €")
    assert "temperature" in refused("generate", run, "--prompt", "the", "--temperature", -1)
    assert "not a run folder" in refused("generate", tmp_path)
    assert "holds a language model" in refused("translate", run, "the")


@pytest.mark.parametrize("name", parsers()[1])
def test_help_has_an_example(command, name):
    status, out, _ = command(name, "--help")
    assert status == 0 and f"example:\n  tinygrad-edu {name}" in out


def test_a_reader_that_stops_early_is_no_error(run):
    arguments = [sys.executable, "-m", "tinygrad_edu", "generate", run, "--tokens", "1000000"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(5)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
