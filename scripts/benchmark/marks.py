"""Telling frames and GOPs apart: each frame of the inputs shows its number as a bar code."""

import struct
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

WIDTH, HEIGHT, FPS = 640, 360, 30
PERIOD = 930  # frames that are encoded; longer videos repeat them
BITS, BAR = 10, 32
STEP = BAR // 2
RGB_TOLERANCE = 3  # mean difference of 255, since builds of FFmpeg round and upsample differently
SCALED_TOLERANCE = 6  # torchcodec's filter is bilinear and ffmpeg's bicubic, which gives about 4

# A file or URL, and a frame of it.
Pick = tuple[Any, int]
Size = tuple[int, int]  # width and height


def bar_code_filter() -> str:
    bars = [f"drawbox=0:0:{BITS * BAR}:{BAR}:black:t=fill"]
    bars += [
        f"drawbox={bit * BAR}:0:{BAR}:{BAR}:white:t=fill:enable='bitand(n,{1 << bit})'"
        for bit in range(BITS)
    ]
    return ",".join(bars)


def thumbnail(frame: np.ndarray, size: Size = (WIDTH, HEIGHT)) -> np.ndarray:
    """Cheap enough for the timed part, and it spares keeping the frame."""
    width, height = size
    if frame.shape != (height, width, 3) or frame.dtype != np.uint8:
        raise ValueError(f"a frame is {frame.shape} of {frame.dtype}")
    if size == (WIDTH, HEIGHT):
        return frame[STEP // 2 :: STEP, STEP // 2 :: STEP].copy()
    rows = np.arange(STEP // 2, HEIGHT, STEP) * height // HEIGHT
    return frame[rows][:, np.arange(STEP // 2, WIDTH, STEP) * width // WIDTH]


def identified(thumbnails: list[np.ndarray], picks: Sequence[Pick]) -> list[np.ndarray]:
    """Returns the thumbnails if each shows the number that was asked for."""
    for small, (where, number) in zip(thumbnails, picks, strict=True):
        shown = sum(int(small[0, 2 * bit, 1] > 127) << bit for bit in range(BITS))
        if shown != number % PERIOD:
            raise ValueError(f"{where}: frame {number} shows {shown}, not {number % PERIOD}")
    return thumbnails


def box(mp4: Any, kind: bytes) -> memoryview:
    """The body of a top-level box."""
    at = 0
    while True:
        size, name = struct.unpack_from(">I4s", mp4, at)
        header = 8
        if size == 1:
            header, size = 16, struct.unpack_from(">Q", mp4, at + 8)[0]
        if name == kind:
            return memoryview(mp4)[at + header : at + size]
        at += max(size, header)


def packet_sums(files: Iterable[bytes]) -> list[int]:
    """A checksum of each MP4's packets, whoever wrote the boxes around them."""
    return [zlib.crc32(box(file, b"mdat")) for file in files]


def same(one: Any, other: Any, tolerance: float) -> bool:
    if isinstance(one, np.ndarray):
        return bool(np.abs(one.astype(int) - other).mean() <= tolerance)
    return bool(one == other)
