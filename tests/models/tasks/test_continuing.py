"""Training a finished run for longer, and starting a new run from its weights."""

import csv
import json
import math
import shutil

import pytest

import tinygrad_edu as tg
from tinygrad_edu.models.tasks import (
    LanguageModel,
    Translator,
    train_in_folder,
    train_language_model,
    train_translator,
)

from .test_checkpoints import resume, stored
from .test_own_model import new_trainer, same_weights
from .test_runs import contents, copy_at_each_change, fail

LM = ["--width", 8, "--layers", 1, "--context", 8, "--rate", 0.01]


def rates(run):
    with open(run / "metrics.csv", newline="") as file:
        return [float(row["rate"]) for row in csv.DictReader(file)]


@pytest.mark.parametrize("kind", ["language model", "translator"])
def test_a_longer_run_follows_the_longer_schedule(command, request, text_file, tmp_path, kind):
    train, short, long = ["train-lm", text_file, *LM, "--steps"], 10, 30
    if kind == "translator":
        train = ["train-translator", request.getfixturevalue("pairs_file"), *LM[:4], "--epochs"]
        short, long = 1, 3
    command(*train, short, "--out", tmp_path / "a")
    command(*train, long, "--out", tmp_path / "b")
    first = rates(tmp_path / "a")
    assert command(*train[:2], train[-1], long, "--out", tmp_path / "a", "--resume").status == 0
    assert rates(tmp_path / "a") == first + rates(tmp_path / "b")[len(first) :]
    assert len(list(tmp_path.glob("a/checkpoint-*"))) == 1


@pytest.mark.parametrize("step", [10, 17], ids=["before a new checkpoint", "after"])
def test_a_longer_run_resumes_bit_for_bit(command, text_file, tmp_path, before_step, step):
    whole, stopped = tmp_path / "whole", tmp_path / "stopped"
    command("train-lm", text_file, *LM, "--steps", 10, "--out", whole)
    shutil.copytree(whole, stopped)
    go_on = ["train-lm", text_file, "--resume", "--out"]
    command(*go_on, whole, "--steps", 20)
    before_step(step, fail)
    assert command(*go_on, stopped, "--steps", 20).status == 1
    assert command(*go_on, stopped).status == 0 and contents(stopped) == contents(whole)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_stored_runs_can_be_made_longer_and_started_from(command, tmp_path, version):
    run = stored(tmp_path, f"language-model-v{version}")
    new, encoding = tmp_path / "new", "utf-16" if version == 2 else "utf-8"
    train_language_model(run / "data.txt", new, from_=run, encoding=encoding, steps=1, rate=0)
    assert same_weights(LanguageModel.load(new).model, LanguageModel.load(run).model)
    assert command(*resume(run, "--steps", 90)).status == 0 and len(rates(run)) == 90


def test_a_crash_while_an_older_run_is_made_longer_loses_nothing(tmp_path, monkeypatch):
    run, copies = stored(tmp_path, "language-model-v2"), []
    with monkeypatch.context() as patch:
        copy_at_each_change(patch, run, copies)
        train_language_model(run / "data.txt", run, resume=True, steps=55)
    assert len(copies) > 20
    for copy in copies:
        train_language_model(copy / "data.txt", copy, resume=True, steps=55)
        assert contents(copy) == contents(run)


def test_a_checkpoint_in_place_of_its_run_is_explained(refused, text_file, tmp_path):
    run = stored(tmp_path)
    train = ["train-lm", text_file, "--out", tmp_path / "new", "--from", run / "checkpoint-54"]
    assert f"a checkpoint of the run {run}, so give that folder" in refused(*train)


def test_a_longer_translator_keeps_its_best_weights(tmp_path, monkeypatch):
    run = stored(tmp_path, "translator-v3")
    best, _ = train_translator(run / "data.txt", run, resume=True)
    monkeypatch.setattr("tinygrad_edu.models.tasks.seq2seq.mean_loss", lambda *_: 9.0)
    longer, _ = train_translator(run / "data.txt", run, resume=True, epochs=62)
    assert (run / "checkpoint-62").is_dir() and same_weights(longer.model, best.model)


@pytest.mark.parametrize("model", ["lstm", "transformer"])
def test_new_characters_join_a_language_model_s_alphabet(text_file, tmp_path, model):
    sizes = {"model": model, "width": 8, "layers": 1, "context": 8, "steps": 5}
    old, _ = train_language_model(text_file, tmp_path / "old", **sizes)
    (tmp_path / "text").write_text("The Fox! 1 dog. " * 9)
    new, _ = train_language_model(
        tmp_path / "text", tmp_path / "new", from_=tmp_path / "old", rate=0
    )
    assert set(new.tokenizer.alphabet) == set(old.tokenizer.alphabet + "TF!1dg")
    old_logits, new_logits = (
        each.model(tg.tensor(each.tokenizer.encode("the fox"))[None]) for each in (old, new)
    )
    old_characters = new.tokenizer.encode(old.tokenizer.alphabet).tolist()
    assert tg.allclose(new_logits[..., old_characters], old_logits, atol=1e-6)


