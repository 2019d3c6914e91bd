import tinygrad_edu as tg
from tinygrad_edu import nn


def test_nothing_is_drawn_and_the_next_module_is_initialised_again():
    expected = nn.Linear(2, 3).state_dict()
    tg.manual_seed(0)
    blank = nn.utils.skip_init(nn.Linear, 2, out_features=3)
    nn.utils.skip_init(nn.Embedding, 2, 3)
    assert nn.Linear(2, 3).weight.tolist() == expected["weight"].tolist()
    blank.load_state_dict(expected)
    assert blank.weight.requires_grad and blank.bias.tolist() == expected["bias"].tolist()
