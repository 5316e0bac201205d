"""The files that hide no frame are exact in players that mistake edit lists."""

import shutil
import subprocess

import pytest

from harness.media import X264, encode, ffmpeg

FRAME_SIZE = 128 * 96 * 3 // 2
RAW = "-fps_mode passthrough -pix_fmt yuv420p -f rawvideo -"


def run(program, *args):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    subprocess.run([program, *args], stdin=subprocess.DEVNULL, check=True, timeout=120)


def gstreamer(clip, out):
    source = ["filesrc", f"location={clip}", "!", "decodebin", "!", "video/x-raw,format=I420"]
    run("gst-launch-1.0", "-q", *source, "!", "filesink", f"location={out}")
    return out.read_bytes()


def mpv(clip, out):
    quiet = ["--no-config", "--really-quiet", "--load-scripts=no", "--ytdl=no", "--no-audio"]
    run("mpv", *quiet, "--of=rawvideo", "--ovc=rawvideo", f"--o={out}", str(clip))
    return out.read_bytes()


def concat(clip, out):
    out.write_text(f"file '{clip}'\n" * 2)
    twice = ffmpeg("-f concat -safe 0 -i", out, RAW)
    assert twice[: len(twice) // 2] == twice[len(twice) // 2 :]
    return twice[: len(twice) // 2]


@pytest.mark.parametrize("player", [gstreamer, mpv, concat])
def test_a_player_shows_every_frame_and_no_other(player, mount, tmp_path):
    options = f"{X264}:keyint=20:bframes=3:open-gop=1"
    source = encode(tmp_path / "a.mp4", options, frames=70, audio="-c:a aac")
    clips = mount(source) / "clips"
    wanted = ffmpeg("-i", source, RAW)[27 * FRAME_SIZE : 57 * FRAME_SIZE]
    assert player(clips / "27-57.y4m", tmp_path / "out") == wanted

    encoded = ffmpeg("-i", clips / "27-57@encode.mp4", RAW)
    assert len(encoded) == len(wanted)
    assert player(clips / "27-57@encode.mp4", tmp_path / "out") == encoded
