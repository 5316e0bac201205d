"""pypaimon's indexed reader, driven as its own benchmark drives it.

It is handed each row's descriptor for nothing, where a real reader would first query the table.
"""

import io
import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import numpy as np
from pypaimon.multimodal.lerobot.dataset import _PyAVVideoDecoder
from pypaimon.table.row.video_keyframe_index import VideoKeyframeIndex

from ..inputs import Stored
from ..marks import Pick, identified, thumbnail
from ..server import Client
from ..watch import Watch
from .pyav import warm_up

PARALLEL_RANGES = 8


class Decoder(_PyAVVideoDecoder):
    @staticmethod
    def _tensor(frame: Any) -> np.ndarray:
        """An array, like the other contestants', without the copy into a tensor."""
        return frame.to_ndarray(format="rgb24")


class Pack:
    """Ranges of a local or remote pack. Remote ones go in parallel, on connections that last."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._descriptor = None if "://" in location else os.open(location, os.O_RDONLY)
        self._threads = ThreadPoolExecutor(PARALLEL_RANGES)
        self._clients: SimpleQueue[Client] = SimpleQueue()
        for _ in range(PARALLEL_RANGES if self._descriptor is None else 0):
            self._clients.put(Client(location))

    def read(self, offset: int, length: int) -> bytes:
        if self._descriptor is not None:
            return os.pread(self._descriptor, length, offset)
        client = self._clients.get()
        try:
            return client.get(self._location, offset, length)
        finally:
            self._clients.put(client)

    def read_all(self, ranges: list[tuple[int, int]]) -> list[bytes]:
        if self._descriptor is not None or len(ranges) < 2:
            return [self.read(*span) for span in ranges]
        return list(self._threads.map(lambda span: self.read(*span), ranges))


class Payload(io.RawIOBase):
    """One video of a pack, with the two members that the indexed reader looks for."""

    def __init__(self, pack: Pack, video: Stored) -> None:
        self._pack, self._offset = pack, video.offset
        self.video_length = video.length

    def video_read_ranges(self, ranges: list[tuple[int, int]]) -> list[bytes]:
        return self._pack.read_all([(self._offset + at, length) for at, length in ranges])


def open_decoder(pack: Pack, video: Stored) -> Decoder:
    index = pack.read(video.index_offset, video.index_length)
    return Decoder(Payload(pack, video), VideoKeyframeIndex.deserialize(index, video.length))


def frames(watch: Watch, picks: list[Pick], sample: str, batch: int) -> list[np.ndarray]:
    """Each pick names a Stored video. Its decoder is kept, and gets its part of each batch."""
    warm_up(sample)
    pack = Pack(picks[0][0].pack)
    decoders: dict[Stored, Decoder] = {}
    small = {}
    with watch:
        for at in range(0, len(picks), batch):
            wanted = defaultdict(list)
            for video, number in picks[at : at + batch]:
                wanted[video].append(number)
            for video, numbers in wanted.items():
                if video not in decoders:
                    decoders[video] = open_decoder(pack, video)
                decoded = decoders[video]._read_indexed(numbers)
                for number, frame in zip(numbers, decoded, strict=True):
                    small[video, number] = thumbnail(frame)
    return identified([small[pick] for pick in picks], picks)


def keyframes(watch: Watch, videos: list[Stored]) -> list[tuple[int, ...]]:
    """Every index in one request."""
    pack, start = Pack(videos[0].pack), videos[0].index_offset
    with watch:
        block = pack.read(start, sum(video.index_length for video in videos))
        indexes = [
            VideoKeyframeIndex.deserialize(
                block[video.index_offset - start : video.index_offset - start + video.index_length],
                video.length,
            )
            for video in videos
        ]
    return [(number, *entry) for number, index in enumerate(indexes) for entry in index.keyframes]
