"""A mount remembers the version of each source that it has given out, and of no other."""

import errno
import os
import shutil

import pytest

from harness.media import encode, framemd5, gop_files

pytest_plugins = ["harness.minio"]


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    return [encode(folder / f"{n}.mp4", frames=n, size="320x240") for n in (30, 60)]


@pytest.mark.parametrize("kind", ["directory", "list", "http"])
def test_a_version_outlives_its_node(mount, gopfs, serve, tmp_path, videos, kind):
    source = tmp_path / "source"
    (source / "others").mkdir(parents=True)
    paths = {"a.mp4": "a.mp4/video.mp4", "b.txt": "b.txt", "c.video": "c.video/0/video.mp4"}

    def put(video):
        shutil.copy(video, source / "a.mp4")
        shutil.copy(video, source / "b.txt")
        gopfs("pack", "--force", "-o", source / "c.video", video)

    put(videos[0])
    others = [f"others/{n}.mp4" for n in range(2000)]
    for name in others:
        os.link(videos[0], source / name)
    if kind == "directory":
        tree = mount(source, memory="2M")
    else:
        spell = serve(source).url if kind == "http" else str
        (source / "list").write_text("".join(f"{spell(n)}\n" for n in [*paths, *others]))
        tree = mount(None, "--list", source / "list", memory="2M")
    top = next(path for path, folders, _ in os.walk(tree) if "a.mp4" in folders)
    for path in paths.values():
        assert (tree / top / path).read_bytes() == videos[0].read_bytes()

    put(videos[1])
    for name in others:
        (tree / top / name / "gops/0.mp4").stat()
    # What the kernel has kept of the old version stays readable.
    for path in paths.values():
        try:
            is_old = (tree / top / path).read_bytes() == videos[0].read_bytes()
        except OSError as failure:
            assert failure.errno == errno.ESTALE, path
        else:
            assert is_old, path


def test_a_video_that_is_listed_while_it_is_copied_reads_afterwards(mount, tmp_path, videos):
    source = tmp_path / "source"
    source.mkdir()
    (source / "a.mp4").write_bytes(videos[0].read_bytes()[:1000])
    tree = mount(source)
    assert "a.mp4" in os.listdir(tree)
    assert (tree / "a.mp4").stat().st_mtime_ns == (source / "a.mp4").stat().st_mtime_ns
    shutil.copy(videos[0], source / "a.mp4")
    assert framemd5(*gop_files(tree / "a.mp4")) == framemd5(videos[0])


def test_an_object_that_is_replaced_after_a_listing_reads_afterwards(mount, bucket, videos):
    bucket.put("a.mp4", videos[0])
    tree = mount(bucket.uri())
    assert "a.mp4" in os.listdir(tree)
    assert (tree / "a.mp4").is_dir()
    bucket.put("a.mp4", videos[1])
    assert (tree / "a.mp4/video.mp4").read_bytes() == videos[1].read_bytes()
