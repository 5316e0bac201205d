"""One `ffmpeg -ss` for each frame, less the time that the program takes to start."""

import numpy as np

from ..marks import FPS, HEIGHT, WIDTH, Pick, identified, thumbnail
from ..watch import Watch

INPUT = "-nostdin -v error -f mp4 -probesize 32 -analyzeduration 1 -threads 1"
OUTPUT = "-an -frames:v 1 -f rawvideo -pix_fmt rgb24 -"


def frames(watch: Watch, picks: list[Pick]) -> list[np.ndarray]:
    watch.discount(["ffmpeg", "-version"])
    small = []
    with watch:
        for url, number in picks:
            start = f"{number / FPS:.6f}"
            rgb = watch.run(["ffmpeg", *INPUT.split(), "-ss", start, "-i", url, *OUTPUT.split()])
            small.append(thumbnail(np.frombuffer(rgb, np.uint8).reshape(HEIGHT, WIDTH, 3)))
    return identified(small, picks)
