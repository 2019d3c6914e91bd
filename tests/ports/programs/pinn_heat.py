"""A physics-informed network for the heat equation, by Adam and then L-BFGS (model-written)."""

import json
from itertools import pairwise

import numpy as np
import torch
from torch import nn

# u_t = nu u_xx on [0, 1] x [0, 1], u(x, 0) = sin(pi x), u(0, t) = u(1, t) = 0.
# The diffusivity nu is unknown, and is fitted to a few measurements.
NU = 0.1
rng = np.random.default_rng(11)


class PINN(nn.Module):
    def __init__(self, sizes):
        super().__init__()
        self.linears = nn.ModuleList([nn.Linear(m, n) for m, n in pairwise(sizes)])
        self.log_nu = nn.Parameter(torch.log(torch.tensor([0.2])))
        self.lb, self.ub = torch.zeros(2), torch.ones(2)

    def forward(self, x, t):
        a = 2.0 * (torch.hstack([x, t]) - self.lb) / (self.ub - self.lb) - 1.0
        for linear in self.linears[:-1]:
            a = linear(a).tanh()
        return self.linears[-1](a)


def exact(x, t):
    return torch.exp(-NU * torch.pi**2 * t) * torch.sin(np.pi * x)


def d(u, x):
    return torch.autograd.grad(u, x, torch.ones_like(u), create_graph=True)[0]


pinn = PINN([2, 12, 12, 1])
for _, w in sorted(pinn.linears.named_parameters()):
    w.data = torch.from_numpy(rng.normal(0, w.shape[-1] ** -0.5, w.shape)).to(w)

points = rng.random((48, 2))
x_f = torch.tensor(points[:, 0:1], dtype=torch.float32, requires_grad=True)
t_f = torch.tensor(points[:, 1:2], dtype=torch.float32, requires_grad=True)
s = torch.linspace(0, 1, 12).reshape(-1, 1)
x_b = torch.vstack([s, torch.zeros_like(s), torch.ones_like(s)])
t_b = torch.vstack([torch.full_like(s, 0.0), s, s])
u_b = torch.where(t_b == 0, torch.sin(torch.pi * x_b), 0.0)
x_m, t_m = x_f[:10].detach(), t_f[:10].detach()
mse = nn.MSELoss()


def losses():
    u = pinn(x_f, t_f)
    residual = d(u, t_f) - torch.exp(pinn.log_nu) * d(d(u, x_f), x_f)
    data = mse(pinn(x_b, t_b), u_b) + mse(pinn(x_m, t_m), exact(x_m, t_m))
    return torch.mean(torch.square(residual)), data


def closure():
    optimizer.zero_grad()
    loss_pde, loss_data = losses()
    loss = 0.1 * loss_pde + loss_data
    loss.backward()
    return loss


history = []
optimizer = torch.optim.Adam(pinn.parameters(), lr=0.02)
for step in range(24):
    loss = closure()
    optimizer.step()
    if step % 2 == 0:
        history.append(loss.item())

optimizer = torch.optim.LBFGS(pinn.parameters(), lr=0.5, max_iter=3, history_size=5)
for _ in range(2):
    optimizer.step(closure)
    history += [term.item() for term in losses()]

X, T = torch.meshgrid(torch.linspace(0, 1, 9), torch.linspace(0, 1, 5), indexing="ij")
U = pinn(X.reshape(-1, 1), T.reshape(-1, 1)).reshape(X.shape).detach()
error = torch.linalg.norm(U - exact(X, T)) / torch.linalg.norm(exact(X, T))
history += [error.item(), pinn.log_nu.exp().item(), x_f.grad.abs().max().item()]
print(json.dumps(history + U[4].tolist()))
