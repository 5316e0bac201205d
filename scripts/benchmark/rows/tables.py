"""Paimon tables: what compaction saves, and how a mount grows with the number of files."""

import json
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from random import Random
from typing import Any

from .. import mounts
from ..bench import Bench
from ..inputs import ffmpeg, quietly
from ..model import Case, Contestant, Judge, Medians, Target
from ..targets import at_most, time_within
from ..watch import Watch

TABLE = "default.db/t"
BEFORE, AFTER = "gopfs, before", "gopfs, after gopfs compact"
ROWS_READ = 64
SMALL_FILES, FRAMES_EACH = 500, 10
UPDATES, UPDATED_ROWS = 100, 200


def new_table(warehouse: Path, options: dict[str, str]) -> Any:
    import pyarrow
    import pypaimon.multimodal

    schema = pyarrow.schema([("id", pyarrow.int64()), ("data", pyarrow.large_binary())])
    connection = pypaimon.multimodal.connect(options={"warehouse": str(warehouse)})
    return connection.create_table("t", schema=schema, options=options)


def write_rolled(warehouse: Path, videos: list[Path]) -> None:
    from pypaimon.schema.schema_change import SchemaChange

    table = new_table(warehouse, {"video-frame-field": "data", "blob.target-file-size": "1 b"})
    table.add_videos(
        [
            (str(video), [{"id": number * FRAMES_EACH + n} for n in range(FRAMES_EACH)], 0)
            for number, video in enumerate(videos)
        ]
    )
    usual = SchemaChange.set_option("blob.target-file-size", "256 mb")
    table.catalog.alter_table("default.t", [usual], False)


def write_updated(warehouse: Path) -> None:
    random, table = Random(1), new_table(warehouse, {})
    table.add([{"id": row, "data": random.randbytes(20_000)} for row in range(UPDATED_ROWS)])
    for _ in range(UPDATES):
        first = random.randrange(UPDATED_ROWS)
        table.update(f"id >= {first} and id < {first + 5}", {"data": random.randbytes(20_000)})


def mount_command(gopfs: str, source: str, server: str) -> list[str]:
    settings = [f"AWS_ENDPOINT_URL={server}", "AWS_EC2_METADATA_DISABLED=true"]
    words = [gopfs, "mount", "--no-sign-request", source, "mnt", "-f", "-o", "cache_dir=cache"]
    return ["env", "-u", "AWS_ENDPOINT_URL_S3", *settings, *words]


def read_rows(watch: Watch, command: list[str], names: list[str], table: str) -> list[int]:
    """Also counts the snapshot's files and their bytes, which lie in the local `table`."""
    column = Path("mnt/latest/data")
    with mounts.mounted(command, Path.cwd(), watch.figures):
        with watch:
            sums = [zlib.crc32((column / "rows" / name).read_bytes()) for name in names]
        files = [Path(table, "bucket-0", file.name) for file in (column / "files").iterdir()]
    watch.figures["files"] = len(files)
    watch.figures["stored bytes"] = sum(file.stat().st_size for file in files)
    return sums


def falls(figure: str, factor: float) -> Judge:
    def judge(medians: Medians) -> Target:
        before, after = medians[BEFORE][figure], medians[AFTER][figure]
        text = f"{figure} after: at most {factor:g} times those before"
        return Target(text, f"{before:,.0f} to {after:,.0f}", after <= factor * before)

    return judge


def table_compaction(bench: Bench) -> Iterator[Case]:
    """A table's files, bytes and cold requests, before and after gopfs compact."""

    def pair(name: str, write: Callable[[Path], None], names: list[str]) -> list[Contestant]:
        before = bench.inputs.cached(name, write)

        def compact(out: Path) -> None:
            quietly(bench.gopfs, "compact", shutil.copytree(before, out) / TABLE)

        def contestant(title: str, warehouse: Path) -> Contestant:
            uri = f"s3://{warehouse.relative_to(bench.inputs.root)}/{TABLE}/"
            command = mount_command(bench.gopfs, uri, bench.server)
            return Contestant(title, read_rows, [(command, names, str(warehouse / TABLE))])

        after = bench.inputs.cached(f"{name}-compacted", compact)
        return [contestant(BEFORE, before), contestant(AFTER, after)]

    timed = "reading them on a fresh mount of the remote table, its manifests included"
    # Opening a pack fetches its last 16 KB, so a smaller one would cost a single request.
    recipe = f"-f lavfi -i testsrc2=s=320x180,noise=c0s=20:c0f=t -frames:v {FRAMES_EACH} -crf 20"
    video = bench.inputs.cached("short.mp4", lambda out: ffmpeg(recipe, out))
    videos = bench.inputs.copies(video, SMALL_FILES)
    rows = Random(2).sample(range(SMALL_FILES * FRAMES_EACH), ROWS_READ)
    yield Case(
        f"{ROWS_READ} random frames of a table whose append rolled into {SMALL_FILES} packs",
        timed,
        pair("rolled", lambda out: write_rolled(out, videos), [f"{row}.npy" for row in rows]),
        [falls("files", 0.01), falls("stored bytes", 1), falls("requests", 1)],
    )
    rows = Random(3).sample(range(UPDATED_ROWS), ROWS_READ)
    yield Case(
        f"{ROWS_READ} random values of a blob column after {UPDATES} updates",
        timed,
        pair("updated", write_updated, [str(row) for row in rows]),
        [falls("files", 0.01), falls("stored bytes", 0.5), falls("requests", 1)],
    )


def first_row(watch: Watch, command: list[str], row: int) -> list[int]:
    mount = mounts.mounted(command, Path.cwd(), watch.figures)
    with ExitStack() as stack:
        with watch:
            stack.enter_context(mount)
            value = Path(f"mnt/latest/data/rows/{row}").read_bytes()
        return [json.loads(value), len(list(Path("mnt/latest/data/files").iterdir()))]


def table_scaling(bench: Bench) -> Iterator[Case]:
    """The time and memory that mounting a table takes, at ten times the files."""

    def contestant(count: int) -> Contestant:
        def write(out: Path) -> None:
            table = new_table(out, {"blob.target-file-size": "1 b"})
            table.add([{"id": row, "data": b"%d" % row} for row in range(count)])

        table = bench.inputs.cached(f"table-{count}", write) / TABLE
        shard = (mount_command(bench.gopfs, str(table), bench.server), count - 1)
        return Contestant(
            f"gopfs, {count:,} files", first_row, [shard], expected=[count - 1, count]
        )

    few, many = contestant(1000), contestant(10_000)

    def memory(medians: Medians) -> Target:
        small, large = (medians[each.name]["daemon growth"] for each in (few, many))
        return at_most("the daemon grows at most 10 times as much", large / small, 10)

    yield Case(
        "ten times the files of a table",
        "mounting a local table and reading its last row",
        [few, many],
        [time_within(10, few.name, many.name), memory],
    )


ROWS = [table_compaction, table_scaling]
