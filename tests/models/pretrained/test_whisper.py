import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import tinygrad_edu as tg
from tests.models.published import START, assert_same_gradients, shard
from tinygrad_edu.models import beam_search
from tinygrad_edu.models.pretrained import load_whisper
from tinygrad_edu.models.pretrained.whisper import our_weights


def test_scores_and_gradients_are_those_of_transformers(whisper_folder, torch, transformers):
    ours = load_whisper(whisper_folder)
    theirs = transformers.WhisperForConditionalGeneration.from_pretrained(whisper_folder)
    mel, tokens = tg.randn(2, 20, 200, requires_grad=True), tg.randint(0, 300, (2, 7))
    scores = ours(mel, tokens)
    tg.cross_entropy(scores.flatten(0, 1), tokens.flatten()).backward()
    their_mel, ids = torch.tensor(mel.numpy(), requires_grad=True), torch.tensor(tokens.numpy())
    expected = theirs(their_mel, decoder_input_ids=ids, labels=ids)
    expected.loss.backward()
    np.testing.assert_allclose(scores.numpy(), expected.logits.detach(), atol=1e-4)
    np.testing.assert_allclose(mel.grad.numpy(), their_mel.grad, atol=1e-3 * their_mel.grad.max())
    assert_same_gradients(ours, theirs, our_weights, 1e-3)


def test_decoding_with_the_cache_gives_the_scores_of_one_pass(whisper_folder):
    model, mel = load_whisper(whisper_folder), tg.randn(2, 20, 200)
    starts = tg.tensor([[START]] * 2)
    found = beam_search(model.predictor(model.encode(mel)), starts, 5, end=-1, width=3)
    for row, beams in enumerate(found):
        tokens = tg.tensor([[START, *beams[-1].tokens]])
        scores = model(mel[row : row + 1], tokens[:, :-1])[0]
        cost = tg.cross_entropy(scores, tokens[0, 1:], reduction="sum").item()
        assert beams[-1].log_probability == pytest.approx(-cost, abs=1e-4)


def test_shards_with_the_embedding_under_the_output_layers_name(whisper_folder):
    expected, path = load_whisper(whisper_folder).state_dict(), whisper_folder / "model.safetensors"
    weights = load_file(path)
    weights["proj_out.weight"] = weights.pop("model.decoder.embed_tokens.weight")
    save_file(weights, path)
    shard(whisper_folder)
    for name, weight in load_whisper(whisper_folder).state_dict().items():
        assert tg.equal(weight, expected[name]), name


def test_inputs_that_do_not_fit_are_named(whisper_folder):
    model = load_whisper(whisper_folder)
    with pytest.raises(ValueError, match=r"\(20, 200\), but got \(1, 20, 150\)"):
        model.encode(tg.zeros(1, 20, 150))
    with pytest.raises(ValueError, match="17 tokens do not fit"):
        model(tg.zeros(1, 20, 200), tg.zeros(1, 17).long())
