import http.server
import struct
import threading
import tracemalloc
import wave

import numpy as np
import pytest

from tests.models.speech.recordings import write
from tinygrad_edu.models.speech import read_audio

av = pytest.importorskip("av")


def chord(rate=16000, seconds=3):
    time = np.arange(rate * seconds) / rate
    return (0.3 * np.sin(2 * np.pi * 440 * time) + 0.2 * np.sin(2 * np.pi * 1900 * time**1.1)) * (
        np.sin(np.pi * time / seconds)
    )


def noise(seconds=3):
    """Unlike a chord, it takes the same number of bytes in every second."""
    return np.random.default_rng(0).normal(0, 0.1, 16000 * seconds)


def seconds(path):
    return pytest.approx(len(read_audio(path)) / 16000, abs=0.2)


@pytest.mark.parametrize(
    ("name", "codec", "rate", "channels", "tolerance"),
    [
        ("a.wav", "pcm_s16le", 16000, 1, 1e-4),
        ("a.wav", "pcm_u8", 8000, 1, 0.02),
        ("a.WAV", "pcm_s24le", 96000, 6, 1e-3),
        ("a.wav", "pcm_f32le", 11025, 2, 1e-3),
        ("ä 懒.flac", "flac", 44100, 2, 1e-3),
        ("a.ogg", "libopus", 48000, 1, 0.1),
        ("a.webm", "libopus", 48000, 2, 0.1),
        ("a.m4a", "aac", 44100, 2, 0.1),
        ("a.mp3", "libmp3lame", 44100, 2, 0.04),
    ],
)
def test_every_format_gives_the_same_samples(tmp_path, name, codec, rate, channels, tolerance):
    shares = np.linspace(0.5, 1.5, channels) if channels > 1 else [1]
    samples = read_audio(write(tmp_path / name, np.outer(chord(rate), shares), rate, codec))
    assert samples.dtype == np.float32 and len(samples) < 48000 + 500  # AAC pads its last frame
    np.testing.assert_allclose(samples[:48000], chord(), atol=tolerance)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_video_gives_its_sound_at_the_times_of_its_picture(tmp_path, suffix):
    samples = read_audio(write(tmp_path / f"a.{suffix}", noise(), 16000, "aac", start=2, picture=9))
    assert np.flatnonzero(abs(samples) > 0.05)[[0, -1]] / 16000 == pytest.approx([2, 5], abs=0.1)


def test_channels_in_opposite_phase_add_up_and_unrelated_ones_are_averaged(tmp_path):
    opposite = write(tmp_path / "a.wav", np.outer(chord(), [1, -1]))
    np.testing.assert_allclose(read_audio(opposite), chord(), atol=1e-4)
    unrelated = write(tmp_path / "b.wav", np.stack([chord(), noise()], 1))
    np.testing.assert_allclose(read_audio(unrelated), (chord() + noise()) / 2, atol=1e-4)


@pytest.mark.parametrize("suffix", ["wav", "aiff", "flac", "mp3", "m4a", "mka"])
@pytest.mark.parametrize("share", [0.002, 0.7])
def test_a_file_that_is_cut_short_is_refused(tmp_path, suffix, share):
    codec = {"m4a": "aac", "mka": "flac"}.get(suffix)
    header_first = {"movflags": "faststart"} if suffix == "m4a" else {}
    path = write(tmp_path / f"a.{suffix}", noise(), 16000, codec, **header_first)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    message = r"cut short after [12]\.\d s" if share > 0.5 else "(cut short|damaged|no sound track)"
    with pytest.raises(ValueError, match=f"a.{suffix} .*{message}"):
        read_audio(path)


