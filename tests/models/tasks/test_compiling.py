import functools
import json
import shutil
import signal

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.models.compiled_decoding import compiled_predictor
from tinygrad_edu.models.tasks import Recipe, Trainer, compiling
from tinygrad_edu.models.tasks.buckets import MOST_BUCKETS, Buckets
from tinygrad_edu.models.tasks.language_model import LanguageModelSettings, _new_model
from tinygrad_edu.models.tasks.seq2seq import as_tensors

from .test_runs import FIXTURES, contents, fail, posix_only, stop_after

# The commands, for which every training is long enough.
ALWAYS_COMPILING = """
import runpy
from tinygrad_edu.models.tasks import compiling
compiling.training_gains = lambda *args, **kwargs: True
runpy.run_module("tinygrad_edu", run_name="__main__")
"""


@pytest.fixture
def traces(monkeypatch):
    """Every training gains, and is traced. NumPy replays the traces, which starts more quickly."""
    made = []

    class Traced(tg.compile):
        def backend(self, trace):
            made.append(trace)
            return tg.program.backend(self, trace)

    monkeypatch.setattr(tg, "compile", functools.partial(Traced, fullgraph=True))
    monkeypatch.setattr(compiling, "is_installed", lambda: True)
    monkeypatch.setattr(compiling, "training_gains", lambda *args, **kwargs: True)
    return made


@pytest.fixture
def train_lm(text_file):
    return ["train-lm", text_file, "--context", 4, "--steps", 10, "--width", 8, "--layers", 1]


def is_compiled(run):
    return json.loads((run / "settings.json").read_text()).get("compiled")


def metrics(run):
    return np.genfromtxt(run / "metrics.csv", delimiter=",", skip_header=1)


@pytest.mark.parametrize("model", ["rnn", "lstm", "gru", "transformer"])
def test_a_language_model_is_traced_once_a_shape(command, train_lm, tmp_path, traces, model):
    train_lm += ["--model", model, "--dropout", 0.2]
    command(*train_lm, "--out", tmp_path / "eager", "--no-compile")
    assert not traces and is_compiled(tmp_path / "eager") is False
    command(*train_lm, "--out", tmp_path / "run")
    assert 2 <= len(traces) <= 4 and is_compiled(tmp_path / "run")
    np.testing.assert_allclose(metrics(tmp_path / "run"), metrics(tmp_path / "eager"), rtol=1e-4)


@pytest.mark.parametrize("model", ["transformer", "lstm"])
@pytest.mark.filterwarnings("default:.*is a compiled run")
def test_a_compiled_translator_resumes_without_the_extra_and_says_so(
    command, pairs_file, tmp_path, traces, before_step, monkeypatch, model
):
    train = ["train-translator", pairs_file, "--model", model, "--width", 8, "--layers", 1]
    train += ["--epochs", 1, "--batch-tokens", 600]
    command(*train, "--out", tmp_path / "whole")
    assert 2 <= len(traces) < len(metrics(tmp_path / "whole")) / 2
    before_step(5, fail)
    assert command(*train, "--out", tmp_path / "run").status != 0
    traces.clear()
    monkeypatch.setattr(compiling, "is_installed", lambda: False)
    status, _, err = command(*train, "--out", tmp_path / "run", "--resume")
    assert status == 0 and "eager mode because the extra 'compile' is not installed" in err
    assert not traces and is_compiled(tmp_path / "run")
    np.testing.assert_allclose(metrics(tmp_path / "run"), metrics(tmp_path / "whole"), rtol=1e-3)


@pytest.mark.filterwarnings("default:.*is a compiled run")
def test_a_run_keeps_its_choice(command, train_lm, tmp_path, traces, monkeypatch):
    command(*train_lm, "--out", tmp_path / "eager", "--no-compile")
    assert command(*train_lm, "--out", tmp_path / "eager", "--resume", "--steps", 12).status == 0
    old = shutil.copytree(FIXTURES / "language-model-v2", tmp_path / "old")
    assert command("train-lm", old / "data.txt", "--out", old, "--resume").status == 0
    assert not traces
    command(*train_lm, "--out", tmp_path / "run")
    traces.clear()
    monkeypatch.setattr(compiling, "training_gains", lambda *args, **kwargs: False)
    resume = [*train_lm, "--out", tmp_path / "run", "--resume", "--steps"]
    assert "eager mode because of --no-compile" in command(*resume, 12, "--no-compile").err
    assert not traces
    assert "eager" not in command(*resume, 14).err and traces


