# # Lab 4: Modules and optimizers
#
# The engine is done. From here on you write no backward function, because every gradient comes from
# the ops that you already have.

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from .lab2_arrays import Tensor, backward
from .lab3_softmax import cross_entropy, relu


# ## Step 4.1: Find the parameters
#
# A model is a `Module`: an object whose attributes, `vars(module)`, hold its weights, or
# *parameters*. Return a list of every Tensor in `thing`. It may be a Tensor, a Module, a list of
# such things, or something else that holds no Tensor. Modules and lists nest to any depth. A Tensor
# that two layers share is listed once.
def parameters(thing: Any) -> list[Tensor]:
    if isinstance(thing, Tensor):
        return [thing]
    if isinstance(thing, Module):
        return parameters(list(vars(thing).values()))
    if isinstance(thing, list):
        found = [tensor for part in thing for tensor in parameters(part)]
        return list(dict.fromkeys(found))  # each once, in order
    return []


class Module:
    """A layer or a model. Its `__init__` makes the weights, and `__call__` is its forward pass."""


# ## Step 4.2: Layers
#
# `Linear` multiplies `x`, of shape (..., inputs), by its weight and adds its bias. An `MLP`, or
# *multilayer perceptron*, runs its layers in turn, with a relu after every layer but the last. The
# last layer's output is returned as it is, for example as logits.
class Linear(Module):
    def __init__(self, inputs: int, outputs: int, rng: Generator):
        bound = inputs**-0.5  # keeps a sum of many inputs about as large as one
        self.weight = Tensor(rng.uniform(-bound, bound, (inputs, outputs)))
        self.bias = Tensor(rng.uniform(-bound, bound, outputs))

    def __call__(self, x: Tensor) -> Tensor:
        return x @ self.weight + self.bias


class MLP(Module):
    def __init__(self, widths: list[int], rng: Generator):
        self.layers = [Linear(m, n, rng) for m, n in zip(widths, widths[1:])]

    def __call__(self, x: Tensor) -> Tensor:
        for layer in self.layers[:-1]:
            x = relu(layer(x))
        return self.layers[-1](x)


# ## Step 4.3: Gradient descent
#
# An *optimizer* updates the weights, and this one does stochastic gradient descent (SGD). `step`
# subtracts from each weight's `.data` its gradient times the *learning rate*, `self.rate`.
# `zero_grad` sets each weight's `.grad` to an array of zeros.
class SGD:
    def __init__(self, weights: list[Tensor], learning_rate: float):
        self.weights = weights
        self.rate = learning_rate

    def step(self) -> None:
        for weight in self.weights:
            weight.data -= self.rate * weight.grad

    def zero_grad(self) -> None:
        for weight in self.weights:
            weight.grad = np.zeros(weight.shape)


# ## Step 4.4: Adam
#
# Adam keeps two moving averages for each weight: m of its gradient g, and v of g². They start at 0,
# which makes them too small at first, so a *bias correction* scales them up to m̂ and v̂. In step t
# = 1, 2, 3, ...:
#
#     m ← 0.9 m + 0.1 g              m̂ = m / (1 − 0.9ᵗ)
#     v ← 0.999 v + 0.001 g²         v̂ = v / (1 − 0.999ᵗ)
#     weight ← weight − learning rate · m̂ / (√(v̂) + 1e-8)
class Adam(SGD):
    def __init__(self, weights: list[Tensor], learning_rate: float):
        super().__init__(weights, learning_rate)
        self.m = [np.zeros(weight.shape) for weight in weights]
        self.v = [np.zeros(weight.shape) for weight in weights]
        self.t = 0  # the steps taken so far

    def step(self) -> None:
        self.t += 1
        for i, weight in enumerate(self.weights):
            self.m[i] = 0.9 * self.m[i] + 0.1 * weight.grad
            self.v[i] = 0.999 * self.v[i] + 0.001 * weight.grad**2
            mean = self.m[i] / (1 - 0.9**self.t)
            square = self.v[i] / (1 - 0.999**self.t)
            weight.data -= self.rate * mean / (np.sqrt(square) + 1e-8)


# ## Step 4.5: The training loop
#
# In each step, call `next_loss()` once to get a loss, and let the optimizer take a step on the
# gradient of that loss alone. The weights may hold an old gradient, even before the first step.
# Return the list of the losses, as floats.
def train(next_loss: Callable[[], Tensor], optimizer: SGD, steps: int) -> list[float]:
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = next_loss()
        backward(loss)
        optimizer.step()
        losses.append(loss.data.item())
    return losses


# ## Try it: an MLP learns which points lie in a circle

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (400, 2))
    inside = ((points**2).sum(1) < 0.6).astype(int)
    model = MLP([2, 16, 2], rng)
    optimizer = Adam(parameters(model), 0.03)
    train(lambda: cross_entropy(model(Tensor(points)), inside), optimizer, 300)
    print(f"{np.mean(model(Tensor(points)).data.argmax(1) == inside):.0%} right. It has learned:")
    for y in np.linspace(-1, 1, 13):
        logits = model(Tensor([[x, y] for x in np.linspace(-1, 1, 26)]))
        print("".join(".#"[guess] for guess in logits.data.argmax(1)))
