"""`@encode.mp4`: the frames and the sound that it names, in a file that any player takes."""

import signal
import subprocess
import time
from fractions import Fraction

import numpy as np
import pytest

from harness.media import X264, encode, ffmpeg, ffprobe
from harness.sound import Heard, with_sound

OPEN_GOPS = f"{X264}:keyint=20:bframes=3:open-gop=1"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("encode") / "a.mp4", OPEN_GOPS, audio="-c:a aac")


def make(gopfs, source, name, tmp_path):
    out = tmp_path / "out.mp4"
    out.write_bytes(gopfs.cat(source, f"clips/{name}@encode.mp4"))
    return out


def stream(path, kind):
    return ffprobe(path, f"-select_streams {kind} -show_streams")["streams"][0]


def pictures(path, filters="null"):
    """Each frame as a row of YUV values."""
    data = ffmpeg("-i", path, f"-vf {filters} -fps_mode passthrough -pix_fmt yuv420p -f rawvideo -")
    return np.frombuffer(data, np.uint8).reshape(int(stream(path, "v")["nb_frames"]), -1)


def assert_shows(clip, wanted, frames, filters="null"):
    """Each of its frames is close to the wanted one, and closer than to any other."""
    got = pictures(clip, filters)
    errors = np.array([np.abs(wanted.astype(np.int16) - frame).mean(axis=1) for frame in got])
    assert list(errors.argmin(axis=1)) == list(frames)
    assert errors.min(axis=1).max() < 4


def times(path):
    """When each packet starts, hidden or not, and then when the last one ends."""
    video = stream(path, "v")
    packets = ffprobe(path, "-ignore_editlist 1 -select_streams v -show_packets")["packets"]
    ticks = [packet["pts"] for packet in packets] + [video["duration_ts"]]
    return [tick * Fraction(video["time_base"]) for tick in ticks]


def assert_sounds_like(clip, wanted):
    got = Heard(clip).all()
    assert 0 <= len(got) - len(wanted) < 1024 and got.shape[1] == wanted.shape[1]
    assert np.std(got[: len(wanted)] - wanted) < 0.02 * np.std(wanted)


@pytest.mark.parametrize(
    ("name", "frames", "ticks", "heard"),
    [
        ("27-57", range(27, 57), range(31), (27, 57)),
        ("40-41", [40], [0, 1], (40, 41)),
        ("10-20@step=4", [10, 14, 18], [0, 4, 8, 10], (10, 20)),
        ("10-51@count=3", [10, 30, 50], [0, 20, 40, 41], (10, 51)),
        ("10-12@count=4", [10, 10, 11, 11], [0, 0.5, 1, 1.5, 2], (10, 12)),
        ("1s-2s@fps=3", [30, 40, 50], [0, 10, 20, 30], (30, 60)),
    ],
)
def test_it_holds_just_its_frames_at_their_times(
    name, frames, ticks, heard, gopfs, source, tmp_path
):
    clip = make(gopfs, source, name, tmp_path)
    assert_shows(clip, pictures(source), frames)
    assert times(clip) == [Fraction(tick) / 30 for tick in ticks]
    if len(frames) > 1:
        assert_sounds_like(clip, Heard(source).cut(*heard))


def test_it_keeps_a_rate_that_varies(gopfs, tmp_path):
    options = f"-vf settb=1/1000,setpts=N*N+10*N -fps_mode passthrough -enc_time_base 1/1000 {X264}"
    source = encode(tmp_path / "a.mp4", options, frames=12)
    wanted = [Fraction(n * n + 10 * n - 39, 1000) for n in range(3, 10)]
    assert times(make(gopfs, source, "3-9", tmp_path)) == wanted


def test_an_awkward_video_becomes_one_for_any_browser(gopfs, tmp_path):
    video = "-vf scale=127:95,setsar=1 -c:v libx264 -pix_fmt yuv444p10le"
    video += " -colorspace bt709 -color_range pc"
    source = with_sound(
        tmp_path / "a.mov", "-c:a pcm_s24le", seconds=1, video=video, rate=96000, layout="7.1"
    )
    clip = make(gopfs, source, "5-15", tmp_path)
    data = clip.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    fields = ["codec_name", "pix_fmt", "width", "height", "color_space", "color_range"]
    assert [stream(clip, "v")[field] for field in fields] == [
        "h264",
        "yuv420p",
        128,
        96,
        "bt709",
        "tv",
    ]
    fields = ["codec_name", "profile", "sample_rate", "channels"]
    assert [stream(clip, "a")[field] for field in fields] == ["aac", "LC", "48000", 2]
    wanted = pictures(source, "scale=out_range=tv,format=yuv420p,crop=126:94:0:0")
    assert_shows(clip, wanted, range(5, 15), "crop=126:94:0:0")


def test_it_takes_picture_options_and_is_upright(gopfs, source, tmp_path):
    turned = tmp_path / "turned.mp4"
    ffmpeg("-i", source, "-c copy -an -metadata:s:v rotate=90", turned)
    clip = make(gopfs, turned, "5-15@crop=80x120+16+8@40x", tmp_path)
    assert len(ffprobe(clip, "-show_streams")["streams"]) == 1
    assert "side_data_list" not in stream(clip, "v")
    assert_shows(clip, pictures(turned, "crop=80:120:16:8,scale=40:60"), range(5, 15))


def test_it_is_the_same_when_it_is_made_again(gopfs, mount, server, source, tmp_path):
    (tmp_path / "a.mp4").write_bytes(source.read_bytes())
    clip = mount(server.url("a.mp4")) / "clips/3-80@encode.mp4"
    wanted = gopfs.cat(source, "clips/3-80@encode.mp4")
    assert clip.stat().st_size == len(wanted)
    assert clip.read_bytes() == wanted


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("0-", "at most 300 s"),
        ("0-2@count=10001", "at most 10000"),
        ("0-2@count=65@8192x8192", "at most 64"),
    ],
)
def test_a_clip_past_a_limit_is_refused(name, cause, gopfs, tmp_path):
    source = encode(tmp_path / "a.mp4", frames=4, fps="1/100")
    done = gopfs("cat", source, f"clips/{name}@encode.mp4", status=1)
    assert cause in done.stderr and not done.stdout


def test_encoding_outlasts_the_timeout_until_it_is_interrupted(gopfs, source):
    name = "clips/0-@count=2000@1920x1080@encode.mp4"
    command = [gopfs.path, "cat", "-o", "timeout=0.3", source, name]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        time.sleep(1)
        was_running = process.poll() is None
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[0] == b""
    assert was_running
