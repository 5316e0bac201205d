"""torchcodec and its ways to read batches. Only the Python that runs these jobs need have it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..marks import HEIGHT, WIDTH, Pick, Size, identified, thumbnail
from ..watch import Watch
from .ranges import RangeReader


def open_decoder(location: str, mode: str, window: int = 0, threads: int = 1, **more: Any) -> Any:
    from torchcodec.decoders import VideoDecoder

    source = RangeReader(location, window) if window else location
    return VideoDecoder(
        source, seek_mode=mode, num_ffmpeg_threads=threads, dimension_order="NHWC", **more
    )


def frames(
    watch: Watch, picks: list[Pick], sample: str, mode: str, window: int = 0, opened: bool = False
) -> list[np.ndarray]:
    """A decoder is kept while the picks stay in its video. `opened` makes the first one untimed."""
    open_decoder(sample, mode).get_frame_at(1)  # Faults the libraries in.
    current = picks[0][0] if opened else None
    decoder: Any = current and open_decoder(current, mode, window)
    small = []
    with watch:
        for location, number in picks:
            if location != current:
                current, decoder = location, open_decoder(location, mode, window)
            small.append(thumbnail(decoder[number].numpy()))
    return identified(small, picks)


@dataclass
class Way:
    mode: str = "approximate"
    window: int = 0  # of a range reader; 0 leaves HTTP to FFmpeg
    ffmpeg_threads: int = 1
    decoders: int = 1  # each on a thread of its own, with its share of every batch
    size: Size = (WIDTH, HEIGHT)
    opened: bool = True  # before the clock starts

    def open(self, location: str) -> Any:
        from torchcodec.transforms import Resize

        resize = [] if self.size == (WIDTH, HEIGHT) else [Resize(self.size[::-1])]
        return open_decoder(
            location, self.mode, self.window, self.ffmpeg_threads, transforms=resize
        )


def batches(
    watch: Watch, location: str, numbers: list[list[int]], sample: str, way: Way
) -> list[np.ndarray]:
    """The shares of several decoders are not even joined into one array."""
    open_decoder(sample, way.mode).get_frame_at(1)
    decoders = [way.open(location) if way.opened else None for _ in range(way.decoders)]

    def read(which: int, batch: list[int]) -> list[np.ndarray]:
        if decoders[which] is None:
            decoders[which] = way.open(location)
        decoder: Any = decoders[which]
        each = len(batch) // way.decoders
        frames = decoder.get_frames_at(batch[which * each :][:each]).data.numpy()
        return [thumbnail(frame, way.size) for frame in frames]

    small: list[np.ndarray] = []
    with ThreadPoolExecutor(way.decoders) as pool, watch:
        spread: Any = pool.map if way.decoders > 1 else map
        for batch in numbers:
            for share in spread(read, range(way.decoders), [batch] * way.decoders):
                small += share
    return identified(small, [(location, number) for batch in numbers for number in batch])
