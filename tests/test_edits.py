"""Edit lists of several edits show what ffmpeg decodes, in its order, with their own sound."""

import io
import json
import random
import wave

import numpy as np
import pytest

from harness.boxes import TABLES, Box
from harness.exact import Sound, assert_exact, clip_cuts, gop_cuts
from harness.media import X264, X265, encode, ffmpeg, ffprobe, framemd5
from harness.pictures import assert_same, load, rgb

FRAME, FRAMES, RATE = 512, 60, 48000  # At 25 frames a second.
CODECS = {
    "plain": f"{X264}:keyint=12:bframes=0",
    "b_frames": f"{X264}:keyint=12:bframes=3",
    "hevc": f"{X265}:keyint=12:bframes=3:open-gop=0",
    "mpeg4": "-c:v mpeg4 -g 12",
}
# Each edit is (first frame, count of frames), or with a rate as well. None is an empty edit.
LISTS = {
    "middle_removed": [(3, 15), (30, 15)],
    "backwards": [(40, 13), (17, 9), (0, 5)],
    "repeated": [(0, 60), (0, 60)],
    "overlapping": [(5, 20), (14, 20), (14, 1)],
    "meeting": [(2, 11), (13, 30)],
    "empty_between": [(None, 5), (26, 8), (None, 4), (45, 10)],
    "nothing_first": [(7, 0), (20, 9), (3, 0), (50, 30)],
    "double_speed": [(0, 30, 2)],
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edits")
    made = {
        name: encode(folder / f"{name}.mp4", options, frames=FRAMES, fps=25)
        for name, options in CODECS.items()
    }
    sounding = folder / "aac.mp4"
    return made | {
        "aac": encode(sounding, CODECS["b_frames"], frames=FRAMES, fps=25, audio="-c:a aac")
    }


def edited(source, out, *lists):
    """Gives the first tracks those edits, which count from where their own edit starts."""
    movie = Box.load(source)
    tracks = [box for box in movie["moov"].children if box.kind == "trak"]
    for track, edits, ticks in zip(tracks, lists, [FRAME, RATE // 25], strict=False):
        [(_, origin, _)] = track["edts/elst"].rows("Iii")
        rows = [
            (40 * count, -1 if first is None else origin + first * ticks, (rate or [1])[0] << 16)
            for first, count, *rate in edits
        ]
        track["edts/elst"].set_rows("Iii", rows)
    out.write_bytes(bytes(movie))
    return out


def assert_follows_ffmpeg(video, source):
    expected = rgb(source, 128, 96)
    assert_same(load(video / "clips/0-.npy"), expected)
    for frame in random.Random(0).choices(range(len(expected)), k=5):
        assert_same(load(video / f"frames/{frame}.npy"), expected[frame], frame)
    cuts = gop_cuts(video)
    assert [frame for gop in cuts.values() for frame in gop] == list(range(len(expected)))
    inner = [range(gop.start + 1, gop.stop) for gop in cuts.values() if len(gop) > 1]
    assert_exact(source, cuts | clip_cuts(video, inner[-2:]))
    times = [frame["pts"] for frame in video.json("frames.json")["frames"]]
    assert times == sorted(set(times))
    assert [gop["pts"] for gop in video.json_lines("gops.jsonl")] == [
        times[gop.start] for gop in cuts.values()
    ]


@pytest.mark.parametrize("name", LISTS)
def test_frames_gops_and_clips_follow_the_edits(mount, sources, tmp_path, name):
    source = edited(sources["b_frames"], tmp_path / "a.mp4", LISTS[name])
    assert_follows_ffmpeg(mount(source), source)


@pytest.mark.parametrize("codec", CODECS)
def test_random_edits_of_a_remote_video(mount, sources, server, codec):
    rng = random.Random(codec)
    edits = [(rng.randrange(FRAMES), rng.randrange(1, 20)) for _ in range(5)]
    source = edited(sources[codec], server.root / "a.mp4", edits)
    assert_follows_ffmpeg(mount(server.url(source)), source)


def test_times_are_those_at_which_the_frames_are_played(mount, sources, tmp_path):
    source = edited(sources["plain"], tmp_path / "a.mp4", [(None, 5), *LISTS["backwards"]])
    video = mount(source)
    packets = ffprobe(source, "-show_entries packet=pts,flags")["packets"]
    shown = [packet["pts"] for packet in packets if "D" not in packet["flags"]]
    assert [frame["pts"] for frame in video.json("frames.json")["frames"]] == shown
    assert video.json("meta.json")["duration"] == pytest.approx(27 / 25)
    assert_same(load(video / "frames/0.53s.npy"), rgb(sources["plain"], 128, 96)[17])


OPEN_GOPS = {
    "h264": f"{X264}:keyint=12:bframes=3:open-gop=1",
    "hevc": f"{X265}:keyint=12:bframes=3:open-gop=1",
    "mpeg1": "-c:v mpeg1video -g 12 -bf 2",
    "av1": "-c:v libsvtav1 -preset 12 -g 12",
}
JUMP, JUMP_FRAMES = [(3, 10), (20, 10)], [*range(3, 13), *range(20, 30)]


@pytest.mark.parametrize("codec", OPEN_GOPS)
def test_edits_that_ffmpeg_plays_badly_show_what_they_name(gopfs, tmp_path, codec):
    whole = encode(tmp_path / "whole.mp4", OPEN_GOPS[codec], frames=36, fps=25)
    source, expected = edited(whole, tmp_path / "a.mp4", JUMP), rgb(whole, 128, 96)[JUMP_FRAMES]
    copied, encoded = gopfs.pack(tmp_path / "a.video", source), tmp_path / "b.video"
    gopfs("verify", "--decode", copied)
    gopfs("pack", "--codec=h264", "--crf=0", "-o", encoded, source)
    for pack in copied, encoded:
        assert_same(np.load(io.BytesIO(gopfs.cat(pack, "000000/clips/0-.npy"))), expected)


def test_false_marks_among_edits_start_no_gop_and_are_not_packed(gopfs, mount, sources, tmp_path):
    movie = Box.load(edited(sources["plain"], source := tmp_path / "a.mp4", JUMP))
    movie[TABLES].children = [box for box in movie[TABLES].children if box.kind != "stss"]
    source.write_bytes(bytes(movie))
    cuts = gop_cuts(mount(source))
    assert [gop.start for gop in cuts.values()] == [0, 9, 10, 14]
    whole = framemd5(sources["plain"])
    assert framemd5(*cuts) == [whole[frame] for frame in JUMP_FRAMES]
    refusal = gopfs("pack", "-o", tmp_path / "a.video", source, status=1).stderr
    assert "edit list shows 20 frames" in refusal


@pytest.mark.parametrize("name", ["middle_removed", "backwards", "empty_between"])
def test_a_pack_of_it_reads_back(gopfs, sources, tmp_path, name):
    source = edited(sources["b_frames"], tmp_path / "a.mp4", LISTS[name])
    pack = gopfs.pack(tmp_path / "a.video", source)
    gopfs("verify", "--decode", pack)
    frames = np.load(io.BytesIO(gopfs.cat(pack, "000000/clips/0-.npy")))
    assert_same(frames, rgb(source, 128, 96))


def samples_of(path):
    return np.frombuffer(ffmpeg("-i", path, "-vn -f s16le -"), "<i2").astype(float)


def assert_sounds_like(heard, expected):
    assert len(heard) == len(expected)
    assert np.abs(heard - expected).max() < 100  # AAC's noise is seeded by the packets before.


@pytest.mark.parametrize(
    ("video_edits", "audio_edits"),
    [
        (LISTS["backwards"], LISTS["backwards"]),
        ([(0, 27)], [(30, 7), (None, 3), (2, 40)]),
        (LISTS["backwards"], [(10, 40)]),
    ],
    ids=["alike", "audio", "video"],
)
def test_sound_follows_its_own_edits(mount, sources, tmp_path, video_edits, audio_edits):
    whole, step = samples_of(sources["aac"]), RATE // 25
    parts = [
        np.zeros(count * step) if first is None else whole[first * step :][: count * step]
        for first, count in audio_edits
    ]
    expected = np.concatenate(parts)
    video = mount(edited(sources["aac"], tmp_path / "a.mp4", video_edits, audio_edits))
    with wave.open(str(video / "clips/2-25.wav")) as sound:
        heard = np.frombuffer(sound.readframes(RATE), "<i2")
    assert_sounds_like(heard, expected[2 * step : 25 * step])
    clip = video / "clips/14-21.mp4"
    assert_sounds_like(samples_of(clip), expected[14 * step : 21 * step])
    assert Sound(clip).start == 0


def test_at_another_speed_there_is_no_sound(gopfs, sources, tmp_path):
    source = edited(sources["aac"], tmp_path / "a.mp4", LISTS["double_speed"])
    assert "speed" in json.loads(gopfs.cat(source, "meta.json"))["audio"]["error"]


def test_only_all_of_it_can_be_rewritten(gopfs, sources, tmp_path):
    source = edited(sources["b_frames"], tmp_path / "a.mp4", LISTS["backwards"])
    out = tmp_path / "a.video"
    assert "several edits" in gopfs("rewrite", "--frames=0-5", "-o", out, source, status=1).stderr
    gopfs("rewrite", "--crf=5", "-o", out, source)
    frames = np.load(io.BytesIO(gopfs.cat(out, "000000/clips/0-.npy")))
    assert np.abs(frames.astype(int) - rgb(source, 128, 96)).mean(axis=(1, 2, 3)).max() < 2
