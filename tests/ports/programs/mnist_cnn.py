"""An MNIST-style CNN with a Dataset, DataLoaders, StepLR and an accuracy loop (model-written)."""

import json

import numpy as np
import torch
from torch import nn, optim
from torch.nn import functional as F
from torch.optim.lr_scheduler import StepLR
from torch.utils.data import DataLoader, Dataset, Subset, random_split

rng = np.random.default_rng(7)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
NUM_CLASSES = 4


class Digits(Dataset):
    """Noisy copies of one blocky 14x14 pattern for each class."""

    def __init__(self, n):
        patterns = np.kron(rng.random((NUM_CLASSES, 7, 7)) > 0.6, np.ones((2, 2)))
        self.labels = rng.integers(0, NUM_CLASSES, n)
        self.images = (patterns[self.labels] * 120 + rng.uniform(0, 135, (n, 14, 14))).astype(
            np.uint8
        )

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, idx):
        image = torch.from_numpy(self.images[idx]).float().div(255).unsqueeze(0)
        return (image - 0.45) / 0.28, int(self.labels[idx])


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 4, 3)
        self.conv2 = nn.Conv2d(4, 8, 3)
        self.pool = nn.MaxPool2d(2, 2)
        self.fc1 = nn.Linear(8 * 2 * 2, 16)
        self.fc2 = nn.Linear(16, NUM_CLASSES)

    def forward(self, x):
        x = self.pool(F.relu(self.conv1(x)))
        x = F.max_pool2d(F.relu(self.conv2(x)), 2)
        x = F.relu(self.fc1(torch.flatten(x, 1)))
        x = F.dropout(x, p=0.0, training=self.training)
        return F.log_softmax(self.fc2(x), dim=1)


def train(model, loader, optimizer):
    model.train()
    running_loss = 0.0
    for data, target in loader:
        data, target = data.to(device), target.to(device)
        optimizer.zero_grad()
        loss = F.nll_loss(model(data), target)
        loss.backward()
        optimizer.step()
        running_loss += loss.item() * data.size(0)
    return running_loss / len(loader.dataset)


def evaluate(model, loader):
    model.eval()
    total_loss, correct = 0, 0
    confusion = torch.zeros(NUM_CLASSES, NUM_CLASSES, dtype=torch.int64)
    with torch.no_grad():
        for data, target in loader:
            data, target = data.to(device), target.to(device)
            output = model(data)
            total_loss += F.nll_loss(output, target, reduction="sum").item()
            _, predicted = torch.max(output.data, 1)
            correct += predicted.eq(target.view_as(predicted)).sum().item()
            for t, p in zip(target, predicted, strict=True):
                confusion[t, p] += 1
    return total_loss / len(loader.dataset), 100.0 * correct / len(loader.dataset), confusion


def main():
    dataset = Digits(100)
    train_loader = DataLoader(Subset(dataset, range(72)), batch_size=16, shuffle=False)
    test_loader = DataLoader(Subset(dataset, range(72, 100)), batch_size=10, num_workers=0)
    model = Net().to(device)
    for _, param in sorted(model.named_parameters()):
        param.data.copy_(torch.tensor(rng.normal(0, 0.2, param.shape)))
    optimizer = optim.SGD(model.parameters(), lr=0.04, momentum=0.9)
    scheduler = StepLR(optimizer, step_size=2, gamma=0.7)

    results = []
    for _epoch in range(5):
        train_loss = train(model, train_loader, optimizer)
        test_loss, accuracy, confusion = evaluate(model, test_loader)
        scheduler.step()
        results += [train_loss, test_loss, accuracy, optimizer.param_groups[0]["lr"]]
    results += (confusion.diag() / confusion.sum(1)).tolist()

    # Only sizes are reported from the shuffled split.
    subset, _ = random_split(dataset, [0.8, 0.2], generator=torch.Generator().manual_seed(42))
    shuffled = DataLoader(subset, batch_size=32, shuffle=True, drop_last=True)
    images, _ = next(iter(shuffled))
    print(json.dumps([*results, len(subset), len(shuffled), images.shape[0]]))


if __name__ == "__main__":
    main()
