"""GOP files hold exactly the source's frames, and behave as ordinary files do."""

import mmap
import os
import random
import subprocess
import tarfile

import av
import pytest

from harness.corpus import NAMES, OTHER_CONTAINERS
from harness.exact import assert_gops_and_clips_exact, gop_cuts
from harness.media import ffprobe, gop_files, pyav_frames

SAMPLE = ["aac.mp4", "hevc_open_hev1.mp4", "concat_params_open.mp4", "av1_altref.mp4"]


def contents(folder):
    """{relative name: bytes} of all that is listed below `folder`, but for .gopfs."""
    paths = (path for path in folder.rglob("*") if path.is_file() and ".gopfs" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def sample_pack(gopfs, corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("gops") / "sample.video"
    return gopfs.pack(out, *(corpus / name for name in SAMPLE))


@pytest.mark.parametrize("name", NAMES)
def test_gops_and_clips_are_exact(mount, corpus, name):
    mounted = mount(corpus / name)
    assert_gops_and_clips_exact(corpus / name, mounted, clips=10)
    [stored] = mounted.path.glob("video.*")
    assert stored.suffix == (corpus / name).suffix
    assert stored.read_bytes() == (corpus / name).read_bytes()


@pytest.mark.parametrize(
    ("index", "compression"), [("v2", "delta-zlib"), ("v2", "none"), ("v1", None), ("none", None)]
)
def test_each_kind_of_index_gives_the_plain_videos_tree(
    gopfs, mount, corpus, tmp_path, index, compression
):
    names = [name for name in NAMES if name not in OTHER_CONTAINERS or name.endswith(".mp4")]
    sources = [corpus / name for name in names]
    packed = mount(gopfs.pack(tmp_path / "a.video", *sources, index=index, compression=compression))
    plain = mount(corpus)
    for number, name in enumerate(names):
        ours, theirs = contents(packed / f"{number:06}"), contents(plain / name)
        assert ours.keys() == theirs.keys(), name
        assert [path for path in ours if ours[path] != theirs[path]] == ["meta.json"], name
        metas = packed.json(f"{number:06}/meta.json"), plain.json(f"{name}/meta.json")
        ours, theirs = ({**meta, "index": None, "source": None} for meta in metas)
        assert ours == theirs, name


def test_stat_and_mmap_agree_with_read(mount, sample_pack):
    expected = contents(mount(sample_pack).path)
    assert len(expected) > 30
    fresh = mount(sample_pack)
    assert {name: (fresh / name).stat().st_size for name in expected} == {
        name: len(data) for name, data in expected.items()
    }
    for name, data in expected.items():
        with (fresh / name).open("rb") as file:
            with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
                assert mapped[:] == data, name
            assert (fresh / name).stat().st_size == len(data), name


def test_tar_and_cp_copy_everything(mount, sample_pack, tmp_path):
    expected = contents(mount(sample_pack).path)
    subprocess.run(["cp", "-r", mount(sample_pack), tmp_path / "copy"], check=True)
    assert contents(tmp_path / "copy") == expected

    subprocess.run(["tar", "-cf", tmp_path / "a.tar", "-C", mount(sample_pack), "."], check=True)
    with tarfile.open(tmp_path / "a.tar") as archive:
        files = [entry for entry in archive if entry.isfile() and ".gopfs" not in entry.name]
        assert {entry.name[2:]: archive.extractfile(entry).read() for entry in files} == expected


def test_cat_and_http_give_the_bytes_of_a_local_mount(gopfs, mount, serve, sample_pack):
    local, remote = mount(sample_pack), mount(serve(sample_pack.parent).url(sample_pack))
    for video in range(len(SAMPLE)):
        for name in "gops/000002.mp4", "clips/17-55.mp4", "gops.jsonl", "frames.json", "video.mp4":
            path = f"{video:06}/{name}"
            expected = (local / path).read_bytes()
            assert (remote / path).read_bytes() == expected, path
            assert gopfs.cat(sample_pack, path) == expected, path


@pytest.mark.parametrize("name", ["000000/clips/5-85.mp4", "000002/clips/115-170.mp4"])
def test_reads_at_any_offset_agree_with_a_whole_read(mount, sample_pack, name):
    expected = (mount(sample_pack) / name).read_bytes()
    rng = random.Random(name)
    # O_DIRECT hands each read to the daemon as it is, without the page cache's alignment.
    file = os.open(mount(sample_pack) / name, os.O_RDONLY | os.O_DIRECT)
    try:
        for _ in range(200):
            offset, size = rng.randrange(len(expected) + 9), rng.choice([1, 7, 300, 9000])
            assert os.pread(file, size, offset) == expected[offset : offset + size]
    finally:
        os.close(file)


def test_any_zero_padding_opens_a_gop(mount, corpus):
    gops = mount(corpus / "h264_open.mp4") / "gops"
    assert sorted(os.listdir(gops)) == [f"{n:06}.mp4" for n in range(5)]
    for name in "2.mp4", "02.mp4", "0000000002.mp4":
        assert (gops / name).read_bytes() == (gops / "000002.mp4").read_bytes()
    for name in "5.mp4", "-1.mp4", "+1.mp4", "1", "1.mp4x", ".mp4", f"{2**64 + 1}.mp4":
        with pytest.raises(FileNotFoundError):
            (gops / name).stat()


def test_files_have_the_sources_mtime(mount, sample_pack):
    mounted = mount(sample_pack)
    for name in "pack.json", "000001/gops/000001.mp4", "000001/clips/3-4.mp4":
        assert int((mounted / name).stat().st_mtime) == int(sample_pack.stat().st_mtime)


@pytest.mark.parametrize(
    "name", ["aac.mp4", "h264_open.mp4", "hevc_open_hvc1.mp4", "vfr.mp4", "ntsc.mp4"]
)
def test_a_gop_is_video_only_and_keeps_its_timing_from_zero(mount, corpus, name):
    times = [frame.pts * frame.time_base for frame in pyav_frames(corpus / name)]
    for path, span in gop_cuts(mount(corpus / name)).items():
        expected = [times[n] - times[span.start] for n in span]
        assert [frame.pts * frame.time_base for frame in pyav_frames(path)] == expected
        with av.open(str(path)) as container:
            assert [stream.type for stream in container.streams] == ["video"]
        data = path.read_bytes()
        assert data.index(b"moov") < data.index(b"mdat")


@pytest.mark.parametrize("name", ["rotated.mp4", "sar_colour.mp4", "hevc_10bit.mp4", "mjpeg.mov"])
def test_a_gop_keeps_how_the_video_is_displayed(mount, corpus, name):
    entries = (
        "-select_streams V -show_entries stream=codec_tag_string,width,height,pix_fmt,"
        "sample_aspect_ratio,color_range,color_space,color_transfer,color_primaries"
        ":stream_side_data=displaymatrix"
    )
    gop = gop_files(mount(corpus / name))[2]
    assert ffprobe(gop, entries)["streams"] == ffprobe(corpus / name, entries)["streams"]
