"""Writing sound files for the tests, with PyAV."""

import numpy as np
import pytest

LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1"}


def write(path, samples, rate=16000, codec=None, *, start=0, picture=0, **options):
    """Samples (time, channels) from `start` seconds on, beside a `picture` of so many seconds."""
    av = pytest.importorskip("av")
    samples = np.array(samples, np.float32, ndmin=2).reshape(len(samples), -1)
    layout, codec_options = LAYOUTS[samples.shape[1]], options.pop("codec_options", {})
    with av.open(str(path), "w", options=options) as file:
        track = file.add_stream(
            codec or file.default_audio_codec, rate, codec_options, layout=layout
        )
        if picture:
            video = file.add_stream("mpeg4", 5, width=16, height=16)
            black = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            for black.pts in range(5 * picture):
                file.mux(video.encode(black))
            file.mux(video.encode(None))
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = rate, start * rate
        file.mux(track.encode(frame) + track.encode(None))
    return path
