"""The benchmark's own checks, which must notice a wrong frame and a missed target."""

import subprocess

import numpy as np
import pytest

from benchmark import marks, targets
from benchmark.measure import check
from benchmark.model import Contestant

FRAMES = 12


@pytest.fixture(scope="module")
def thumbnails():
    picture = f"testsrc2=s={marks.WIDTH}x{marks.HEIGHT},{marks.bar_code_filter()}"
    command = f"ffmpeg -v error -f lavfi -i {picture} -frames:v {FRAMES} -pix_fmt rgb24"
    raw = subprocess.check_output([*command.split(), "-f", "rawvideo", "-"])
    frames = np.frombuffer(raw, np.uint8).reshape(FRAMES, marks.HEIGHT, marks.WIDTH, 3)
    return [marks.thumbnail(frame) for frame in frames]


def test_a_neighbouring_frame_is_noticed(thumbnails):
    marks.identified(thumbnails, [("video", marks.PERIOD + n) for n in range(FRAMES)])
    with pytest.raises(ValueError, match="frame 8 shows 7"):
        marks.identified([thumbnails[7]], [("video", 8)])


def test_different_answers_are_noticed(thumbnails):
    peer, frame = Contestant("peer", list, []), thumbnails[0]
    check(peer, [frame ^ 1, 5], [frame, 5])
    for answer in ([frame[..., ::-1], 5], [frame, 6], [frame], []):
        with pytest.raises(RuntimeError, match="peer"):
            check(peer, answer, [frame, 5])


def test_gopfs_is_judged_against_the_fastest_peer():
    seconds = {"gopfs": 2, "gopfs, warm": 1, "fast": 3, "slow": 9}
    medians = {name: {"seconds": value} for name, value in seconds.items()}
    assert targets.ahead_of_peers(1.5)(medians).met
    assert not targets.ahead_of_peers(1.6)(medians).met
    assert targets.time_within(0.7, "fast")(medians).met
    assert not targets.time_within(0.6, "fast")(medians).met