@posix_only
def test_a_compiled_run_that_is_killed_ends_bit_for_bit_the_same(
    command, train_lm, tmp_path, monkeypatch
):
    pytest.importorskip("numba")
    monkeypatch.setattr(compiling, "training_gains", lambda *args, **kwargs: True)
    train_lm += ["--model", "rnn", "--dropout", 0.2, "--steps", 300]
    command(*train_lm, "--out", tmp_path / "whole")
    resume = [*train_lm, "--out", tmp_path / "killed", "--resume"]
    status, _ = stop_after(70, signal.SIGKILL, *resume, program=["-c", ALWAYS_COMPILING])
    assert status == -signal.SIGKILL and is_compiled(tmp_path / "killed")
    command(*resume)
    assert contents(tmp_path / "killed") == contents(tmp_path / "whole")


@pytest.mark.parametrize("model", ["rnn", "lstm", "gru", "transformer"])
def test_the_default_training_gains_and_a_short_one_does_not(model):
    settings = LanguageModelSettings(model=model)
    network, tokens = _new_model(settings, 65), settings.batch_size * settings.context
    assert compiling.training_gains(network, settings.steps, tokens, shapes=2)
    assert not compiling.training_gains(network, 300, tokens, shapes=2)
    assert not compiling.training_gains(network, 10, 1000 * tokens, shapes=2)


@pytest.mark.parametrize("model", ["lstm", "transformer"])
def test_a_long_text_is_compiled_and_is_the_same(
    command, train_lm, tmp_path, traces, monkeypatch, model
):
    command(*train_lm, "--model", model, "--context", 12, "--out", tmp_path / "run", "--no-compile")
    generate = ["generate", tmp_path / "run", "--prompt", "the", "--tokens", 60, "--seed", 1]
    short = command(*generate)
    monkeypatch.setattr(compiling, "TOKENS_TO_GENERATE", 40)
    assert command(*generate, "--no-compile") == short and not traces
    assert command(*generate) == short and short.status == 0 and 1 <= len(traces) <= 2


@pytest.mark.parametrize("model", ["gru", "transformer"])
def test_a_compiled_predictor_gives_the_logits_of_the_eager_one(model):
    pytest.importorskip("numba")
    network = _new_model(LanguageModelSettings(model=model, width=8, layers=2, context=6), 9).eval()
    eager, compiled = network.predictor(), compiled_predictor(network)
    for tokens in tg.randint(0, 9, (2, 9)).split([2, 1, 1, 1, 1, 1, 2], 1):
        assert tg.allclose(compiled.feed(tokens.clone()), eager.feed(tokens), atol=1e-5)
        for predictor in eager, compiled:
            predictor.select(np.array([1, 0]))


def test_a_trainer_that_compiles_needs_its_batches_as_tensors():
    model = tg.nn.Linear(1, 1)
    with pytest.raises(ValueError, match="needs batch_at"):
        Trainer(model, lambda step: model.weight.sum(), Recipe(1, 0.1), compile=True)


def test_buckets_give_every_example_in_few_shapes_with_little_padding():
    random = np.random.default_rng(0)
    sources = random.lognormal(2.2, 0.4, 8000).astype(int) + 1
    lengths = [*zip(sources, random.poisson(sources) + 1), (900, 3)]
    examples = [([n + 4] * source, [4] * target) for n, (source, target) in enumerate(lengths)]
    buckets, shapes = Buckets(examples, 500), set()
    for _ in range(2):
        batches = buckets.batches(random)
        seen = [source[0] for batch, _ in batches for source, _ in batch]
        assert len(batches) == buckets.batch_count
        assert len(set(seen)) == len(examples) > len(seen) - len(batches)
        tokens = 0
        for source, target in (as_tensors(*batch) for batch in batches):
            shapes.add((source.shape, target.shape))
            tokens += (size := source.numel() + target.numel() - len(target))  # without START
            assert size <= 500 or len(source) == 1
        assert tokens < 1.3 * (np.sum(lengths) + 2 * len(lengths))
    assert len(shapes) == len(buckets) == MOST_BUCKETS


def test_a_few_examples_share_one_bucket():
    assert len(Buckets([([4], [4]), ([4] * 9, [4] * 7)], 3000)) == 1
