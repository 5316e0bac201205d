"""How readers share the decoders."""

import io
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from harness.media import X264, encode
from harness.pictures import assert_same, load, rgb

pytest_plugins = ["harness.network"]
pytestmark = pytest.mark.concurrent

SIZE = 128, 96
NOISE = "-vf noise=alls=60:allf=t -crf 8"


@contextmanager
def two_cores():
    """A daemon that starts meanwhile runs at most two decoders at once."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(before)[:2])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def copies(server, source, count):
    """The names under which the server now has `source`, each a video of its own to gopfs."""
    names = [f"{number}.mp4" for number in range(count)]
    for name in names:
        os.link(source, server.root / name)
    return names


def wait_for_requests(server, names):
    waiting = set(names)
    deadline = time.monotonic() + 20
    while waiting:
        assert time.monotonic() < deadline, f"no request came for {waiting}"
        waiting -= {request["target"].lstrip("/") for request in server.requests()}
        time.sleep(0.01)


def test_local_frames_decode_while_remote_readers_wait(faulty, mount_urls, tmp_path):
    """To give up the last frames of a GOP, a decoder wants packets of the next one."""
    options = f"{NOISE} {X264}:keyint=30:bframes=2"
    source = encode(tmp_path / "local.mp4", options, frames=150)
    expected = rgb(source, *SIZE)
    server = faulty()
    names = copies(server, source, 4)
    with two_cores():
        tree = mount_urls(source, *map(server.url, names), timeout=40)
    local = tree / str(source.relative_to("/"))
    (host,) = tree.path.glob("127.0.0.1*")

    def read(video, frames):
        for n in frames:
            assert_same(load(video / f"frames/{n}.npy"), expected[n], n)

    for name in names:
        read(host / name, range(60, 80))
    server.set(faults=["stall"])
    with ThreadPoolExecutor(len(names)) as pool:
        readers = [pool.submit(read, host / name, range(80, 100)) for name in names]
        try:
            wait_for_requests(server, names)
            read(local, [77, 3, 140, *range(25, 35)])
            assert not any(reader.done() for reader in readers)
        finally:
            server.close()
            server.start()
        for reader in readers:
            reader.result()


def test_many_readers_get_through_gops_that_the_cache_cannot_hold(faulty, mount_urls, tmp_path):
    """Each waits for the server many times on the way, while the others want its decoder."""
    source = encode(tmp_path / "gop.mp4", f"{NOISE} {X264}:keyint=400", frames=400)
    assert source.stat().st_size > 4 << 20
    expected = rgb(source, *SIZE)
    server = faulty(delay=0.005)
    names = copies(server, source, 8)
    with two_cores():
        tree = mount_urls(*map(server.url, names), memory="2M", timeout=60)
    frames = range(399, 399 - len(names), -1)
    paths = [tree / name / f"frames/{n}.npy" for name, n in zip(names, frames, strict=True)]
    with ThreadPoolExecutor(len(paths)) as pool:
        for n, pixels in zip(frames, pool.map(load, paths), strict=True):
            assert_same(pixels, expected[n], n)


def test_a_crowd_of_readers_is_served_however_long_that_takes(mount, tmp_path):
    """Together they need the decoders for several times the timeout."""
    source = encode(tmp_path / "gop.mp4", f"{X264}:keyint=300", frames=300, size="640x360")
    for number in range(64):
        os.link(source, tmp_path / f"{number}.mp4")
    with two_cores():
        tree = mount(tmp_path, timeout="500ms")
    paths = [tree / f"{number}.mp4/frames/299.npy" for number in range(64)]
    for path in paths:
        path.stat()
    expected = rgb(source, 640, 360)[299]
    with ThreadPoolExecutor(len(paths)) as pool:
        for pixels in pool.map(load, paths):
            assert_same(pixels, expected, 299)


def test_idle_decoders_leave_room_for_fetched_bytes(faulty, mount_urls, tmp_path):
    """One decoder of this size costs more than the whole budget."""
    noise = "-vf noise=alls=30:allf=t -crf 28"
    source = encode(tmp_path / "wide.mp4", f"{noise} {X264}:keyint=4", frames=24, size="960x540")
    server = faulty()
    (name,) = copies(server, source, 1)
    tree = mount_urls(server.url(name), memory="16M")
    frames = [21, 13, 5, 17, 9, 1]
    for n in frames:
        load(tree / name / f"frames/{n}.npy")
    assert server.requests()
    for n in frames:
        load(tree / name / f"frames/{n - 1}.npy")
    assert server.requests() == []


@pytest.mark.parametrize("size", [(16, 16), (131, 75), (320, 288), (640, 560)], ids=str)
def test_large_reads_get_whole_frames_and_parts_of_them_alike(gopfs, corpus, size):
    """`cat` reads a megabyte at a time, which holds many frames, a few, or part of one."""
    source = corpus / "h264_bpyramid.mp4"
    array = gopfs.cat(source, "clips/5-45@{}x{}.npy".format(*size))
    assert_same(np.load(io.BytesIO(array)), rgb(source, *size, scale=True)[5:45])
