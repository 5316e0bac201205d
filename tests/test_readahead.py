"""Readers that go in order get few, large requests; others pay only for their own bytes."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from harness.noise import noise_folder

SMALL, LARGE = "small_gops.mp4", "large_gops.mp4"


class Pair:
    """One video mounted twice: over HTTP, and locally, where nothing is cached or read ahead."""

    def __init__(self, mount, server, name, **options):
        self.server = server
        self.remote = mount(server.url(name), **options)
        self.local = mount(server.root / name)
        self.offsets = [line["offset"] for line in self.remote.json_lines("gops.jsonl")]
        server.reset()

    def read_gops(self, numbers):
        for number in numbers:
            name = f"gops/{number}.mp4"
            assert (self.remote / name).read_bytes() == (self.local / name).read_bytes(), name

    def assert_nothing_came_twice(self):
        spans = sorted(self.server.ranges())
        assert all(a.stop <= b.start for a, b in pairwise(spans)), spans


@pytest.fixture
def pair(mount, serve):
    def make(name, delay_ms=0, **options):
        return Pair(mount, serve(noise_folder(), delay_ms=delay_ms), name, **options)

    return make


def test_300_small_gops_in_order_take_few_requests(pair):
    video = pair(SMALL)
    video.read_gops(range(100, 400))
    assert video.server.stats()["requests"] <= 8, video.server.ranges()
    video.assert_nothing_came_twice()


def test_frames_in_order_take_few_requests(pair):
    video = pair(SMALL)
    for frame in range(200, 500):
        name = f"frames/{frame}.npy"
        assert (video.remote / name).read_bytes() == (video.local / name).read_bytes()
    assert video.server.stats()["requests"] <= 8, video.server.ranges()


def test_readers_that_interleave_each_get_readahead(pair):
    video = pair(SMALL)
    video.read_gops(start + step for step in range(100) for start in (20, 450, 300, 160))
    assert video.server.stats()["requests"] <= 4 * 7, video.server.ranges()
    video.assert_nothing_came_twice()


@pytest.mark.parametrize("order", [list, sorted])
def test_random_readers_pay_for_their_own_gops(pair, order):
    video = pair(SMALL)
    chosen = order(random.Random(5).sample(range(599), 64))
    video.read_gops(chosen)
    stats = video.server.stats()
    assert stats["requests"] <= 66
    own = sum(video.offsets[gop + 1] - video.offsets[gop] for gop in chosen)
    assert stats["body_bytes"] <= 1.15 * own


def test_a_whole_video_comes_once_and_over_several_connections(pair):
    video = pair(LARGE, delay_ms=200)
    assert (video.remote / "video.mp4").read_bytes() == (noise_folder() / LARGE).read_bytes()
    stats = video.server.stats()
    assert stats["peak_concurrency"] >= 2
    assert stats["requests"] <= 24, video.server.ranges()
    video.assert_nothing_came_twice()


def test_a_glance_at_a_large_video_fetches_little(pair):
    video = pair(LARGE)
    with (video.remote / "video.mp4").open("rb", buffering=0) as file:
        file.seek(10_000_000)
        assert file.read(100) == (noise_folder() / LARGE).read_bytes()[10_000_000:10_000_100]
    assert video.server.stats()["body_bytes"] <= 512 * 1024


@pytest.mark.concurrent
def test_32_readers_get_their_bytes_from_a_budget_smaller_than_the_video(pair):
    video = pair(LARGE, memory="16M")
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(video.read_gops, (range(n * 2, n * 2 + 18) for n in range(32))))
    assert video.server.stats()["body_bytes"] <= 3 * (noise_folder() / LARGE).stat().st_size
