"""Reading packs and their indexes: gopfs keyframes, damage, and what it all costs over HTTP."""

import errno
import random
from bisect import bisect_right
from itertools import accumulate

import pytest

from harness.media import framemd5, gop_files
from harness.packs import (
    PAGE,
    Pack,
    changed,
    index_v1,
    index_v2,
    keyframe_lines,
    page_spans,
    read_pack,
)

NAMES = ["h264_open.mp4", "hevc_open_hvc1.mp4", "vp9.mp4", "av1_altref.mp4"]
OPTIONS = [{"index": "v1"}, {}, {"compression": "none"}, {"index": "none"}]
TAIL = 16384  # What the request that opens a source brings.


@pytest.fixture(scope="module")
def mixed(gopfs, corpus, tmp_path_factory):
    """A pack's parts: a v1 index, a compressed v2, a raw v2, and none."""
    folder = tmp_path_factory.mktemp("mixed")
    parts = [
        read_pack(gopfs.pack(folder / f"{name}.video", corpus / name, **options))
        for name, options in zip(NAMES, OPTIONS, strict=True)
    ]
    runs = [(90, video, 0) for video in range(len(parts))]
    return Pack([part.videos[0] for part in parts], [part.indexes[0] for part in parts], runs)


def with_byte(pack, video, at, value=None):
    indexes = list(pack.indexes)
    indexes[video] = changed(indexes[video], at, value)
    return pack._replace(indexes=indexes)


def is_exact(tree, corpus, video):
    return framemd5(*gop_files(tree / f"{video:06d}")) == framemd5(corpus / NAMES[video])


def test_one_pack_mixes_index_versions(gopfs, mount, corpus, mixed, tmp_path):
    pack = mixed.write(tmp_path / "mixed.video")
    assert gopfs.json_lines("keyframes", pack) == [
        line | {"video": video}
        for video, name in enumerate(NAMES)
        for line in gopfs.json_lines("keyframes", corpus / name)
    ]
    tree = mount(pack)
    assert [tree.json(f"{video:06d}/meta.json")["index"] for video in range(4)] == [
        {"version": 1, "compression": "zlib", "keyframes": 5},
        {"version": 2, "compression": "delta-zlib", "keyframes": 5},
        {"version": 2, "compression": "none", "keyframes": 5},
        None,
    ]
    assert all(is_exact(tree, corpus, video) for video in range(4))


def test_frames_and_a_video_narrow_the_list(gopfs, mixed, tmp_path):
    pack = mixed.write(tmp_path / "mixed.video")
    frames = ["--frame=39", "--frame=40", "--frame=0", "--frame=89"]
    for video in range(4):
        lines = gopfs.json_lines("keyframes", pack, "--video", video, *frames)
        found = [(line["video"], line["gop"], line["frame"]) for line in lines]
        assert found == [(video, 1, 20), (video, 2, 40), (video, 0, 0), (video, 4, 80)]
    assert "no video 4" in gopfs("keyframes", pack, "--video", 4, status=1).stderr
    gopfs("keyframes", pack, "--frame=-1", status=2)
    gopfs("keyframes", pack, "--video=x", status=2)


@pytest.mark.parametrize(("at", "cause"), [(0, "unknown version 9"), (21, "unknown codec 9")])
def test_an_unknown_index_warns_once_and_is_scanned(
    gopfs, mount, corpus, mixed, tmp_path, at, cause
):
    pack = with_byte(mixed, 1, at, 9).write(tmp_path / "future.video")
    known = mixed.write(tmp_path / "known.video")
    done = gopfs("keyframes", pack)
    assert done.stdout == gopfs("keyframes", known).stdout
    assert done.stderr.count(cause) == 1
    tree = mount(pack)
    assert is_exact(tree, corpus, 1)
    assert tree.json("000001/meta.json")["index"] is None
    assert tree.log.count(cause) == 1


@pytest.mark.parametrize("video", [0, 1, 2])
def test_a_bad_checksum_fails_that_video_only(gopfs, mount, corpus, mixed, tmp_path, video):
    pack = with_byte(mixed, video, -1).write(tmp_path / "bad.video")
    others = {0, 1, 2, 3} - {video}
    done = gopfs("keyframes", pack, status=1)
    (line,) = done.stderr.splitlines()
    assert line.startswith(f"gopfs: {pack}: video {video}: keyframe index: ")
    assert "checksum" in line
    assert len(done.stdout.splitlines()) == 5 * len(others)

    tree = mount(pack)
    with pytest.raises(OSError) as raised:
        (tree / f"{video:06d}/gops/000001.mp4").read_bytes()
    assert raised.value.errno == errno.EIO
    assert "checksum" in tree.json(f"{video:06d}/meta.json")["error"]
    assert all(is_exact(tree, corpus, other) for other in others)


