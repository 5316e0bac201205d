"""gopfs against Paimon's own Python package, in both directions."""

from random import Random

import numpy as np
import pyarrow as pa
import pypaimon.multimodal as paimon
import pytest
from pypaimon.read.reader.video_format_reader import VideoFileMeta
from pypaimon.table.row.blob import VideoFrameDescriptor
from pypaimon.table.row.video_keyframe_index import VideoKeyframeIndex

from benchmark.inputs import Stored
from benchmark.peers.paimon import Pack, open_decoder
from harness.corpus import NAMES
from harness.media import framemd5, gop_files, pyav_frames
from harness.packs import read_pack

VIDEOS = ["h264_open.mp4", "hevc_open_hvc1.mp4", "av1_altref.mp4", "cut_midgop.mp4", "vp9.mp4"]


def paimon_index(path):
    with path.open("rb") as video:
        try:
            return VideoKeyframeIndex.inspect(video, path.stat().st_size)
        except ValueError:
            return None


def paimon_table(warehouse, videos):
    """A table with a row for each frame of the videos, and the one pack that holds them."""
    schema = pa.schema([("id", pa.int64()), ("camera", pa.large_binary())])
    connection = paimon.connect(options={"warehouse": str(warehouse)})
    table = connection.create_table("t", schema=schema, options={"video-frame-field": "camera"})
    table.add_videos([(str(v), [{"id": n} for n in range(len(framemd5(v)))], 0) for v in videos])
    (pack,) = warehouse.rglob("*.video")
    return table, pack


@pytest.fixture(scope="module")
def written(corpus, tmp_path_factory):
    return paimon_table(tmp_path_factory.mktemp("warehouse"), [corpus / name for name in VIDEOS])


def test_its_indexes_equal_ours_for_the_whole_corpus(gopfs, corpus, tmp_path):
    pack = gopfs.pack(tmp_path / "all.video", *(corpus / name for name in NAMES), index="v1")
    ours = dict(zip(NAMES, read_pack(pack).indexes, strict=True))
    theirs = {name: paimon_index(corpus / name) for name in NAMES}
    assert ours == {name: index.serialize() if index else b"" for name, index in theirs.items()}
    assert sum(map(bool, theirs.values())) > 30


def test_its_pack_mounts_and_is_exact(mount, corpus, written):
    tree = mount(written[1])
    for number, name in enumerate(VIDEOS):
        video = tree / f"{number:06d}"
        assert (video / "video.mp4").read_bytes() == (corpus / name).read_bytes()
        assert framemd5(*gop_files(video)) == framemd5(corpus / name)


def test_it_reads_our_v1_pack_which_equals_its_own(gopfs, corpus, written, tmp_path):
    table, its_pack = written
    ours = gopfs.pack(tmp_path / "v1.video", *(corpus / name for name in VIDEOS), index="v1")
    assert ours.read_bytes() == its_pack.read_bytes()
    data = ours.read_bytes()
    with ours.open("rb") as stream:
        meta = VideoFileMeta(stream, len(data))
    cells = [row["camera"] for row in table.scan().select(["camera"]).to_list()]
    assert meta.record_count == len(cells)
    for row, cell in enumerate(cells):
        frame = VideoFrameDescriptor.deserialize(cell)
        assert meta.frame(row)[:3] == (frame.offset, frame.length, frame.frame_index)


def test_it_reads_our_pack_without_indexes(gopfs, corpus, tmp_path):
    pack = gopfs.pack(tmp_path / "none.video", corpus / "vfr.mp4", corpus / "vp9.mp4", index="none")
    with pack.open("rb") as stream:
        meta = VideoFileMeta(stream, pack.stat().st_size)
    sizes = [(corpus / name).stat().st_size for name in ("vfr.mp4", "vp9.mp4")]
    assert meta.record_count == 63 + 90
    assert meta.frame(64)[:3] == (*sizes, 1)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("h264_open.mp4", "--gop 7"),
        ("vfr.mp4", "--gop 7 --codec hevc"),
        ("h264_bpyramid.mp4", "--gop 5 --frames 25-35"),
        ("hevc_open_hvc1.mp4", "--gop 5 --frames 25-35"),
        ("av1_altref.mp4", "--gop 5 --frames 25-35"),
    ],
)
def test_its_indexed_reader_decodes_a_rewritten_and_merged_pack(
    gopfs, corpus, tmp_path, name, options
):
    rewritten, merged, video = (tmp_path / name for name in ("a.video", "b.video", "a.mp4"))
    gopfs("rewrite", "-o", rewritten, corpus / name, "--index", "v1", *options.split())
    gopfs("merge", "-o", merged, rewritten, rewritten)
    video.write_bytes(read_pack(rewritten).videos[0])
    expected = [frame.to_ndarray(format="rgb24") for frame in pyav_frames(video)]
    with merged.open("rb") as stream:
        meta = VideoFileMeta(stream, merged.stat().st_size)
    assert meta.record_count == 2 * len(expected) == 2 * len(framemd5(corpus / name))
    pack = Pack(str(merged))
    for row in Random(1).sample(range(meta.record_count), 40):
        offset, length, frame, *index = meta.frame(row)
        [got] = open_decoder(pack, Stored(merged, offset, length, *index))._read_indexed([frame])
        assert np.array_equal(got, expected[row % len(expected)]), row
