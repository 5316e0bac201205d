"""A frame's time finds that frame, however a program has rounded and printed it.

By default these try a sample of an hour's frames. GOPFS_EXHAUSTIVE=1 tries every one.
"""

from fractions import Fraction

import numpy as np
import pytest

from harness import EXHAUSTIVE
from harness.hour import FRAMES, HEIGHT, WIDTH, frame_numbers, hour
from harness.media import pyav_frames

# float32 is coarsest at the end. A prime step meets every phase of the rounding.
CHOSEN = range(FRAMES) if EXHAUSTIVE else [*range(0, FRAMES, 211), *range(FRAMES - 150, FRAMES)]
RATES = {"30": Fraction(30), "29.97": Fraction(30000, 1001)}
SPELLINGS = {
    "float32": lambda time: f"{np.float32(time)!s}s",
    "float32_widened": lambda time: f"{float(np.float32(time))!r}s",
    "float64": lambda time: f"{time!r}s",
    "three_decimals": lambda time: f"{time:.3f}s",
    "whole_milliseconds": lambda time: f"{int(time * 1000 + 1e-6)}ms",
}


def shown(path):
    """The numbers of the frames in an .npy file."""
    return frame_numbers(np.load(path).reshape(-1, HEIGHT, WIDTH, 3)[..., 1])


@pytest.mark.timeout(0 if EXHAUSTIVE else None)
@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("fps", RATES)
def test_each_frame_time_finds_its_own_frame(mount, fps, spelling):
    mounted = mount(hour(fps))
    for frame in CHOSEN:
        start, end = (SPELLINGS[spelling](float(n / RATES[fps])) for n in (frame, frame + 1))
        assert shown(mounted / f"frames/{start}.npy") == [frame], start
        assert shown(mounted / f"clips/{start}-{end}.npy") == [frame], (start, end)


@pytest.mark.parametrize(
    ("name", "frames"),
    [
        ("frames/10.02s.npy", [300]),
        ("frames/9.9991s.npy", [300]),
        ("frames/9.9989s.npy", [299]),
        ("frames/10020ms.npy", [300]),
        ("frames/3599.99s.npy", [FRAMES - 1]),
        ("clips/10.0009s-10.1009s.npy", [300, 301, 302]),
        ("clips/10.0011s-10.1011s.npy", [301, 302, 303]),
        ("clips/9.98s-10.05s.npy", [300, 301]),
        ("clips/3599.9s-.npy", [FRAMES - 3, FRAMES - 2, FRAMES - 1]),
    ],
)
def test_a_time_snaps_to_a_frame_only_within_a_millisecond(mount, name, frames):
    assert shown(mount(hour("30")) / name) == frames


def test_times_outside_the_video_do_not_exist(mount):
    mounted = mount(hour("30"))
    for name in "frames/3600s.npy", "frames/3599.9995s.npy", "frames/-1s.npy", "clips/3600s-.npy":
        with pytest.raises(FileNotFoundError):
            (mounted / name).stat()


@pytest.mark.parametrize("name", ["vfr.mp4", "empty_edit.mp4", "cut_midgop.mp4", "h264.ts"])
def test_times_count_from_the_first_frame_and_follow_gaps(mount, corpus, name):
    mounted = mount(corpus / name)
    times = [frame.time for frame in pyav_frames(corpus / name)]
    for number, time in enumerate(times[:-1]):
        expected = (mounted / f"frames/{number}.npy").read_bytes()
        for moment in time, times[number + 1] - 0.002:
            assert (mounted / f"frames/{moment - times[0]:.4f}s.npy").read_bytes() == expected
