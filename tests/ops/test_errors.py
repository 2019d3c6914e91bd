"""An error says what was given, what was expected and what to do."""

import re

import pytest

import tinygrad_edu as tg
from tinygrad_edu.engine.errors import ShapeError
from tinygrad_edu.nn import functional as F

# By exception: an expression, then a part of its message. x is (2, 3) and v is (3,).
ERRORS = {
    ShapeError: """
        z(32, 10) @ z(20, 5) | matmul: (32, 10) @ (20, 5): the inner sizes 10 and 20 differ
        z(2, 3, 3) @ z(4, 3, 3) | the batch shapes (2,) and (4,) do not broadcast
        x @ 2 | multiply by a number with *
        x + z(2) | add: shapes (2, 3) and (2,) do not broadcast
        x.masked_fill(z(2) > 0, 1) | do not broadcast
        x.reshape(4, -1) | reshape: (2, 3) has 6 elements, which do not fill (4, -1)
        x.view(-1, -1) | reshape: (2, 3) has 6 elements
        x.flatten(1, 0) | start_dim 1 comes after end_dim 0
        x.permute(0, 0) | (0, 0) must name each axis of (2, 3) once
        x.expand(4, 3) | (2, 3) to (4, 3): only sizes of 1 can change
        x.expand(3) | (2, 3) to (3,): give a size for each axis
        x.expand(-1, 2, 3) | give a size for each axis
        tg.cat([x, x.T]) | (2, 3) and (3, 2) may differ only along dim 0
        tg.cat([x, z(2)], 1) | (2, 3) and (2,) may differ only along dim 1
        tg.cat([]) | expected one or more tensors
        tg.cat([x.sum()]) | use stack
        tg.stack([x, v]) | one shape, but got the shapes [(2, 3), (3,)]
        x.split([1, 1], 1) | pieces of [1, 1] do not add up to the size 3
        x.sum().unbind() | unbind: a 0-d tensor has no axis
        F.pad(v, (1, 1, 1, 1)) | at most one pair per axis of (3,)
        F.pad(v, (-2, -2)) | cuts more than the size 3
        v.tril() | need a matrix or a batch of them, but got (3,)
        x[:0].amax(0) | amax: (0, 3) has no elements
        x[:0].argmin() | argmin: (0, 3) has no elements
        x.topk(4) | k=4, but dim 1 of (2, 3) has 3 elements
        x.gather(1, T([0])) | an index of shape (1,) for an input of shape (2, 3)
        F.embedding(T([0]), v) | weight must be (ids, width), but got (3,)
        tg.einsum('ij,jk', x, x) | the sizes of 'j' differ
        tg.einsum('ij,jk', x) | it names 2 operands
        tg.einsum('i', x) | 1 labels for the 2 axes of (2, 3)
        tg.einsum('ij->k', x) | must come once, and from an operand
        tg.einsum('i1', x) | may hold only letters
        F.linear(x, z(4, 2)) | an input of shape (2, 3) and a weight of shape (4, 2)
        F.linear(x, x, v) | expected a bias of shape (2,), not (3,)
        F.layer_norm(x, 2) | the input's shape (2, 3) must end with (2,)
        F.layer_norm(x, 3, z(2)) | expected a weight of shape (3,), not (2,)
        F.cross_entropy(z(2, 5, 3), z(2, 5).long()) | flatten (batch, time, classes)
        F.cross_entropy(x, T([0, 0]), z(2)) | 3 classes, but a weight of shape (2,)
        F.nll_loss(x.sum(), T(0)) | needs an axis of classes
        F.binary_cross_entropy_with_logits(x, v) | (2, 3) and the target's (3,) must be equal
        attention(x, x.T, x) | query (2, 3), key (3, 2), value (2, 3): expected
        attention(z(2, 1, 1), z(3, 1, 1), z(1, 1)) | the batch shapes do not broadcast
        attention(x, x, x, x) | a mask of shape (2, 3) does not broadcast to (2, 2)
        v.multinomial(0) | at least 1 sample
    """,
    IndexError: """
        x.sum(2) | dim 2 is out of range: expected -2 to 1
        x[2] | index 2 is out of bounds for axis 0 with size 2
        x[v] | must be integers or booleans, but got float32
        F.embedding(T([2]), x) | id 2 is out of range for size 2: expected 0 to 1
        F.embedding(T([-1]), x) | id -1 is out of range for size 2
        F.cross_entropy(x, T([0, 3])) | target 3 is out of range for size 3
        F.nll_loss(x, T([0, -1])) | target -1 is out of range for size 3
        x.gather(1, T([[-1]])) | index -1 is out of range for size 3
        F.one_hot(T([3]), 3) | id 3 is out of range for size 3
    """,
    TypeError: """
        tg.where(x, x, x) | must be boolean, but got float32
        F.embedding(v, x) | must be an integer, but got float32: convert with .long()
        F.cross_entropy(x, z(2)) | target must be an integer, but got float32
        attention(x, x, x, z(2, 2).long()) | booleans or floats, but got int64
        x[None].softmax(None) | needs a dim
        F.embedding(T([0]), x, max_norm=1) | max_norm
    """,
    ValueError: """
        x.sum((0, -2)) | dim=(0, -2) names an axis twice
        x.clamp() | give min, max or both
        x.norm('nuc') | a number or 'fro', but got 'nuc'
        x.chunk(0) | at least 1 chunk, but got 0
        F.pad(v, (1, 1), 'mirror') | got mode='mirror'
        F.pad(v, (-1, 1), 'circular') | cannot cut, but got (-1, 1)
        F.gelu(x, 'fast') | 'none' or 'tanh', but got 'fast'
        F.dropout(x, 1.5) | between 0 and 1, but got 1.5
        attention(x, x, x, dropout_p=-1) | between 0 and 1, but got -1
        F.mse_loss(x, x, reduction='avg') | 'mean', 'sum' or 'none', but got 'avg'
        F.cross_entropy(x, T([0, 0]), label_smoothing=2) | between 0 and 1, but got 2
        (v - 1).multinomial(1) | finite and not negative
        T([1.0, 0]).multinomial(2) | at least 2 weights above 0
    """,
}


@pytest.mark.parametrize(
    ("error", "expression", "message"),
    [
        pytest.param(error, *line.strip().split(" | "), id=line.split(" | ")[0].strip())
        for error, lines in ERRORS.items()
        for line in lines.strip().splitlines()
    ],
)
def test_the_message_names_the_cause(error, expression, message):
    names = {"tg": tg, "F": F, "T": tg.tensor, "z": tg.zeros, "x": tg.zeros(2, 3), "v": tg.zeros(3)}
    with pytest.raises(error, match=re.escape(message)):
        eval(expression, names | {"attention": F.scaled_dot_product_attention})
