"""Random Parquet files from pyarrow, files laid out as other writers do, and their rows as JSON."""

import base64
import datetime
import io
import json
import math
import random
import struct
import subprocess
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

TEXTS = ["", "pick", 'a "b" \\ c', "line\n\ttab\x00\x1f\x7f", "Zürich 東京 🤖", "x" * 3000]
LEAVES = [
    *(pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.null()),
    *(pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()),
    *(pa.float16(), pa.float32(), pa.float64()),
    *(pa.string(), pa.large_string(), pa.binary(), pa.binary(3), pa.date32()),
    *(pa.time32("ms"), pa.time64("us"), pa.time64("ns")),
    *(pa.timestamp("ms"), pa.timestamp("us", "UTC"), pa.timestamp("ns")),
    *(pa.decimal128(5, 2), pa.decimal128(18, 0), pa.decimal128(38, 38), pa.decimal256(76, 10)),
]
TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def random_type(pick, depth=0):
    kind = pick.choice(["leaf"] * (2 + 2 * depth) + ["list", "list", "struct", "map"])
    if kind == "leaf" or depth == 4:
        return pick.choice(LEAVES)
    if kind == "list":
        return pa.list_(random_field(pick, "element", depth + 1))
    if kind == "map":
        return pa.map_(pick.choice([pa.string(), pa.int32()]), random_type(pick, depth + 1))
    return pa.struct([random_field(pick, f"m{n}", depth + 1) for n in range(pick.randint(1, 3))])


def random_field(pick, name, depth=0):
    kind = random_type(pick, depth)
    return pa.field(name, kind, nullable=pa.types.is_null(kind) or pick.random() < 0.8)


def random_leaf(pick, kind):
    if pa.types.is_integer(kind):
        limits = np.iinfo(str(kind))
        return pick.choice([0, limits.min, limits.max, pick.randint(limits.min, limits.max)])
    if pa.types.is_floating(kind):
        dtype = f"f{kind.byte_width}"
        value = np.frombuffer(pick.randbytes(kind.byte_width), dtype)[0]
        usual = [0.1, -0.0, math.nan, math.inf, pick.gauss(0, 1), pick.randrange(900) / 30]
        return pick.choice([value, np.dtype(dtype).type(pick.choice(usual))])
    if pa.types.is_decimal(kind):
        limit = 10 ** pick.randint(1, kind.precision)
        return Decimal(f"{pick.randrange(1 - limit, limit)}e-{kind.scale}")
    if pa.types.is_time(kind):
        return pick.randrange(86400 * TICKS[kind.unit]) // (step := pick.choice([1, 1000])) * step
    if pa.types.is_timestamp(kind):
        return pick.randint(-(2**32), 2**32) * TICKS[kind.unit] + pick.choice([0, 1, 999, 1000])
    return {
        "null": None,
        "bool": pick.random() < 0.5,
        "binary": pick.randbytes(pick.randrange(8)),
        "fixed_size_binary[3]": pick.randbytes(3),
        "date32[day]": pick.randint(-719162, 2932896),
    }.get(str(kind), pick.choice([*TEXTS[:-1] * 9, TEXTS[-1], str(pick.random())]))


def random_value(pick, field, nulls):
    kind = field.type
    if field.nullable and pick.random() < nulls:
        return None
    count = pick.choice([0, 1, 1, 2, 5])
    if pa.types.is_map(kind):
        keys = pick.sample(TEXTS[:-1] if kind.key_type == pa.string() else range(-5, 5), count)
        return [(key, random_value(pick, kind.item_field, nulls)) for key in keys]
    if pa.types.is_list(kind):
        return [random_value(pick, kind.value_field, nulls) for _ in range(count)]
    if pa.types.is_struct(kind):
        return {member.name: random_value(pick, member, nulls) for member in kind}
    return random_leaf(pick, kind)


def random_file(seed, most_rows=150):
    """The bytes of a file with random types, values and layout."""
    pick = random.Random(seed)
    schema = pa.schema(random_field(pick, f"c/{n}.é") for n in range(pick.randint(1, 5)))
    count = pick.choice([0, 1, 9, pick.randrange(most_rows), most_rows])
    columns = []
    for field in schema:
        nulls = pick.choice([0, 0, 0.2, 0.9])
        values = [random_value(pick, field, nulls) for _ in range(pick.choice([1, 4, 40]))]
        columns.append(pa.array(pick.choices(values, k=count), field.type))
    pq.write_table(
        pa.table(columns, schema=schema),
        out := io.BytesIO(),
        **pick.choice([{}, {}, {"version": "1.0", "coerce_timestamps": "us"}]),
        data_page_version=pick.choice(["1.0", "2.0"]),
        compression=pick.choice(["none", "snappy", "zstd"]),
        row_group_size=pick.choice([7, 64, 1000]),
        data_page_size=pick.choice([32, 200, 2**20]),
        write_batch_size=pick.choice([3, 1024]),
        use_dictionary=pick.random() < 0.7,
        dictionary_pagesize_limit=pick.choice([16, 2**20]),
        write_statistics=pick.random() < 0.7,
        write_page_checksum=pick.random() < 0.3,
        write_page_index=pick.random() < 0.2,
        store_decimal_as_integer=pick.random() < 0.5,
        use_deprecated_int96_timestamps=pick.random() < 0.2,
        allow_truncated_timestamps=True,
        store_schema=False,
    )
    return out.getvalue()


