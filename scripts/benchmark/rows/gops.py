"""Reading GOP files and whole videos: bytes, with no decoding."""

from collections.abc import Iterator
from random import Random

from .. import files, mounts
from ..bench import Bench
from ..inputs import GOP
from ..marks import PERIOD
from ..model import GOPFS, Case, Contestant
from ..peers import pyav, ranges
from ..targets import ahead_of_peers, count_within, time_within

SPLIT = "pre-split files"


def gop_path(video: str, number: int) -> str:
    return f"mnt/{video}/gops/{number:06d}.mp4"


def random_gops(bench: Bench) -> Iterator[Case]:
    """Random remote GOPs, against one object a GOP."""
    video, split = bench.inputs.hour(), bench.url(bench.inputs.split())
    mount = mounts.gopfs(bench, bench.url(video))
    distinct = PERIOD // GOP["h264"]
    for readers, each, factor in ((1, 64, 1.1), (32, 24, 1.2)):
        numbers = Random(1).sample(range(1, 3599), readers * each)
        shares = [numbers[reader::readers] for reader in range(readers)]
        paths = [[gop_path(video.name, number) for number in share] for share in shares]
        urls = [[f"{split}/{number % distinct:06d}.mp4" for number in share] for share in shares]
        opened = [f"mnt/{video.name}/meta.json"]
        yield Case(
            f"{len(numbers)} random remote GOPs, {readers} reader{'s' * (readers > 1)}",
            "reading each file into memory, from an hour of H.264 that is already open",
            [
                Contestant(GOPFS, files.read_gops, [(share, opened) for share in paths], mount),
                Contestant("gopfs, opening too", files.read_gops, [(p,) for p in paths], mount),
                Contestant(SPLIT, ranges.get_gops, [(share,) for share in urls]),
            ],
            [time_within(factor, SPLIT)],
        )


def ordered_gops(bench: Bench) -> Iterator[Case]:
    """300 two-frame GOPs in order, remote."""
    video, gops = bench.inputs.video("av1", 10), range(4000, 4300)
    url, sample = bench.url(video), str(bench.inputs.seed("av1"))
    paths = [gop_path(video.name, number) for number in gops]
    stretch = url, gops, GOP["av1"], sample
    yield Case(
        "300 two-frame GOPs in order, remote",
        "opening ten minutes of AV1, and reading the packets of a stretch in its middle",
        [
            Contestant(GOPFS, files.read_gops, [(paths,)], mounts.gopfs(bench, url)),
            Contestant("PyAV over HTTP", pyav.demux, [(*stretch, 0)]),
            Contestant("PyAV, range reader", pyav.demux, [(*stretch, 1 << 20)]),
        ],
        [count_within(12, "requests"), ahead_of_peers(0.7)],
    )


def local_gops(bench: Bench) -> Iterator[Case]:
    """Local GOP files, read once and again, against cached ordinary files."""
    video, split = bench.inputs.video("h264", 10), bench.inputs.split()
    numbers = Random(2).sample(range(600), 500)
    ours = [gop_path(video.name, number) for number in numbers]
    plain = [f"{split}/{number:06d}.mp4" for number in numbers]
    opened = [f"mnt/{video.name}/meta.json"]
    for which, before, factor in (("first", opened, 6), ("second", ours, 1.4)):
        yield Case(
            f"500 local GOP files of 180 KB, {which} read",
            "open, read and close; the video is open, and it and the files are in the page cache",
            [
                Contestant(GOPFS, files.skim_gops, [(ours, before)], mounts.gopfs(bench, video)),
                Contestant(SPLIT, files.skim_gops, [(plain, plain)]),
            ],
            [time_within(factor, SPLIT)],
        )


def whole_video(bench: Bench) -> Iterator[Case]:
    """A remote video.mp4 in order, against one connection."""
    video = bench.inputs.video("h264", 10)
    url, size, path = bench.url(video), video.stat().st_size, f"mnt/{video.name}/video.mp4"
    yield Case(
        f"video.mp4 in order, remote, {size / 1e6:.0f} MB",
        "opening it and reading it into memory",
        [
            Contestant(GOPFS, files.read_whole, [(path, size)], mounts.gopfs(bench, url)),
            Contestant("one connection", ranges.get_whole, [(url, size)]),
        ],
        [ahead_of_peers(2)],
    )


ROWS = [random_gops, ordered_gops, local_gops, whole_video]
