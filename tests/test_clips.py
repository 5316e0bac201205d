"""Clips, named by frames or by times, hold exactly those frames and the audio that goes along."""

import random
from fractions import Fraction

import av
import numpy as np
import pytest

from harness import EXHAUSTIVE
from harness.exact import (
    Sound,
    assert_exact,
    assert_gops_and_clips_exact,
    assert_in_sync,
    clip_cuts,
)
from harness.hour import FRAMES, HEIGHT, WIDTH, frame_numbers, hour
from harness.media import X264, X265, encode, ffmpeg, framemd5, pyav_frames, pyav_hashes

SEEDS = range(400 if EXHAUSTIVE else 16)
WITH_AUDIO = [
    *("aac.mp4", "audio_first.mp4", "faststart.mp4", "opus.mp4", "cover_art.mp4", "timecode.mov"),
    *(
        "cut_midgop.mp4",
        "empty_edit.mp4",
        "prores_pcm.mov",
        "fragmented.mp4",
        "h264.mkv",
        "h264.ts",
    ),
]


def test_clips_by_frames_and_by_times(mount, corpus):
    clips = mount(corpus / "aac.mp4") / "clips"
    cuts = {
        "36-45.mp4": range(36, 45),
        "000036-000045.mp4": range(36, 45),
        "77-.mp4": range(77, 90),
        "1s-1.5s.mp4": range(30, 45),
        "1000ms-1500ms.mp4": range(30, 45),
        "1.01s-1.51s.mp4": range(31, 46),
        "0.667s-1.333s.mp4": range(20, 40),
        "0s-3s.mp4": range(90),
        "2.5s-.mp4": range(75, 90),
    }
    assert_exact(corpus / "aac.mp4", {clips / name: span for name, span in cuts.items()})
    assert list(clips.iterdir()) == []


def test_empty_and_outlying_clips_do_not_exist(mount, corpus):
    clips = mount(corpus / "aac.mp4") / "clips"
    names = "5-5", "9-5", "90-", "90-91", "0-91", "-5", "5", "3s-4s", "1.01s-1.02s", "2s-1s"
    assert [name for name in names if (clips / f"{name}.mp4").exists()] == []


@pytest.mark.parametrize("name", ["h264_open_short.mp4", "hevc_open_hvc1.mp4", "hevc_radl.mp4"])
def test_every_short_clip_around_keyframes_is_exact(mount, corpus, name):
    firsts = range(36, 47) if "short" in name else range(16, 24)
    spans = {range(first, min(first + count, 47)) for first in firsts for count in (1, 2, 3, 5)}
    assert_exact(corpus / name, clip_cuts(mount(corpus / name), spans))