def time_text(ticks, kind):
    seconds, nanoseconds = divmod(ticks * (10**9 // TICKS[kind.unit]), 10**9)
    text = (datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=seconds)).isoformat()
    text += f".{nanoseconds:09}".removesuffix("000") if nanoseconds else ""
    return text[11:] if pa.types.is_time(kind) else text + ("+00:00" if kind.tz else "")


def shown(scalar):
    """What gopfs's JSON must hold for one of pyarrow's values."""
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_map(kind):
        return {str(shown(pair[0])): shown(pair[1]) for pair in scalar.values}
    if pa.types.is_struct(kind):
        return {member.name: shown(scalar[member.name]) for member in kind}
    if pa.types.is_nested(kind):
        return [shown(item) for item in scalar.values]
    if pa.types.is_time(kind) or pa.types.is_timestamp(kind):
        return time_text(scalar.value, kind)
    value = scalar.as_py()
    if pa.types.is_floating(kind):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, Decimal):
        return f"{value:f}"
    return value.isoformat() if isinstance(value, datetime.date) else value


def shown_rows(table):
    columns = {name: [shown(scalar) for scalar in table[name]] for name in table.column_names}
    return [{name: columns[name][row] for name in columns} for row in range(len(table))]


def exactly(rows):
    """Tells apart what == doesn't: 1, 1.0 and true, 0.0 and -0.0, and the order of members."""
    return [json.dumps(row) for row in rows]


def read_rows(program, asks, memory="512M"):
    """For each (file, first, end, *columns), its rows from tools/parquet_rows.c, or the error."""
    lines = "".join("\t".join(map(str, ask)) + "\n" for ask in asks)
    done = subprocess.run([program, memory], input=lines.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr
    answers = [[]]
    for line in done.stdout.splitlines():
        if line.startswith(b"error: "):
            answers[-1] = line.decode(errors="replace")
        elif line:
            answers[-1].append(json.loads(line))
        else:
            answers.append([])
    assert len(answers) == len(asks) + 1
    return answers[:-1]


def check_random_files(program, folder, seeds):
    """Each file whole, and then rows of it in a random order."""
    asks, expected = [], []
    for seed in seeds:
        path = folder / f"{seed}.parquet"
        path.write_bytes(random_file(seed))
        rows = exactly(shown_rows(pq.ParquetFile(path).read()))
        asks.append((path, 0, -1))
        expected.append(rows)
        for row in random.Random(seed).sample(range(len(rows)), min(len(rows), 9)):
            asks.append((path, row, row + 1))
            expected.append([rows[row]])
    for ask, found, rows in zip(asks, read_rows(program, asks), expected, strict=True):
        assert not isinstance(found, str), found
        assert exactly(found) == rows, ask


class Long(int):
    """An i64 of Thrift, where a plain int is an i32."""


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def thrift(value):
    """The compact type and bytes of an int, a str, a list, or a struct as a dict by id."""
    if isinstance(value, int):
        return 5 + isinstance(value, Long), _varint(value * 2 if value >= 0 else -value * 2 - 1)
    if isinstance(value, str):
        return 8, _varint(len(value)) + value.encode()
    if isinstance(value, list):
        kinds, items = zip(*map(thrift, value), strict=True)
        return 9, bytes([0xF0 | kinds[0]]) + _varint(len(items)) + b"".join(items)
    fields = ((number, *thrift(value[number])) for number in sorted(value))
    return 12, b"".join(bytes([kind]) + _varint(2 * n) + body for n, kind, body in fields) + b"\0"


def int32_file(elements, pages, rows):
    """One INT32 leaf below these schema elements, in pages of (repetitions, definitions, values).

    Levels that are None are absent, and named BIT_PACKED as Java does.
    """
    chunk, entries = b"", 0
    for repetitions, definitions, values in pages:
        body = b""
        for levels in filter(None, (repetitions, definitions)):
            body += struct.pack("<I", 2 * len(levels)) + b"".join(bytes([2, n]) for n in levels)
        body += struct.pack(f"<{len(values)}i", *values)
        count = len(definitions or values)
        details = {1: count, 2: 0, 3: 3 if definitions else 4, 4: 3 if repetitions else 4}
        chunk += thrift({1: 0, 2: len(body), 3: len(body), 5: details})[1] + body
        entries += count
    size, path = Long(len(chunk)), [element[4] for element in elements]
    details = {1: 1, 2: [0], 3: path, 4: 0, 5: Long(entries), 6: size, 7: size, 9: Long(4)}
    group = {1: [{2: Long(4), 3: details}], 2: size, 3: Long(rows)}
    unknown = {99: [{1: "of a newer writer"}]}
    footer = {1: 1, 2: [{4: "schema", 5: 1}, *elements], 3: Long(rows), 4: [group]} | unknown
    encoded = thrift(footer)[1]
    return b"PAR1" + chunk + encoded + struct.pack("<I", len(encoded)) + b"PAR1"
