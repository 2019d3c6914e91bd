"""Skip-gram word2vec with negative sampling and nearest neighbours (model-written)."""

import json
from collections import Counter

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

corpus = [
    "the king rules the castle",
    "the queen rules the castle",
    "a dog chases a ball",
    "a cat chases a ball",
    "the king wears gold",
    "the queen wears gold",
    "a dog eats meat",
    "a cat eats fish",
]
WINDOW, EMBED_DIM, NUM_NEG = 2, 8, 4
rng = np.random.default_rng(9)

counts = Counter(" ".join(corpus).split())
vocab = sorted(counts)
word2idx = {w: i for i, w in enumerate(vocab)}
pairs = []
for line in corpus:
    ids = [word2idx[w] for w in line.split()]
    for i, center in enumerate(ids):
        pairs += [(center, c) for c in ids[max(0, i - WINDOW) : i] + ids[i + 1 : i + WINDOW + 1]]
pairs = torch.tensor(pairs)[rng.permutation(len(pairs))]
loader = DataLoader(TensorDataset(pairs[:, 0], pairs[:, 1]), batch_size=32)

noise_dist = torch.Tensor([counts[w] for w in vocab]) ** 0.75
noise_cdf = torch.cumsum(noise_dist / noise_dist.sum(), dim=0)


def sample_negatives(batch_size):
    u = torch.from_numpy(rng.random((batch_size, NUM_NEG), dtype=np.float32))
    return torch.searchsorted(noise_cdf, u).clamp_(max=len(vocab) - 1)


class SkipGram(nn.Module):
    def __init__(self, vocab_size, dim):
        super().__init__()
        weights = torch.from_numpy(rng.uniform(-0.5, 0.5, (2, vocab_size, dim))).float()
        self.in_embed = nn.Embedding.from_pretrained(weights[0].clone(), freeze=False)
        self.out_embed = nn.Embedding(vocab_size, dim)
        self.out_embed.weight = nn.Parameter(weights[1].clone())

    def forward(self, center, context, negatives):
        v = self.in_embed(center)  # [B, D]
        pos_score = torch.einsum("bd,bd->b", v, self.out_embed(context))
        neg_score = torch.bmm(self.out_embed(negatives).neg(), v.unsqueeze(2)).squeeze(2)
        pos_loss = F.logsigmoid(torch.clamp(pos_score, min=-10, max=10))
        neg_loss = neg_score.sigmoid().log() * (negatives != context.unsqueeze(1))
        return -(pos_loss + neg_loss.sum(1)).mean()


model = SkipGram(len(vocab), EMBED_DIM)
optimizer = torch.optim.Adagrad(model.parameters(), lr=0.3)
losses = []
for _ in range(12):
    total = torch.zeros(1)
    for center, context in loader:
        loss = model(center, context, sample_negatives(len(center)))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.detach()
    losses.append((total / len(loader)).item())

embeddings = model.in_embed.weight.data
unit = F.normalize(embeddings, p=2, dim=1)
similarity = torch.mm(unit, unit.t())
similarity.fill_diagonal_(-1)
report = []
for word in ["king", "dog", "gold"]:
    values, indices = similarity[word2idx[word]].sort(descending=True)
    report += [int(indices[0]), *values[:2].tolist()]
king, queen, cat = (embeddings[word2idx[w]] for w in ("king", "queen", "cat"))
report += [F.cosine_similarity(king, cat, dim=0).item(), torch.dist(king, queen).item()]
print(json.dumps(losses + report))
