"""Writing and reading keyframe indexes."""

import ctypes
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from ..bench import Bench
from ..inputs import quietly
from ..model import GOPFS, Case, Contestant
from ..peers import paimon
from ..server import control
from ..targets import count_within, share_within, time_within
from ..watch import Watch

COUNT, PAGE, HEADER, RECORD = 1_000_000, 4096, 22, 68
ZLIB = "zlib alone"


def make_entries(out: Path) -> None:
    """Keyframes as of two-frame GOPs of 5 to 15 KB: rows of frame, pts and position."""
    frames = 2 * np.arange(COUNT)
    positions = np.random.default_rng(7).integers(5000, 15000, COUNT).cumsum()
    np.stack([frames, 512 * frames, positions], axis=1).astype(np.int64).tofile(out)


def plain_pages(entries: Path) -> list[bytes]:
    """What Paimon gives zlib for each page: the differences of each column in turn."""
    rows = np.fromfile(entries, np.int64).reshape(-1, 3)
    pages = (rows[at : at + PAGE] for at in range(0, len(rows), PAGE))
    return [np.diff(page, axis=0, prepend=0).T.astype("<i8").tobytes() for page in pages]


def drive(watch: Watch, *command: Any) -> list[str]:
    """The driver times itself, and prints the seconds first."""
    with watch:
        seconds, *rest = watch.run([str(word) for word in command]).decode().split()
    watch.figures["seconds"] = float(seconds)
    return rest


def write_index(watch: Watch, driver: str, entries: Path) -> list[int]:
    drive(watch, driver, "write", entries, "index")
    index = Path("index").read_bytes()
    watch.figures["size"] = len(index)
    rest, sums = index[HEADER + RECORD * -(-COUNT // PAGE) :], []
    while rest:
        stream = zlib.decompressobj()
        sums.append(zlib.crc32(stream.decompress(rest)))
        rest = stream.unused_data
    return sums


def call_zlib(watch: Watch, function: str, pages: list[bytes], *level: int) -> list[int]:
    """Through the system's library, which gopfs uses; Python may have been built with another."""
    call = getattr(ctypes.CDLL("libz.so.1"), function)
    out, results = ctypes.create_string_buffer(2 * 24 * PAGE), []
    with watch:
        for page in pages:
            size = ctypes.c_ulong(len(out))
            if call(out, ctypes.byref(size), page, ctypes.c_ulong(len(page)), *level):
                raise RuntimeError(f"{function} failed")
            results.append(size.value)
    return results


def deflate_pages(watch: Watch, entries: Path) -> list[int]:
    pages = plain_pages(entries)
    sizes = call_zlib(watch, "compress2", pages, 1)
    watch.figures["size"] = HEADER + RECORD * len(pages) + sum(sizes)
    return [zlib.crc32(page) for page in pages]


def look_up(watch: Watch, driver: str, index: Path, frames: list[int]) -> list[int]:
    return [int(position) for position in drive(watch, driver, "find", index, *frames)]


def inflate_pages(watch: Watch, entries: Path, frames: list[int]) -> list[int]:
    rows, pages = np.fromfile(entries, np.int64).reshape(-1, 3), plain_pages(entries)
    gops = np.searchsorted(rows[:, 0], frames, side="right") - 1
    call_zlib(watch, "uncompress", [zlib.compress(pages[n], 1) for n in set(gops // PAGE)])
    return rows[gops, 2].tolist()


def big_index(bench: Bench) -> Iterator[Case]:
    """Writing and searching an index of a million keyframes, against zlib's share of that."""
    driver, entries = bench.tool("index_speed"), bench.inputs.cached("entries.bin", make_entries)
    yield Case(
        "writing an index of a million keyframes",
        "from an array to the index in memory; zlib only deflates Paimon's pages",
        [
            Contestant(GOPFS, write_index, [(driver, entries)]),
            Contestant(ZLIB, deflate_pages, [(entries,)]),
        ],
        [time_within(1.3, ZLIB), share_within(1, "size", ZLIB)],
    )
    index = bench.inputs.cached("index.bin", lambda out: quietly(driver, "write", entries, out))
    frames = Random(8).sample(range(2 * COUNT), 64)
    yield Case(
        "opening that index, and 64 lookups",
        "from a local file; zlib only inflates the pages that they touch, from memory",
        [
            Contestant(GOPFS, look_up, [(driver, index, frames)]),
            Contestant(ZLIB, inflate_pages, [(entries, frames)]),
        ],
        [time_within(1.3, ZLIB)],
    )


def list_keyframes(watch: Watch, gopfs: str, server: str, url: str, payload: int) -> list[Any]:
    watch.discount([gopfs, "--version"])
    with watch:
        lines = watch.run([gopfs, "keyframes", url, "--cache-dir", "cache"])
    spans = control(server, "ranges")
    watch.figures["bytes of payload"] = sum(max(min(b, payload) - a, 0) for _, a, b in spans)
    fields = "video", "frame", "pts", "offset"
    return [tuple(line[key] for key in fields) for line in map(json.loads, lines.splitlines())]


def pack_keyframes(bench: Bench) -> Iterator[Case]:
    """The keyframes of every video in a remote pack of 1,000."""
    video = bench.inputs.tiny(100)
    url = bench.url(bench.inputs.pack(video, 1000))
    stored = bench.inputs.stored(video, 1000, url)
    ours = bench.gopfs, bench.server, url, stored[0].index_offset
    yield Case(
        "keyframes of a remote pack of 1,000 videos",
        "gopfs keyframes, printing 100,000 lines; pypaimon is told where the indexes lie, fetches"
        " them at once and only decodes them",
        [
            Contestant(GOPFS, list_keyframes, [ours]),
            Contestant("pypaimon", paimon.keyframes, [(stored,)]),
        ],
        [count_within(3, "requests"), count_within(0, "bytes of payload")],
    )


ROWS = [big_index, pack_keyframes]