@pytest.mark.parametrize("version", [1, 2], ids=["transformer", "lstm"])
def test_a_translator_keeps_its_direction_and_learns_new_characters(tmp_path, version):
    run, file = stored(tmp_path, f"translator-v{version}"), tmp_path / "pairs.txt"
    pairs = [("一", "one"), ("九 十", "Nine ten!")]
    rows = [pair if version == 1 else pair[::-1] for pair in pairs]
    file.write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
    same, _ = train_translator(file, tmp_path / "same", from_=run, dev=file, epochs=1, rate=0)
    assert same.translate(["一", "二"]) == ["one", "two"]
    train_translator(file, tmp_path / "new", from_=run, dev=file, epochs=2)
    new = Translator.load(tmp_path / "new")
    assert new.source.decode(*new.source.encode(["九 十"])) == "九 十"
    assert new.target.decode(*new.target.encode(["Nine ten!"])) == "Nine ten!"


def test_columns_that_seem_swapped_must_be_given(command, refused, pairs_file, tmp_path):
    train_translator(pairs_file, tmp_path / "old", epochs=1, width=8, layers=1)
    rows = [line.split("\t")[::-1] for line in pairs_file.read_text("utf-8").splitlines()]
    (tmp_path / "swapped").write_text("\n".join(map("\t".join, rows)), "utf-8")
    flags = ["--from", tmp_path / "old", "--out", tmp_path / "new"]
    assert "the other way round" in refused("train-translator", tmp_path / "swapped", *flags)
    flags += ["--source-column", 1, "--target-column", 2]
    assert command("train-translator", tmp_path / "swapped", *flags).status == 0


def test_a_run_from_another_resumes_without_it(command, refused, text_file, tmp_path, before_step):
    run, out = stored(tmp_path / "private"), tmp_path / "new"
    before, train = contents(run), ["train-lm", text_file, "--from", run, "--steps", 10]
    assert "before training: dev loss" in command(*train, "--out", tmp_path / "whole").err
    before_step(0, fail)
    command(*train, "--out", out)
    assert "give --from again" in refused(*train[:2], "--out", out, "--resume")
    before_step(5, fail)
    assert command(*train, "--out", out, "--resume").status == 1 and contents(run) == before
    shutil.rmtree(run)
    assert "--from was" in refused(*train, "--out", out, "--resume", "--from", tmp_path / "whole")
    assert command(*train, "--out", out, "--resume").status == 0
    assert contents(out) == contents(tmp_path / "whole")
    assert "private" not in (out / "settings.json").read_text()


def test_a_fine_tuned_run_is_fine_tuned_again(gpt2_folder, text_file, tmp_path):
    old, _ = train_language_model(text_file, tmp_path / "a", from_=gpt2_folder, context=8, steps=2)
    shutil.rmtree(gpt2_folder)
    changes = {"rate": 0, "context": 16, "dropout": 0.5}
    train_language_model(text_file, tmp_path / "b", from_=tmp_path / "a", **changes)
    new, _ = train_language_model(text_file, tmp_path / "b", resume=True, steps=3)
    assert same_weights(new.model, old.model) and new.model.config.dropout == 0.5


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("language-model-v3", ["--width", 16], "are for --width 8, not 16"),
        ("language-model-v3", ["--model", "transformer"], "are for --model gru, not transformer"),
        ("language-model-v1", ["--context", 4], "are for --context 8, not 4"),
        ("own-model-v2", [], "holds a model of your own"),
    ],
)
def test_weights_that_do_not_fit_are_refused(refused, text_file, tmp_path, source, flags, message):
    train = ["train-lm", text_file, "--from", stored(tmp_path, source), "--out", tmp_path / "new"]
    assert message in refused(*train, *flags) and not (tmp_path / "new").exists()


def test_a_model_of_one_s_own_trains_for_longer_and_starts_another(tmp_path):
    train_in_folder(new_trainer(steps=4, warmup=0), tmp_path / "a")
    train_in_folder(longer := new_trainer(steps=8, warmup=0), tmp_path / "a", resume=True)
    cosine = [0.05 * (1 + math.cos(math.pi * step / 8)) / 2 for step in range(4, 8)]
    assert rates(tmp_path / "a")[4:] == pytest.approx(cosine)
    train_in_folder(new := new_trainer(steps=1, rate=0), tmp_path / "b", from_=tmp_path / "a")
    assert tg.equal(new.model[0].weight, longer.model[0].weight)
    assert json.loads((tmp_path / "b/settings.json").read_text())["started_from"] == "<elsewhere>/a"
