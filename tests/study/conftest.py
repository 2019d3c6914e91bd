import pytest

import tinygrad_edu as tg
from tinygrad_edu import study


@pytest.fixture
def neuron():
    """tanh(w x + b), and the names of its leaves."""
    w, x, b = (tg.tensor(value, requires_grad=True) for value in (0.5, 2.0, -0.3))
    return tg.tanh(w * x + b), {"w": w, "x": x, "b": b}


@pytest.fixture(params=["explain", "stepper", "draw"])
def view(request):
    """Each of the three in turn, as a function that returns all the text that it makes."""

    def text(loss, **options):
        result = getattr(study, request.param)(loss, **options)
        return result.html if request.param == "stepper" else result

    return text


@pytest.fixture(
    params=[
        '</script><script>document.title = "ran"</script>',
        '<img src=x onerror="document.title = 1"><!--',
        r"""a"b' \N \G \ &lt; &c; ]]> {$style} 书""",
    ],
    ids=["script", "markup", "escapes"],
)
def awkward(request):
    """Text that means something in HTML, JSON, DOT or a template."""
    return request.param
