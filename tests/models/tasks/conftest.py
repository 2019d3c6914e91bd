import pytest

from tinygrad_edu.models.tasks import Trainer


@pytest.fixture
def before_step(monkeypatch):
    """Arranges for an action to happen once, in the middle of a training."""

    def arrange(step, action, take_step=Trainer.take_step):
        def patched(trainer):
            if trainer.step == step:
                monkeypatch.setattr(Trainer, "take_step", take_step)
                action()
            return take_step(trainer)

        monkeypatch.setattr(Trainer, "take_step", patched)

    return arrange
