"""A reader pays for what it reads: request and byte counts over HTTP, for ten minutes of video."""

import os
import random
import subprocess
from itertools import pairwise
from pathlib import Path

import av
import pytest

from harness.corpus import made_once
from harness.media import X264, X265, encode, ffmpeg, pyav_hashes

ENCODERS = {
    "h264": f"{X264}:keyint=30:bframes=3",
    "h264_faststart": f"{X264}:keyint=30:bframes=3",
    "hevc_open": f"{X265}:keyint=30:bframes=3:open-gop=1",
}
GOPS = 600
# Reading a header or a footer whose size isn't known yet takes in some of what lies beside it.
SPILL = 128 * 1024
PROBE = 4096


def make_videos(folder):
    for name, encoder in ENCODERS.items():
        loop = encode(
            folder / f"{name}-loop.mp4", f"{encoder} -b:v 500k", frames=300, size="320x180"
        )
        layout = "-movflags faststart" if name.endswith("faststart") else ""
        ffmpeg("-stream_loop 59 -i", loop, "-c copy", layout, folder / f"{name}.mp4")


class Remote:
    """A video on a range server, plain or first in a pack, and where its samples lie."""

    def __init__(self, source, server, served):
        self.source, self.server, self.url = source, server, server.url(served)
        self.folder = "000000" if served.suffix == ".video" else "."
        with av.open(str(source)) as container:
            packets = [(p.pts, p.pos, p.size, p.is_keyframe) for p in container.demux() if p.size]
        self.payload = range(packets[0][1], packets[-1][1] + packets[-1][2])
        packets.sort()
        keys = [n for n, packet in enumerate(packets) if packet[3]]
        assert len(keys) == GOPS
        self.gop_bytes = []
        for first, end in pairwise([*keys, len(packets)]):
            # An open GOP can't be decoded without the next keyframe, which lies among its samples.
            last = max(position for _, position, _, _ in packets[first:end])
            needed = [packet for packet in packets[first : end + 1] if packet[1] <= last]
            self.gop_bytes.append(sum(size for _, _, size, _ in needed))

    def payload_fetched(self):
        spans = self.server.ranges()
        low, high = self.payload.start, self.payload.stop
        return sum(max(min(span.stop, high) - max(span.start, low), 0) for span in spans)


@pytest.fixture
def remote(request, gopfs, serve, tmp_path):
    name, _, index = request.param.partition("+")
    recipe = Path(__file__).read_text()
    source = served = made_once("ten-minutes", recipe, make_videos) / f"{name}.mp4"
    if index:
        served = gopfs.pack(tmp_path / "a.video", source, index=index)
    return Remote(source, serve(served.parent), served)


def over(*cases):
    return pytest.mark.parametrize("remote", cases, indirect=True)


