"""A scan and an open video agree with each other, and with FFmpeg, on which frames are shown."""

import pytest

from harness import kinds
from harness.exact import assert_gops_and_clips_exact
from harness.media import pyav_hashes
from harness.program import json_lines


@pytest.mark.parametrize(("cut_off", "frames"), [(3, 72), (5, 72), (8, 74)])
def test_a_keyframe_ends_an_opening_intra_refresh(gopfs, mount, tmp_path, cut_off, frames):
    """The stream has `cut_off` frames of a refresh, whose seventh is whole, and then an IDR."""
    start = kinds.copied(kinds.refresh, "-ss 0.5", f"-frames:v {cut_off}")
    source = tmp_path / "joined.mp4"
    kinds.joined(start, kinds.encoded(kinds.PLAIN))(source)
    assert len(pyav_hashes(source)) == frames

    plain = mount(source)
    assert plain.json("meta.json")["frames"] == frames
    assert_gops_and_clips_exact(source, plain, clips=4)

    gopfs("pack", "-o", tmp_path / "a.video", source)
    packed = mount(tmp_path / "a.video") / "000000"
    assert json_lines(packed / "gops.jsonl") == plain.json_lines("gops.jsonl")
