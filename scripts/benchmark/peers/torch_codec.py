"""torchcodec with one decoding thread. Only the Python that runs these jobs need have it."""

from typing import Any

import numpy as np

from ..marks import Pick, identified, thumbnail
from ..watch import Watch
from .ranges import RangeReader


def open_decoder(location: str, mode: str, window: int = 0) -> Any:
    from torchcodec.decoders import VideoDecoder

    source = RangeReader(location, window) if window else location
    return VideoDecoder(source, seek_mode=mode, num_ffmpeg_threads=1, dimension_order="NHWC")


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
