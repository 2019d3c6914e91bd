"""A placeholder, because torchvision needs PyTorch. A program that only imports it still runs."""

from tinygrad_edu.porting.lacking import Absent

Absent("torchvision", "* datasets.* io.* models.* transforms.* transforms.functional.* utils.*")
