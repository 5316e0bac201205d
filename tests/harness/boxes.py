"""Edits MP4 boxes, to make legal files that ffmpeg's muxer won't write."""

import struct

CONTAINERS = {"moov", "trak", "edts", "mdia", "minf", "stbl"}
TRACK = "moov/trak"
TABLES = "moov/trak/mdia/minf/stbl"


class Box:
    """`box["a/b"]` is the first such descendant. A container has children, any other a body."""

    def __init__(self, kind, body):
        self.kind, self.body, self.children = kind, body, []
        if kind in CONTAINERS or kind is None:
            self.body = b""
            while body:
                size, name = struct.unpack_from(">I4s", body)
                self.children.append(Box(name.decode("latin1"), body[8:size]))
                body = body[size:]

    @classmethod
    def load(cls, path):
        """A whole file. Its moov comes last, so may change size without moving any sample."""
        movie = cls(None, path.read_bytes())
        assert [box.kind for box in movie.children][2:] == ["mdat", "moov"]
        return movie

    def __getitem__(self, path):
        box = self
        for kind in path.split("/"):
            box = next(child for child in box.children if child.kind == kind)
        return box

    def __bytes__(self):
        body = self.body + b"".join(map(bytes, self.children))
        if self.kind is None:
            return body
        return struct.pack(">I4s", len(body) + 8, self.kind.encode("latin1")) + body

    def rows(self, form):
        return list(struct.iter_unpack(">" + form, self.body[8:]))

    def set_rows(self, form, rows, version=0):
        packed = b"".join(struct.pack(">" + form, *row) for row in rows)
        self.body = struct.pack(">B3xI", version, len(rows)) + packed

    def each_value(self):
        """One value a sample, from the runs of an stts or a ctts."""
        return [value for count, value in self.rows("Ii") for _ in range(count)]

    def set_each_value(self, values):
        self.set_rows("Ii", [(1, value) for value in values])


def sample_tables(movie):
    return [track["mdia/minf/stbl"] for track in movie["moov"].children if track.kind == "trak"]


def sample_sizes(tables):
    return [size for (size,) in struct.iter_unpack(">I", tables["stsz"].body[12:])]


def use_co64(movie):
    for tables in sample_tables(movie):
        offsets = tables["stco"]
        offsets.set_rows("Q", offsets.rows("I"))
        offsets.kind = "co64"


def use_stz2(movie, bits):
    sizes = sample_sizes(movie[TABLES])
    box = movie[TABLES]["stsz"]
    fields = b"".join(size.to_bytes(bits // 8, "big") for size in sizes)
    box.kind, box.body = "stz2", struct.pack(">4xII", bits, len(sizes)) + fields


def set_edits(movie, *edits, version=0):
    """Each is (milliseconds, media time) or (milliseconds, media time, rate); -1 is empty."""
    rows = [(length, start, int((rate or [1])[0] * 65536)) for length, start, *rate in edits]
    movie[TRACK]["edts/elst"].set_rows("Qqi" if version else "Iii", rows, version)


def with_64_bit_mdat(movie):
    """The file's bytes, with the long header in the room that the `free` box kept for it."""
    payload = movie["mdat"].body
    header = struct.pack(">I4sQ", 1, b"mdat", len(payload) + 16)
    return bytes(movie["ftyp"]) + header + payload + bytes(movie["moov"])


def append_with_own_description(movie, other):
    """Join two video-only files of one chunk each, as an editor does: each keeps its stsd entry."""
    ours, theirs = movie[TABLES], other[TABLES]
    first, second = sample_sizes(ours), sample_sizes(theirs)
    [(start,)] = ours["stco"].rows("I")
    ours["stco"].set_rows("I", [(start,), (start + sum(first),)])
    ours["stsc"].set_rows("III", [(1, len(first), 1), (2, len(second), 2)])
    sizes = first + second
    ours["stsz"].body = struct.pack(f">8xI{len(sizes)}I", len(sizes), *sizes)
    ours["stsd"].body = struct.pack(">4xI", 2) + ours["stsd"].body[8:] + theirs["stsd"].body[8:]
    later = [(number + len(first),) for (number,) in theirs["stss"].rows("I")]
    ours["stss"].set_rows("I", ours["stss"].rows("I") + later)
    for kind in "stts", "ctts":
        ours[kind].set_each_value(ours[kind].each_value() + theirs[kind].each_value())
    movie["mdat"].body += other["mdat"].body

    header = movie[TRACK]["mdia/mdhd"]
    ticks = sum(ours["stts"].each_value())
    header.body = header.body[:16] + struct.pack(">I", ticks) + header.body[20:]
    (length, start, _), (more, _, _) = (
        m[TRACK]["edts/elst"].rows("Iii")[0] for m in (movie, other)
    )
    set_edits(movie, (length + more, start))
