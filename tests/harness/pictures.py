"""Reads decoded files, and makes with ffmpeg the pixels that they should hold."""

import io
import struct

import numpy as np
from PIL import Image

from harness.boxes import TRACK, Box
from harness.media import ffmpeg

ONE = 1 << 16
# A tkhd matrix's a, b, c and d, for each of the eight ways to lay a picture down.
MATRICES = {
    "upright": (ONE, 0, 0, ONE),
    "90": (0, ONE, -ONE, 0),
    "180": (-ONE, 0, 0, -ONE),
    "270": (0, -ONE, ONE, 0),
    "mirrored": (-ONE, 0, 0, ONE),
    "flipped": (ONE, 0, 0, -ONE),
    "transposed": (0, ONE, ONE, 0),
    "antitransposed": (0, -ONE, -ONE, 0),
}


def with_matrix(source, name):
    """A copy of an MP4, beside it, with that display matrix."""
    movie = Box.load(source)
    header = movie[TRACK]["tkhd"]
    a, b, c, d = MATRICES[name]
    matrix = struct.pack(">9i", a, b, 0, c, d, 0, 0, 0, 1 << 30)
    header.body = header.body[:40] + matrix + header.body[76:]
    out = source.with_stem(f"{source.stem}-{name}")
    out.write_bytes(bytes(movie))
    return out


def rgb(path, width, height, *, scale=False, deep=False):
    """Every frame as ffmpeg converts it, in an array (N, height, width, 3)."""
    raw = ffmpeg(
        "-threads 1 -i",
        path,
        "-map 0:V:0 -fps_mode passthrough",
        f"-vf scale={width}:{height}" if scale else "",
        f"-pix_fmt {'rgb48le' if deep else 'rgb24'} -f rawvideo -",
    )
    return np.frombuffer(raw, "<u2" if deep else "u1").reshape(-1, height, width, 3)


def load(path):
    """The pixels of a .npy, .png or .jpg, which must have the size that stat gave."""
    data = path.read_bytes()
    assert len(data) == path.stat().st_size
    if path.suffix == ".npy":
        return np.load(io.BytesIO(data))
    Image.open(io.BytesIO(data)).verify()
    return np.asarray(Image.open(io.BytesIO(data)))


def assert_same(got, expected, what=""):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype), what
    differing = int((got != expected).sum())
    assert differing == 0, what


def distance(got, expected):
    """The mean difference of a sample."""
    assert got.shape == expected.shape
    return np.abs(got.astype(int) - expected).mean()
