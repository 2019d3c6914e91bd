import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.models.tasks import Recipe, Trainer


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
