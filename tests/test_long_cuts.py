"""A cut of more than 4,096 packets is made part by part, as it is read."""

import random

import av
import pytest

from harness.media import X264, encode, ffmpeg, framemd5_each

FRAMES = 8700
# A file's name: its options for video and for audio.
KINDS = {
    "open.mp4": (f"{X264}:keyint=50:bframes=3:open-gop=1", "-c:a aac -b:a 8k"),
    "pcm.mov": (f"{X264}:keyint=50:bframes=0", "-c:a pcm_s16le"),
    "adpcm.avi": ("-c:v mpeg4 -g 50", "-c:a adpcm_ima_wav"),
    "vp8.mkv": ("-c:v libvpx -deadline realtime -cpu-used 8 -threads 1 -g 50", "-c:a pcm_s16le"),
}


def audio_of(path):
    return ffmpeg("-i", path, "-f s16le -")


def packets_of(path, kind):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(**{kind: 0}) if packet.size]


@pytest.mark.parametrize("name", KINDS)
def test_long_clips_are_exact_in_any_order_of_reads(gopfs, mount, tmp_path, name):
    options, audio = KINDS[name]
    source = encode(
        tmp_path / name, options, frames=FRAMES, fps=200, size="32x32", audio=f"{audio} -ar 8000"
    )
    video = mount(source)
    extension = video.json("meta.json")["extension"]
    # The last part of the second has a single packet, or nearly.
    spans = range(37, FRAMES), range(100, 100 + 4097)
    clips = [video / f"clips/{span.start}-{span.stop}.{extension}" for span in spans]

    expected = gopfs.cat(source, f"clips/{clips[0].name}")
    rng = random.Random(name)
    with clips[0].open("rb", buffering=0) as file:
        for at in rng.sample(range(len(expected)), 20):
            file.seek(at)
            assert file.read(5000) == expected[at : at + 5000]

    whole, *parts = framemd5_each([source, *clips])
    whole_audio = None if name == "open.mp4" else audio_of(source)
    for clip, span, part in zip(clips, spans, parts, strict=True):
        assert part == whole[span.start : span.stop]
        if name == "open.mp4":
            heard = b"".join(packets_of(clip, "audio"))
            assert heard in b"".join(packets_of(source, "audio"))
            assert abs(len(audio_of(clip)) - len(span) * 80) <= 2048
        else:
            heard = audio_of(clip)[: len(span) * 80]
            assert heard == whole_audio[span.start * 80 : span.stop * 80]

    with av.open(str(clips[0])) as clip:
        clip.seek(43 * av.time_base)
        assert name == "open.mp4" or 42.7 < next(clip.decode(video=0)).time <= 43
