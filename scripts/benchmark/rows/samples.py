"""Batches and samples: many frames as one array."""

import os
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from random import Random

from .. import files, mounts
from ..bench import Bench
from ..inputs import MINUTE, TITLES
from ..marks import HEIGHT, RGB_TOLERANCE, SCALED_TOLERANCE, WIDTH
from ..model import GOPFS, Case, Contestant
from ..peers import pyav, torch_codec
from ..peers.torch_codec import Way
from ..targets import ahead_of, ahead_of_peers, share_of_fastest_within
from .frames import SEEK_MODES, WINDOW

BATCH, MINUTES = 32, 10
CORES = len(os.sched_getaffinity(0))
ANNOUNCED = "gopfs, WILLNEED on the next"
ONE, CROWD = "one thread", 16
LONE_SCALE = 8  # A peer with one thread reads one in so many of the remote batches.


def random_batches(seed: int, count: int) -> list[list[int]]:
    numbers = Random(seed).sample(range(MINUTES * MINUTE), count * BATCH)
    return [numbers[at : at + BATCH] for at in range(0, len(numbers), BATCH)]


def listed(numbers: list[int]) -> str:
    return ",".join(map(str, numbers))


def batch_paths(
    video: Path, batches: list[list[int]], options: str = ""
) -> list[tuple[str, list[int]]]:
    return [(f"mnt/{video.name}/frames/{listed(each)}{options}.npy", each) for each in batches]


def transports(codec: str) -> list[tuple[str, int]]:
    return [("over HTTP", 0), ("range reader", WINDOW[codec])]


