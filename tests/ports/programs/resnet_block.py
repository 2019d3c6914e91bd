"""A tiny ResNet with BatchNorm, mixup, a checkpoint and a frozen backbone (model-written)."""

import copy
import json
from collections import OrderedDict

import numpy as np
import torch
from torch import nn


def conv3x3(in_planes, out_planes, stride=1):
    return nn.Conv2d(in_planes, out_planes, kernel_size=3, stride=stride, padding=1, bias=False)


class BasicBlock(nn.Module):
    def __init__(self, in_planes, planes, stride=1):
        super().__init__()
        self.conv1 = conv3x3(in_planes, planes, stride)
        self.bn1 = nn.BatchNorm2d(planes)
        self.relu = nn.ReLU(inplace=True)
        self.conv2 = conv3x3(planes, planes)
        self.bn2 = nn.BatchNorm2d(planes)
        self.shortcut = nn.Identity()
        if stride != 1 or in_planes != planes:
            self.shortcut = nn.Sequential(
                nn.Conv2d(in_planes, planes, 1, stride, bias=False), nn.BatchNorm2d(planes)
            )

    def forward(self, x):
        out = self.relu(self.bn1(self.conv1(x)))
        out = self.bn2(self.conv2(out))
        out += self.shortcut(x)
        return self.relu(out)


layers = OrderedDict(
    stem=nn.Sequential(conv3x3(3, 4), nn.BatchNorm2d(4, momentum=0.3), nn.ReLU()),
    layer1=BasicBlock(4, 4),
    layer2=BasicBlock(4, 8, stride=2),
    avgpool=nn.AdaptiveAvgPool2d((1, 1)),
    flatten=nn.Flatten(),
    fc=nn.Linear(8, 3),
)
net = nn.Sequential(layers)
rng = np.random.default_rng(8)
with torch.no_grad():
    for _, m in sorted(net.named_modules()):
        if isinstance(m, nn.BatchNorm2d):
            nn.init.constant_(m.weight, 1)
        elif isinstance(m, nn.Conv2d | nn.Linear):
            std = (2 / m.weight[0].numel()) ** 0.5
            m.weight.copy_(torch.from_numpy(rng.normal(0, std, m.weight.shape)))
    nn.init.zeros_(net.fc.bias)

labels = np.arange(12) % 3
pixels = rng.normal(size=(12, 8, 8, 3)) + np.eye(3)[labels][:, None, None, :]  # NHWC
inputs = torch.tensor(pixels, dtype=torch.float32).permute(0, 3, 1, 2)
targets = torch.from_numpy(labels).long()
criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.SGD(net.parameters(), 0.05, momentum=0.9, weight_decay=5e-4, nesterov=True)
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=8)

record, best_loss = [], float("inf")
for epoch in range(8):
    net.train()
    x = torch.flip(inputs, dims=[3]) if epoch % 2 else inputs
    lam, index = rng.beta(8, 1), torch.as_tensor(rng.permutation(len(x)))
    outputs = net(lam * x + (1 - lam) * x[index, :])
    loss = lam * criterion(outputs, targets) + (1 - lam) * criterion(outputs, targets[index])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    scheduler.step()

    net.eval()
    with torch.set_grad_enabled(False):
        val_loss = criterion(net(inputs), targets)
    if val_loss < best_loss:
        best_loss, best_weights = val_loss, copy.deepcopy(net.state_dict())
    record += [loss.item(), val_loss.item()]

# Fine-tune only the head of the best checkpoint.
net.load_state_dict(best_weights)
net.requires_grad_(False)
net.fc.requires_grad_(True)
optimizer = torch.optim.SGD(filter(lambda p: p.requires_grad, net.parameters()), lr=0.2)
for _ in range(3):
    net.zero_grad()
    loss = criterion(net(inputs), targets)
    loss.backward()
    optimizer.step()
    record.append(loss.item())

_, top2 = net(inputs).topk(2, 1, True, True)
hits = top2.t().eq(targets.view(1, -1).expand(2, -1))
record += [hits[:k].reshape(-1).float().sum(0).mul_(100 / len(targets)).item() for k in (1, 2)]
bn = net.layer1.bn2
record += bn.running_mean.tolist() + bn.running_var.tolist() + [int(bn.num_batches_tracked)]
print(json.dumps(record))
