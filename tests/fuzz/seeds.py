"""Usage: seeds.py FOLDER. Writes each fuzzer's first inputs to FOLDER/TARGET/seeds/."""

import hashlib
import io
import json
import struct
import sys
import tempfile
import zlib
from pathlib import Path

import av
import fastavro
from pyroaring import BitMap, BitMap64

from harness import blobs, corpus, fragments, kinds, packs, parquet, scans, table_edits, tables

LARGEST_VIDEO = 70_000


def videos():
    folder = corpus.corpus_folder()
    paths = [folder / name for name in corpus.NAMES]
    paths += [kinds.kind(name) for name in kinds.EXACT | kinds.ODD_STARTS_AND_TIMES]
    return [path for path in paths if path.suffix in (".mp4", ".mov")]


def packets_of(path):
    """The codec's name, its record, and (pts, position, is keyframe, bytes) for each packet."""
    with av.open(str(path)) as container:
        codec = container.streams.video[0].codec_context
        packets = [(p.pts, p.pos, p.is_keyframe, bytes(p)) for p in container.demux(video=0)]
        return codec.name, codec.extradata, packets[:-1]


def mp4_seeds():
    for path in videos():
        data = path.read_bytes()
        at = data.rindex(b"moov")
        yield data[at + 4 : at - 4 + int.from_bytes(data[at - 4 : at])]


def video_seeds():
    for path in videos():
        data = path.read_bytes()
        if len(data) <= LARGEST_VIDEO:
            yield data
        if "_open" in path.name:
            shown = sorted(packets_of(path)[2])
            keys = [(n, pts, at) for n, (pts, at, is_key, _) in enumerate(shown) if is_key]
            yield packs.Pack([data], [packs.index_v1(keys)], [(1, 0, 0)]).encode()


def fragments_seeds():
    with tempfile.TemporaryDirectory() as folder:
        yield from fragments.small_samples(Path(folder))


def scan_seeds():
    with tempfile.TemporaryDirectory() as folder:
        yield from scans.small_samples(Path(folder))


def framing_seeds():
    codecs = ["h264", "hevc", "mpeg2video", "mpeg4", "vp8", "vp9"]
    for path in videos():
        codec, record, packets = packets_of(path)
        if codec in codecs:
            seed = struct.pack(">BH", codecs.index(codec), len(record or b"")) + (record or b"")
            for time, (_, _, is_keyframe, data) in enumerate(packets[:8], 1):
                seed += struct.pack(">HBBB", len(data[:200]), is_keyframe, time, time) + data[:200]
            yield seed


def nal_seeds():
    for path in videos():
        codec, record, packets = packets_of(path)
        if codec in ("h264", "hevc"):
            head = struct.pack(">BH", codec == "hevc", len(record)) + record
            yield from (head + packets[n][3][:900] for n in (0, 1, 17, 20) if n < len(packets))


def entry_seeds():
    for path in videos():
        yield from (packet[:900] for *_, packet in packets_of(path)[2][:2])


def pack_seeds():
    runs = [(3, 0, 0), (2, packs.NULL, 0), (1, packs.PLACEHOLDER, 0), (300, 1, 2**40)]
    yield packs.Pack([b"one", b"other"], [b"", b"index"], runs).encode()
    yield packs.Pack([], [], []).encode()


def index_seeds():
    for count in (1, 5, packs.PAGE + 1):
        entries = [(30 * n, 512 * n - 9, 48 + 1000 * n) for n in range(count)]
        for ranges in ([], [(0, 40), (2**33, 900)]):
            v1 = packs.index_v1(entries, ranges)
            start = 17 + 16 * len(ranges)
            stored = v1[:start] + zlib.compress(zlib.decompress(v1[start:]), 0)
            v2 = [packs.index_v2(entries, ranges, raw) for raw in (False, True)]
            yield from (index + b"\3" for index in (v1, stored, *v2))


def blob_seeds():
    keys = [b"a/b", b"", b"..", b"A", b"A", None, b"\1", bytes(4), b"\xff" * 8, b"\xc3\xa9" * 150]
    for rows in (
        [b"\xff\xd8\xff\xe0", None, blobs.PLACEHOLDER, b"", b"\0\0\0\x18ftypisom"],
        [[b"one", None, b""], []],
        [blobs.Map([(key, b"v") for key in keys]), blobs.Map([(b"k", None)])],
    ):
        yield from (blobs.encode(rows, old_crc) for old_crc in (False, True))


def make_table(folder):
    history = tables.History(folder, tables.small_videos(folder, 1))
    history.append(3)
    history.delete("id = 1")


