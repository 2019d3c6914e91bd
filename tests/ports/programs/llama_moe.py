"""A Llama-style block: RMSNorm, rotary grouped-query attention, top-2 experts (model-written)."""

import json

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

DIM, N_HEADS, N_KV_HEADS, HEAD_DIM, N_EXPERTS, VOCAB = 16, 4, 2, 4, 4, 11


class RMSNorm(nn.Module):
    def __init__(self, dim: int, eps: float = 1e-6):
        super().__init__()
        self.eps, self.weight = eps, nn.Parameter(torch.ones(dim))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        variance = x.float().pow(2).mean(-1, keepdim=True)
        return self.weight * (x * torch.rsqrt(variance + self.eps)).to(x.dtype)


def apply_rope(x: torch.Tensor) -> torch.Tensor:
    inv_freq = 1.0 / (10000 ** (torch.arange(0, HEAD_DIM, 2).float() / HEAD_DIM))
    angles = torch.outer(torch.arange(x.shape[-2], dtype=inv_freq.dtype), inv_freq)
    angles = torch.cat((angles, angles), dim=-1)
    x1, x2 = x[..., : HEAD_DIM // 2], x[..., HEAD_DIM // 2 :]
    return x * angles.cos() + torch.cat((-x2, x1), dim=-1) * angles.sin()


class SwiGLU(nn.Module):
    def __init__(self, hidden: int = 24):
        super().__init__()
        self.gate_up = nn.Linear(DIM, 2 * hidden, bias=False)
        self.down = nn.Linear(hidden, DIM, bias=False)

    def forward(self, x):
        gate, up = self.gate_up(x).chunk(2, dim=-1)
        return self.down(F.silu(gate) * up)


class MoE(nn.Module):
    def __init__(self):
        super().__init__()
        self.router = nn.Linear(DIM, N_EXPERTS, bias=False)
        self.experts = nn.ModuleList(SwiGLU() for _ in range(N_EXPERTS))

    def forward(self, x):
        flat = x.view(-1, DIM)
        probs = F.softmax(self.router(flat), dim=-1, dtype=torch.float)
        weights, chosen = torch.topk(probs, k=2, dim=-1)
        weights = weights / weights.sum(dim=-1, keepdim=True)
        y = torch.zeros_like(flat)
        for i, expert in enumerate(self.experts):
            token, slot = torch.where(chosen == i)
            if token.numel() > 0:
                y.index_add_(0, token, expert(flat[token]) * weights[token, slot, None])
        self.load = torch.bincount(chosen.flatten(), minlength=N_EXPERTS)
        share = F.one_hot(chosen, N_EXPERTS).float().mean(dim=(0, 1))
        self.aux_loss = N_EXPERTS * torch.sum(share * probs.mean(0))
        return y.view_as(x)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attn_norm, self.ffn_norm, self.moe = RMSNorm(DIM), RMSNorm(DIM), MoE()
        self.wq = nn.Linear(DIM, N_HEADS * HEAD_DIM, bias=False)
        self.wkv = nn.Linear(DIM, 2 * N_KV_HEADS * HEAD_DIM, bias=False)
        self.wo = nn.Linear(N_HEADS * HEAD_DIM, DIM, bias=False)

    def forward(self, x):
        bsz, seqlen, _ = x.shape
        h = self.attn_norm(x)
        q = self.wq(h).view(bsz, seqlen, N_HEADS, HEAD_DIM).transpose(1, 2)
        kv = self.wkv(h).view(bsz, seqlen, 2, N_KV_HEADS, HEAD_DIM).permute(2, 0, 3, 1, 4)
        k, v = kv.repeat_interleave(N_HEADS // N_KV_HEADS, dim=2).unbind(0)
        h = F.scaled_dot_product_attention(apply_rope(q), apply_rope(k), v, is_causal=True)
        x = x + self.wo(h.transpose(1, 2).flatten(2))
        return x + self.moe(self.ffn_norm(x))


rng = np.random.default_rng(6)
block = Block()
model = nn.Sequential(nn.Embedding(VOCAB, DIM), block, nn.RMSNorm(DIM), nn.Linear(DIM, VOCAB))
for _, p in sorted(model.named_parameters()):
    p.detach().copy_(torch.from_numpy(rng.normal(float(p.ndim == 1), 0.25, p.shape)))
start, stride = torch.tensor(rng.integers(1, VOCAB, (2, 6, 1)))
tokens = (start + stride * torch.arange(9)) % VOCAB
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2, weight_decay=0.05)
metrics = []
for _ in range(8):
    for micro_batch in tokens.split(3):  # gradient accumulation
        loss = F.cross_entropy(model(micro_batch[:, :-1]).transpose(1, 2), micro_batch[:, 1:])
        ((loss + 0.05 * block.moe.aux_loss) / 2).backward()
    router_grad = block.moe.router.weight.grad.norm().item()
    optimizer.step()
    optimizer.zero_grad()
    metrics += [loss.item(), block.moe.aux_loss.item(), router_grad]
print(json.dumps(metrics + block.moe.load.tolist()))
