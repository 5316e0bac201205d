"""Jobs that read files as any program does, whether gopfs or a disk holds them."""

import os
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .marks import HEIGHT, WIDTH, Pick, Size, identified, packet_sums, thumbnail
from .watch import Watch


def touch(paths: Sequence[str]) -> None:
    for path in paths:
        Path(path).read_bytes()


def read_gops(watch: Watch, paths: list[str], before: Sequence[str] = ()) -> list[int]:
    touch(before)
    with watch:
        files = [Path(path).read_bytes() for path in paths]
    return packet_sums(files)


def skim_gops(watch: Watch, paths: list[str], before: Sequence[str] = ()) -> list[int]:
    """Only open, read and close, into one buffer. The answer comes from another pass."""
    touch(before)
    buffers = [bytearray(1 << 20)]
    with watch:
        for path in paths:
            descriptor = os.open(path, os.O_RDONLY)
            while os.readv(descriptor, buffers):
                pass
            os.close(descriptor)
    return packet_sums(Path(path).read_bytes() for path in paths)


def read_whole(watch: Watch, path: str, size: int) -> list[int]:
    content = memoryview(bytearray(b"\1") * size)
    with watch, open(path, "rb", buffering=0) as file:
        for at in range(0, size, 1 << 20):
            file.readinto(content[at : at + (1 << 20)])
    return [zlib.crc32(content)]


def load_frames(watch: Watch, picks: list[Pick], before: Sequence[str] = ()) -> list[np.ndarray]:
    """Each pick is the path of an .npy file, and the number of the frame that it should hold."""
    touch(before)
    with watch:
        small = [thumbnail(np.load(path)) for path, _ in picks]
    return identified(small, picks)


def announce(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_WILLNEED)
    os.close(descriptor)


def load_batches(
    watch: Watch,
    batches: list[tuple[str, list[int]]],
    before: Sequence[str] = (),
    size: Size = (WIDTH, HEIGHT),
    announces: bool = False,
) -> list[np.ndarray]:
    """Each is the path of an .npy file, and the numbers of the frames that it should hold."""
    touch(before)
    small: list[np.ndarray] = []
    with watch:
        for at, (path, _) in enumerate(batches):
            if announces:
                for coming, _ in batches[at : at + 2]:
                    announce(coming)
            small += [thumbnail(frame, size) for frame in np.load(path)]
    return identified(small, [(path, number) for path, numbers in batches for number in numbers])


def cached_bytes() -> int:
    return int(Path("/proc/meminfo").read_text().split("\nCached:")[1].split()[0]) * 1024


def leave_pages(watch: Watch, picks: list[Pick]) -> list[np.ndarray]:
    """load_frames, with what the machine's page cache has grown by."""
    before = cached_bytes()
    small = load_frames(watch, picks)
    watch.figures["MiB in the page cache"] = max(cached_bytes() - before, 0) >> 20
    return small


def list_names(watch: Watch, directory: str) -> list[str]:
    with watch:
        names = os.listdir(directory)
    return sorted(names)


def list_long(watch: Watch, directory: str) -> list[bytes]:
    watch.discount(["ls", "--version"])
    with watch:
        listing = watch.run(["ls", "-l", directory])
    return [line.split()[-1] for line in listing.splitlines()[1:]]
