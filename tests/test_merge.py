"""gopfs merge, against a model of the format and against pypaimon."""

import os
import pty
import random
import resource
import signal
import subprocess

import pytest
from pypaimon.read.reader.video_format_reader import VideoFileMeta

from harness.media import framemd5, gop_files
from harness.packs import (
    NULL,
    PLACEHOLDER,
    Pack,
    changed,
    index_v1,
    index_v2,
    page_spans,
    read_pack,
)
from harness.writing import STOPPING_SIGNALS, noise_pack, running_until


def keyframes(count):
    return [(3 * n, 512 * n, n) for n in range(count)]


def random_index(rng, length):
    entries = keyframes(rng.randint(1, min(length, 5000)))
    return rng.choice(
        [
            lambda: b"",
            lambda: index_v1(entries, [(0, 1)]),
            lambda: index_v2(entries),
            lambda: index_v2(entries, raw=True),
            lambda: changed(index_v2(entries), 0, 9),  # a version of the future
            lambda: changed(index_v2(entries), 21, 9),  # and a codec
        ]
    )()


def random_pack(rng):
    sizes = [rng.randint(1, rng.choice([9, 900, 400000, 1500000])) for _ in range(rng.randrange(6))]
    references = [NULL, PLACEHOLDER, *range(len(sizes)), *range(len(sizes))]
    chosen = rng.choices(references, k=rng.randrange(9))
    runs = [(rng.randint(1, 4), video, rng.randrange(5) if video >= 0 else 0) for video in chosen]
    return Pack(list(map(rng.randbytes, sizes)), [random_index(rng, n) for n in sizes], runs)


def rows_of(pack):
    return [
        (pack.videos[video], pack.indexes[video], first + n) if video >= 0 else video
        for count, video, first in pack.runs
        for n in range(count)
    ]


def used_videos(pack):
    return [pack.videos[v] for v in dict.fromkeys(run[1] for run in pack.runs) if v >= 0]


@pytest.mark.parametrize("seed", range(6))
def test_random_packs_merge_row_for_row(gopfs, server, tmp_path, seed):
    rng = random.Random(seed)
    for attempt in range(10):
        packs = [random_pack(rng) for _ in range(rng.randint(1, 5))]
        paths = [pack.write(tmp_path / f"{attempt}-{n}.video") for n, pack in enumerate(packs)]
        names = [rng.choice([path, path, server.url(path)]) for path in paths]
        gopfs("merge", "--force", "-o", tmp_path / "out.video", *names)
        merged = read_pack(tmp_path / "out.video")
        assert rows_of(merged) == [row for pack in packs for row in rows_of(pack)]
        assert merged.videos == [video for pack in packs for video in used_videos(pack)]


def test_it_tells_where_each_input_went(gopfs, tmp_path):
    a = Pack([b"a", b"b", b"c"], [b""] * 3, [(2, 2, 0), (1, NULL, 0), (2, 0, 5)])
    b = Pack([], [], [(1, PLACEHOLDER, 0)])
    a, b = a.write(tmp_path / "a.video"), b.write(tmp_path / "b.video")
    done = gopfs("merge", "-o", tmp_path / "out.video", a, b, a)
    assert done.stderr == ""
    assert done.stdout.splitlines() == [
        f"{a}: videos 0 to 1, rows 0 to 4 (dropped 1 unused video)",
        f"{b}: no videos, row 5",
        f"{a}: videos 2 to 3, rows 6 to 10 (dropped 1 unused video)",
    ]


def test_real_packs_verify_and_pypaimon_reads_them(gopfs, mount, corpus, tmp_path):
    videos = [corpus / name for name in ("h264_open.mp4", "vp9.mp4", "cut_midgop.mp4")]
    first = gopfs.pack(tmp_path / "1.video", *videos[:2], index="v1")
    second = gopfs.pack(tmp_path / "2.video", videos[2], index="v1")
    out = tmp_path / "out.video"
    gopfs("merge", "-o", out, first, second)
    gopfs("verify", "--decode", out)
    data = out.read_bytes()
    assert data == gopfs.pack(tmp_path / "direct.video", *videos, index="v1").read_bytes()
    with out.open("rb") as stream:
        meta = VideoFileMeta(stream, len(data))
    cells = [meta.frame(row)[:3] for row in range(meta.record_count)]
    expected = [(v.read_bytes(), frame) for v in videos for frame in range(len(framemd5(v)))]
    assert [(data[at : at + size], frame) for at, size, frame in cells] == expected
    assert framemd5(*gop_files(mount(out) / "000002")) == framemd5(videos[2])


def test_remote_payloads_come_once_in_parallel_ranges(gopfs, serve, tmp_path):
    rng, count = random.Random(0), 300
    runs = [(1, video, 0) for video in range(count)]
    pack = Pack([rng.randbytes(40000) for _ in runs], [index_v2(keyframes(9))] * count, runs)
    path, server = pack.write(tmp_path / "in.video"), serve(tmp_path, delay_ms=100)
    gopfs("merge", "-o", tmp_path / "out.video", server.url(path))
    assert read_pack(tmp_path / "out.video") == pack
    stats = server.stats()
    assert stats["body_bytes"] == path.stat().st_size
    assert stats["requests"] <= 9
    assert stats["peak_concurrency"] > 2