@pytest.mark.parametrize("name", WITH_AUDIO)
def test_audio_is_in_sync(mount, corpus, name):
    whole = Sound(corpus / name)
    total = len(whole.times)
    spans = range(total), range(7), range(total // 3, total // 2 + 3), range(total * 2 // 3, total)
    for clip, span in clip_cuts(mount(corpus / name), spans).items():
        assert_in_sync(whole, clip, span)


def test_a_clip_is_not_re_encoded(mount, corpus):
    def packets(path):
        with av.open(str(path)) as container:
            return {(p.stream.type, bytes(p)) for p in container.demux() if p.size}

    copied = packets(mount(corpus / "aac.mp4") / "clips/25-50.mp4")
    assert {kind for kind, _ in copied} == {"video", "audio"}
    assert copied < packets(corpus / "aac.mp4")


@pytest.mark.parametrize("name", ["h264_open.mp4", "hevc_open_hvc1.mp4", "hevc_radl.mp4"])
def test_a_player_can_seek_to_each_frame_of_a_clip(mount, corpus, name):
    clip = mount(corpus / name) / "clips/13-70.mp4"
    expected = {frame.pts: frame.to_ndarray().tobytes() for frame in pyav_frames(clip)}
    assert len(expected) == 57
    with av.open(str(clip)) as container:
        stream = container.streams.video[0]
        stream.thread_count = 1
        for pts, picture in expected.items():
            container.seek(pts, stream=stream)
            found = next(frame for frame in container.decode(stream) if frame.pts >= pts)
            assert found.pts == pts
            assert found.to_ndarray().tobytes() == picture


def random_encoder(rng):
    pick = rng.choice
    gop = pick([2, 3, 5, 8, 13, 30])
    shape = f"keyint={gop}:bframes={pick([0, 1, 2, 3, 7])}:open-gop={pick([0, 1, 1])}"
    shape += f":ref={pick([1, 2, 4])}:repeat-headers={pick([0, 1])}"
    h264 = f"{X264}:{shape}:b-pyramid={pick(['none', 'strict', 'normal'])}:b-adapt={pick([0, 1])}"
    h264 += f":cabac={pick([0, 1])} -pix_fmt {pick(['yuv420p', 'yuv420p', 'yuv444p'])}"
    hevc = (
        f"{X265}:{shape}:b-pyramid={pick([0, 1])}:rc-lookahead=10 -tag:v {pick(['hvc1', 'hev1'])}"
    )
    others = [
        f"{X264}:keyint={gop + 5}:intra-refresh=1:ref=1:bframes={pick([0, 2])}:b-pyramid=none",
        f"-c:v libvpx-vp9 -cpu-used 8 -g {gop}",
        f"-c:v libsvtav1 -preset 12 -g {gop}",
        f"-c:v mpeg4 -bf {pick([0, 2])} -g {gop} -q:v 4",
    ]
    return pick([h264, h264, h264, hevc, hevc, pick(others), pick(others)])


def random_video(rng, out):
    options = [
        random_encoder(rng),
        rng.choice(["", "", "-vf select='gt(mod(n*n,7),0)' -fps_mode vfr"]),
        rng.choice(
            ["", "-movflags faststart", "-movflags negative_cts_offsets", "-use_editlist 0"]
        ),
        rng.choice(["", "-video_track_timescale 90000", "-video_track_timescale 1000"]),
    ]
    settings = {
        "frames": rng.randrange(12, 70),
        "fps": rng.choice([10, 25, 60, "30000/1001", "24000/1001"]),
        "audio": rng.choice([None, "-c:a aac -b:a 64k"]),
    }
    print(options, settings)
    return encode(out, " ".join(options), **settings)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_clips_and_frames_of_random_encodings(mount, tmp_path, seed):
    rng = random.Random(seed)
    source = random_video(rng, tmp_path / f"{seed}.mp4")
    mounted = mount(source)
    assert_gops_and_clips_exact(source, mounted, clips=12)

    raw = ffmpeg("-i", source, "-map 0:V -fps_mode passthrough -pix_fmt rgb24 -f rawvideo -")
    pictures = np.frombuffer(raw, np.uint8).reshape(-1, 96, 128, 3)
    for frame in rng.sample(range(len(pictures)), 8):
        assert np.array_equal(np.load(mounted / f"frames/{frame}.npy"), pictures[frame]), frame
    first, end = sorted(rng.sample(range(len(pictures) + 1), 2))
    assert np.array_equal(np.load(mounted / f"clips/{first}-{end}.npy"), pictures[first:end])

    times = [frame.time for frame in pyav_frames(source)]
    first, end = sorted(rng.sample(range(len(times)), 2))
    name = f"clips/{times[first] - times[0]:.3f}s-{times[end] - times[0]:.3f}s.mp4"
    assert pyav_hashes(mounted / name) == pyav_hashes(source)[first:end]


def random_stream_copy(rng, out):
    """A cut that can be judged: of an intra refresh, FFmpeg may show too few frames or none."""
    while True:
        whole = random_video(rng, out.with_stem("whole"))
        times = [frame.time for frame in pyav_frames(whole)]
        length = times[-1] - times[0]
        ffmpeg(f"-ss {rng.uniform(0, length / 2):.3f} -i", whole, f"-t {length:.3f} -c copy", out)
        if 0 < len(pyav_hashes(out)) <= len(framemd5(out)):
            return out


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_random_stream_copies_of_random_encodings(gopfs, mount, tmp_path, seed):
    source = random_stream_copy(random.Random(f"copy {seed}"), tmp_path / f"{seed}.mp4")
    assert_gops_and_clips_exact(source, mount(source), clips=8)
    packed = mount(gopfs.pack(tmp_path / "a.video", source))
    assert packed.json_lines("000000/gops.jsonl") == mount(source).json_lines("gops.jsonl")


def test_an_hour_long_clip_is_exact_on_a_small_budget(mount, serve):
    source = hour("30")
    mounted = mount(serve(source.parent).url(source), memory="32M")
    clip = mounted / f"clips/17-{FRAMES - 5}.mp4"
    raw = ffmpeg("-threads 1 -i", clip, "-map 0:V -fps_mode passthrough -f rawvideo -")
    planes = np.frombuffer(raw, np.uint8).reshape(-1, HEIGHT * 3 // 2, WIDTH)
    assert frame_numbers(planes[:, :HEIGHT]) == list(range(17, FRAMES - 5))
    with av.open(str(clip)) as container:
        video, audio = (stream.duration * stream.time_base for stream in container.streams)
    assert video == Fraction(FRAMES - 22, 30)
    assert abs(audio - video) <= Fraction(1024, 8000)
