"""The writer of logs takes PyTorch's arguments, and writes what PyTorch's would."""

import io
import sys
import wave

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.utils.tensorboard import SummaryWriter

protos = pytest.importorskip("tensorboardX.proto.event_pb2")


def logged(folder):
    """The step and the value of each record in the folder's log."""
    (log,) = folder.glob("events.*")
    rest, found = log.read_bytes(), []
    while rest:  # a record is its length, a checksum, an event and another checksum
        end = 12 + int.from_bytes(rest[:8], "little")
        event = protos.Event.FromString(rest[12:end])
        found += [(event.step, value) for value in event.summary.value]
        rest = rest[end + 4 :]
    return found


def test_the_log_holds_the_values_of_tensors(tmp_path):
    weight = tg.tensor([1.0, 2.0], requires_grad=True)
    with SummaryWriter(log_dir=tmp_path) as writer:
        writer.add_scalar("training loss", weight.sum(), tg.tensor(5))
        writer.add_histogram("the weight", values=weight)
        writer.add_tensor("ids", tg.tensor([[1, 2, 3]]))
        assert writer.get_logdir() == str(tmp_path)
    (step, loss), (_, histogram), (_, ids) = logged(tmp_path)
    assert (step, loss.tag, loss.simple_value, histogram.histo.max) == (5, "training loss", 3, 2)
    assert histogram.tag == "the weight" and ids.tensor.int64_val == [1, 2, 3]
    assert [axis.size for axis in ids.tensor.tensor_shape.dim] == [1, 3]


def test_a_scalar_in_the_new_style_is_a_tensor(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        writer.add_scalar("a", 0.1, new_style=True)
        writer.add_scalar("b", 0.1, 1, None, True, True)
    (_, single), (_, double) = logged(tmp_path)
    assert single.tensor.float_val == [np.float32(0.1)] and double.tensor.double_val == [0.1]
    assert single.metadata.plugin_data.plugin_name == "scalars"


@pytest.mark.parametrize("shape", [(1, 3), (3,), (3, 1)])
def test_a_sound_has_one_channel_and_is_clipped(tmp_path, shape):
    with SummaryWriter(tmp_path) as writer:
        writer.add_audio("sound", tg.tensor([0, 0.5, -2]).reshape(shape), sample_rate=8000)
    ((_, value),) = logged(tmp_path)
    with wave.open(io.BytesIO(value.audio.encoded_audio_string)) as sound:
        assert (sound.getnchannels(), sound.getframerate()) == (1, 8000)
        assert np.frombuffer(sound.readframes(9), np.int16).tolist() == [0, 16383, -32767]


def test_pixels_are_clipped_and_do_not_wrap_around(tmp_path):
    pillow, image = pytest.importorskip("PIL.Image"), tg.tensor([[[-0.5, 0.5, 1.5]]])
    with SummaryWriter(tmp_path) as writer:
        writer.add_image("one", image)
        writer.add_images("batch", image[None])
        writer.add_image_with_boxes("boxes", image, tg.zeros(0, 4), 0, None, 1)
    files = [io.BytesIO(value.image.encoded_image_string) for _, value in logged(tmp_path)]
    assert [np.array(pillow.open(file))[0, :, 0].tolist() for file in files] == [[0, 127, 255]] * 3


def test_hyperparameters_go_to_the_named_run(tmp_path):
    from tensorboardX.proto.plugin_hparams_pb2 import HParamsPluginData

    with SummaryWriter(tmp_path) as writer:
        settings, results = {"lr": tg.tensor([0.5]), "cell": "gru"}, {"dev loss": tg.tensor(2.0)}
        writer.add_hparams(settings, results, {"cell": ["gru", "rnn"]}, run_name="first")
    *records, _, result = (value for _, value in logged(tmp_path / "first"))
    plan, start = (HParamsPluginData.FromString(x.metadata.plugin_data.content) for x in records)
    assert list(plan.experiment.hparam_infos[1].domain_discrete) == ["gru", "rnn"]
    assert start.session_start_info.hparams["lr"].number_value == 0.5
    assert (plan.experiment.metric_infos[0].name.tag, result.simple_value) == (result.tag, 2)


@pytest.mark.parametrize("method", ["add_scalar", "add_audio"])
def test_a_wrong_shape_is_named(tmp_path, method):
    with SummaryWriter(tmp_path) as writer, pytest.raises(ValueError, match=r"got \(2, 3\)"):
        getattr(writer, method)("a", tg.zeros(2, 3))


def test_a_writer_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    with pytest.raises(ImportError, match=r"tensorboardX.*\[porting\]"):
        SummaryWriter()
