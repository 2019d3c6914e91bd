"""REINFORCE with a learned baseline and an entropy bonus in a corridor (model-written)."""

import json
from collections import namedtuple

import numpy as np
import torch
from torch import nn, optim
from torch.distributions import Categorical, kl_divergence
from torch.nn import functional as F

Step = namedtuple("Step", ["log_prob", "value", "entropy", "reward"])
GAMMA = 0.95
rng = np.random.default_rng(10)


class Corridor:
    """Move left, stay or move right; the goal is the last cell."""

    size = 5

    def reset(self):
        self.pos, self.t = 1, 0
        return np.eye(self.size)[self.pos]

    def step(self, action):
        self.pos, self.t = max(0, self.pos + action - 1), self.t + 1
        won = self.pos == self.size - 1
        return np.eye(self.size)[self.pos], 1.0 if won else -0.05, won or self.t >= 10


class Policy(nn.Module):
    def __init__(self):
        super().__init__()
        self.affine = nn.Linear(Corridor.size, 12)
        self.action_head = nn.Linear(12, 3)
        self.value_head = nn.Linear(12, 1)

    def forward(self, x):
        x = torch.tanh(self.affine(x))
        return F.softmax(self.action_head(x), dim=-1), self.value_head(x)


def run_episode(env, policy):
    state, done, steps = env.reset(), False, []
    while not done:
        probs, value = policy(torch.from_numpy(state).float().unsqueeze(0))
        m = Categorical(probs)
        # Inverse-CDF sampling, so that the draw comes from NumPy.
        action = (m.probs.cumsum(-1)[:, :-1] < rng.random()).sum(-1)
        state, reward, done = env.step(action.item())
        steps.append(Step(m.log_prob(action), value, m.entropy(), reward))
    return steps


def discounted(rewards):
    R, returns = 0, []
    for r in reversed(rewards):
        R = r + GAMMA * R
        returns.insert(0, R)
    return returns


env, policy = Corridor(), Policy()
shapes = {k: v.shape for k, v in sorted(policy.state_dict().items())}
policy.load_state_dict({k: torch.Tensor(rng.normal(0, 0.2, s)) for k, s in shapes.items()})
optimizer = optim.Adam(policy.parameters(), lr=3e-2)
all_states = torch.eye(Corridor.size)[:-1]
initial = Categorical(probs=policy(all_states)[0].detach())

out = []
for _update in range(7):
    episodes = [run_episode(env, policy) for _ in range(4)]
    batch = Step(*zip(*[step for episode in episodes for step in episode], strict=True))
    returns = torch.tensor([g for e in episodes for g in discounted([s.reward for s in e])])
    values = torch.cat(batch.value).squeeze(-1)
    advantage = returns - values.detach()
    advantage = (advantage - advantage.mean()) / (advantage.std() + torch.finfo().eps)
    terms = [-lp * a for lp, a in zip(batch.log_prob, advantage, strict=True)]
    policy_loss = torch.cat(terms).mean()
    value_loss = F.smooth_l1_loss(values, returns)
    entropy = torch.stack(batch.entropy).mean()
    optimizer.zero_grad()
    (policy_loss + 0.5 * value_loss - 0.01 * entropy).backward()
    optimizer.step()
    out += [
        sum(batch.reward) / len(episodes),
        policy_loss.item(),
        value_loss.item(),
        entropy.item(),
    ]

with torch.no_grad():
    final = Categorical(logits=policy(all_states)[0].log())
    out += final.probs[:, 2].tolist()
    out += [kl_divergence(final, initial).mean().item(), final.sample((6,)).numel()]
print(json.dumps(out))