@over("h264+v2", "h264+v1", "h264+none", "h264", "h264_faststart", "hevc_open+v2", "hevc_open")
def test_listing_is_cheap_and_a_random_gop_costs_one_request(mount, remote):
    server = remote.server
    gops = mount(remote.url) / remote.folder / "gops"
    listing = subprocess.run(["ls", "-l", gops], capture_output=True, text=True, check=True)
    assert listing.stdout.count(".mp4") == GOPS
    assert server.stats()["requests"] <= 5, server.ranges()
    assert remote.payload_fetched() <= SPILL, server.ranges()

    server.reset()
    chosen = random.Random(1).sample(range(GOPS), 64)
    for gop in chosen:
        (gops / f"{gop:06}.mp4").read_bytes()
    stats = server.stats()
    # Each of the loops that the video is joined from could have brought parameter sets, and an
    # open GOP doesn't say. One small probe finds out for the whole loop.
    joins = len({gop // 10 for gop in chosen}) if "open" in remote.source.name else 0
    assert stats["requests"] <= 66 + joins
    assert (
        stats["body_bytes"] <= 1.15 * sum(remote.gop_bytes[gop] for gop in chosen) + joins * PROBE
    )
    assert stats["connections"] <= 1

    loop = pyav_hashes(remote.source.with_stem(remote.source.stem + "-loop"))
    for gop in chosen[:4]:
        assert pyav_hashes(gops / f"{gop:06}.mp4") == loop[gop % 10 * 30 :][:30]


@over("h264+v2", "hevc_open+v2")
def test_once_a_video_is_open_stat_and_metadata_cost_nothing(mount, remote):
    video = mount(remote.url) / remote.folder
    (video / "gops/0.mp4").stat()
    remote.server.reset()
    names = [f"gops/{gop}.mp4" for gop in range(GOPS)]
    names += ["clips/1000-9000.mp4", "clips/12s-15.5s.mp4", "clips/7-99.npy", "frames/77.npy"]
    assert all((video / name).stat().st_size for name in [*names, "frames/5000.png"])
    assert all((video / name).read_bytes() for name in ("meta.json", "gops.jsonl", "frames.json"))
    assert remote.server.stats()["requests"] == 0, remote.server.ranges()


@over("h264+v2", "hevc_open")
def test_a_clip_or_a_frame_fetches_only_its_gops(mount, remote):
    video = mount(remote.url) / remote.folder
    (video / "meta.json").read_bytes()
    for name, gops in (
        ("clips/9010-9080.mp4", slice(300, 303)),
        ("frames/3045.png", slice(101, 102)),
    ):
        remote.server.reset()
        (video / name).read_bytes()
        stats = remote.server.stats()
        joins = "open" in remote.source.name
        assert 1 <= stats["requests"] <= len(remote.gop_bytes[gops]) + joins, name
        assert stats["body_bytes"] <= 1.15 * sum(remote.gop_bytes[gops]) + joins * PROBE, name


@over("h264+v2", "h264")
def test_an_array_of_many_gops_is_one_request_and_starts_no_readahead(mount, remote):
    video = mount(remote.url) / remote.folder
    (video / "meta.json").read_bytes()
    remote.server.reset()
    assert len((video / "clips/9010-9230@16x16.npy").read_bytes()) == 128 + 220 * 16 * 16 * 3
    stats = remote.server.stats()
    assert stats["requests"] == 1, remote.server.ranges()
    assert stats["body_bytes"] <= sum(remote.gop_bytes[300:308])


@pytest.mark.parametrize("encoder", [f"{X264}:bframes=3", f"{X264}:bframes=0", f"{X265}:bframes=3"])
def test_a_gop_of_one_open_gop_encode_costs_one_request(mount, server, tmp_path, encoder):
    source = encode(tmp_path / "a.mp4", f"{encoder}:keyint=21:open-gop=1", frames=630)
    gops = mount(server.url(source)) / "gops"
    (gops / "0.mp4").stat()
    for gop in range(26, 10, -3):
        server.reset()
        (gops / f"{gop}.mp4").read_bytes()
        assert server.stats()["requests"] == 1, server.ranges()


@over("h264+v2")
def test_the_mount_counts_what_the_server_counts(mount, remote):
    mounted = mount(remote.url)
    for gop in 400, 7, 400, 123:
        (mounted / remote.folder / f"gops/{gop}.mp4").read_bytes()
    ours, theirs = mounted.stats(), remote.server.stats()
    assert (ours["requests"], ours["bytes"]) == (theirs["requests"], theirs["body_bytes"])


def test_listing_a_pack_opens_none_of_its_videos(gopfs, mount, server, corpus, tmp_path):
    sources = sorted(corpus.glob("hevc_*.mp4")) + sorted(corpus.glob("concat_*.mp4"))
    mounted = mount(server.url(gopfs.pack(tmp_path / "a.video", *sources)))
    server.reset()
    subprocess.run(["ls", "-l", mounted], stdout=subprocess.DEVNULL, check=True)
    assert sum(name.isdigit() for name in os.listdir(mounted)) == len(sources)
    assert server.stats()["requests"] == 0


def test_small_indexes_of_a_pack_share_their_requests(gopfs, mount, server, corpus, tmp_path):
    pack = gopfs.pack(tmp_path / "a.video", *[corpus / "av1_g2.mp4"] * 200)
    mounted = mount(server.url(pack))
    server.reset()
    for video in random.Random(2).sample(range(200), 200):
        assert len(os.listdir(mounted / f"{video:06}/gops")) == 45
    assert 1 <= server.stats()["requests"] <= 4, server.ranges()
    assert (
        min(span.start for span in server.ranges()) >= 200 * (corpus / "av1_g2.mp4").stat().st_size
    )
