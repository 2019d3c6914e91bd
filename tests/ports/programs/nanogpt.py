"""A character-level nanoGPT with tied weights and top-k generation (model-written)."""

import json
import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

block_size, n_embd, n_head, n_layer = 8, 16, 2, 2
device = "cuda" if torch.cuda.is_available() else "cpu"
rng = np.random.default_rng(1337)
text = "to be or not to be that is the question " * 5
chars = sorted(set(text))
data = torch.tensor([chars.index(c) for c in text], dtype=torch.long)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(n_embd), nn.LayerNorm(n_embd)
        self.c_attn = nn.Linear(n_embd, 3 * n_embd, bias=False)
        self.c_proj = nn.Linear(n_embd, n_embd)
        self.mlp = nn.Sequential(nn.Linear(n_embd, 64), nn.GELU(), nn.Linear(64, n_embd))
        self.dropout = nn.Dropout(0.0)
        self.register_buffer("tril", torch.tril(torch.ones(block_size, block_size)))

    def forward(self, x):
        B, T, C = x.size()
        qkv = self.c_attn(self.ln_1(x)).split(n_embd, dim=2)
        q, k, v = (t.view(B, T, n_head, C // n_head).transpose(1, 2) for t in qkv)
        att = (q @ k.transpose(-2, -1)) * (1.0 / math.sqrt(k.size(-1)))
        att = att.masked_fill(self.tril[:T, :T] == 0, float("-inf"))
        y = self.dropout(F.softmax(att, dim=-1)) @ v  # (B, nh, T, hs)
        x = x + self.c_proj(y.transpose(1, 2).contiguous().view(B, T, C))
        return x + self.mlp(self.ln_2(x))


class GPT(nn.Module):
    def __init__(self, vocab_size):
        super().__init__()
        self.wte = nn.Embedding(vocab_size, n_embd)
        self.wpe = nn.Embedding(block_size, n_embd)
        self.blocks = nn.Sequential(*[Block() for _ in range(n_layer)])
        self.ln_f = nn.LayerNorm(n_embd)
        self.lm_head = nn.Linear(n_embd, vocab_size, bias=False)
        self.wte.weight = self.lm_head.weight

    def forward(self, idx, targets=None):
        x = self.wte(idx) + self.wpe(torch.arange(idx.shape[1], device=idx.device))
        logits = self.lm_head(self.ln_f(self.blocks(x)))
        if targets is None:
            return logits, None
        return logits, F.cross_entropy(logits.view(-1, logits.size(-1)), targets.view(-1))

    @torch.no_grad()
    def generate(self, idx, max_new_tokens, temperature=0.8, top_k=3, do_sample=False):
        for _ in range(max_new_tokens):
            logits, _ = self(idx[:, -block_size:])
            logits = logits[:, -1, :] / temperature
            v, _ = torch.topk(logits, top_k)
            logits[logits < v[:, [-1]]] = -float("inf")
            probs = F.softmax(logits, dim=-1)
            nxt = torch.multinomial(probs, 1) if do_sample else probs.argmax(-1, keepdim=True)
            idx = torch.cat((idx, nxt), dim=1)
        return idx, probs


model = GPT(len(chars)).to(device)
for name, p in sorted(model.named_parameters()):
    mean = 1.0 if "ln_" in name and name.endswith("weight") else 0.0
    p.data.copy_(torch.from_numpy(rng.normal(mean, 0.15, p.shape)))
groups = [
    {"params": [p for p in model.parameters() if p.dim() >= 2], "weight_decay": 0.1},
    {"params": [p for p in model.parameters() if p.dim() < 2], "weight_decay": 0.0},
]
optimizer = torch.optim.AdamW(groups, lr=1e-2, betas=(0.9, 0.95))
out = []
for it in range(14):
    for group in optimizer.param_groups:
        group["lr"] = 2e-2 * min(1.0, (it + 1) / 3)
    ix = torch.from_numpy(rng.integers(len(data) - block_size, size=12))
    xb = torch.stack([data[i : i + block_size] for i in ix]).to(device)
    yb = torch.stack([data[i + 1 : i + block_size + 1] for i in ix]).to(device)
    _, loss = model(xb, yb)
    optimizer.zero_grad(set_to_none=True)
    loss.backward()
    grad_norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    out.append(loss.item())

model.eval()
context = data[None, :4].to(device)
greedy, probs = model.generate(context, 8)
sampled, _ = model.generate(context, 5, do_sample=True)
out += [grad_norm.item(), *greedy[0, 4:].tolist(), probs.max().item(), sampled.shape[1]]
print(json.dumps(out + [sum(p.numel() for p in model.parameters())]))
