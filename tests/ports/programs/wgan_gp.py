"""WGAN with a gradient penalty and a convolutional critic on striped images (model-written)."""

import json

import numpy as np
import torch
from torch import autograd, nn, optim

device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
rng = np.random.RandomState(5)
BATCH_SIZE, Z_DIM, N_CRITIC, LAMBDA_GP = 12, 4, 3, 10


def to_tensor(array):
    return torch.tensor(array, dtype=torch.float32, device=device)


def real_batch():
    phase = rng.uniform(0, 1, (BATCH_SIZE, 1, 1, 1))
    return to_tensor(np.sin(np.arange(8) + phase)).repeat(1, 1, 8, 1)


def weights_init(net):
    for name, param in sorted(net.named_parameters()):
        is_scale = param.ndim == 1 and name.endswith("weight")
        param.data = to_tensor(rng.normal(1.0 if is_scale else 0.0, 0.15, param.shape))


def gradient_penalty(critic, real, fake):
    alpha = to_tensor(rng.rand(real.size(0), 1, 1, 1)).expand_as(real)
    interpolates = (alpha * real + (1 - alpha) * fake).requires_grad_(True)
    scores = critic(interpolates)
    gradients = autograd.grad(
        outputs=scores,
        inputs=interpolates,
        grad_outputs=torch.ones_like(scores),
        create_graph=True,
        retain_graph=True,
    )[0]
    gradients = gradients.view(gradients.size(0), -1)
    return ((gradients.norm(2, dim=1) - 1) ** 2).mean()


netG = nn.Sequential(
    nn.ConvTranspose2d(Z_DIM, 8, 4, 1, 0, bias=False),
    nn.BatchNorm2d(8),
    nn.ReLU(inplace=True),
    nn.ConvTranspose2d(8, 1, 4, 2, 1),
    nn.Tanh(),
).to(device)
netD = nn.Sequential(
    nn.Conv2d(1, 4, 4, 2, 1),
    nn.LeakyReLU(0.2, inplace=True),
    nn.Conv2d(4, 6, 3, 1, 1, bias=False),
    nn.InstanceNorm2d(6, affine=True),
    nn.LeakyReLU(0.2, inplace=True),
    nn.Conv2d(6, 1, 4, bias=False),
).to(device)
weights_init(netG)
weights_init(netD)
optimizerD = optim.Adam(netD.parameters(), lr=4e-3, betas=(0.5, 0.9))
optimizerG = optim.Adam(netG.parameters(), lr=4e-3, betas=(0.5, 0.9))
fixed_noise = to_tensor(rng.randn(BATCH_SIZE, Z_DIM, 1, 1))

stats = []
for _iteration in range(5):
    # ---- critic ----
    for p in netD.parameters():
        p.requires_grad = True
    for _ in range(N_CRITIC):
        real = real_batch()
        fake = netG(to_tensor(rng.randn(BATCH_SIZE, Z_DIM, 1, 1))).detach()
        wasserstein = netD(real).mean() - netD(fake).mean()
        gp = gradient_penalty(netD, real, fake)
        netD.zero_grad()
        (-wasserstein + LAMBDA_GP * gp).backward()
        optimizerD.step()

    # ---- generator ----
    for p in netD.parameters():
        p.requires_grad = False
    netG.zero_grad()
    errG = -torch.mean(netD(netG(to_tensor(rng.randn(BATCH_SIZE, Z_DIM, 1, 1)))).view(-1))
    errG.backward()
    optimizerG.step()
    stats.extend([wasserstein.item(), gp.item(), errG.item()])

netG.eval()
with torch.no_grad():
    samples = netG(fixed_noise).cpu()
stats.append(samples.std().item())
stats.extend(samples.mean(dim=[0, 1, 2]).numpy().tolist())
print(json.dumps(stats))
