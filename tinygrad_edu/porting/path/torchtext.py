"""A placeholder, because torchtext needs PyTorch. A program that only imports it still runs."""

from tinygrad_edu.porting.lacking import Absent

Absent("torchtext", "* data.* data.functional.* data.utils.* datasets.* vocab.*")
