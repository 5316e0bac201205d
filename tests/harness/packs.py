"""A model of the pack and index formats that shares no code with gopfs."""

import struct
import zlib
from itertools import accumulate, pairwise
from typing import NamedTuple

INDEX_MAGIC = 0x564944454F4B4649
PACK_MAGIC = 0x4F454449
PAGE = 4096
NULL, PLACEHOLDER = -1, -2


class Pack(NamedTuple):
    videos: list  # bytes
    indexes: list  # bytes, empty for none
    runs: list  # (rows, video, first frame)

    def encode(self):
        columns = [map(len, self.videos), map(len, self.indexes)]
        columns += [[run[field] for run in self.runs] for field in range(3)]
        arrays = [encode_varints(column) for column in columns]
        footer = struct.pack("<6IB", *map(len, arrays), PACK_MAGIC, 1)
        return b"".join([*self.videos, *self.indexes, *arrays, footer])

    def write(self, path):
        path.write_bytes(self.encode())
        return path


def read_pack(path):
    data = path.read_bytes()
    *sizes, magic, version = struct.unpack("<6IB", data[-25:])
    assert (magic, version) == (PACK_MAGIC, 1)
    start = len(data) - 25 - sum(sizes)
    videos, indexes, *runs = map(decode_varints, _split(data, sizes, start))
    assert sum(videos) + sum(indexes) == start
    return Pack(
        _split(data, videos, 0), _split(data, indexes, sum(videos)), list(zip(*runs, strict=True))
    )


def _split(data, sizes, start):
    return [data[a:b] for a, b in pairwise(accumulate(sizes, initial=start))]


def _differences(values):
    return [value - before for before, value in pairwise([0, *values])]


def encode_varints(values):
    out = bytearray()
    for difference in _differences(values):
        rest = 2 * difference if difference >= 0 else -2 * difference - 1
        while rest > 127:
            out.append(rest & 127 | 128)
            rest >>= 7
        out.append(rest)
    return bytes(out)


def decode_varints(data):
    differences, number, shift = [], 0, 0
    for byte in data:
        number |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            differences.append(number >> 1 ^ -(number & 1))
            number = shift = 0
    return list(accumulate(differences))


def _numbers(rows):
    flat = [number for row in rows for number in row]
    return struct.pack(f"<{len(flat)}q", *flat)


def index_v1(entries, ranges=()):
    """Entries are (frame, pts, position), and ranges (offset, length). Neither is checked."""
    header = struct.pack("<BQII", 1, INDEX_MAGIC, len(ranges), len(entries))
    return header + _numbers(ranges) + zlib.compress(_numbers(entries))


def index_v2(entries, ranges=(), raw=False):
    head = struct.pack("<BQIQB", 2, INDEX_MAGIC, len(ranges), len(entries), not raw)
    head += _numbers(ranges)
    groups = [entries[first : first + PAGE] for first in range(0, len(entries), PAGE)]
    offset, pages = len(head) + 68 * len(groups), []
    for group in groups:
        page = rows = _numbers(group)
        if not raw:
            deltas = [
                d % 2**64 for column in zip(*group, strict=True) for d in _differences(column)
            ]
            page = zlib.compress(struct.pack(f"<{len(deltas)}Q", *deltas), 1)
        record = struct.pack("<QII", offset, len(page), zlib.crc32(rows)) + rows[:24] + rows[-24:]
        head += record + struct.pack("<I", zlib.crc32(record))
        offset += len(page)
        pages.append(page)
    return head + b"".join(pages)


def page_spans(index):
    """Where each page of a version 2 index starts and stops."""
    ranges, count = struct.unpack_from("<IQ", index, 9)
    records = [22 + 16 * ranges + 68 * page for page in range(-(-count // PAGE))]
    return [(at, at + size) for at, size in (struct.unpack_from("<QI", index, r) for r in records)]


def keyframe_lines(entries, video=0):
    """What `gopfs keyframes` prints for these entries."""
    return [
        {"video": video, "gop": gop, "frame": frame, "pts": pts, "offset": position}
        for gop, (frame, pts, position) in enumerate(entries)
    ]


def changed(data, at, value=None):
    """`data` with one byte set to `value`, or else inverted."""
    copy = bytearray(data)
    copy[at] = copy[at] ^ 255 if value is None else value
    return bytes(copy)
