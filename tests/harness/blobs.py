"""A model of the blob format that shares no code with gopfs, and Paimon's own writer."""

import struct
import zlib
from typing import NamedTuple

from harness.packs import encode_varints

ENTRY_MAGIC, ARRAY_MAGIC, MAP_MAGIC = 1481511375, 1094861634, 1296188226
PLACEHOLDER = object()


class Map(NamedTuple):
    pairs: list  # (key, value), each bytes or None


def _lengths(items):
    return encode_varints([-1 if item is None else len(item) for item in items])


def _nested(magic, count, *columns):
    indexes = [_lengths(column) for column in columns]
    parts = [item or b"" for column in columns for item in column]
    sizes = [struct.pack("<I", len(index)) for index in indexes]
    return b"".join([struct.pack("<IBI", magic, 1, count), *parts, *indexes, *sizes])


def data_of(value):
    """An entry's data for bytes, a list or a Map."""
    if isinstance(value, Map):
        keys, values = ([pair[side] for pair in value.pairs] for side in (0, 1))
        return _nested(MAP_MAGIC, len(keys), keys, values)
    return _nested(ARRAY_MAGIC, len(value), value) if isinstance(value, list) else value


def entry(value, old_crc=False):
    body = struct.pack("<I", ENTRY_MAGIC) + data_of(value)
    length = struct.pack("<Q", len(body) + 12)
    return body + length + struct.pack("<I", zlib.crc32(body if old_crc else body + length))


def footer(lengths):
    index = encode_varints(lengths)
    return index + struct.pack("<IB", len(index), 1)


def encode(rows, old_crc=False):
    """A row is a value, None or PLACEHOLDER."""
    entries, lengths = [], []
    for row in rows:
        if row is None or row is PLACEHOLDER:
            lengths.append(-1 if row is None else -2)
        else:
            entries.append(entry(row, old_crc))
            lengths.append(len(entries[-1]))
    return b"".join(entries) + footer(lengths)


def write(path, rows, old_crc=False):
    path.write_bytes(encode(rows, old_crc))
    return path


def write_with_paimon(path, rows, shape):
    from pypaimon.schema.data_types import ArrayType, AtomicType, DataField, MapType
    from pypaimon.table.row.blob import Blob
    from pypaimon.write.blob_format_writer import BlobFormatWriter

    blob = AtomicType("BLOB")
    kind, placeholder = {
        "blob": (blob, Blob.PLACE_HOLDER),
        "array": (ArrayType(True, blob), Blob.ARRAY_PLACE_HOLDER),
        "map": (MapType(True, AtomicType("STRING"), blob), Blob.MAP_PLACE_HOLDER),
    }[shape]
    writer = BlobFormatWriter(path.open("wb"))
    for row in rows:
        value = placeholder if row is PLACEHOLDER else row
        if isinstance(row, Map):
            value = [(key.decode(), item) for key, item in row.pairs]
        writer.write_value(value, [DataField(0, "column", kind)])
    writer.close()
    return path
