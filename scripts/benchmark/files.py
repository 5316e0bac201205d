"""Jobs that read files as any program does, whether gopfs or a disk holds them."""

import os
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .marks import Pick, identified, packet_sums, thumbnail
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


def list_names(watch: Watch, directory: str) -> list[str]:
    with watch:
        names = os.listdir(directory)
    return sorted(names)


def list_long(watch: Watch, directory: str) -> list[bytes]:
    watch.discount(["ls", "--version"])
    with watch:
        listing = watch.run(["ls", "-l", directory])
    return [line.split()[-1] for line in listing.splitlines()[1:]]
