import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import optim


class Valley:
    """A curved valley with its lowest point at x = y = 1, and a parameter that plays no part."""

    def __init__(self, library, start=(-0.5, [0.3, 2.0], [7.0]), **options):
        self.params = [library.tensor(x, dtype=library.float64, requires_grad=True) for x in start]
        self.optimizer, self.calls = library.optim.LBFGS(self.params, **options), 0

    def loss(self):
        self.calls += 1
        self.optimizer.zero_grad()
        x, y, _ = self.params
        loss = (1 - x) ** 2 + 3 * ((y - x * x) ** 2).sum()
        loss.backward()
        return loss

    def step(self):
        first = self.optimizer.step(self.loss).item()
        return [first, *np.concatenate([p.detach().numpy() for p in self.params], axis=None)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lr": 0.3, "max_iter": 1},
        {"lr": 0.2, "max_iter": 3, "history_size": 2},
        {"lr": 0.5, "max_eval": 3, "tolerance_change": 1e-3},
        {"lr": 0.5, "max_iter": 4, "tolerance_grad": 0.01},
        {"line_search_fn": "strong_wolfe"},
        {"line_search_fn": "strong_wolfe", "lr": 30, "max_iter": 2, "max_eval": 25},
        {"line_search_fn": "strong_wolfe", "lr": 1e-3, "max_iter": 2, "max_eval": 25},
        {"line_search_fn": "strong_wolfe", "lr": 5, "max_iter": 1},
        {"line_search_fn": "strong_wolfe", "lr": 9, "max_iter": 3},
    ],
    ids=str,
)
def test_follows_pytorch_for_20_steps_across_a_save(torch, tmp_path, options):
    ours, theirs = Valley(tg, **options), Valley(torch, **options)
    for step in range(20):
        if step in (1, 10):
            tg.save(ours.optimizer.state_dict(), tmp_path / "state")
            ours = Valley(tg, [p.tolist() for p in ours.params])
            ours.optimizer.load_state_dict(tg.load(tmp_path / "state"))
        ours.calls = theirs.calls = 0
        assert ours.step() == pytest.approx(theirs.step(), abs=1e-8)
        assert ours.calls == theirs.calls


def test_finds_the_lowest_point():
    valley = Valley(tg, lr=0.5, max_iter=200)
    assert valley.step()[1:] == pytest.approx([1, 1, 1, 7], abs=1e-3)


def test_a_closure_may_return_a_plain_number(torch):
    ours, theirs = Valley(tg, max_iter=5), Valley(torch, max_iter=5)
    for valley in (ours, theirs):
        valley.optimizer.step(lambda valley=valley: valley.loss().item())
    assert ours.params[1].tolist() == pytest.approx(theirs.params[1].tolist(), abs=1e-8)


def test_what_it_lacks_is_refused():
    with pytest.raises(ValueError, match="None or 'strong_wolfe'"):
        Valley(tg, line_search_fn="armijo")
    with pytest.raises(ValueError, match="one group"):
        optim.LBFGS([{"params": [tg.ones(1)]}, {"params": [tg.ones(1)]}])
    with pytest.raises(ValueError, match="1 or more"):
        Valley(tg, history_size=0)


def test_the_line_search_backs_out_of_where_the_loss_is_nan():
    x = tg.tensor(5.0, requires_grad=True)
    optimizer = optim.LBFGS([x], lr=50, max_iter=50, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        (loss := x - x.log()).backward()
        return loss

    optimizer.step(closure)
    assert x.item() == pytest.approx(1, abs=1e-2)