@pytest.mark.parametrize("encode", [index_v1, index_v2])
@pytest.mark.parametrize(
    ("entries", "ranges", "cause"),
    [
        ([(1, 0, 0)], [], "not 0"),
        ([(0, 0, 0), (0, 1, 1), (5, 5, 5)], [], "frame number does not increase"),
        ([(0, 0, 0), (1, 7, 1), (5, 5, 5)], [], "pts does not increase"),
        ([(0, 0, 0), (1, 1, 5), (5, 5, 5)], [], "position does not increase"),
        ([(0, 0, -1)], [], "outside"),
        ([(0, 0, 0), (1, 1, 100)], [], "outside"),
        ([(0, 0, 0)], [(0, 10), (9, 5)], "range 1"),
        ([(0, 0, 0)], [(90, 11)], "range 0"),
        ([(0, 0, 0)], [(5, 2**63 - 1)], "range 0"),
        ([], [], "0 keyframes"),
    ],
)
def test_a_wrong_order_or_bound_is_named(gopfs, tmp_path, encode, entries, ranges, cause):
    pack = Pack([bytes(100)], [encode(entries, ranges)], []).write(tmp_path / "bad.video")
    done = gopfs("keyframes", pack, status=1)
    assert cause in done.stderr.removeprefix(f"gopfs: {pack}")
    assert not done.stdout


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[1:], "footer"),
        (lambda data: data[-10:], "footer claims"),
        (lambda data: changed(data, -1, 2), "version 2"),
    ],
)
def test_a_damaged_pack_gives_one_line(gopfs, mixed, tmp_path, damage, cause):
    pack = tmp_path / "bad.video"
    pack.write_bytes(damage(mixed.encode()))
    (line,) = gopfs("keyframes", pack, status=1).stderr.splitlines()
    assert cause in line.split(f"gopfs: {pack}: ")[1]


def test_a_million_keyframes_cost_only_the_pages_looked_up(gopfs, server, tmp_path):
    rng = random.Random(1)
    steps = [accumulate(rng.choices(range(1, 9), k=10**6 - 1), initial=0) for _ in range(3)]
    entries = list(zip(*steps, strict=True))
    length, index = entries[-1][2] + 1, index_v2(entries)
    pack = Pack([bytes(length)], [index], [(1, 0, 0)]).write(tmp_path / "million.video")
    frames = [rng.randrange(entries[-1][0]) for _ in range(64)]
    gops = [bisect_right(entries, frame, key=lambda entry: entry[0]) - 1 for frame in frames]

    lines = gopfs.json_lines("keyframes", server.url(pack), *(f"--frame={f}" for f in frames))
    assert lines == [keyframe_lines([entries[gop]])[0] | {"gop": gop} for gop in gops]
    assert server.stats()["requests"] <= 65
    tail, head, *pages = [(r.start - length, r.stop - length) for r in server.ranges()]
    assert tail[1] - tail[0] == TAIL
    assert head[0] == 0
    assert head[1] < 32768
    wanted = [page_spans(index)[page] for page in {gop // PAGE for gop in gops}]
    assert all(any(a <= start and stop <= b for a, b in wanted) for start, stop in pages)


def test_a_bad_page_of_a_large_index_fails_only_lookups_in_it(gopfs, tmp_path):
    index = index_v2([(i, i, i) for i in range(3 * PAGE)], raw=True)
    index = changed(index, page_spans(index)[1][0] + 100)
    pack = Pack([bytes(3 * PAGE)], [index], []).write(tmp_path / "bad.video")
    lines = gopfs.json_lines("keyframes", pack, "--frame", PAGE - 1, "--frame", 2 * PAGE)
    assert [line["gop"] for line in lines] == [PAGE - 1, 2 * PAGE]
    assert "page 1: checksum" in gopfs("keyframes", pack, "--frame", PAGE, status=1).stderr


@pytest.mark.parametrize("frames", [[], ["--frame=0"]])
def test_a_thousand_videos_take_three_requests_and_no_payload(gopfs, server, tmp_path, frames):
    entries = [[(i * 30, i * 512 + video, i) for i in range(20)] for video in range(1000)]
    indexes = [(index_v2 if video % 2 else index_v1)(entries[video]) for video in range(1000)]
    runs = [(600, video, 0) for video in range(1000)]
    pack = Pack([bytes(100)] * 1000, indexes, runs).write(tmp_path / "many.video")
    lines = gopfs.json_lines("keyframes", server.url(pack), *frames)
    shown = 1 if frames else 20
    assert lines == [line for v in range(1000) for line in keyframe_lines(entries[v][:shown], v)]
    assert server.stats()["requests"] <= 3
    assert min(r.start for r in server.ranges()) >= 100 * 1000


def test_in_a_directory_each_line_has_its_path(gopfs, corpus, tmp_path):
    video = tmp_path / 'a "b".mp4'
    video.write_bytes((corpus / "vp9.mp4").read_bytes())
    (tmp_path / "broken.video").write_bytes(b"no pack")
    expected = [line | {"path": video.name} for line in gopfs.json_lines("keyframes", video)]
    assert expected and gopfs.json_lines("keyframes", tmp_path, status=1) == expected
