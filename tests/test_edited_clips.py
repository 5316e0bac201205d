"""A clip that crosses edits of its source has an edit for each."""

import numpy as np
import pytest

from harness import boxes
from harness.exact import assert_exact, clip_cuts
from harness.kinds import edited
from harness.media import X264, encode, ffmpeg, ffprobe, framemd5

TICKS = 512  # of a frame, at 25 a second
EDITS = range(3, 18), range(30, 45), range(10, 26), range(24, 36)
KINDS = {
    "h264": (f"{X264}:keyint=12:bframes=0", 0),
    "h264_b": (f"{X264}:keyint=12:bframes=2:b-pyramid=0", 1),
    "vp9": ("-c:v libvpx-vp9 -cpu-used 5 -g 12 -keyint_min 12", 0),
    "mjpeg": ("-c:v mjpeg", 0),
}


def with_edits(out, options, delay, audio=None):
    def make(path):
        encode(path, options, frames=50, fps=25, size="64x48", audio=audio)

    edits = [(len(span) * 40, (span.start + delay) * TICKS) for span in EDITS]
    edited(make, lambda movie: boxes.set_edits(movie, *edits))(out)
    return out


@pytest.mark.parametrize("name", KINDS)
def test_clips_across_edits_are_exact(mount, tmp_path, name):
    source = with_edits(tmp_path / "a.mp4", *KINDS[name])
    spans = range(58), range(14, 16), range(7, 33), range(29, 47), range(45, 58)
    assert assert_exact(source, clip_cuts(mount(source), spans)) == 58


def test_their_times_and_sound_run_on(mount, tmp_path):
    """Without B-frames, with which FFmpeg shifts each edit's times a little, in any file."""
    video = mount(with_edits(tmp_path / "a.mp4", *KINDS["h264"], audio="-c:a aac"))
    clip = video / "clips/7-33.mp4"
    times = [
        float(frame["pts_time"])
        for frame in ffprobe(clip, "-select_streams v -show_frames")["frames"]
    ]
    assert np.allclose(times, np.arange(26) / 25)
    heard = ffmpeg("-i", clip, "-f s16le -")
    assert heard == ffmpeg("-i", video / "clips/7-33.wav", "-f s16le -")


def test_a_jump_into_an_open_gop_is_refused(gopfs, mount, tmp_path):
    source = with_edits(tmp_path / "a.mp4", f"{X264}:keyint=12:bframes=2:b-pyramid=0:open-gop=1", 1)
    assert "doesn't start afresh" in gopfs("cat", source, "clips/7-33.mp4", status=1).stderr
    assert len(framemd5(mount(source) / "clips/15-30.mp4")) == 15
