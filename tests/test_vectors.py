"""Apache Paimon's own test vectors, read and written again."""

import json
import subprocess

import pytest

from harness.packs import NULL, PLACEHOLDER, Pack, index_v2, keyframe_lines, read_pack

SMALL = [(0, 0, 0), (12, 36000, 2)]
EXTREME = [(i, -(2**63) + i if i < 2048 else 2**63 - 1 - 4096 + i, i) for i in range(4097)]
RUNS = [(2, 0, 2), (1, NULL, 0), (1, PLACEHOLDER, 0), (2, 1, 7), (1, 0, 10)]
INDEXES = {
    "index-v1.bin": ("v1", SMALL, [(0, 1)]),
    "index-v2-delta-zlib.bin": ("delta-zlib", SMALL, [(0, 1)]),
    "index-v2-two-pages.bin": ("delta-zlib", EXTREME, []),
}
PACKS = {"pack-index-v1.video": "v1", "pack-index-v2.video": "delta-zlib"}


@pytest.fixture
def repack(gopfs, tmp_path):
    def run(pack, encoding):
        out = tmp_path / "repacked.video"
        subprocess.run([gopfs.path.parent / "tests" / "repack", pack, out, encoding], check=True)
        return out

    return run


def pack_around(index, folder):
    return Pack([bytes(5000)], [index], [(1, 0, 0)]).write(folder / "in.video")


@pytest.mark.parametrize("name", INDEXES)
def test_an_index_reads_as_described(gopfs, shared, repack, tmp_path, name):
    _, entries, ranges = INDEXES[name]
    pack = pack_around((shared / "vectors" / name).read_bytes(), tmp_path)
    assert gopfs.json_lines("keyframes", pack) == keyframe_lines(entries)
    assert read_pack(repack(pack, "raw")).indexes == [index_v2(entries, ranges, raw=True)]


@pytest.mark.parametrize("name", INDEXES)
def test_the_writer_gives_the_same_index(shared, repack, tmp_path, name):
    encoding, entries, ranges = INDEXES[name]
    pack = pack_around(index_v2(entries, ranges, raw=True), tmp_path)
    assert read_pack(repack(pack, encoding)).indexes == [(shared / "vectors" / name).read_bytes()]


@pytest.mark.parametrize("name", PACKS)
def test_a_pack_reads_as_described(gopfs, shared, repack, name):
    pack = shared / "vectors" / name
    assert gopfs.json_lines("keyframes", pack, "--video", 0) == keyframe_lines(SMALL)
    summary = json.loads(gopfs.cat(pack, "pack.json"))
    assert (summary["videos"], summary["rows"]) == (2, 7)
    expected = Pack([b"abc", b"WXYZ"], [index_v2(SMALL, [(0, 1)], raw=True), b""], RUNS)
    assert read_pack(repack(pack, "raw")) == expected


@pytest.mark.parametrize("source", PACKS)
@pytest.mark.parametrize("name", PACKS)
def test_the_writer_gives_the_same_pack(shared, repack, source, name):
    written = repack(shared / "vectors" / source, PACKS[name])
    assert written.read_bytes() == (shared / "vectors" / name).read_bytes()


def test_the_unreleased_layout_is_refused_by_name(gopfs, shared):
    pack = shared / "vectors" / "pack-unreleased-four-arrays.video"
    assert "unreleased layout" in gopfs("keyframes", pack, status=1).stderr
