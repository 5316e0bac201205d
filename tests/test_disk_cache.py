"""The cache directory makes later mounts cheaper, and can never make one wrong."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from harness.noise import noise_folder

SMALL, LARGE = "small_gops.mp4", "large_gops.mp4"


@pytest.fixture
def noise(serve):
    return serve(noise_folder())


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def entries(folder):
    return [path for path in folder.rglob("*") if path.is_file() and path.name != "usage"]


def gops(video, numbers):
    return [(video / f"gops/{number}.mp4").read_bytes() for number in numbers]


@pytest.mark.parametrize("index", ["v2", "v1", "none", None])
def test_a_second_mount_fetches_one_byte_and_the_gop(gopfs, mount, server, tmp_path, cache, index):
    source = noise_folder() / SMALL
    if index:
        served = gopfs.pack(tmp_path / "a.video", noise_folder() / LARGE, source, index=index)
    else:
        served = shutil.copy(source, tmp_path)
    folder = "000001" if index else "."
    local = mount(source)
    with mount(server.url(served), cache_dir=cache) as first:
        gops(first / folder, [100])

    server.reset()
    second = mount(server.url(served), cache_dir=cache)
    assert gops(second / folder, [300]) == gops(local, [300])
    offsets = [line["offset"] for line in local.json_lines("gops.jsonl")]
    assert [span.stop - span.start for span in server.ranges()] == [1, offsets[301] - offsets[300]]


def test_a_replaced_object_is_not_served_from_the_cache(mount, server, tmp_path, cache):
    data = bytearray((noise_folder() / SMALL).read_bytes())
    for _ in range(2):
        (tmp_path / "new").write_bytes(data)
        (tmp_path / "new").replace(tmp_path / "a.mp4")
        with mount(server.url("a.mp4"), cache_dir=cache, disk_cache="64M") as mounted:
            assert (mounted / "video.mp4").read_bytes() == data
        data[1000:-100_000:1000] = bytes(len(data[1000:-100_000:1000]))


def test_payload_is_kept_only_on_request_and_serves_other_cuts(mount, noise, cache):
    source = noise_folder() / LARGE
    with mount(noise.url(LARGE), cache_dir=cache) as mounted:
        gops(mounted, [7, 30])
    assert sum(path.stat().st_size for path in entries(cache)) < 100_000

    with mount(noise.url(LARGE), cache_dir=cache, disk_cache="64M") as mounted:
        assert (mounted / "video.mp4").read_bytes() == source.read_bytes()
    noise.reset()
    mounted, local = mount(noise.url(LARGE), cache_dir=cache, disk_cache="64M"), mount(source)
    for name in "gops/50.mp4", "gops/13.mp4", "clips/90-130.mp4", "frames/250.npy":
        assert (mounted / name).read_bytes() == (local / name).read_bytes()
    assert noise.stats()["body_bytes"] == 1


@pytest.mark.parametrize("harm", ["flip", "cut", "swap"])
def test_damaged_entries_are_fetched_again_and_replaced(mount, noise, cache, harm):
    chosen = [400, 20, 200]
    expected = gops(mount(noise_folder() / SMALL), chosen)
    for turn in range(3):
        noise.reset()
        with mount(noise.url(SMALL), cache_dir=cache, disk_cache="8M") as mounted:
            assert gops(mounted, chosen) == expected
        assert (noise.stats()["body_bytes"] == 1) == (turn == 2)
        paths = entries(cache) if turn == 0 else []
        contents = [bytearray(path.read_bytes()) for path in paths]
        for number, (path, data) in enumerate(zip(paths, contents, strict=True)):
            if harm == "flip":
                data[len(data) // 2] ^= 1
            path.write_bytes({"flip": data, "cut": data[:-1], "swap": contents[number - 1]}[harm])


def test_a_damaged_table_of_another_container_is_made_again(gopfs, corpus, cache):
    def clip():
        return gopfs.cat(corpus / "h264.mkv", "clips/0-.mp4", "--cache-dir", cache)

    expected = clip()
    [table] = entries(cache)
    sound = table.read_bytes()
    for damaged in (bytes(200) + sound[200:], sound[:-1], sound[: len(sound) // 2], b""):
        table.write_bytes(damaged)
        assert clip() == expected
        assert table.stat().st_size == len(sound)


def test_mounts_that_share_a_cache_keep_it_bounded_and_private_through_a_kill(mount, noise, cache):
    expected = gops(mount(noise_folder() / LARGE), range(80))
    mounts = [mount(noise.url(LARGE), cache_dir=cache, disk_cache="6M") for _ in range(3)]
    under_way = threading.Event()

    def read_until_killed():
        with suppress(OSError):
            for number in range(80):
                gops(mounts[2], [number])
                if number == 10:
                    under_way.set()
        under_way.set()

    with ThreadPoolExecutor(3) as pool:
        forward = pool.submit(gops, mounts[0], range(80))
        backward = pool.submit(gops, mounts[1], range(79, -1, -1))
        pool.submit(read_until_killed)
        under_way.wait()
        mounts[2].kill()
        assert forward.result() == backward.result()[::-1] == expected
    with mount(noise.url(LARGE), cache_dir=cache, disk_cache="6M") as later:
        assert gops(later, range(80)) == expected
    for mounted in mounts:
        mounted.close()
    assert 0 < sum(path.stat().st_size for path in entries(cache / "v2/payload")) <= 6 << 20
    assert all(path.stat().st_mode & 0o077 == 0 for path in [cache, *cache.rglob("*")])


def test_a_cache_that_cannot_be_written_only_warns(mount, noise, corpus, cache):
    cache.write_text("a file, where a directory should be")
    mounted = mount(noise.url(SMALL), cache_dir=cache, disk_cache="8M")
    assert gops(mounted, [5, 99]) == gops(mount(noise_folder() / SMALL), [5, 99])
    assert mounted.log.count("not caching") == 1
    other = corpus / "h264.mkv"
    assert gops(mount(other, cache_dir=cache), [1]) == gops(mount(other), [1])


def test_the_cache_can_be_deleted_under_a_mount_and_other_versions_are_left(mount, noise, cache):
    mounted = mount(noise.url(SMALL), cache_dir=cache, disk_cache="8M")
    gops(mounted, [50])
    shutil.rmtree(cache)
    (cache / "v0").mkdir(parents=True)
    assert gops(mounted, [99]) == gops(mount(noise_folder() / SMALL), [99])
    assert entries(cache / "v2/payload")
    assert sorted(os.listdir(cache)) == ["v0", "v2"]


def test_a_query_reaches_no_file_of_the_cache(mount, noise, cache):
    gops(mount(noise.url(SMALL) + "?token=made-up", cache_dir=cache, disk_cache="8M"), [50])
    assert entries(cache)
    assert not any(b"made-up" in bytes(path) + path.read_bytes() for path in entries(cache))