@pytest.mark.parametrize(("suffix", "codec"), [("flac", "flac"), ("ogg", "libopus")])
def test_a_hole_in_the_middle_is_refused(tmp_path, suffix, codec):
    content = (path := write(tmp_path / f"a.{suffix}", noise(9), 16000, codec)).read_bytes()
    path.write_bytes(content[: len(content) // 3] + content[len(content) // 2 :])
    with pytest.raises(ValueError, match="is damaged, and has no sound from"):
        read_audio(path)


@pytest.mark.parametrize("quiet_first", [True, False])
def test_a_variable_rate_mp3_that_states_no_length_is_whole(tmp_path, quiet_first):
    parts = [np.zeros(48000), noise()][:: 1 if quiet_first else -1]
    variable = {"flags": "+qscale", "global_quality": "0"}
    path = write(tmp_path / "a.mp3", np.concatenate(parts), codec_options=variable, write_xing="0")
    with av.open(path) as file:
        assert abs(file.duration / av.time_base - 6) > 1  # FFmpeg's guess
    assert seconds(path) == 6


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3"])
@pytest.mark.parametrize("tag", [b"TAG" + bytes(125), b"APETAGEX" + bytes(30000)], ids=len)
def test_a_trailing_tag_is_no_fault(tmp_path, suffix, tag):
    path = write(tmp_path / f"a.{suffix}", noise())
    path.write_bytes(path.read_bytes() + tag)
    assert seconds(path) == 3


def test_a_title_need_not_be_utf8(tmp_path):
    content = (path := write(tmp_path / "a.wav", noise())).read_bytes()
    path.write_bytes(content.replace(b"Lavf", "Grüß".encode("latin-1")))
    assert path.read_bytes() != content and seconds(path) == 3


def test_the_last_piece_of_a_split_is_whole_though_it_states_the_length_of_all(tmp_path):
    with av.open(write(tmp_path / "a.flac", noise())) as whole:
        packets = [packet for packet in whole.demux() if packet.size]
        header = (tmp_path / "a.flac").read_bytes()[: packets[0].pos]
    (tmp_path / "b.flac").write_bytes(header + b"".join(bytes(p) for p in packets if p.pts > 32000))
    assert seconds(tmp_path / "b.flac") == 1


def test_joined_files_are_read_to_the_end_though_they_differ_in_form(tmp_path):
    first = write(tmp_path / "a.mp3", chord())
    second = write(tmp_path / "b.mp3", np.outer(chord(44100), [1, 1]), 44100)
    first.write_bytes(first.read_bytes() + second.read_bytes())
    assert seconds(first) == 6


@pytest.mark.parametrize("placeholder", [0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_a_wav_that_was_written_to_a_pipe_is_whole(tmp_path, placeholder):
    content = bytearray((path := write(tmp_path / "a.wav", chord())).read_bytes())
    for place in (4, content.index(b"data") + 4):
        struct.pack_into("<I", content, place, placeholder)
    path.write_bytes(content)
    assert len(read_audio(path)) == 48000


def write_silence(path, rate, count):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, count, "NONE", ""))
        file.writeframes(bytes(2 * count))


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.wav", lambda path: None, "No such file"),
        ("a.wav", lambda path: path.mkdir(), "is a folder"),
        ("a.wav", lambda path: path.write_bytes(b""), "is empty"),
        ("a.wav", lambda path: write_silence(path, 8000, 0), "no samples"),
        ("a.wav", lambda path: write(path, [0, np.nan], 16000, "pcm_f32le"), "NaN"),
        ("a.wav", lambda path: write_silence(path, 1, 50_000), "limit of 12 hours"),
        ("a.mp3", lambda path: path.write_text("words\n" * 99), "is not audio or video"),
        ("a.pgm", lambda path: path.write_bytes(b"P5\n1 1\n255\n\0"), "has no sound track"),
    ],
)
def test_what_is_no_sound_is_refused_by_name(tmp_path, name, make, message):
    make(tmp_path / name)
    with pytest.raises((ValueError, OSError), match=message) as caught:
        read_audio(tmp_path / name)
    assert name in str(caught.value)


@pytest.fixture
def server():
    """A web server on this machine, which notes what it is asked for."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *_):
            self.server.asked.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


PLAYLIST = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.m3u8", PLAYLIST.format("private.mp3")),
        ("list.m3u8", PLAYLIST.format("URL/a.mp3")),
        ("script.wav", "ffconcat version 1.0\nfile private.mp3\n"),
        ("script.wav", "ffconcat version 1.0\nfile URL/a.mp3\n"),
    ],
    ids=["playlist, file", "playlist, URL", "script, file", "script, URL"],
)
def test_no_other_file_or_url_is_opened(tmp_path, server, name, text):
    write(tmp_path / "private.mp3", chord())
    (tmp_path / name).write_text(text.replace("URL", f"http://127.0.0.1:{server.server_port}"))
    with pytest.raises(ValueError, match="for a playlist the files that it names"):
        read_audio(tmp_path / name)
    assert not server.asked


def test_a_name_that_looks_like_a_protocol_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a.wav", noise(1))
    write(tmp_path / "b.wav", noise(2)).rename("concat:a.wav")
    assert seconds("concat:a.wav") == 2


def test_only_the_result_is_held_in_memory(tmp_path):
    write(tmp_path / "a.wav", np.zeros((48000 * 60, 2)), 48000)
    tracemalloc.start()
    samples = read_audio(tmp_path / "a.wav")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.15 * samples.nbytes + 2e6
