"""Videos of noise, whose GOPs have predictable sizes."""

from pathlib import Path

from harness.corpus import made_once
from harness.media import X264, ffmpeg

# Picture size, frames, and frames in a GOP.
SHAPES = {
    "small_gops.mp4": ("48x48", 1200, 2),  # 600 GOPs of about 4 kB
    "large_gops.mp4": ("320x240", 320, 4),  # 80 GOPs of about 250 kB
}


def _make(folder):
    for name, (size, frames, gop) in SHAPES.items():
        ffmpeg(
            f"-f lavfi -i color=gray:s={size}:r=30,noise=alls=100:allf=t -frames:v {frames}",
            f"{X264}:keyint={gop}:bframes=0:qp=30 -preset ultrafast",
            folder / name,
        )


def noise_folder():
    return made_once("noise", Path(__file__).read_text(), _make)
