"""Kinds of video beyond the corpus are exact, or else refused: never wrong."""

import shutil

import numpy as np
import pytest

from harness import kinds
from harness.exact import (
    Sound,
    assert_exact,
    assert_gops_and_clips_exact,
    assert_in_sync,
    clip_cuts,
    gop_cuts,
)
from harness.kinds import kind
from harness.media import encode, ffmpeg, gop_files, pyav_hashes
from harness.program import json_lines


@pytest.mark.parametrize("name", kinds.EXACT)
def test_gops_and_clips_are_exact(mount, name):
    assert_gops_and_clips_exact(kind(name), mount(kind(name)), clips=10)


@pytest.mark.parametrize("name", kinds.LAYOUTS | kinds.STREAMS | kinds.JOINS | kinds.EDITS)
def test_a_stored_index_gives_the_same_gops(gopfs, mount, tmp_path, name):
    plain = mount(kind(name))
    assert not gopfs("pack", "-o", tmp_path / "a.video", kind(name)).stderr
    packed = mount(tmp_path / "a.video") / "000000"
    assert json_lines(packed / "gops.jsonl") == plain.json_lines("gops.jsonl")
    for ours, theirs in zip(gop_files(packed), gop_files(plain), strict=True):
        assert ours.read_bytes() == theirs.read_bytes()


@pytest.mark.parametrize("name", kinds.JOINS)
def test_joins_read_backwards_over_http_are_exact(mount, serve, name):
    """So no GOP can profit from parameter sets that an earlier read brought."""
    source = kind(name)
    cuts = gop_cuts(mount(serve(source.parent).url(name)))
    assert_exact(source, dict(reversed(cuts.items())))
    assert sum(map(len, cuts.values())) == len(pyav_hashes(source))


@pytest.mark.parametrize("index", ["v1", "v2"])
@pytest.mark.parametrize("name", kinds.HIDDEN_SETS)
def test_a_pack_s_index_tells_of_hidden_parameter_sets(gopfs, server, tmp_path, name, index):
    assert not gopfs("pack", "-o", tmp_path / "a.video", "--index", index, kind(name)).stderr
    gopfs("verify", "--decode", server.url("a.video"))


@pytest.mark.parametrize("name", kinds.HIDDEN_SETS)
def test_without_an_index_pack_repeats_hidden_parameter_sets(gopfs, server, tmp_path, name):
    done = gopfs("pack", "-o", tmp_path / "a.video", "--index", "none", kind(name))
    assert "remuxed, as its parameter sets" in done.stderr
    gopfs("verify", "--decode", server.url("a.video"))
    (stored := tmp_path / "a.mp4").write_bytes(gopfs.cat(tmp_path / "a.video", "0/video.mp4"))
    assert pyav_hashes(stored) == pyav_hashes(kind(name))


@pytest.mark.parametrize("name", [name for name in kinds.EXACT if "refresh" in name])
def test_frames_of_an_intra_refresh_read_backwards_are_whole(mount, name):
    """Backwards, because a decoder that is kept from an earlier frame has recovered already."""
    raw = ffmpeg("-i", kind(name), "-fps_mode passthrough -pix_fmt rgb24 -f rawvideo -")
    pictures = np.frombuffer(raw, np.uint8).reshape(-1, 96, 128, 3)
    frames = mount(kind(name)) / "frames"
    backwards = range(len(pictures) - 1, -1, -3)
    assert [n for n in backwards if (np.load(frames / f"{n}.npy") != pictures[n]).any()] == []


@pytest.mark.parametrize("name", kinds.SOUNDS)
def test_audio_is_in_sync(mount, name):
    whole = Sound(kind(name))
    spans = range(15), range(20, 40), range(27, 36), range(51, len(whole.times))
    for clip, span in clip_cuts(mount(kind(name)), spans).items():
        assert_in_sync(whole, clip, span)


@pytest.mark.parametrize("name", kinds.ODD_STARTS_AND_TIMES)
def test_every_cut_of_a_video_with_an_odd_start_or_odd_times_is_exact(mount, name):
    source = kind(name)
    mounted = mount(source)
    total = mounted.json("meta.json")["frames"]
    spans = [range(first, min(first + 4, total)) for first in range(0, total, 3)]
    assert assert_exact(source, gop_cuts(mounted) | clip_cuts(mounted, spans)) == total


@pytest.mark.parametrize("missing", [1, 400, 30_000])
def test_a_file_that_lost_the_end_of_its_moov_is_refused(gopfs, corpus, tmp_path, missing):
    source = tmp_path / "a.mp4"
    source.write_bytes((corpus / "h264_open.mp4").read_bytes()[:-missing])
    assert "truncated" in gopfs.refusal(source).replace(str(source), "")


@pytest.mark.parametrize("missing", [1, 15_000])
def test_a_partial_download_is_refused_as_truncated(gopfs, tmp_path, missing):
    whole = encode(tmp_path / "whole.mp4", f"{kinds.CLOSED} -movflags faststart")
    source = shutil.copy(whole, tmp_path / "partial.mp4")
    with source.open("r+b") as file:
        file.truncate(whole.stat().st_size - missing)
    assert not gopfs("cat", source, "gops/4.mp4", status=1).stdout
    assert not gopfs("cat", source, "gops.jsonl", status=1).stdout
    why = gopfs.refusal(source).replace(str(source), "")
    assert "truncated" in why and f"in {source.stat().st_size} bytes" in why
