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


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_failed_use_of_a_half_copied_file_pins_nothing(
    mount, gopfs, serve, tmp_path, videos, is_remote
):
    source = tmp_path / "source"
    source.mkdir()
    pack = gopfs.pack(tmp_path / "whole.video", videos[0])
    files = {"a.mp4": videos[0], "b.video": pack, "served.mp4": videos[0]}
    for name, whole in files.items():
        (source / name).write_bytes(whole.read_bytes()[:1000])
    env = {"AWS_ENDPOINT_URL": serve(tmp_path).base}
    tree = mount("s3://source" if is_remote else source, env=env, no_sign_request=True)
    for path in ("a.mp4/gops/0.mp4", "a.mp4/frames/0.png", "b.video/pack.json"):
        with pytest.raises(OSError, match="Input/output error"):
            (tree / path).read_bytes()
    with pytest.raises(OSError, match="Input/output error"):
        os.listdir(tree / "a.mp4/gops")
    assert tree.json("served.mp4/meta.json")["bytes"] == 1000

    for name, whole in files.items():
        shutil.copy(whole, source / name)
    for video in ("a.mp4", "b.video/0"):
        assert (tree / video / "video.mp4").read_bytes() == videos[0].read_bytes()
        assert (tree / video / "gops/1.mp4").read_bytes() == gopfs.cat(videos[0], "gops/1.mp4")
    with pytest.raises(OSError):
        (tree / "served.mp4/gops/0.mp4").read_bytes()


def test_an_object_that_is_replaced_reads_though_its_old_edge_is_cached(
    mount, gopfs, bucket, videos, tmp_path
):
    bucket.put("a.mp4", videos[0])
    gopfs.cat(bucket.uri(), "a.mp4/meta.json", "--cache-dir", tmp_path / "cache")
    tree = mount(bucket.uri(), cache_dir=tmp_path / "cache")
    assert "a.mp4" in os.listdir(tree)
    bucket.put("a.mp4", videos[1])
    assert tree.json("a.mp4/meta.json")["frames"] == 60
    assert (tree / "a.mp4/video.mp4").read_bytes() == videos[1].read_bytes()
