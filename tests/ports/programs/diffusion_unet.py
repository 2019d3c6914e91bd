"""A DDPM with a tiny U-Net, a custom Swish Function, EMA weights and sampling (model-written)."""

import json
import math
from copy import deepcopy

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

rng = np.random.default_rng(12)
T = 10
betas = torch.linspace(0.02, 0.3, T)
alphas = 1.0 - betas
alphas_cumprod = torch.cumprod(alphas, dim=0)
alphas_cumprod_prev = F.pad(alphas_cumprod[:-1], (1, 0), value=1.0)
posterior_variance = betas * (1.0 - alphas_cumprod_prev) / (1.0 - alphas_cumprod)


def noise_like(x):
    return x.new_tensor(rng.standard_normal(x.shape))


def extract(a, t, x):
    return a.gather(-1, t).reshape(t.shape[0], *((1,) * (x.dim() - 1)))


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * torch.sigmoid(x)

    @staticmethod
    def backward(ctx, grad_output):
        (x,) = ctx.saved_tensors
        s = torch.sigmoid(x)
        return grad_output * s * (1 + x * (1 - s))


class ConvBlock(nn.Module):
    def __init__(self, c_in, c_out):
        super().__init__()
        self.conv = nn.Conv2d(c_in, c_out, 3, padding="same")
        self.norm = nn.GroupNorm(2, c_out)
        self.time = nn.Sequential(nn.SiLU(), nn.Linear(8, c_out))

    def forward(self, x, emb):
        return Swish.apply(self.norm(self.conv(x)) + self.time(emb)[:, :, None, None])


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.mid, self.up = ConvBlock(1, 4), ConvBlock(4, 8), ConvBlock(12, 4)
        self.upsample = nn.Upsample(scale_factor=2, mode="nearest")
        self.out = nn.Conv2d(4, 1, 1)

    def forward(self, x, t):
        args = t[:, None] * torch.exp(-math.log(100) * torch.arange(4, device=t.device) / 3)[None]
        emb = torch.cat([args.sin(), args.cos()], dim=-1)
        skip = self.down(x, emb)
        h = self.mid(F.avg_pool2d(skip, 2), emb)
        return self.out(self.up(torch.cat([self.upsample(h), skip], dim=1), emb))


model = UNet()
for name, p in sorted(model.named_parameters()):
    p.data.copy_(noise_like(p) * 0.2 + (1 if name.endswith("norm.weight") else 0))
ema = deepcopy(model).eval().requires_grad_(False)
opt = torch.optim.Adam(model.parameters(), lr=2e-2)
x0 = -torch.ones(8, 1, 8, 8)
for i, (r, c) in enumerate(rng.integers(0, 5, (8, 2))):
    x0[i, :, r : r + 4, c : c + 4] = 1.0

out = []
for _ in range(14):
    t, noise = torch.tensor(rng.integers(0, T, len(x0))).long(), noise_like(x0)
    a_bar = extract(alphas_cumprod, t, x0)
    loss = F.mse_loss(model(a_bar.sqrt() * x0 + (1 - a_bar).sqrt() * noise, t), noise)
    opt.zero_grad()
    loss.backward()
    opt.step()
    for p_ema, p in zip(ema.parameters(), model.parameters(), strict=True):
        p_ema.data.mul_(0.6).add_(p.data, alpha=0.4)
    out.append(loss.item())

with torch.inference_mode():
    x = noise_like(x0[:2])
    for i in reversed(range(T)):
        eps = ema(x, torch.full((x.size(0),), i, dtype=torch.long))
        x = (x - betas[i] / torch.sqrt(1 - alphas_cumprod[i]) * eps) / alphas[i].sqrt()
        if i > 0:
            x += posterior_variance[i].sqrt() * noise_like(x)
        out.append(x.std().item())
    out += ((x.clamp(-1, 1) + 1) / 2).mean(dim=(1, 2, 3)).tolist()
print(json.dumps(out))
