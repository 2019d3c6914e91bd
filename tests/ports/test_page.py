"""What docs/pytorch.md says: which names are missing, and that weights move both ways."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest

import tinygrad_edu as tg

PAGE = (Path(__file__).parents[2] / "docs" / "pytorch.md").read_text("utf-8")


def table(heading):
    """The names that the table under this heading lists, by the place that holds them."""
    section, listed = PAGE.split(f"## {heading}\n")[1].split("\n## ")[0], {}
    for places, names in re.findall(r"^\| (`torch[^|]*) \| `([^`]+)`", section, re.MULTILINE):
        for place in re.findall(r"[\w.]+", places):
            listed.setdefault(place, set()).update(names.split())
    assert len(listed) > 5
    return listed


def find(library, place):
    return functools.reduce(getattr, place.split(".")[1:], library)


def test_the_missing_names_are_pytorchs_and_not_ours(torch):
    for place, listed in table("What is missing").items():
        assert {n for n in listed if hasattr(find(torch, place), n)} == listed
        assert not {n for n in listed if hasattr(find(tg, place), n)}


def network(lib):
    nn = lib.nn

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(5, 4)
            self.image = nn.Sequential(
                nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.PReLU(), nn.ConvTranspose2d(2, 1, 3)
            )
            self.lstm = nn.LSTM(4, 2, 2, batch_first=True, bidirectional=True)
            self.gru = nn.GRU(4, 4, batch_first=True)
            self.transformer = nn.Transformer(4, 2, 1, 1, 8, batch_first=True)
            self.head = nn.Linear(4, 5)
            self.head.weight = self.embed.weight

        def forward(self, tokens):
            x = self.image(self.embed(tokens)[:, None])[:, 0]
            return self.head(self.transformer(self.lstm(x)[0], self.gru(x)[0]))

    return Network()


TOKENS = np.random.default_rng(0).integers(5, size=(3, 6))


def train(lib, model):
    optimizer, tokens = lib.optim.Adam(model.train().parameters(), lr=0.05), lib.tensor(TOKENS)
    for _ in range(3):
        optimizer.zero_grad()
        lib.nn.functional.cross_entropy(model(tokens).mT, tokens).backward()
        optimizer.step()


def test_weights_go_to_pytorch_and_come_back(torch, tmp_path):
    from safetensors.torch import load_file, save_file

    def outputs(lib, model):
        return model.eval()(lib.tensor(TOKENS)).detach().numpy()

    def difference():
        return np.abs(outputs(tg, ours) - outputs(torch, theirs)).max()

    torch.manual_seed(0)
    ours, theirs = network(tg), network(torch)
    train(tg, ours)
    tg.save(ours.state_dict(), tmp_path / "out")
    assert difference() > 0.1
    theirs.load_state_dict(load_file(tmp_path / "out"))
    assert difference() == pytest.approx(0, abs=1e-4)

    train(torch, theirs)
    save_file(
        {k: w.contiguous().clone() for k, w in theirs.state_dict().items()}, tmp_path / "back"
    )
    assert difference() > 0.1
    ours.load_state_dict(tg.load(tmp_path / "back"))
    assert difference() == pytest.approx(0, abs=1e-4)
