"""RNN, LSTM and GRU over a whole sequence, with backpropagation through time written by hand.

The formulas are in `models/recurrent.py`. Each op takes x (time, batch, features), then w_ih, w_hh,
b_ih and b_hh, then the first state (batch, hidden). It returns the state after every step,
(time, batch, hidden).

Inside the ops, arrays are (time, features, batch). Each gate is then one contiguous block, and BLAS
multiplies W @ h about twice as fast as h @ Wᵀ when the batch is small.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...engine.arrays import Array
from ...engine.op import Op
from ...engine.traits import Saved
from .kernels import as_rows, row_sums, sigmoid_of_negated


class FastRNN(Op):
    """hₜ = f(aₜ) with aₜ = W_ih xₜ + W_hh hₜ₋₁ + b, so hₜ₋₁ gets W_hhᵀ (f'(aₜ) · hₜ's gradient)."""

    promotes = "to_float"

    def __init__(self, nonlinearity: str) -> None:
        self.nonlinearity = nonlinearity

    def forward(self, *inputs: Any) -> Saved:
        x, w_ih, w_hh, b_ih, b_hh, h0 = inputs
        sums, hs = _project(x, w_ih, b_ih, b_hh), _history(h0, len(x))
        for t, a in enumerate(sums):
            a += w_hh @ hs[t]
            if self.nonlinearity == "tanh":
                np.tanh(a, out=hs[t + 1])
            else:
                np.maximum(a, 0, out=hs[t + 1])
        return Saved(_features_last(hs[1:], x), hs=hs)

    def backward(self, grad: Array, out: Array, *inputs: Any, hs: Array) -> Any:
        sums_grad, w_hh_t = _batch_last(grad), inputs[2].T.copy()
        h_grad = np.zeros_like(hs[0])
        for a_grad, h in zip(sums_grad[::-1], hs[::-1]):
            a_grad += h_grad
            a_grad *= 1 - h * h if self.nonlinearity == "tanh" else h > 0
            h_grad = w_hh_t @ a_grad
        return *_parameter_grads(sums_grad, sums_grad, hs, *inputs[:2]), h_grad.T


class FastLSTM(Op):
    """cₜ = f cₜ₋₁ + i g and hₜ = o tanh cₜ, so cₜ₋₁ gets f times cₜ's gradient.

    No matrix multiplies that gradient. The op takes h₀ and c₀, and returns every h and every c.
    """

    promotes = "to_float"

    def forward(self, *inputs: Any) -> Saved:
        x, w_ih, w_hh, b_ih, b_hh, h0, c0 = inputs
        gates = _project(x, w_ih, b_ih, b_hh)
        hs, cs = _history(h0, len(x)), _history(c0, len(x))
        tanh_cs = np.empty_like(cs[1:])
        for t, a in enumerate(gates):
            a += w_hh @ hs[t]
            i, f, g, o = _split(a, 4)
            _sigmoid(a[: 2 * len(i)])
            _sigmoid(o)
            np.tanh(g, out=g)
            np.add(f * cs[t], i * g, out=cs[t + 1])
            np.multiply(o, np.tanh(cs[t + 1], out=tanh_cs[t]), out=hs[t + 1])
        outputs = _features_last(hs[1:], x), cs[1:].swapaxes(1, 2)
        return Saved(outputs, gates=gates, hs=hs, cs=cs, tanh_cs=tanh_cs)

    def backward(self, grads: Any, out: Any, *inputs: Any, **saved: Array) -> Any:
        gates, hs, cs, tanh_cs = (saved[name] for name in ("gates", "hs", "cs", "tanh_cs"))
        gates_grad, w_hh_t = np.empty_like(gates), inputs[2].T.copy()
        h_grad, c_grad = np.zeros_like(hs[0]), np.zeros_like(cs[0])
        hs_grad, cs_grad = _batch_last(grads[0]), _batch_last(grads[1]) if grads[1].any() else None
        for t in reversed(range(len(gates))):
            i, f, g, o = _split(gates[t], 4)
            h_grad += hs_grad[t]
            if cs_grad is not None:  # most models use only the hs
                c_grad += cs_grad[t]
            c_grad += h_grad * (o - hs[t + 1] * tanh_cs[t])  # o (1 - tanh² c)
            # Take the derivative of each gate's activation, then multiply by the gate's gradient.
            np.subtract(1, gates[t], out=gates_grad[t])
            gates_grad[t] *= gates[t]
            i_grad, f_grad, g_grad, o_grad = _split(gates_grad[t], 4)
            np.subtract(1, g * g, out=g_grad)
            i_grad *= c_grad * g
            f_grad *= c_grad * cs[t]
            g_grad *= c_grad * i
            o_grad *= h_grad * tanh_cs[t]
            c_grad *= f
            h_grad = w_hh_t @ gates_grad[t]
        return *_parameter_grads(gates_grad, gates_grad, hs, *inputs[:2]), h_grad.T, c_grad.T


class FastGRU(Op):
    """hₜ = (1 - z) n + z hₜ₋₁, so hₜ₋₁ gets z times hₜ's gradient, and more via the gates."""

    promotes = "to_float"

    def forward(self, *inputs: Any) -> Saved:
        x, w_ih, w_hh, b_ih, b_hh, h0 = inputs
        gates, hs = _project(x, w_ih, b_ih), _history(h0, len(x))
        resets = np.empty_like(hs[1:])  # r (W_hn h + b_hn), the state's part of the candidate
        state_bias = 0 if b_hh is None else _columns(b_hh, x.shape[1])
        for t in range(len(gates)):
            from_h = w_hh @ hs[t]
            from_h += state_bias
            a, b = _split(gates[t], 3), _split(from_h, 3)
            a[:2] += b[:2]
            _sigmoid(a[:2])
            r, z, n = a
            n += np.multiply(r, b[2], out=resets[t])
            np.tanh(n, out=n)
            np.add(n, z * (hs[t] - n), out=hs[t + 1])
        return Saved(_features_last(hs[1:], x), gates=gates, hs=hs, resets=resets)

    def backward(self, grad: Array, out: Array, *inputs: Any, **saved: Array) -> Any:
        gates, hs, resets = (saved[name] for name in ("gates", "hs", "resets"))
        from_x_grad, from_h_grad, hs_grad = (
            np.empty_like(gates),
            np.empty_like(gates),
            _batch_last(grad),
        )
        h_grad, w_hh_t = np.zeros_like(hs[0]), inputs[2].T.copy()
        for t in reversed(range(len(gates))):
            r, z, n = _split(gates[t], 3)
            r_grad, z_grad, n_grad = _split(from_x_grad[t], 3)
            h_grad += hs_grad[t]
            to_candidate = h_grad * (1 - z)
            np.multiply(to_candidate, 1 - n * n, out=n_grad)
            np.multiply(to_candidate * z, hs[t] - n, out=z_grad)
            np.multiply(n_grad * resets[t], 1 - r, out=r_grad)
            from_h_grad[t] = from_x_grad[t]
            _split(from_h_grad[t], 3)[2] *= r
            h_grad *= z
            h_grad += w_hh_t @ from_h_grad[t]
        return *_parameter_grads(from_x_grad, from_h_grad, hs, *inputs[:2]), h_grad.T


