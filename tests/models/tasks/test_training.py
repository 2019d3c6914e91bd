from concurrent.futures import ThreadPoolExecutor

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.models.tasks import (
    LanguageModel,
    Recipe,
    Trainer,
    Translator,
    counting,
    train_language_model,
    train_translator,
)


@pytest.mark.parametrize(("muon", "expected"), [(False, []), (True, ["1.weight"])])
def test_each_weight_has_one_optimizer_and_muon_gets_only_hidden_matrices(muon, expected):
    model = nn.Sequential(nn.Embedding(5, 4), nn.Linear(4, 4), nn.Linear(4, 5, bias=False))
    model[2].weight = model[0].weight
    names = {parameter: name for name, parameter in model.named_parameters()}
    tokens = tg.arange(5)
    trainer = Trainer(
        model, lambda step: tg.cross_entropy(model(tokens), tokens), Recipe(60, 0.1, muon=muon)
    )
    adamw, *others = (
        [names[parameter] for group in optimizer.param_groups for parameter in group["params"]]
        for optimizer in trainer.optimizers
    )
    assert sum(others, []) == expected
    assert sorted(adamw + expected) == sorted(names.values())
    assert trainer.train()[-1].loss < 0.05


def test_training_and_loading_leave_the_user_s_random_stream_alone(text_file, pairs_file, tmp_path):
    with tg.seeded(0):
        expected = tg.rand(2).tolist()
    tg.manual_seed(0)
    counting.learn_to_count("rnn", steps=1)
    train_language_model(text_file, tmp_path / "a", steps=1, width=8, context=8, dropout=0.5)
    train_translator(pairs_file, tmp_path / "b", epochs=1, width=8, layers=1, feedforward=8)
    LanguageModel.load(tmp_path / "a"), Translator.load(tmp_path / "b")
    assert tg.rand(2).tolist() == expected


def test_runs_in_two_threads_repeat(text_file, tmp_path):
    def loss(name, seed):
        sizes = {"steps": 30, "width": 8, "context": 8, "dropout": 0.5}
        return train_language_model(text_file, tmp_path / name, seed=seed, **sizes)[1]

    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(loss, "ab", [1, 2])
    assert loss("c", 1) == first != second == loss("d", 2)