def remote_batch_peers(
    url: str, batches: list[list[int]], sample: str, threads: list[int]
) -> list[Contestant]:
    """torchcodec with each of those counts of threads, which have a decoder each."""
    peers = []
    for (transport, window), count in product(transports("av1"), threads):
        scale = LONE_SCALE if count == 1 else 1
        shard = url, batches[: len(batches) // scale], sample, Way(window=window, decoders=count)
        name = f"torchcodec, {transport}, {ONE if count == 1 else f'{count} threads'}"
        peers.append(Contestant(name, torch_codec.batches, [shard], torch=True, scale=scale))
    return peers


def remote_batches(bench: Bench) -> Iterator[Case]:
    """Batches of 32 random remote frames, against peers with one thread and with 16."""
    video, sample = bench.inputs.video("av1", MINUTES), str(bench.inputs.seed("av1"))
    url, batches = bench.url(video), random_batches(8, 16)
    ours = batch_paths(video, batches), [f"mnt/{video.name}/meta.json"]
    mount = mounts.gopfs(bench, url)
    yield Case(
        f"{len(batches)} batches of {BATCH} random remote frames, {TITLES['av1']}",
        "getting each batch from a video that is open; each of torchcodec's threads has a decoder,"
        f" and the first {len(batches) // LONE_SCALE} batches of a lone one are scaled up",
        [
            Contestant(GOPFS, files.load_batches, [ours], mount),
            Contestant(ANNOUNCED, files.load_batches, [(*ours, (WIDTH, HEIGHT), True)], mount),
            *remote_batch_peers(url, batches, sample, [1, CROWD]),
        ],
        [ahead_of(10, ONE), ahead_of(1.3, f"{CROWD} threads")],
    )


def local_peer(video: Path, shares: list[list[list[int]]], sample: str, way: Way) -> Contestant:
    name = f"torchcodec, {way.mode}" + ", an FFmpeg thread a core" * (way.ffmpeg_threads > 1)
    shards = [(str(video), share, sample, way) for share in shares]
    tolerance = RGB_TOLERANCE if way.size == (WIDTH, HEIGHT) else SCALED_TOLERANCE
    return Contestant(name, torch_codec.batches, shards, torch=True, tolerance=tolerance)


def local_batch_peers(video: Path, batches: list[list[int]], sample: str) -> list[Contestant]:
    ways = [Way(mode, ffmpeg_threads=count) for count in sorted({1, CORES}) for mode in SEEK_MODES]
    return [local_peer(video, [batches], sample, way) for way in ways]


def local_batches(bench: Bench) -> Iterator[Case]:
    """The same batches from a local video, for one reader and for a loader on each core."""
    video, sample = bench.inputs.video("av1", MINUTES), str(bench.inputs.seed("av1"))
    mount, opened = mounts.gopfs(bench, video), [f"mnt/{video.name}/meta.json"]
    batches = random_batches(8, 16)
    yield Case(
        f"{len(batches)} batches of {BATCH} random local frames, {TITLES['av1']}",
        "one reader getting each batch from a video that is open",
        [
            Contestant(GOPFS, files.load_batches, [(batch_paths(video, batches), opened)], mount),
            *local_batch_peers(video, batches, sample),
        ],
        [ahead_of_peers(1.4)],
    )

    size, batches = (224, 224), random_batches(9, 8 * min(CORES, 64))
    shares = [batches[loader::CORES] for loader in range(CORES)]
    ours = [(batch_paths(video, share, "@224x224"), opened, size) for share in shares]
    yield Case(
        f"{len(batches)} such batches at 224x224, {CORES} loaders",
        "the same, with a process for each core; torchcodec resizes as it decodes",
        [
            Contestant(GOPFS, files.load_batches, ours, mount),
            *(local_peer(video, shares, sample, Way(mode, size=size)) for mode in SEEK_MODES),
        ],
        [ahead_of_peers(1.1)],
    )


def spread_frames(bench: Bench) -> Iterator[Case]:
    """16 frames spread over a remote video that nobody has opened."""
    video, sample = bench.inputs.video("h264", MINUTES), str(bench.inputs.seed("h264"))
    url, count, last = bench.url(video), 16, MINUTES * MINUTE - 1
    numbers = [int(i * last / (count - 1) + 0.5) for i in range(count)]
    ours = [(f"mnt/{video.name}/clips/0-@count={count}.npy", numbers)]
    picks = [(url, number) for number in numbers]
    contestants = [Contestant(GOPFS, files.load_batches, [(ours,)], mounts.gopfs(bench, url))]
    for transport, window in transports("h264"):
        theirs = url, [numbers], sample, Way(window=window, opened=False)
        contestants += [
            Contestant(f"torchcodec, {transport}", torch_codec.batches, [theirs], torch=True),
            Contestant(f"PyAV, {transport}", pyav.frames, [(picks, sample, window)]),
        ]
    yield Case(
        f"{count} frames spread over a remote video, {TITLES['h264']}, cold",
        f"opening {MINUTES} minutes of video and getting the frames",
        contestants,
        [ahead_of_peers(3), share_of_fastest_within(0.2, "bytes")],
    )


def many_videos(bench: Bench) -> Iterator[Case]:
    """A frame from each of 32 remote videos that nobody has opened, as one batch."""
    video, sample = bench.inputs.video("av1", 2), str(bench.inputs.seed("av1"))
    frames, random = 2 * MINUTE, Random(10)
    numbers = [random.randrange(frames) for _ in range(BATCH)]
    pack = bench.inputs.pack(video, BATCH)
    rows = [which * frames + number for which, number in enumerate(numbers)]
    ours = [(f"mnt/{pack.name}/rows/{listed(rows)}.npy", numbers)]
    urls = map(bench.url, bench.inputs.copies(video, BATCH))
    picks = list(zip(urls, numbers, strict=True))
    mount = mounts.gopfs(bench, bench.url(pack))
    contestants = [Contestant(GOPFS, files.load_batches, [(ours,)], mount)]
    for transport, window in transports("av1"):
        theirs = picks, sample, "approximate", window
        contestants += [
            Contestant(f"torchcodec, {transport}", torch_codec.frames, [theirs], torch=True),
            Contestant(f"PyAV, {transport}", pyav.frames, [(picks, sample, window)]),
        ]
    yield Case(
        f"a frame from each of {BATCH} remote videos, {TITLES['av1']}, cold",
        "opening each two-minute video and getting a frame; gopfs reads rows of a pack, which it"
        " has to open too, and the peers read a file for each video",
        contestants,
        [ahead_of_peers(5)],
    )


ROWS = [remote_batches, local_batches, spread_frames, many_videos]
