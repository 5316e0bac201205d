"""URIs as Paimon's and Hadoop's users write them, and a dataset by its plain URL."""

import os
import shutil

import pytest

from harness.lerobot import Dataset
from harness.network import noisy_video
from harness.package import package

pytest_plugins = ["harness.minio", "harness.network"]

GOP = "gops/3.mp4"


@pytest.fixture(scope="module")
def gop(gopfs):
    return gopfs.cat(noisy_video(), GOP)


@pytest.mark.parametrize(
    "form", ["s3a://{}", "S3N://{}", "gs://{}", "oss://{}", "oss://{}.oss-cn-x.aliyuncs.com"]
)
def test_an_object_store_is_read_listed_and_written(gopfs, bucket, tmp_path, gop, form):
    top = form.format(bucket.name)
    bucket.put("in/a b.mp4", noisy_video())
    gopfs("pack", "-o", f"{top}/out.video", f"{top}/in/")
    assert noisy_video().read_bytes() in bucket.get("out.video")
    assert package.open(f"{top}/out.video").read(f"0/{GOP}") == gop
    assert package.open(top).read(f"in/a b.mp4/{GOP}") == gop
    (tmp_path / "list").write_text(f"{top}/in/a b.mp4\n")
    assert package.open(tmp_path / "list", list=True).read(f"a b.mp4/{GOP}") == gop


@pytest.mark.parametrize("form", ["file:{}", "file://{}", "FILE://localhost{}"])
def test_a_file_uri_names_a_file_a_directory_a_list_or_an_output(gopfs, tmp_path, gop, form):
    top = form.format(tmp_path)
    (tmp_path / "a b").mkdir()
    shutil.copy(noisy_video(), tmp_path / "a b/a.mp4")
    gopfs("pack", "-o", f"{top}/a=%2F.video", f"{top}/a b")
    assert package.open(tmp_path / "a=%2F.video").read(f"0/{GOP}") == gop
    assert package.open(f"{top}/a=%2F.video").read(f"0/{GOP}") == gop
    assert package.open(f"{top}/a%20b/").read(f"a.mp4/{GOP}") == gop
    (tmp_path / "list").write_text(f"{top}/a%20b/a.mp4\n")
    assert package.open(f"{top}/list", list=True).read(f"a.mp4/{GOP}") == gop
    assert "hide its own source" in gopfs("mount", f"{top}/a b", tmp_path, status=1).stderr


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("hdfs://me:hush@node/a.video", "hdfs:// is not supported"),
        ("git+ssh://me:hush@node/a.video", "git+ssh:// is not supported"),
        ("s3a://key:hush@lake/a.video", "no valid bucket name"),
    ],
)
def test_any_other_uri_gets_a_message_without_its_secrets(gopfs, tmp_path, uri, cause):
    pack = gopfs.pack(tmp_path / "a.video", noisy_video())
    for command in (
        ["ls", uri],
        ["inspect", uri],
        ["verify", uri],
        ["keyframes", uri],
        ["compact", uri, "--no-other-writers"],
        ["pack", "-o", "out.video", uri],
        ["pack", "-o", uri, noisy_video()],
        ["merge", "-o", "out.video", pack, uri],
        ["merge", "-o", uri, pack],
    ):
        said = gopfs(
            *command, status=1, cwd=tmp_path, env={"AWS_ENDPOINT_URL": "http://127.0.0.1:1"}
        )
        assert cause in said.stderr + said.stdout, command
        assert "hush" not in said.stderr + said.stdout, command
    assert os.listdir(tmp_path) == ["a.video"]


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_a_datasets_url_shows_the_files_that_it_names(serve, tmp_path, version):
    dataset = Dataset(tmp_path, version)
    (dataset.root / "README.md").write_text("unnamed")
    server = serve(tmp_path)
    for url in (server.url("dataset"), server.url("dataset") + "/?sig=hush"):
        tree = package.open(url, videos="files")
        assert "hush" not in repr(tree)
        for path in [*dataset.root.glob("data/**/*"), *dataset.root.glob("videos/**/*")]:
            name = path.relative_to(dataset.root)
            if path.is_dir():
                assert sorted(tree.listdir(name)) == sorted(os.listdir(path))
            else:
                assert tree.read(name) == path.read_bytes()
        assert tree.read("README.md") == b"unnamed"
        with pytest.raises(FileNotFoundError):
            tree.listdir("missing")


def test_a_url_that_is_no_dataset_fails_as_a_file(gopfs, server):
    assert "nope.mp4: not found" in gopfs("ls", server.url("nope.mp4"), status=1).stderr
    assert server.stats()["requests"] == 1
    assert "nope: not found" in gopfs("ls", server.url("nope"), status=1).stderr
