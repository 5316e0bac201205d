"""An hour of tiny frames, each of which shows its own number as a bar code."""

from pathlib import Path

import numpy as np

from harness.corpus import made_once
from harness.media import CHIRP, X264, ffmpeg

FRAMES = 108_000
WIDTH, HEIGHT, CELL = 32, 16, 4
BITS = WIDTH * HEIGHT // CELL**2


def frame_numbers(pictures):
    """The numbers that grey pictures of shape (N, HEIGHT, WIDTH) show."""
    cells = pictures[:, 1::CELL, 1::CELL].reshape(-1, BITS) > 128
    return (cells @ (1 << np.arange(BITS))).tolist()


def _make(folder):
    bits = (np.arange(FRAMES)[:, None] >> np.arange(BITS) & 1).astype(np.uint8)
    cells = (bits * 200 + 28).reshape(FRAMES, HEIGHT // CELL, WIDTH // CELL)
    luma = cells.repeat(CELL, 1).repeat(CELL, 2).reshape(FRAMES, -1)
    raw = np.hstack([luma, np.full((FRAMES, WIDTH * HEIGHT // 2), 128, np.uint8)])
    pictures, sound, video = folder / "pictures.yuv", folder / "sound.m4a", folder / "30.mp4"
    raw.tofile(pictures)
    ffmpeg(f"-f lavfi -i {CHIRP} -t 8 -ar 8000 -b:a 8k", sound)
    ffmpeg(
        f"-f rawvideo -s {WIDTH}x{HEIGHT} -pix_fmt yuv420p -r 30 -i",
        pictures,
        "-stream_loop 449 -i",
        sound,
        f"{X264}:keyint=30:bframes=2:qp=20 -preset ultrafast -c:a copy",
        "-video_track_timescale 30000",
        video,
    )
    pictures.unlink()
    stretch = "setts=pts=PTS*1001/1000:dts=DTS*1001/1000:duration=1001"
    ffmpeg("-i", video, f"-an -c copy -bsf:v {stretch}", folder / "29.97.mp4")


def hour(fps):
    """The video at "30" fps, with audio, or at "29.97"."""
    return made_once("hour", Path(__file__).read_text(), _make) / f"{fps}.mp4"