def avro_seeds():
    table = corpus.made_once("fuzz-table", "1", make_table) / "default.db/episodes"
    for file in table.glob("manifest/*"):
        yield file.read_bytes()
    record = tables.read_avro(manifest := table_edits.manifests(table)[0])[0]
    with manifest.open("rb") as stream:
        samples = [(json.loads(fastavro.reader(stream).metadata["avro.schema"]), record)]
    for kind, value in (
        ({"type": "map", "values": ["null", "double", "float", "boolean"]}, {"a": 1.5, "b": None}),
        ({"type": "array", "items": {"type": "fixed", "name": "f", "size": 2}}, [b"ab", b"cd"]),
        ({"type": "enum", "name": "e", "symbols": ["A", "B"]}, "B"),
        (["null", "r", "long", "string", "bytes"], {"a": "text"}),
    ):
        schema = {"type": "record", "name": "r", "fields": [{"name": "a", "type": kind}]}
        samples.append((schema, {"a": value}))
    for schema, value in samples:
        fastavro.schemaless_writer(out := io.BytesIO(), schema, value)
        yield json.dumps(schema).encode() + b"\0" + out.getvalue()
        for codec in ("null", "deflate", "snappy", "zstandard"):
            fastavro.writer(out := io.BytesIO(), schema, [value] * 2, codec, sync_marker=b"s" * 16)
            yield out.getvalue()


def dataset_seeds():
    features = {"a.b": {"dtype": "video"}, "c": {"dtype": "image"}, "d": {"dtype": "float32"}}
    counts = {"fps": 29.97, "total_episodes": 2, "total_frames": 9, "features": features}
    for version, name in (
        ("v2.1", "{episode_chunk:03d}/{{{episode_index:0>6}}}"),
        ("v3.0", "{chunk_index}/{file_index:03d}"),
    ):
        paths = {"data_path": name, "video_path": "{video_key}/" + name}
        yield json.dumps({"codebase_version": version} | counts | paths).encode()


def parquet_seeds():
    files = (parquet.random_file(seed, most_rows=12) for seed in range(80))
    return [file for file in files if len(file) < 4000]


def partition_seeds():
    row = struct.pack(">I", 2) + struct.pack("<QII8s", 0, 9, 24, b"a/b\0\0\0\0\x83") + b"x" * 16
    kinds = "STRING BOOLEAN TINYINT BIGINT FLOAT DOUBLE DECIMAL(9,2) DECIMAL(30,4) DATE TIME(3)"
    for kind in [*kinds.split(), "TIMESTAMP(3)", "TIMESTAMP(9) WITH LOCAL TIME ZONE"]:
        yield kind.encode() + b"\0" + row


def vector_seeds():
    for rows in ([], [1, 5, 70000], range(200), range(0, 9000, 2), range(0, 400000, 70000)):
        narrow = BitMap(rows)
        narrow.run_optimize()
        yield struct.pack(">I", 1581511376) + narrow.serialize()
        yield struct.pack("<I", 1681511377) + BitMap64([*rows, 2**32 + 1]).serialize()


def headers_seeds():
    ranges = [b"0-", b"5-9", b"-7", b"0-1, 4-5", b"9223372036854775807-99999999999999999999"]
    return [b'W/"a", "b"', b"application/json", *(b"bytes=" + text for text in ranges)]


def hub_seeds():
    file = {"type": "file", "path": "a/b", "size": 1, "lfs": {"size": 9}}
    page = json.dumps([file, {"type": "directory", "path": "a/a"}]).encode()
    texts = [b"hf://datasets/a/b.c@refs/pr/1/d/../e", b"http://127.0.0.1/datasets/a/b/resolve/c/d"]
    texts += [b'Link: </a>; rel="prev", </b?c>; rel="next"', b'RateLimit: "a";r=0;t=5, "b";r=1']
    return [text + b"\0" + page for text in texts]


def names_seeds():
    names = """000042.mp4 360-450.mp4 360-.mp4 12s-15.5s.mp4 12000ms-15500ms.mp4 0-16@64x64.npy
        123.png 12.5s@64x64.luma.npy 7.rgb48.png sheet.jpg a.VIDEO 1.5GiB 2m a%2Fb
        3,17,1.5s@nearest.npy 3,.y4m 0-64@step=4.jpg 0-@count=16@x256.npy 1E+2s-2e2s@fps=29.97.npy
        -0.0s@crop=32x24+1+8@9x9@fit=pad.png .5s-@encode@fps=30000:1001.mp4
        0-9@rate=16000@mono.audio.npy 0-9.wav
        http://user:word@127.0.0.1:8/a%20b?c=d#e https://[::1]/../é"""
    return [name.encode() for name in names.split()]


def main(folder):
    for source in Path(__file__).parent.glob("fuzz_*.c"):
        target = source.stem.removeprefix("fuzz_")
        seeds = folder / target / "seeds"
        seeds.mkdir(parents=True, exist_ok=True)
        for seed in globals()[f"{target}_seeds"]():
            (seeds / hashlib.sha256(seed).hexdigest()[:16]).write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
