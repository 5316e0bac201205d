"""How memory and time grow with the work."""

import json
import mmap
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from .. import files, mounts
from ..bench import Bench
from ..inputs import GOP
from ..marks import PERIOD, box, packet_sums
from ..model import GOPFS, Case, Contestant, Medians, Target
from ..peers import pyav
from ..targets import at_most, time_within
from ..watch import Watch, memory_of
from .gops import gop_path

HELD = 8
BUDGET_MIB = 64
BUDGET = f"memory={BUDGET_MIB}M"


def hold_open(watch: Watch, names: list[str]) -> list[int]:
    """The first video is opened beforehand, so that costs which come once don't count."""

    def frames(name: str) -> int:
        return json.loads(Path(f"mnt/{name}/meta.json").read_bytes())["frames"]

    counts = [frames(names[0])]
    daemon = json.loads(Path("mnt/.gopfs/stats.json").read_bytes())["pid"]
    before = memory_of(daemon, "RssAnon")
    with watch:
        counts += map(frames, names[1:])
    watch.figures["held"] = memory_of(daemon, "RssAnon") - before
    return counts


def open_memory(bench: Bench) -> Iterator[Case]:
    """The memory that an open video takes, against the size of its moov."""
    video, names = bench.inputs.hour(), [f"{number}.mp4" for number in range(HELD + 1)]

    def make_links(out: Path) -> None:
        out.mkdir()
        for name in names:
            (out / name).symlink_to(f"../../{video.relative_to(bench.inputs.root)}")

    folder = bench.inputs.cached("hours", make_links)
    urls = [bench.url(folder / name) for name in names]
    with video.open("rb") as file:
        moov = len(box(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ), b"moov"))

    def judge(medians: Medians) -> Target:
        each = medians[GOPFS]["held"] / HELD
        return at_most("each at most 1.5 times its moov in memory", each / moov, 1.5)

    yield Case(
        f"{HELD} open remote hours, each with a moov of {moov / 1e6:.1f} MB",
        "opening them; the target is judged by the growth of the daemon's resident heap",
        [
            Contestant(GOPFS, hold_open, [(names,)], mounts.gopfs(bench, *urls)),
            Contestant("PyAV over HTTP", pyav.hold_open, [(urls,)]),
        ],
        [judge],
    )


def within_budget(medians: Medians) -> Target:
    growth = max(figures["daemon growth"] for figures in medians.values())
    return at_most(f"the daemon grows by at most {BUDGET_MIB} MiB", growth / 2**20, BUDGET_MIB)


def tenfold(unit: str, count: int, timed: str, make: Callable[[str, int], Contestant]) -> Case:
    few, many = (make(f"gopfs, {n:,} {unit}", n) for n in (count, 10 * count))
    judges = [time_within(10, few.name, many.name), within_budget]
    return Case(f"ten times the {unit}", f"{timed}, with {BUDGET}", [few, many], judges)


def count_frames(watch: Watch, video: str) -> list[int]:
    with watch:
        listed = Path(video, "gops.jsonl").read_bytes()
        mapped = Path(video, "frames.json").read_bytes()
    return [listed.count(b"\n"), len(json.loads(mapped)["frames"])]


def scaling(bench: Bench) -> Iterator[Case]:
    """Ten times the videos, frames and readers."""
    split = bench.inputs.split()
    sums = packet_sums((split / f"{n:06d}.mp4").read_bytes() for n in range(PERIOD // GOP["h264"]))

    def videos(name: str, count: int) -> Contestant:
        pack = bench.inputs.pack(split / "000001.mp4", count)
        paths = [gop_path(f"{pack.name}/{video:06d}", 0) for video in range(count)]
        mount = mounts.gopfs(bench, pack, options=BUDGET)
        return Contestant(name, files.skim_gops, [(paths,)], mount, expected=[sums[1]] * count)

    def frames(name: str, count: int) -> Contestant:
        video = bench.inputs.tiny(count)
        mount = mounts.gopfs(bench, video, options=BUDGET)
        return Contestant(name, count_frames, [(f"mnt/{video.name}",)], mount, expected=[count] * 2)

    def readers(name: str, count: int) -> Contestant:
        video, numbers = bench.inputs.hour(), Random(9).sample(range(3599), 16 * count)
        paths = [gop_path(video.name, number) for number in numbers]
        shards = [(paths[at : at + 16],) for at in range(0, len(paths), 16)]
        mount = mounts.gopfs(bench, bench.url(video), options=BUDGET)
        expected = [sums[number % len(sums)] for number in numbers]
        return Contestant(name, files.read_gops, shards, mount, expected=expected)

    yield tenfold("videos", 100, "opening each video of a local pack and reading a GOP", videos)
    yield tenfold("frames", 10_000, "opening a video, reading gops.jsonl and frames.json", frames)
    yield tenfold("readers", 4, "each reader's 16 random GOPs of a remote hour", readers)


ROWS = [open_memory, scaling]
