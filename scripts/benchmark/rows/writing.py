"""Writing packs: against pypaimon's writer and cp, and in memory that the payload doesn't move."""

import zlib
from collections.abc import Iterator
from pathlib import Path

from ..bench import Bench
from ..inputs import MINUTE, TITLES, quietly
from ..model import GOPFS, Case, Contestant, Medians, Target
from ..targets import ahead_of_peers, at_most, time_within
from ..watch import Watch

OUT = "out.video"
MERGED = 4
MOST_GROWTH_MIB = 4


def checksum(path: Path, size: int) -> int:
    """Of the file's first `size` bytes."""
    crc = 0
    with path.open("rb") as file:
        for at in range(0, size, 1 << 20):
            crc = zlib.crc32(file.read(min(size - at, 1 << 20)), crc)
    return crc


def write(watch: Watch, commands: list[list[str]], payload: int) -> list[int]:
    # An untimed pass leaves warm pages for the timed one. A virtual machine may hand idle pages
    # back to its host, and then whichever writer gets them takes several times as long.
    for command in commands:
        quietly(*command)
    Path(OUT).unlink()
    with watch:
        for command in commands:
            watch.run(command)
    return [checksum(Path(OUT), payload)]


def add_video(watch: Watch, video: str, frames: int) -> list[int]:
    import pyarrow
    import pypaimon.multimodal

    schema = pyarrow.schema([("id", pyarrow.int64()), ("camera", pyarrow.large_binary())])
    connection = pypaimon.multimodal.connect(options={"warehouse": str(Path.cwd() / "lake")})
    table = connection.create_table("t", schema=schema, options={"video-frame-field": "camera"})
    rows = [{"id": number} for number in range(frames)]
    with watch:
        table.add_videos([(video, rows, 0)])
    (written,) = Path("lake").rglob("*.video")
    return [checksum(written, written.stat().st_size)]


def pack(bench: Bench) -> Iterator[Case]:
    """Packing a ten-minute video, against pypaimon's writer."""
    for codec, title in TITLES.items():
        video = bench.inputs.video(codec, 10)
        command = [bench.gopfs, "pack", "--index", "v1", "-o", OUT, str(video)]
        size = bench.inputs.pack(video).stat().st_size
        yield Case(
            f"pack ten minutes of {title}",
            "indexing the video and writing the same pack; gopfs, in its second run, also syncs it",
            [
                Contestant(GOPFS, write, [([command], size)]),
                Contestant("pypaimon", add_video, [(str(video), 10 * MINUTE)]),
            ],
            [ahead_of_peers(30)],
        )


def merge(bench: Bench) -> Iterator[Case]:
    """Merging packs, against cp of as many bytes."""
    video = bench.inputs.video("h264", 10)
    payload = MERGED * video.stat().st_size
    ours = [bench.gopfs, "merge", "-o", OUT, *[str(bench.inputs.pack(video))] * MERGED]
    copy = ["cp", "--reflink=never", str(bench.inputs.pack(video, MERGED)), OUT]
    yield Case(
        f"merge {MERGED} packs, {payload / 1e6:.0f} MB in all",
        "a second run, from the page cache; gopfs syncs its output to disk, and cp alone does not",
        [
            Contestant(GOPFS, write, [([ours], payload)]),
            Contestant("cp and sync", write, [([copy, ["sync", OUT]], payload)]),
            Contestant("cp", write, [([copy], payload)]),
        ],
        [time_within(1.3, "cp and sync"), time_within(1.3, "cp")],
    )


def level_memory(medians: Medians) -> Target:
    small, large = (figures["memory"] for figures in medians.values())
    text = f"peak memory grows by at most {MOST_GROWTH_MIB} MiB"
    return at_most(text, (large - small) / 2**20, MOST_GROWTH_MIB)


def writing_memory(bench: Bench) -> Iterator[Case]:
    """The peak memory of pack and merge, at two sizes of the payload."""
    video = bench.inputs.video("h264", 10)
    size = video.stat().st_size

    def case(command: str, source: Path) -> Case:
        def contestant(count: int) -> Contestant:
            words = [bench.gopfs, command, "-o", OUT, *[str(source)] * count]
            return Contestant(f"gopfs, {count * size / 1e6:.0f} MB", write, [([words], size)])

        pair = [contestant(2), contestant(10)]
        return Case(f"{command} five times the payload", "the whole command", pair, [level_memory])

    yield case("pack", video)
    yield case("merge", bench.inputs.pack(video))


ROWS = [pack, merge, writing_memory]
