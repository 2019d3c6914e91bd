import struct
import tracemalloc

import numpy as np
import pytest

from tinygrad_edu.models.speech import audio, read_audio

soundfile = pytest.importorskip("soundfile")


def chord(rate, seconds=3):
    time = np.arange(rate * seconds) / rate
    return (0.3 * np.sin(2 * np.pi * 440 * time) + 0.2 * np.sin(2 * np.pi * 1900 * time**1.1)) * (
        np.sin(np.pi * time / seconds)
    )


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "channels", "tolerance"),
    [
        ("a.wav", "PCM_16", 16000, 1, 1e-4),
        ("a.wav", "PCM_U8", 8000, 1, 0.02),
        ("a.WAV", "PCM_24", 96000, 6, 1e-3),
        ("a.wav", "FLOAT", 11025, 2, 1e-3),
        ("ä 懒.flac", "PCM_16", 44100, 2, 1e-3),
        ("a.ogg", "VORBIS", 22050, 2, 0.04),
        ("a.ogg", "OPUS", 48000, 1, 0.1),
        ("a.mp3", "MPEG_LAYER_III", 44100, 2, 0.04),
    ],
)
def test_every_format_gives_the_same_samples(tmp_path, name, subtype, rate, channels, tolerance):
    shares = np.linspace(0.5, 1.5, channels) if channels > 1 else [1]
    soundfile.write(tmp_path / name, np.outer(chord(rate), shares), rate, subtype)
    samples = read_audio(tmp_path / name)
    assert samples.dtype == np.float32
    np.testing.assert_allclose(samples, chord(16000), atol=tolerance)


def test_an_mp3_in_blocks_is_the_mp3_read_whole(tmp_path):
    soundfile.write(tmp_path / "a.mp3", chord(16000), 16000)
    whole, _ = soundfile.read(tmp_path / "a.mp3")
    np.testing.assert_allclose(read_audio(tmp_path / "a.mp3"), whole, atol=1e-5)


@pytest.mark.parametrize("suffix", ["wav", "aiff", "flac", "ogg", "mp3"])
@pytest.mark.parametrize("share", [0.005, 0.6, 0.95])
def test_a_file_that_is_cut_short_is_refused(tmp_path, suffix, share):
    path = tmp_path / f"a.{suffix}"
    soundfile.write(path, chord(16000), 16000)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"a.{suffix}.*(cut short|damaged)"):
        read_audio(path)


@pytest.mark.parametrize("placeholder", [0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_a_wav_that_was_written_to_a_pipe_is_whole(tmp_path, placeholder):
    soundfile.write(path := tmp_path / "a.wav", chord(16000), 16000)
    content = bytearray(path.read_bytes())
    for place in (4, content.index(b"data") + 4):
        struct.pack_into("<I", content, place, placeholder)
    path.write_bytes(content)
    assert len(read_audio(path)) == 48000


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.wav", lambda path: None, "No such file"),
        ("a.wav", lambda path: path.mkdir(), "is a folder"),
        ("a.wav", lambda path: path.write_bytes(b""), "is empty"),
        ("a.wav", lambda path: soundfile.write(path, [], 8000), "no samples"),
        ("a.wav", lambda path: soundfile.write(path, [0, np.nan], 8000, "FLOAT"), "NaN"),
        ("a.wav", lambda path: soundfile.write(path, np.zeros(50_000), 1), "limit of 12 hours"),
        ("a.mp3", lambda path: path.write_text("words\n" * 99), "is not WAV, FLAC, OGG or MP3"),
        ("a.raw", lambda path: path.write_bytes(bytes(99)), "is not WAV, FLAC, OGG or MP3"),
    ],
)
def test_what_is_no_sound_is_refused_by_name(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises((ValueError, OSError), match=message) as caught:
        read_audio(tmp_path / name)
    assert name in str(caught.value)


def test_only_the_result_is_held_in_memory(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros((48000 * 60, 2), np.int16), 48000)
    audio.import_extra("soxr", "pretrained")
    tracemalloc.start()
    samples = read_audio(tmp_path / "a.wav")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.15 * samples.nbytes + 2e6


@pytest.fixture
def mp3(tmp_path):
    """Three seconds at a constant bit rate."""
    options = {"bitrate_mode": "CONSTANT", "compression_level": 0.5}
    soundfile.write(tmp_path / "a.mp3", chord(44100), 44100, **options)
    return tmp_path / "a.mp3"


@pytest.mark.parametrize("tag", [b"", b"ID3\3\0\0\0\1\0\0" + bytes(1 << 14)], ids=["bare", "ID3"])
def test_an_mp3_is_cut_short_only_if_it_states_its_length(mp3, tag):
    content = tag + mp3.read_bytes()
    mp3.write_bytes(content.replace(b"Info", bytes(4), 1))
    assert len(read_audio(mp3)) / 16000 == pytest.approx(3, abs=0.1)
    mp3.write_bytes(content[:-9000])
    with pytest.raises(ValueError, match="cut short"):
        read_audio(mp3)


def test_the_second_of_two_joined_files_is_not_dropped_in_silence(mp3):
    mp3.write_bytes(mp3.read_bytes() * 2)
    with pytest.raises(ValueError, match="cannot be read beyond 3.0 s"):
        read_audio(mp3)
