"""Blob files in the tree, in merge and in verify, judged by Paimon's writer and by a model."""

import errno
import os
import random
import struct
from datetime import date
from urllib.parse import quote, unquote

import pytest

from harness import blobs
from harness.blobs import PLACEHOLDER, Map
from harness.media import encode, framemd5, gop_files
from harness.packs import NULL, Pack, changed

SHAPES = ["blob", "array", "map"]
JPEG, PNG = b"\xff\xd8\xff\xe0", b"\x89PNG\r\n\x1a\n"
KEYS = ["a", "a.b", "b/c", "50%", "%41", "Zürich west", ".", "..", ".git", "line\nbreak"]


def random_rows(shape, seed, count=25):
    pick = random.Random(seed)

    def value():
        return pick.choice([None, b"", *(pick.randbytes(n) for n in (1, 40, 9000, 150_000))])

    def row():
        if shape == "array":
            return [value() for _ in range(pick.randrange(4))]
        if shape == "map":
            return Map([(key.encode(), value()) for key in pick.sample(KEYS, pick.randrange(5))])
        return value()

    return [
        row() if pick.random() < 0.8 else pick.choice([None, PLACEHOLDER]) for _ in range(count)
    ]


def expected(value):
    """What `contents` gives for a file's rows, an array or a map."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, Map):
        return {key.decode(): item for key, item in value.pairs if item is not None}
    present = [(at, v) for at, v in enumerate(value) if v is not None and v is not PLACEHOLDER]
    return {f"{at:06d}": expected(item) for at, item in present}


def contents(folder):
    found = {}
    for path in folder.iterdir():
        if path.name in ("blob.json", ".gopfs"):
            continue
        if path.is_dir():
            found[path.name] = contents(path)
        else:
            data = found[unquote(path.stem)] = path.read_bytes()
            assert path.stat().st_size == len(data)
    return found


def names(folder):
    return sorted(set(os.listdir(folder)) - {".gopfs"})


@pytest.mark.parametrize("shape", SHAPES)
def test_paimons_files_show_their_values(gopfs, mount, server, tmp_path, shape):
    rows = random_rows(shape, 1)
    path = blobs.write_with_paimon(tmp_path / "a.blob", rows, shape)
    assert path.read_bytes() == blobs.encode(rows)
    for source in (path, server.url(path)):
        tree = mount(source)
        assert contents(tree.path) == expected(rows)
        assert tree.json("blob.json") == {
            "type": shape,
            "rows": len(rows),
            "values": len(expected(rows)),
            "nulls": rows.count(None),
            "placeholders": rows.count(PLACEHOLDER),
            "bytes": path.stat().st_size,
            "uri": str(source),
        }
        assert gopfs("verify", source).stdout == "1 ok, 0 failed\n"


def test_names_in_a_folder(gopfs, mount, tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    blobs.write(data / "a.BLOB", [None, b"", JPEG, PLACEHOLDER, PNG])
    blobs.write(data / "lists.blob", [[None, PNG, JPEG], []])
    blobs.write(data / "text.blob", [b"BCBA, the free text", b"the free text"])
    blobs.write(data / "none.blob", [])
    (data / "bad.blob").write_bytes(b"not what its name says")
    tree = mount(data)
    assert names(tree / "a.BLOB") == ["000001.jpg", "000002.jpg", "000004.jpg", "blob.json"]
    for name in ("4.png", "0000000004.tar.gz", "000004.jpg"):
        assert (tree / "a.BLOB" / name).read_bytes() == PNG
    for name in ("0.jpg", "3.jpg", "5.jpg", "4", "4.", "-1.jpg", "4x.jpg", f"{2**64 + 4}.jpg"):
        assert not (tree / "a.BLOB" / name).exists()
    assert names(tree / "lists.blob/0") == ["000001.png", "000002.png"]
    assert names(tree / "lists.blob/1") == []
    assert (tree / "lists.blob/0/2.jpg").read_bytes() == JPEG
    for name in ("0/0.png", "0/3.png", "0/1", "0.bin", "2"):
        assert not (tree / "lists.blob" / name).exists()
    assert names(tree / "text.blob") == ["000000.bin", "000001.bin", "blob.json"]
    assert not (tree / "text.blob/1").exists()
    assert tree.json("none.blob/blob.json")["type"] is None
    with pytest.raises(OSError, match="Input/output"):
        os.listdir(tree / "bad.blob")
    assert "bad.blob: not a .blob file" in tree.log
    assert gopfs("verify", data, status=1).stdout == "4 ok, 1 failed\n"
    assert "bad.blob" in gopfs("inspect", data, status=1).stderr
    assert gopfs("inspect", data / "a.BLOB").stdout == "no videos\n"
    assert gopfs.cat(blobs.write(tmp_path / "unnamed", [PNG]), "0.png") == PNG


def test_every_key_has_a_name_of_its_own(mount, tmp_path):
    named = [
        (b"", "%empty"),
        (None, "%null"),
        (b"%empty", "%25empty"),
        (b"twice", "twice%~3"),
        (b"twice", "twice"),
        (b"twice%~3", "twice%25~3"),
        (b"\0\xff/", "%00%FF%2F"),
        (b"x" * 247, "x" * 247),
        (b"x" * 248, "x" * 200 + "%~8"),
        (b"x" * 100_000, "x" * 200 + "%~9"),
        (b"/" * 100, "%2F" * 66 + "%~10"),
        ("€".encode() * 100, "€" * 66 + "%~11"),
        (".ü b".encode(), "%2Eü b"),
    ]
    row = Map([(key, b"%d" % at) for at, (key, _) in enumerate(named)])
    folder = mount(blobs.write(tmp_path / "a.blob", [row])) / "0"
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {
        f"{name}.bin": b"%d" % at for at, (_, name) in enumerate(named)
    }
    assert (folder / f"{quote('.ü b')}.txt").read_bytes() == b"12"
    assert not (folder / "twice%~4.bin").exists()


def test_a_video_value_is_a_video(gopfs, mount, tmp_path):
    video = encode(tmp_path / "a.mp4", frames=45)
    path = blobs.write(tmp_path / "a.blob", [None, video.read_bytes(), video.read_bytes()])
    tree = mount(path)
    assert names(tree) == ["000001.mp4", "000002.mp4", "blob.json"]
    assert (tree / "000002/video.mp4").read_bytes() == video.read_bytes()
    assert framemd5(*gop_files(tree / "000002")) == framemd5(video)
    described = gopfs.json_lines("inspect", path, "--json")
    assert [(line["path"], line["frames"]) for line in described] == [
        ("000001", 45),
        ("000002", 45),
    ]
    assert gopfs("verify", path, "--decode").stdout == "3 ok, 0 failed\n"


def test_remote_costs(mount, server, tmp_path):
    pick = random.Random(2)
    rows = [pick.randbytes(30_000) if at % 5 else b"" for at in range(1, 301)]
    rows[150] = pick.randbytes(3_000_000)
    tree = mount(server.url(blobs.write(tmp_path / "a.blob", rows)))
    files = sorted(tree.path.glob("*.bin"))
    assert [file.stat().st_size for file in files] == list(map(len, rows))
    assert server.stats()["requests"] == 2
    assert server.stats()["body_bytes"] <= 2 * 16384
    for row in (200, 50, 150):
        server.reset()
        assert files[row].read_bytes() == rows[row]
        assert [part.stop - part.start for part in server.ranges()] == [len(rows[row]) + 16]
    server.reset()
    assert [(tree / f"{row}.x").read_bytes() for row in range(300)] == rows
    assert server.stats()["requests"] < 30


def test_remote_costs_of_arrays(mount, server, tmp_path):
    small, large = [b"a" * 9000] * 3, [b"b" * 200_000] * 5
    tree = mount(server.url(blobs.write(tmp_path / "a.blob", [large, small] * 4)))
    assert len(names(tree)) == 9
    server.reset()
    assert contents(tree / "3") == expected(small)
    assert server.stats()["requests"] == 1
    server.reset()
    assert [path.stat().st_size for path in (tree / "2").iterdir()] == [200_000] * 5
    assert server.stats()["requests"] <= 2
    assert server.stats()["body_bytes"] <= 16384


@pytest.mark.parametrize("shape", SHAPES)
def test_merge_writes_what_paimon_would(gopfs, server, tmp_path, shape):
    parts = [[None, PLACEHOLDER], random_rows(shape, 3), [], random_rows(shape, 4)]
    inputs = [blobs.write(tmp_path / f"{at}.blob", rows) for at, rows in enumerate(parts)]
    done = gopfs("merge", "-o", tmp_path / "out.blob", *inputs[:3], server.url(inputs[3]))
    rows = [row for part in parts for row in part]
    whole = blobs.write_with_paimon(tmp_path / "whole.blob", rows, shape)
    assert (tmp_path / "out.blob").read_bytes() == whole.read_bytes()
    spans = [line.split(": ")[1] for line in done.stdout.splitlines()]
    assert spans == ["rows 0 to 1", "rows 2 to 26", "no rows", "rows 27 to 51"]


def test_the_older_checksum_is_accepted_and_kept(gopfs, tmp_path):
    rows = [b"abc", None, b"", bytes(1_048_576 - 45)]
    old = blobs.write(tmp_path / "old.blob", rows, old_crc=True)
    gopfs("verify", old)
    assert gopfs.cat(old, "3.bin") == rows[3]
    gopfs("merge", "-o", tmp_path / "out.blob", old, old)
    assert (tmp_path / "out.blob").read_bytes() == blobs.encode(rows * 2, old_crc=True)


def test_merge_refuses_what_does_not_go_together(gopfs, tmp_path):
    plain = blobs.write(tmp_path / "plain.blob", [b"abc"])
    arrays = blobs.write(tmp_path / "arrays.blob", [None, [b"abc"]])
    pack = Pack([], [], [(1, NULL, 0)]).write(tmp_path / "a.video")
    for out, inputs, cause in [
        ("out.blob", [plain, pack], "a.video: a pack can't be merged with a blob file"),
        ("out.video", [pack, plain], "plain.blob: a blob file can't be merged with a pack"),
        ("out.blob", [plain, arrays], "arrays.blob: it holds arrays, but"),
        ("out.video", [plain], "end its name in .blob"),
        ("out.blob", [pack], "end its name in .video"),
    ]:
        assert cause in gopfs("merge", "-o", tmp_path / out, *inputs, status=1).stderr
    assert sorted(tmp_path.iterdir()) == sorted([plain, arrays, pack])


@pytest.mark.parametrize(
    ("at", "cause"), [(0, "magic"), (5, "checksum"), (7, "length"), (18, "checksum")]
)
def test_a_damaged_entry_is_named(gopfs, mount, tmp_path, at, cause):
    path = tmp_path / "a.blob"
    path.write_bytes(changed(blobs.encode([b"abc", None, b"def", b"ghi"]), 19 + at))
    for command in (["verify"], ["merge", "-o", tmp_path / "out.blob"]):
        message = gopfs(*command, path, status=1).stderr
        assert message.startswith(f"gopfs: {path}: row 2: ")
        assert cause in message
    assert list(tmp_path.iterdir()) == [path]
    tree = mount(path)
    with pytest.raises(OSError, match="Input/output") as failure:
        (tree / "2.bin").read_bytes()
    assert failure.value.errno == errno.EIO
    assert (tree / "3.bin").read_bytes() == b"ghi"


def test_verify_finds_any_changed_or_missing_byte(gopfs, tmp_path):
    whole = blobs.encode([Map([(b"k", b"abc"), (b"l", None)]), None, Map([])])
    damaged = [changed(whole, at) for at in range(len(whole))]
    damaged += [whole[:size] for size in range(len(whole))]
    for number, data in enumerate(damaged):
        (tmp_path / f"{number}.blob").write_bytes(data)
    assert gopfs("verify", tmp_path, status=1).stdout == f"0 ok, {len(damaged)} failed\n"


@pytest.mark.parametrize("value", [[b"abc", None, b"d"], Map([(b"k", b"abc"), (b"l", None)])])
def test_a_wrong_nested_index_under_a_right_checksum(gopfs, mount, tmp_path, value):
    good = blobs.data_of(value)
    structure = [
        *range(9),
        *range(good.index(b"abc") + (3 if isinstance(value, Map) else 4), len(good)),
    ]
    bad = [changed(good, at) for at in structure] + [good[:size] for size in range(len(good))]
    bad += [good[:9] + b"x" + good[9:]]
    path = blobs.write(tmp_path / "a.blob", [good, *bad])
    assert f"{len(bad)} rows are damaged" in gopfs("verify", path, status=1).stderr
    tree = mount(path)
    assert contents(tree / "0") == expected(value)
    for row in range(1, len(bad) + 1):
        with pytest.raises(OSError, match="Input/output"):
            os.listdir(tree / str(row))


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        (blobs.footer([19, -3]), "row 1 a length of -3"),
        (blobs.footer([15, 4]), "row 0 a length of 15"),
        (blobs.footer([2**63 - 1]), "where 19 are left"),
        (blobs.footer([18]), "take 18 bytes"),
        (b"\x26\x80" + struct.pack("<IB", 2, 1), "malformed"),
        (b"\x26" + struct.pack("<IB", 2**32 - 1, 1), "no blob footer"),
        (b"\x26" + struct.pack("<IB", 1, 2), "version 2"),
    ],
)
def test_a_wrong_index_is_refused(gopfs, tmp_path, ending, cause):
    path = tmp_path / "a.blob"
    path.write_bytes(blobs.entry(b"abc") + ending)
    message = gopfs("ls", path, status=1).stderr
    assert message.startswith(f"gopfs: {path}: ")
    assert cause in message


def test_a_schema_gives_keys_their_type(mount, tmp_path):
    import pyarrow as pa
    import pypaimon.multimodal as paimon

    columns = {
        "tiny": (pa.int8(), {-128: "-128", 7: "7"}),
        "plain": (pa.int32(), {-1: "-1", 2**31 - 1: "2147483647"}),
        "big": (pa.int64(), {-(2**63): "-9223372036854775808", 0: "0"}),
        "flag": (pa.bool_(), {True: "true", False: "false"}),
        "day": (pa.date32(), {date(1969, 12, 31): "1969-12-31", date(2026, 1, 31): "2026-01-31"}),
    }
    fields = [(name, pa.map_(key, pa.large_binary())) for name, (key, _) in columns.items()]
    schema = pa.schema([("id", pa.int64()), *fields])
    row = {
        name: [(key, text.encode()) for key, text in keys.items()]
        for name, (_, keys) in columns.items()
    }
    connection = paimon.connect(options={"warehouse": str(tmp_path / "lake")})
    connection.create_table("maps", schema=schema).add([{"id": 0, **row}])
    tree = mount(tmp_path / "lake/default.db/maps")
    for name, (_, keys) in columns.items():
        found = contents(tree / f"latest/{name}/rows/0")
        assert found == {text: text.encode() for text in keys.values()}
