"""PyAV on a path or a URL, or on a range reader if there is a `window`."""

import zlib
from itertools import islice
from typing import Any

import av
import numpy as np

from ..marks import FPS, Pick, identified, thumbnail
from ..watch import Watch, memory_of
from .ranges import RangeReader


def open_video(location: str, window: int = 0) -> Any:
    # Naming the format and cutting the probe short spares reading and decoding the first frames.
    options = {"probesize": "32", "analyzeduration": "1"}
    source: Any = RangeReader(location, window) if window else location
    return av.open(source, "r", format="mp4", options=options)


def warm_up(video: str) -> None:
    """Faults the libraries in, which belongs to start-up."""
    with av.open(video) as container:
        next(container.decode(video=0)).to_ndarray(format="rgb24")


def seek(container: Any, number: int) -> int:
    stream = container.streams.video[0]
    pts = round(number / stream.time_base / FPS)
    container.seek(pts, stream=stream)
    return pts


def frames(watch: Watch, picks: list[Pick], sample: str, window: int = 0) -> list[np.ndarray]:
    """A video stays open while the picks stay in it."""
    warm_up(sample)
    small = []
    with watch:
        current, container = picks[0][0], open_video(picks[0][0], window)
        for location, number in picks:
            if location != current:
                container.close()
                current, container = location, open_video(location, window)
            pts = seek(container, number)
            frame = next(frame for frame in container.decode(video=0) if frame.pts >= pts)
            small.append(thumbnail(frame.to_ndarray(format="rgb24")))
    container.close()
    return identified(small, picks)


def demux(watch: Watch, url: str, gops: range, length: int, sample: str, window: int) -> list[int]:
    warm_up(sample)
    with watch:
        container = open_video(url, window)
        seek(container, gops.start * length)
        packets = [bytes(packet) for packet in islice(container.demux(video=0), len(gops) * length)]
    container.close()
    return [
        zlib.crc32(b"".join(packets[at : at + length])) for at in range(0, len(packets), length)
    ]


def hold_open(watch: Watch, urls: list[str]) -> list[int]:
    """The first video is opened beforehand, so that costs which come once don't count."""
    containers = [open_video(urls[0])]
    before = memory_of("self", "RssAnon")
    with watch:
        containers += [open_video(url) for url in urls[1:]]
    watch.figures["held"] = memory_of("self", "RssAnon") - before
    return [container.streams.video[0].frames for container in containers]
