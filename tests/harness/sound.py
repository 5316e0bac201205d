"""Videos with sound, and what ffmpeg hears in them."""

import io
import wave
from fractions import Fraction
from pathlib import Path

import numpy as np

from harness.media import X264, ffmpeg, ffprobe

CHANNELS = {"mono": 1, "stereo": 2, "quad": 4, "5.1": 6, "5.1(side)": 6, "7.1": 8}


def chirps(seconds, rate=48000, layout="stereo"):
    """ffmpeg's options for an input in which each channel has a chirp of its own."""
    each = [f"0.3*sin(2*PI*({200 + 90 * n}+40*t)*t)" for n in range(CHANNELS[layout])]
    return f"-f lavfi -i aevalsrc='{'|'.join(each)}':s={rate}:c={layout}:d={seconds}"


def with_sound(out, audio, *, seconds=3, fps="30000/1001", video=f"{X264}:keyint=20", **sound):
    pictures = f"-f lavfi -i testsrc2=s=128x96:r={fps}:d={seconds}"
    ffmpeg(pictures, chirps(seconds, **sound), video, audio, Path(out))
    return out


def read_wav(data):
    """The rate, and the samples as (samples, channels)."""
    with wave.open(io.BytesIO(data)) as file:
        assert file.getsampwidth() == 2
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        return file.getframerate(), samples.reshape(file.getnframes(), file.getnchannels())


def nearest(number):
    return (number + Fraction(1, 2)) // 1


class Heard:
    """ffmpeg's decode of all of a file's sound, to be cut at the times of its frames."""

    def __init__(self, path):
        self.path = Path(path)
        fields = "stream=time_base,codec_type,sample_rate,channels:frame"
        found = ffprobe(path, "-show_entries", fields)
        streams = {stream["codec_type"]: stream for stream in found["streams"]}
        self.rate = int(streams["audio"]["sample_rate"])
        self.channels = streams["audio"]["channels"]
        pictures = [frame for frame in found["frames"] if frame["media_type"] == "video"]
        sound = next(frame for frame in found["frames"] if frame["media_type"] == "audio")
        origin = sound["best_effort_timestamp"] * Fraction(streams["audio"]["time_base"])
        tick = Fraction(streams["video"]["time_base"])
        stamps = [frame.get("best_effort_timestamp") for frame in pictures]
        starts = [stamp * tick - origin for stamp in stamps if stamp is not None]
        self.lead = max(nearest(starts[0] * self.rate), 0)  # Samples before the first frame.
        self.starts = [start - max(starts[0], 0) for start in starts]
        self._decoded = {}

    def all(self, kind="<f4", rate=None, mono=False):
        if (kind, rate, mono) not in self._decoded:
            mixing = "-ac 1" if mono else ""
            options = f"-af atrim=start_sample={self.lead} -ar {rate or self.rate} {mixing}"
            raw = {"<f4": "f32le", "<i2": "s16le"}[kind]
            data = ffmpeg("-i", self.path, f"-map 0:a:0 {options} -f {raw} -")
            samples = np.frombuffer(data, kind).reshape(-1, 1 if mono else self.channels)
            self._decoded[kind, rate, mono] = samples
        return self._decoded[kind, rate, mono]

    def cut(self, first, end, kind="<f4", rate=None, mono=False):
        """From the start of the frame `first` to that of `end`. What is missing is silence."""
        whole = self.all(kind, rate, mono)
        start, stop = (nearest(self.starts[n] * (rate or self.rate)) for n in (first, end))
        padded = np.pad(whole, ((max(-start, 0), max(stop - len(whole), 0)), (0, 0)))
        return padded[max(start, 0) :][: stop - start]
