"""nn.Transformer learns to reverse padded sequences, then decodes greedily (model-written)."""

import json
import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

PAD_IDX, BOS_IDX, EOS_IDX, VOCAB_SIZE = 0, 1, 2, 9
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
rng = np.random.default_rng(2)


class PositionalEncoding(nn.Module):
    def __init__(self, d_model: int, max_len: int = 20):
        super().__init__()
        position = torch.arange(max_len, dtype=torch.float).unsqueeze(1)
        div_term = torch.exp(torch.arange(0, d_model, 2) * (-math.log(10000.0) / d_model))
        pe = torch.zeros(max_len, d_model)
        pe[:, 0::2] = torch.sin(position * div_term)
        pe[:, 1::2] = torch.cos(position * div_term)
        self.register_buffer("pe", pe.unsqueeze(1))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.pe[: x.size(0)]


class Seq2Seq(nn.Module):
    def __init__(self, d_model: int = 16):
        super().__init__()
        self.scale = math.sqrt(d_model)
        self.embedding = nn.Embedding(VOCAB_SIZE, d_model, padding_idx=PAD_IDX)
        self.pos = PositionalEncoding(d_model)
        self.transformer = nn.Transformer(
            d_model,
            nhead=2,
            num_encoder_layers=1,
            num_decoder_layers=1,
            dim_feedforward=32,
            dropout=0.0,
        )
        self.generator = nn.Linear(d_model, VOCAB_SIZE)

    def embed(self, tokens: Tensor) -> Tensor:
        return self.pos(self.embedding(tokens) * self.scale)

    def forward(self, src: Tensor, tgt: Tensor) -> Tensor:
        n = tgt.size(0)
        src_padding = (src == PAD_IDX).transpose(0, 1)
        hidden = self.transformer(
            self.embed(src),
            self.embed(tgt),
            tgt_mask=torch.triu(torch.ones(n, n, device=DEVICE), diagonal=1).bool(),
            src_key_padding_mask=src_padding,
            tgt_key_padding_mask=tgt.eq(PAD_IDX).T,
            memory_key_padding_mask=src_padding,
        )
        return self.generator(hidden)


def greedy_decode(model: Seq2Seq, src: Tensor, max_len: int = 6):
    memory = model.transformer.encoder(model.embed(src))
    ys, score = torch.ones(1, 1).fill_(BOS_IDX).type(torch.long).to(DEVICE), 0.0
    for _ in range(max_len):
        mask = nn.Transformer.generate_square_subsequent_mask(ys.size(0)).to(DEVICE)
        hidden = model.transformer.decoder(model.embed(ys), memory, tgt_mask=mask)
        log_prob, word = torch.max(model.generator(hidden[-1]).log_softmax(-1), dim=1)
        ys = torch.cat([ys, word.view(1, 1)], dim=0)
        score += log_prob.item()
        if word == EOS_IDX:
            break
    return ys.flatten().tolist(), score


sequences = [torch.tensor(rng.integers(3, VOCAB_SIZE, n)) for n in (4, 2, 5, 3, 4, 3)]
bos, eos = torch.tensor([BOS_IDX]), torch.tensor([EOS_IDX])
src = pad_sequence(sequences, padding_value=PAD_IDX).to(DEVICE)
tgt = pad_sequence([torch.cat((bos, s.flip(0), eos)) for s in sequences]).to(DEVICE)

model = Seq2Seq().to(DEVICE)
with torch.no_grad():
    for name, p in sorted(model.named_parameters()):
        is_gain = "norm" in name and "weight" in name
        p.copy_(torch.as_tensor(rng.normal(float(is_gain), 0.2, p.shape)))
loss_fn = nn.CrossEntropyLoss(ignore_index=PAD_IDX, label_smoothing=0.1)
optimizer = torch.optim.Adam(model.parameters(), lr=0.015, betas=(0.9, 0.98), eps=1e-9)

results = []
for epoch in range(14):
    logits = model(src, tgt[:-1, :])
    loss = loss_fn(logits.reshape(-1, logits.shape[-1]), tgt[1:, :].reshape(-1))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    results.append(loss.item())
    assert not torch.isnan(loss), f"Epoch {epoch}: loss {loss:.3f}"

keep = tgt[1:] != PAD_IDX
results.append((((logits.argmax(-1) == tgt[1:]) & keep).sum() / keep.sum()).item())
model.eval()
with torch.no_grad():
    for sequence in sequences[:2]:
        tokens, score = greedy_decode(model, sequence.view(-1, 1).to(DEVICE))
        results += [*tokens[1:], score]
print(json.dumps(results))
