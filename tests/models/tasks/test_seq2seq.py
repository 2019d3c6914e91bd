import json
import shutil
from pathlib import Path

import pytest

import tinygrad_edu as tg
from tinygrad_edu.models import Transformer, TransformerConfig
from tinygrad_edu.models.tasks import Translator, seq2seq, train_translator
from tinygrad_edu.models.tokens import PAD
from tinygrad_edu.nn import functional as F

SOURCE, TARGET = seq2seq.as_tensors([([4, 5, 6], [7, 8, 9, 5]), ([6], [4])])


def model_with(dropout):
    tg.manual_seed(0)
    return Transformer(TransformerConfig(10, 10, 8, 1, 2, 8, dropout=dropout))


def test_r_drop_adds_the_mean_kl_divergence_between_two_dropout_masks():
    model, labels = model_with(dropout=0.5), TARGET[:, 1:]
    with tg.seeded(1):
        found = seq2seq.padded_loss(model, SOURCE, TARGET, smoothing=0.0, r_drop=3.0)
    with tg.seeded(1):
        logits = model(SOURCE.repeat(2, 1), TARGET[:, :-1].repeat(2, 1))
    p, q = (half[labels != PAD].log_softmax(-1) for half in (logits[:2], logits[2:]))
    cross_entropy = sum(F.nll_loss(each, labels[labels != PAD]) for each in (p, q)) / 2
    kl = sum(F.kl_div(a, b, reduction="batchmean", log_target=True) for a, b in [(p, q), (q, p)])
    assert kl > 0.01 and tg.allclose(found, cross_entropy + 3.0 * kl / 2)


def test_r_drop_changes_nothing_without_dropout():
    model = model_with(dropout=0.0)
    plain, twice = (seq2seq.padded_loss(model, SOURCE, TARGET, 0.1, weight) for weight in (0, 1))
    assert tg.allclose(plain, twice)


def test_a_run_from_before_r_drop_goes_on_without_it(tmp_path):
    pytest.importorskip("tokenizers")
    run = shutil.copytree(Path(__file__).parents[2] / "fixtures/translator-v1", tmp_path / "run")
    settings = Translator.load(run).settings
    assert settings.model == "transformer" and settings.r_drop == 0
    train_translator(run / "data.txt", run, dev=run / "data.txt", resume=True)
    assert json.loads((run / "settings.json").read_text())["settings"]["r_drop"] == 0