def _sigmoid(x: Array) -> None:
    sigmoid_of_negated(np.negative(x, out=x))


def _batch_last(steps: Array) -> Array:
    """Copy to (time, features, batch). Transposing a contiguous array is twice as fast."""
    return np.ascontiguousarray(steps).swapaxes(1, 2).copy()


def _features_last(hs: Array, x: Array) -> Array:
    """Copy back to (time, batch, features). x's memory order saves a batch-first model a copy."""
    out = np.empty_like(x, shape=(*x.shape[:2], hs.shape[1]))
    for t, h in enumerate(hs):
        out[t] = h.T
    return out


def _split(x: Array, count: int) -> Array:
    return x.reshape(count, len(x) // count, x.shape[1])


def _columns(bias: Array, batch: int) -> Array:
    """A bias repeated for the batch, because broadcasting along a short last axis is slow."""
    return np.repeat(bias[:, None], batch, axis=1)


def _project(x: Array, w_ih: Array, *biases: Array | None) -> Array:
    """W_ih xₜ + biases for all steps at once, since none depends on the state."""
    out = w_ih @ x.swapaxes(1, 2)
    if given := [bias for bias in biases if bias is not None]:
        out += _columns(np.sum(given, axis=0), x.shape[1])
    return out


def _history(initial: Array, steps: int) -> Array:
    """An array for the first state, which is filled in, and for the state after each step."""
    states = np.empty((steps + 1, *initial.T.shape), initial.dtype)
    states[0] = initial.T
    return states


def _parameter_grads(
    from_x_grad: Array, from_h_grad: Array, hs: Array, x: Array, w_ih: Array
) -> tuple[Callable[[], Array], ...]:
    """The gradients of x, the weights and the biases: one product each for all the steps."""

    def as_columns(steps: Array) -> Array:  # (features, time · batch)
        return as_rows(steps.swapaxes(0, 1), 2)

    inputs_grad = as_columns(from_x_grad)
    states_grad = inputs_grad if from_h_grad is from_x_grad else as_columns(from_h_grad)
    return (
        lambda: (inputs_grad.T @ w_ih).reshape(x.shape),
        lambda: inputs_grad @ as_rows(x),
        lambda: states_grad @ as_columns(hs[:-1]).T,
        lambda: row_sums(inputs_grad)[:, 0],
        lambda: row_sums(states_grad)[:, 0],
    )
