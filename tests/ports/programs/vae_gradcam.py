"""A convolutional VAE on blobs, and Grad-CAM of a latent unit through hooks (model-written)."""

import json

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

rng = np.random.default_rng(4)
yy, xx = np.mgrid[:12, :12]
centres = rng.uniform(3, 9, (16, 2))
blobs = np.stack([np.exp(-((yy - r) ** 2 + (xx - c) ** 2) / 6) for r, c in centres])
images = torch.from_numpy(blobs).float().unsqueeze(1)


class VAE(nn.Module):
    def __init__(self, latent_dim=3):
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv2d(1, 4, kernel_size=4, stride=2, padding=1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(4, 8, kernel_size=3, stride=2, padding=1),
            nn.ELU(),
            nn.Flatten(),
        )
        self.fc = nn.Linear(8 * 3 * 3, 2 * latent_dim)
        self.decoder = nn.Sequential(
            nn.Linear(latent_dim, 8 * 3 * 3),
            nn.Unflatten(1, (8, 3, 3)),
            nn.ConvTranspose2d(8, 4, 3, stride=2, padding=1, output_padding=1),
            nn.ReLU(True),
            nn.ConvTranspose2d(4, 1, 4, 2, 1),
            nn.Sigmoid(),
        )

    def reparameterize(self, mu, logvar):
        if not self.training:
            return mu
        std = logvar.mul(0.5).exp_()
        eps = torch.from_numpy(rng.standard_normal(std.shape)).type_as(std)
        return eps.mul(std).add_(mu)

    def forward(self, x):
        mu, logvar = self.fc(self.encoder(x)).chunk(2, dim=1)
        return self.decoder(self.reparameterize(mu, logvar)), mu, logvar


class GradCAM:
    def __init__(self, model, layer):
        self.model = model
        self.handles = [
            layer.register_forward_hook(self.save_activation),
            layer.register_full_backward_hook(self.save_gradient),
        ]

    def save_activation(self, module, inputs, output):
        self.activations = output.detach()

    def save_gradient(self, module, grad_input, grad_output):
        self.gradients = grad_output[0].detach()

    def __call__(self, x, unit):
        _, mu, _ = self.model(x)
        one_hot = torch.zeros_like(mu)
        one_hot[:, unit] = 1
        self.model.zero_grad()
        mu.backward(gradient=one_hot)
        weights = self.gradients.mean(dim=(2, 3), keepdim=True)
        cam = F.relu((weights * self.activations).sum(dim=1, keepdim=True))
        cam = F.interpolate(cam, size=x.shape[-2:], mode="bilinear", align_corners=False)
        cam -= cam.min()
        cam /= cam.max() + 1e-8
        return cam.squeeze().cpu().numpy()


vae = VAE()
vae.load_state_dict(
    {k: torch.tensor(rng.normal(0, 0.2, v.shape)) for k, v in sorted(vae.state_dict().items())}
)
optimizer = torch.optim.Adam(vae.parameters(), lr=1e-2)
log = []
for _ in range(10):
    recon, mu, logvar = vae(images)
    bce = F.binary_cross_entropy(recon, images, reduction="sum") / len(images)
    kld = -0.5 * torch.sum(1 + logvar - mu.pow(2) - logvar.exp(), dim=1).mean()
    optimizer.zero_grad()
    (bce + kld).backward()
    optimizer.step()
    log += [bce.item() / 144, kld.item()]

vae.eval()
gradcam = GradCAM(vae, vae.encoder[2])
for unit in range(3):
    heatmap = gradcam(images[:1], unit)
    log += [float(heatmap.mean()), float(heatmap[5, 7]), gradcam.gradients.norm().item()]
for handle in gradcam.handles:
    handle.remove()
with torch.no_grad():
    log.append(F.mse_loss(vae(images)[0], images).item())
    log.append(vae.decoder(torch.randn(5, 3)).numel())
print(json.dumps(log))
