# # Lab 5: Recurrent networks
#
# A *recurrent neural network* (RNN) reads one letter at a time, and keeps what it has read in a
# *hidden state* h. It uses the same weights for every letter. So *backpropagation through time* is
# only fan-out, which your engine already handles.
#
# ## Given: the three-unit RNN of the course's chapter 4

import numpy as np
from numpy.random import Generator

from .lab2_arrays import Tensor, backward
from .lab3_softmax import cross_entropy, softmax, tanh
from .lab4_training import Adam, Linear, Module, parameters, train


class TinyRNN(Module):
    def __init__(self) -> None:
        self.U = Tensor([[0.5, 0.1], [0.6, 0.2], [0.7, 0.0]])
        self.W = Tensor([[0.5, 0.2, 0.1], [0.5, 0.3, 0.2], [0.4, 0.3, 0.4]])
        self.V = Tensor([[0.1, 0.3, 0.2], [0.5, 0.8, 0.2]])


# ## Step 5.1: "abba"
#
# The network reads a word, and after each letter it predicts a target letter. Vectors are columns
# here. The letter a is the *one-hot* vector x = [[1], [0]] and class 0, and b is x = [[0], [1]] and
# class 1. The hidden state starts as zeros of shape (3, 1). For each letter of `word`:
#
#     h ← tanh(U x + W h)        logits = V h
#
# Return the sum, over the letters, of the cross-entropy of the logits and that letter's target.
# `cross_entropy` takes the logits as a row. For the word "abba" and the targets "bbaa", the sum is
# 3.0388.
def word_loss(rnn: TinyRNN, word: str, targets: str) -> Tensor:
    h, loss = Tensor(np.zeros((3, 1))), Tensor(0)
    for letter, target in zip(word, targets):
        x = Tensor([[letter == "a"], [letter == "b"]])
        h = tanh(rnn.U @ x + rnn.W @ h)
        logits = (rnn.V @ h).reshape(1, 2)
        loss = loss + cross_entropy(logits, np.array(["ab".index(target)]))
    return loss


# ## Step 5.2: A character model
#
# Now vectors are rows, and a letter's id is its index in `LETTERS`. Multiplying a one-hot vector by
# a matrix only picks a row, so pick that row directly. Such a table of rows is an *embedding*. Read
# one letter. Return the logits of the next letter, of shape (1, 27), and the new hidden state, of
# shape (1, width):
#
#     h ← tanh(the letter's row of embedding + recur(h))        logits = output(h)

LETTERS = ".abcdefghijklmnopqrstuvwxyz"  # the dot starts and ends a name


class NameModel(Module):
    def __init__(self, width: int, rng: Generator):
        self.width = width
        self.embedding = Tensor(rng.normal(size=(len(LETTERS), width)))
        self.recur = Linear(width, width, rng)
        self.output = Linear(width, len(LETTERS), rng)

    def __call__(self, letter: str, h: Tensor) -> tuple[Tensor, Tensor]:
        h = tanh(self.embedding[LETTERS.index(letter)] + self.recur(h))
        return self.output(h), h


# ## Step 5.3: The loss of a name
#
# For the name "eve", the model starts from a hidden state of zeros, reads ".eve", and should
# predict "eve.". Return the mean of those cross-entropies. The model always reads the true letters,
# and not its own predictions, which is called *teacher forcing*.
def name_loss(model: NameModel, name: str) -> Tensor:
    h, loss = Tensor(np.zeros((1, model.width))), Tensor(0)
    for letter, target in zip("." + name, name + "."):
        logits, h = model(letter, h)
        loss = loss + cross_entropy(logits, np.array([LETTERS.index(target)]))
    return loss / (len(name) + 1)


# ## Step 5.4: Sample a name
#
# Start from the dot and a hidden state of zeros. Draw each next letter with the probability that
# the model gives it, by `rng.choice(n, p=probabilities)`, and let the model read that letter. A
# model that reads its own output in this way is *autoregressive*. Stop when you draw the dot, or
# when you have `limit` letters. Return the name without dots.
def make_up_name(model: NameModel, rng: Generator, limit: int = 12) -> str:
    h, letter, name = Tensor(np.zeros((1, model.width))), ".", ""
    while len(name) < limit:
        logits, h = model(letter, h)
        letter = LETTERS[rng.choice(len(LETTERS), p=softmax(logits).data[0])]
        if letter == ".":
            break
        name += letter
    return name


# ## Try it: the gradients of "abba", and some new names

NAMES = """ada adela adrian alan alina amara amelia ana anders anita anton aria bella bruno camila
carla carlos carmen celia clara dalia daniel daria delia diana elena elias elisa ella emil emilia
emma eva felix hana helena ida irina isabel ivan jana jonas julia julian karim karina lara laura
leila lena leo leon lina lola lucas lucia luna malia marco maria marina mario marta martin maya
melina milan mina mira nadia nela nina nora omar paula rafael rita rosa sabina samira sara selena
selma simon sofia sonia talia tamara tomas valeria vera victor yara zara"""

if __name__ == "__main__":
    rnn = TinyRNN()
    loss = word_loss(rnn, "abba", "bbaa")
    backward(loss)
    print(f"loss = {loss.data:.4f}, and its gradient for W:\n{rnn.W.grad.round(4)}")

    rng, names = np.random.default_rng(0), NAMES.split()
    model = NameModel(32, rng)
    optimizer = Adam(parameters(model), 0.003)
    for _ in range(4):
        losses = train(lambda: name_loss(model, rng.choice(names)), optimizer, 400)
        print(f"loss {np.mean(losses):.2f}:", *[make_up_name(model, rng) for _ in range(8)])
