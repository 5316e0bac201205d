"""meta.json, gops.jsonl and frames.json say what ffprobe finds by decoding."""

from fractions import Fraction
from itertools import pairwise

import av
import pytest

from harness.corpus import MISORDERED, NAMES, OTHER_CONTAINERS
from harness.kinds import EDITS, kind
from harness.media import ffprobe, gop_files


class Probed:
    def __init__(self, path):
        found = ffprobe(path, "-select_streams V:0 -show_streams -show_frames")
        self.stream, self.frames = found["streams"][0], found["frames"]
        self.time_base = Fraction(self.stream["time_base"])
        self.pts = [frame["pts"] for frame in self.frames]
        self.keys = [n for n, frame in enumerate(self.frames) if frame["key_frame"] or n == 0]
        turns = [
            side["rotation"] for side in self.stream.get("side_data_list", []) if "rotation" in side
        ]
        self.rotation = -sum(turns) % 360

    def seconds(self, ticks):
        return pytest.approx(float(ticks * self.time_base), abs=1e-6)


def check_frames(listed, probed):
    assert [frame["pts"] for frame in listed] == probed.pts
    assert [frame["key_frame"] for frame in listed] == [f["key_frame"] for f in probed.frames]
    gaps = [later - pts for pts, later in pairwise(probed.pts)]
    assert [frame["duration"] for frame in listed[:-1]] == gaps
    assert 0 < listed[-1]["duration"] <= max(gaps, default=1 / probed.time_base / 30) + 1


def check_gops(lines, probed, end):
    edges = [*probed.keys, len(probed.pts)]
    pts = [*probed.pts, end]
    expected = [
        {
            "gop": number,
            "first_frame": first,
            "frames": stop - first,
            "pts": pts[first],
            "start": probed.seconds(pts[first] - pts[0]),
            "duration": probed.seconds(pts[stop] - pts[first]),
        }
        for number, (first, stop) in enumerate(pairwise(edges))
    ]
    assert [{field: line[field] for field in expected[0]} for line in lines] == expected


def check_meta(meta, probed, end):
    size = probed.stream["width"], probed.stream["height"]
    width, height = reversed(size) if probed.rotation % 180 else size
    ticks = end - probed.pts[0]
    expected = {
        "codec": probed.stream["codec_name"],
        "width": width,
        "height": height,
        "rotation": probed.rotation,
        "frames": len(probed.pts),
        "gops": len(probed.keys),
        "duration": probed.seconds(ticks),
        "fps": pytest.approx(float(len(probed.pts) / (ticks * probed.time_base)), abs=1e-3),
        "time_base": probed.stream["time_base"],
        "index": None,
    }
    assert {field: meta[field] for field in expected} == expected
    assert "error" not in meta


@pytest.mark.parametrize("name", [*(name for name in NAMES if name not in MISORDERED), *EDITS])
def test_the_json_files_agree_with_ffprobe(mount, corpus, name):
    source = kind(name) if name in EDITS else corpus / name
    mounted, probed = mount(source), Probed(source)
    frames, meta = mounted.json("frames.json")["frames"], mounted.json("meta.json")
    end = frames[-1]["pts"] + frames[-1]["duration"]
    check_frames(frames, probed)
    check_gops(mounted.json_lines("gops.jsonl"), probed, end)
    check_meta(meta, probed, end)
    assert meta["bytes"] == meta["source"]["length"] == source.stat().st_size
    with av.open(str(source)) as container:
        codecs = [stream.codec.canonical_name for stream in container.streams.audio]
    assert ([meta["audio"]["codec"]] if meta["audio"] else []) == codecs


@pytest.mark.parametrize(
    "name", ["aac.mp4", "hevc_open_hvc1.mp4", "h264_open_short.mp4", *OTHER_CONTAINERS[:3]]
)
def test_gop_lines_have_one_width_and_locate_each_keyframe(mount, corpus, name):
    mounted = mount(corpus / name)
    assert len(set(map(len, (mounted / "gops.jsonl").read_bytes().splitlines()))) == 1
    packets = ffprobe(corpus / name, "-select_streams V:0 -show_packets")["packets"]
    positions = {packet["pts"]: int(packet["pos"]) for packet in packets}
    lines = mounted.json_lines("gops.jsonl")
    assert [line["offset"] for line in lines] == [positions[line["pts"]] for line in lines]


@pytest.mark.parametrize(
    "name", ["h264_nob.mp4", "h264_open_short.mp4", "hevc_open_hvc1.mp4", "cut_midgop.mp4"]
)
def test_hidden_bounds_the_extra_samples_of_a_gop_file(mount, corpus, name):
    mounted = mount(corpus / name)
    for path, line in zip(gop_files(mounted), mounted.json_lines("gops.jsonl"), strict=True):
        with av.open(str(path)) as container:
            assert 0 <= container.streams.video[0].frames - line["frames"] <= line["hidden"]
        assert line["hidden"] == 0 or name != "h264_nob.mp4"


@pytest.mark.parametrize(
    ("index", "compression", "version"),
    [("v2", "delta-zlib", 2), ("v2", "none", 2), ("v1", None, 1)],
)
def test_meta_tells_where_a_packed_video_lies(
    gopfs, mount, server, corpus, tmp_path, index, compression, version
):
    first, second = corpus / "vp9.mp4", corpus / "aac.mp4"
    pack = gopfs.pack(tmp_path / "a.video", first, second, index=index, compression=compression)
    meta = mount(server.url(pack) + "?signature=made-up-secret").json("000001/meta.json")
    assert (meta["index"]["version"], meta["index"]["keyframes"]) == (version, 5)
    assert version == 1 or meta["index"]["compression"] == compression
    assert meta["source"]["uri"].startswith(server.url(pack))
    assert "made-up-secret" not in meta["source"]["uri"]
    assert meta["source"]["offset"] == first.stat().st_size
    assert meta["source"]["length"] == meta["bytes"] == second.stat().st_size
