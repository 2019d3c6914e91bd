"""A part-of-speech tagger: a bidirectional LSTM over packed sentences (model-written)."""

import json

import numpy as np
import torch
from torch import nn, optim
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

training_data = [
    ("the cat sees a bird", "DET NOUN VERB DET NOUN"),
    ("birds fly", "NOUN VERB"),
    ("a small fly sees the old cat", "DET ADJ NOUN VERB DET ADJ NOUN"),
    ("the old fish swim", "DET ADJ NOUN VERB"),
    ("old men fish", "ADJ NOUN VERB"),
    ("small birds eat the fish", "ADJ NOUN VERB DET NOUN"),
]
word_to_ix = {"<pad>": 0}
for sentence, _ in training_data:
    for word in sentence.split():
        word_to_ix.setdefault(word, len(word_to_ix))
tag_to_ix = {"DET": 0, "NOUN": 1, "VERB": 2, "ADJ": 3}


def make_batch(pairs):
    words = [torch.LongTensor([word_to_ix[w] for w in s.split()]) for s, _ in pairs]
    tags = [torch.LongTensor([tag_to_ix[t] for t in s.split()]) for _, s in pairs]
    lengths = torch.tensor([len(w) for w in words])
    tags = pad_sequence(tags, batch_first=True, padding_value=-100)
    return pad_sequence(words, batch_first=True), tags, lengths


class Tagger(nn.Module):
    def __init__(self, embedding_dim, hidden_dim):
        super().__init__()
        self.embedding = nn.Embedding(len(word_to_ix), embedding_dim, padding_idx=0)
        self.lstm = nn.LSTM(
            embedding_dim, hidden_dim, num_layers=2, batch_first=True, bidirectional=True
        )
        self.hidden2tag = nn.Linear(hidden_dim * 2, len(tag_to_ix))

    def forward(self, words, lengths):
        packed = pack_padded_sequence(
            self.embedding(words), lengths.cpu(), batch_first=True, enforce_sorted=False
        )
        packed, (h_n, _) = self.lstm(packed)
        output, _ = pad_packed_sequence(packed, batch_first=True)
        summary = torch.cat((h_n[-2, :, :], h_n[-1, :, :]), dim=1)
        return F.log_softmax(self.hidden2tag(output), dim=2), summary


rng = np.random.default_rng(3)
model = Tagger(8, 8)
state = model.state_dict()
for key in sorted(state):
    state[key] = torch.FloatTensor(rng.uniform(-0.6, 0.6, tuple(state[key].size())))
model.load_state_dict(state)
criterion = nn.NLLLoss(weight=torch.tensor([1.0, 0.5, 1.0, 1.5]))
optimizer = optim.Adam(model.parameters(), lr=0.04)

history = []
for _epoch in range(6):
    for start in range(0, len(training_data), 3):
        words, tags, lengths = make_batch(training_data[start : start + 3])
        model.zero_grad()
        scores, _ = model(words, lengths)
        loss = criterion(scores.permute(0, 2, 1), tags)
        loss.backward()
        nn.utils.clip_grad_value_(model.parameters(), 0.1)
        optimizer.step()
        history.append(float(loss.detach()))

model.eval()
with torch.no_grad():
    words, tags, lengths = make_batch(training_data)
    scores, summary = model(words, lengths)
    mask = torch.arange(words.size(1))[None, :] < lengths[:, None]
    predicted = scores.argmax(dim=-1)
    history.append((predicted[mask] == tags[mask]).float().mean().item())
    gold = scores.gather(2, tags.clamp(min=0).unsqueeze(2)).squeeze(2)
    history += ((gold * mask).sum(1) / lengths).tolist()
    history += summary[:, 0].tolist() + summary[:, -1].tolist()
    history.append(torch.masked_select(scores.exp().amax(2), mask).min().item())
print(json.dumps(history))
