"""Plain HTTP: pre-split objects, one long download, and a range reader for decoders."""

import io
import zlib
from typing import Any

from ..marks import packet_sums
from ..server import Client
from ..watch import Watch


def get_gops(watch: Watch, urls: list[str]) -> list[int]:
    client = Client(urls[0])
    client.connection.connect()
    with watch:
        files = [client.open(url).read() for url in urls]
    return packet_sums(files)


def get_whole(watch: Watch, url: str, size: int) -> list[int]:
    content = bytearray(b"\1") * size
    with watch:
        Client(url).open(url).readinto(content)
    return [zlib.crc32(content)]


class RangeReader(io.RawIOBase):
    """A remote file that fetches `window` bytes after a seek, and ever more while read in order."""

    def __init__(self, url: str, window: int) -> None:
        self._url, self._client = url, Client(url)
        self._first_window = self._window = window
        response = self._client.open(url, f"0-{window - 1}")
        self._size = int(response.headers["Content-Range"].split("/")[1])
        self._held = [(0, response.read())]
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        start, data = self._block()
        piece = memoryview(data)[self._position - start :][: len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)

    def _block(self) -> tuple[int, bytes]:
        for start, data in reversed(self._held):
            if start <= self._position < start + len(data):
                return start, data
        start, data = self._held[-1]
        in_order = self._position == start + len(data)
        self._window = min(4 * self._window, 4 << 20) if in_order else self._first_window
        block = self._position, self._client.get(self._url, self._position, self._window)
        self._held = [*self._held[-15:], block]
        return block