def test_large_payloads_survive_any_offset(gopfs, server, tmp_path):
    paths = [noise_pack(tmp_path / f"{n}.video", n, seed=n) for n in (777, 17000001, 2100000)]
    gopfs("merge", "-o", tmp_path / "out.video", paths[1], *paths, *map(server.url, paths))
    videos = [read_pack(path).videos[0] for path in paths]
    assert read_pack(tmp_path / "out.video").videos == [videos[1], *videos, *videos]


LONG = index_v2(keyframes(9000), raw=True)
DAMAGED = {
    "last-page": changed(LONG, page_spans(LONG)[-1][0] + 30),
    "directory": changed(LONG, 40),
    "v1-stream": index_v1(keyframes(9))[:-1],
    "order": index_v1([(0, 0, 5), (3, 1, 4)]),
    "bound": index_v2([(0, 0, 0), (3, 1, 9000)]),
}


@pytest.fixture
def old(tmp_path):
    """An output that must be as it was after the test, and alone in its folder."""
    path = tmp_path / "out" / "old.video"
    path.parent.mkdir()
    path.write_bytes(b"old")
    yield path
    assert os.listdir(path.parent) == [path.name]
    assert path.read_bytes() == b"old"


@pytest.mark.parametrize("kind", DAMAGED)
def test_a_damaged_index_fails_unless_its_video_is_dropped(gopfs, tmp_path, old, kind):
    pack = Pack([b"a", bytes(9000)], [b"", DAMAGED[kind]], [(1, 0, 0), (1, 1, 0)])
    bad = pack.write(tmp_path / "bad.video")
    done = gopfs("merge", "--force", "-o", old, bad, status=1)
    assert done.stderr.startswith(f"gopfs: {bad}: video 1: keyframe index: ")
    pack._replace(runs=[(1, 0, 0)]).write(bad)
    gopfs("merge", "-o", tmp_path / "good.video", bad)
    assert read_pack(tmp_path / "good.video").videos == [b"a"]


@pytest.mark.parametrize("kind", ["missing", "truncated", "video", "too-many-rows"])
def test_a_bad_input_is_named(gopfs, corpus, tmp_path, old, kind):
    good, bad = noise_pack(tmp_path / "good.video", 100), tmp_path / "bad.video"
    contents = {
        "truncated": good.read_bytes()[:-1],
        "video": (corpus / "vp9.mp4").read_bytes(),
        "too-many-rows": Pack([], [], [(2**31 - 1, NULL, 0)]).encode(),
    }
    if kind in contents:
        bad.write_bytes(contents[kind])
    done = gopfs("merge", "--force", "-o", old, good, bad, status=1)
    assert done.stderr.startswith(f"gopfs: {bad}: ")


def test_only_force_replaces_an_output(gopfs, tmp_path, old):
    pack = noise_pack(tmp_path / "a.video", 100)
    assert "--force" in gopfs("merge", "-o", old, pack, status=1).stderr


@pytest.mark.parametrize("name", ["a.video", "link.video"])
def test_the_output_is_never_an_input(gopfs, tmp_path, name):
    pack = noise_pack(tmp_path / "a.video", 100)
    before = pack.read_bytes()
    (tmp_path / "link.video").symlink_to(pack)
    done = gopfs("merge", "--force", "-o", pack, tmp_path / name, tmp_path / name, status=1)
    assert "both an input and the output" in done.stderr
    assert pack.read_bytes() == before


def test_an_http_output_is_refused_without_its_secrets(gopfs, server, tmp_path):
    pack = noise_pack(tmp_path / "a.video", 100)
    done = gopfs("merge", "-o", server.url("b.video") + "?token=secret", pack, status=1)
    assert done.stderr.startswith(f"gopfs: {server.url('b.video')}: cannot write over HTTP")
    assert server.stats()["requests"] == 0


@pytest.mark.parametrize("room", [1000, 1000010], ids=["in-the-payload", "in-the-footer"])
def test_running_out_of_room_leaves_nothing(gopfs, tmp_path, old, room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    pack = noise_pack(tmp_path / "a.video", 1000000)
    done = gopfs("merge", "--force", "-o", old, pack, status=1, preexec_fn=limit)
    assert done.stderr == f"gopfs: {old}: File too large\n"


@pytest.mark.parametrize("number", [*STOPPING_SIGNALS, signal.SIGKILL])
def test_a_signal_leaves_nothing(gopfs, serve, tmp_path, old, number):
    pack, slow = noise_pack(tmp_path / "a.video", 1000000), serve(tmp_path, mb_per_s=0.05)
    args = ["merge", "--force", "-o", old, pack, slow.url(pack)]
    with running_until(lambda: len(slow.ranges()) > 1, *args) as process:
        process.send_signal(number)
        assert process.wait(10) == -number
        assert ("stopping" in process.stderr.read()) == (number != signal.SIGKILL)


def test_a_terminal_sees_progress(gopfs, tmp_path):
    pack = noise_pack(tmp_path / "a.video", 1000000)
    screen, terminal = pty.openpty()
    args = ["merge", "-o", tmp_path / "out.video", pack]
    gopfs(*args, stderr=terminal, stdout=subprocess.DEVNULL, env={"TERM": "xterm"})
    os.close(terminal)
    shown = os.read(screen, 4096)
    os.close(screen)
    assert b"merge: 99% of 1.0 MB" in shown
    assert shown.endswith(b"\r\033[K")
