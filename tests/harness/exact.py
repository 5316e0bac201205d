"""Decides whether files cut from a video show exactly the frames that they should."""

import random

import av
import numpy as np

from harness.media import framemd5_each, gop_files, pyav_hashes
from harness.program import json_lines


def gop_cuts(video):
    """{GOP file: its range of frames}, from a mounted video's gops.jsonl."""
    lines = json_lines(video / "gops.jsonl")
    return {
        path: range(line["first_frame"], line["first_frame"] + line["frames"])
        for path, line in zip(gop_files(video), lines, strict=True)
    }


def clip_cuts(video, spans):
    return {video / "clips" / f"{span.start}-{span.stop}.mp4": span for span in spans}


def awkward_spans(gops, seed, count):
    """Seeded ranges of frames, most of which start or end beside a keyframe or the video's end."""
    rng = random.Random(seed)
    total = gops[-1].stop
    edges = [gop.start for gop in gops] + [total]
    spans = {range(total - 1, total), range(total)}
    for _ in range(count):
        first = rng.choice(edges) + rng.choice([-3, -2, -1, 0, 0, 1, 2, 7])
        first = min(max(first, 0), total - 1)
        spans.add(range(first, min(first + rng.choice([1, 1, 2, 3, 5, 11, 26]), total)))
    return sorted(spans, key=lambda span: (span.start, span.stop))


def _numbered(hashes, source):
    """Hashes as the source's frame numbers, for a readable failure."""
    return [source.index(digest) if digest in source else "?" for digest in hashes]


def assert_exact(source, cuts):
    """Both FFmpegs show in each file of `cuts` its range of `source`. Returns the frame count."""
    system, *system_cuts = framemd5_each([source, *cuts])
    current = pyav_hashes(source)
    with av.open(str(source)) as container:
        is_av1 = container.streams.video[0].codec.canonical_name == "av1"
    if is_av1:  # Up to 6.1, FFmpeg shows the frames that an edit list hides at AV1's start.
        system = system[-len(current) :]
    faults = []
    for (path, span), by_system in zip(cuts.items(), system_cuts, strict=True):
        if is_av1 and (path.parent.name == "clips" or span.start == 0):
            by_system = by_system[-len(span) :]
        for judge, whole, got in (
            ("ffmpeg", system, by_system),
            ("PyAV", current, pyav_hashes(path)),
        ):
            if len(got) != len(span) or got != whole[span.start : span.stop]:
                name = f"{path.parent.name}/{path.name}"
                faults.append(f"{name} should be {span}; {judge} shows {_numbered(got, whole)}")
    assert not faults, f"{source.name}:\n" + "\n".join(faults)
    return len(current)


def assert_gops_and_clips_exact(source, video, clips=0):
    """The GOP files hold each frame once and in order, and some awkward clips are exact."""
    cuts = gop_cuts(video)
    gops = list(cuts.values())
    if clips:
        cuts |= clip_cuts(video, awkward_spans(gops, source.name, clips))
    total = assert_exact(source, cuts)
    assert [frame for gop in gops for frame in gop] == list(range(total))


class Sound:
    """A file's first audio channel and its frames' times, on the clock that a player uses."""

    def __init__(self, path):
        self.times, blocks = [], []
        with av.open(str(path)) as container:
            assert container.streams.audio, f"{path.name} has no audio"
            streams = container.streams.video[0], container.streams.audio[0]
            for frame in container.decode(*streams):
                (blocks if isinstance(frame, av.AudioFrame) else self.times).append(frame)
        self.times = [frame.time for frame in self.times]
        self.rate = blocks[0].sample_rate
        self.packet = max(block.samples for block in blocks) / self.rate
        self.start = blocks[0].time
        self.samples = np.zeros(0)
        for block in blocks:
            # A gap is silence, but Matroska's rounding to milliseconds is no gap.
            gap = round(((block.time or 0) - self.start) * self.rate) - len(self.samples)
            silence = np.zeros(gap if gap > 0.002 * self.rate else 0)
            self.samples = np.concatenate([self.samples, silence, self._first_channel(block)])
        self.end = self.start + len(self.samples) / self.rate

    @staticmethod
    def _first_channel(block):
        values = block.to_ndarray()[0]
        values = values / (np.iinfo(values.dtype).max if values.dtype.kind == "i" else 1.0)
        values = values.astype(float)
        return values if block.format.is_planar else values[:: block.layout.nb_channels]


def assert_in_sync(whole, clip, span):
    """`clip` has the part of the Sound `whole` that goes with the frames `span`."""
    part = Sound(clip)
    shift = whole.times[span.start] - part.times[0]
    last_gap = whole.times[-1] - whole.times[-2]
    end = [*whole.times, whole.times[-1] + last_gap][span.stop]
    slack = whole.packet + 0.002
    assert abs(part.start + shift - max(whole.times[span.start], whole.start)) <= slack, clip.name
    assert abs(part.end + shift - min(end, whole.end)) <= slack, clip.name

    # The chirp never repeats, so the best match tells where these samples came from.
    heard = part.samples[: int((min(end, whole.end) - shift - part.start) * whole.rate)]
    expected = round((part.start + shift - whole.start) * whole.rate)
    reach = int(2 * slack * whole.rate)
    padded = np.pad(whole.samples, 2 * reach)[expected + reach :][: len(heard) + 2 * reach]
    energy = np.cumsum(np.concatenate([[0], padded**2]))
    size = 1 << (2 * len(padded)).bit_length()
    match = np.fft.irfft(np.fft.rfft(padded, size) * np.fft.rfft(heard, size).conj())
    errors = energy[len(heard) :] - energy[: -len(heard)] + heard @ heard
    errors -= 2 * match[: len(errors)]
    lag = (errors.argmin() - reach) / whole.rate
    assert abs(lag) <= 0.002, f"{clip.name}: the audio is {lag * 1000:.1f} ms off"
    assert errors.min() <= 0.02 * (heard @ heard), f"{clip.name}: the audio is distorted"
