"""-o videos=files: programs that know nothing of gopfs, and what their reads cost."""

import os
import shutil

import av
import pytest

from harness.media import X264, encode
from harness.network import random_file
from harness.package import package
from harness.tables import History, open_table, read_columns, small_videos

GOPS, STEP = 12, 32768
S3 = {"no_sign_request": True, "videos": "files"}


@pytest.fixture(scope="module")
def lake(gopfs, tmp_path_factory):
    """A bucket with a video whose GOPs take several reads each, in several wrappings."""
    root = tmp_path_factory.mktemp("store") / "lake"
    root.mkdir()
    options = f"-vf noise=alls=90:allf=t {X264}:keyint=12 -preset ultrafast -crf 4"
    video = encode(root / "a.mp4", options, frames=12 * GOPS)
    gopfs.pack(root / "b.video", encode(root / "small.mkv", frames=5), video)
    data = video.read_bytes()
    (root / "cut.mp4").write_bytes(data[:-1000])
    (root / "empty.mp4").touch()
    (root / "zeros.mp4").write_bytes(data[:-900] + bytes(900))
    for name in ("noise.mp4", "noise.video", "noise.blob"):
        random_file(root / name, 300000)
    return root


@pytest.fixture
def store(serve, lake, monkeypatch):
    server = serve(lake.parent)
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.base)
    return server


def keyframe_positions(path):
    with av.open(path) as container:
        return [packet.pos for packet in container.demux() if packet.is_keyframe]


@pytest.mark.parametrize("is_remote", [False, True])
def test_every_file_keeps_its_bytes_and_gains_a_directory(mount, gopfs, lake, store, is_remote):
    tree = mount("s3://lake" if is_remote else lake, **S3)
    listed = {entry.name: entry.is_file() for entry in os.scandir(tree)}
    assert listed == {".gopfs": False} | dict.fromkeys(os.listdir(lake), True)
    for path in lake.iterdir():
        assert (tree / path.name).read_bytes() == path.read_bytes(), path.name
    expected = gopfs.cat(lake / "a.mp4", "gops/3.mp4")
    assert (tree / "a.mp4.d/gops/3.mp4").read_bytes() == expected
    assert (tree / "b.video.d/1/gops/3.mp4").read_bytes() == expected


@pytest.mark.parametrize("name", ["a.mp4", "b.video"])
def test_small_reads_from_a_keyframe_on_fetch_that_gop_once(mount, lake, store, name):
    data = (lake / name).read_bytes()
    base = data.index((lake / "a.mp4").read_bytes())
    starts = [base + position for position in keyframe_positions(lake / "a.mp4")]
    tree = mount("s3://lake", **S3)
    with (tree / name).open("rb", buffering=0) as file:
        os.pread(file.fileno(), STEP, starts[-1])
        store.reset()
        expected = []
        for gop in (7, 1, 4):
            places = range(starts[gop], starts[gop + 1], STEP)
            assert len(places) > 5
            for place in places:
                assert os.pread(file.fileno(), STEP, place) == data[place : place + STEP]
            expected.append((places[0], places[-1] + STEP))
    assert [(got.start, got.stop) for got in store.ranges()] == expected


def test_a_demuxer_fetches_little_more_than_its_gops(mount, lake, store):
    def frame(path):
        with av.open(path) as container:
            container.seek(int(6.5 * 12 / 30 * av.time_base))
            return next(container.decode(video=0)).to_ndarray().tobytes()

    assert frame(mount("s3://lake", **S3) / "a.mp4") == frame(lake / "a.mp4")
    # It looks at the first GOP when it opens the file.
    assert store.stats()["body_bytes"] < 3 * (lake / "a.mp4").stat().st_size / GOPS


@pytest.mark.parametrize("name", ["a.mp4", "b.video", "cut.mp4"])
def test_a_copy_takes_few_requests_and_each_byte_once(lake, store, tmp_path, name):
    with package.open("s3://lake", **S3).open(name) as file, (tmp_path / name).open("wb") as copy:
        shutil.copyfileobj(file, copy, 4096)
    assert (tmp_path / name).read_bytes() == (lake / name).read_bytes()
    stats = store.stats()
    assert stats["requests"] <= 14
    assert stats["body_bytes"] < 1.05 * (lake / name).stat().st_size


def test_pypaimon_reads_a_mounted_table(mount, serve, tmp_path):
    history = History(tmp_path / "warehouse", small_videos(tmp_path, 2))
    history.append(4)
    history.append(3)
    env = {"AWS_ENDPOINT_URL": serve(tmp_path).base}
    tree = mount("s3://warehouse", env=env, **S3)
    shown = tree / "default.db/episodes"
    assert read_columns(open_table(shown), history.columns) == history.read()
    frame = package.open(history.path).read("latest/camera/rows/1.npy")
    assert (shown / "latest/camera/rows/1.npy").read_bytes() == frame
    as_root = package.open(history.path, videos="files")
    assert sorted(as_root.listdir()) == sorted([".gopfs", *os.listdir(history.path)])
    assert as_root.read("latest/camera/rows/1.npy") == frame


def test_commands_still_find_the_videos(gopfs, lake, tmp_path):
    shutil.copy(lake / "small.mkv", tmp_path)
    found = gopfs("inspect", tmp_path).stdout
    assert "small.mkv" in found
    assert gopfs("inspect", tmp_path, "--videos", "files").stdout == found
    assert "dirs or files" in gopfs("ls", tmp_path, "--videos", "file", status=2).stderr
