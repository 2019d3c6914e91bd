"""Training and using the models: data, the training loop, and run folders."""

from .alignment import align
from .language_model import LanguageModel, train_language_model
from .own_model import load_weights, train_in_folder
from .training import Recipe, Trainer
from .translator import Translator, train_translator

__all__ = [
    "LanguageModel",
    "Recipe",
    "Trainer",
    "Translator",
    "align",
    "load_weights",
    "train_in_folder",
    "train_language_model",
    "train_translator",
]
