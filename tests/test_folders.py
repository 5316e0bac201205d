"""Directories and list files as sources. S3 prefixes are in test_prefixes.py."""

import os
import random
import shutil

import pytest

from harness.media import encode, framemd5, gop_files


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("video") / "video.mp4", frames=40)


def fill(folder, *names):
    """Each file holds its own name."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


def files_of(tree):
    """{path: text} of a tree without videos."""
    return {
        str(path.relative_to(tree.path)): path.read_text()
        for path in tree.path.rglob("*")
        if ".gopfs" not in path.parts and path.is_file()
    }


def names_in(folder):
    return [name for name in os.listdir(folder) if name != ".gopfs"]


def test_videos_and_packs_become_directories_and_the_rest_passes(gopfs, mount, video, tmp_path):
    source = fill(tmp_path / "source", "notes.txt", "a/b/é &=+.json")
    shutil.copy(video, source / "a/ONE.MP4")
    gopfs.pack(source / "two.video", video)
    tree = mount(source)
    assert names_in(tree) == ["a", "notes.txt", "two.video"]
    assert (tree / "a/b/é &=+.json").read_text() == "a/b/é &=+.json"
    for path in "a/ONE.MP4", "two.video/000000":
        assert framemd5(*gop_files(tree / path)) == framemd5(video)
    for path in "a", "notes.txt":
        assert (tree / path).stat().st_mtime_ns == (source / path).stat().st_mtime_ns


def test_symlinks_are_followed_but_never_in_circles(mount, tmp_path):
    source, other = fill(tmp_path / "source", "a/file"), fill(tmp_path / "other", "far")
    links = {
        source / "to_file": "a/file",
        source / "to_other": other,
        source / "a/up": "..",
        source / "a/top": "/",
        other / "back": source,
        source / "self": "self",
        source / "dangling": "nowhere",
    }
    for link, target in links.items():
        link.symlink_to(target)
    tree = mount(source)
    assert files_of(tree) == {"a/file": "a/file", "to_file": "a/file", "to_other/far": "far"}
    assert not os.path.lexists(tree / "a/up")


def test_fifos_and_devices_are_left_out(mount, tmp_path):
    source = fill(tmp_path / "source", "file")
    os.mkfifo(source / "pipe.mp4")
    (source / "null").symlink_to("/dev/null")
    tree = mount(source)
    assert names_in(tree) == ["file"]
    assert not (tree / "pipe.mp4").exists()


def test_a_mount_point_inside_its_source_is_hidden(mount, tmp_path):
    source = fill(tmp_path / "source", "a/file")
    (source / "shortcut").symlink_to("a/mnt")
    (source / "inside").symlink_to("a/mnt/inside")
    tree = mount(source, at=source / "a/mnt")
    assert (names_in(tree), names_in(tree / "a")) == (["a"], ["file"])
    assert not any((tree / name).exists() for name in ("a/mnt", "shortcut", "inside"))


def test_a_listing_follows_its_directory(mount, tmp_path):
    source = fill(tmp_path / "source", "b")
    tree = mount(source)
    assert names_in(tree) == ["b"]
    fill(source, "a")
    assert names_in(tree) == ["a", "b"]


def test_a_change_during_a_listing_repeats_and_skips_nothing(mount, tmp_path):
    names = [f"{n:05}" + "x" * 100 for n in range(1500)]
    source = fill(tmp_path / "source", *names)
    with os.scandir(mount(source)) as entries:
        seen = [next(entries).name]
        fill(source, "0", "00")
        seen += [entry.name for entry in entries]
    assert [name for name in seen if name != ".gopfs"] == names


LINES = ["a/one.txt", "a/two words é𝄞.txt", "b/it's #3.txt"]
SAVED = {
    "no_last_newline": "\n".join(LINES).encode(),
    "crlf_and_bom": "\r\n".join([*LINES, ""]).encode("utf-8-sig"),
    "cr": "\r".join(LINES).encode(),
    "utf16": "\r\n".join(LINES).encode("utf-16"),
    "utf16_be": "\n".join(["\ufeff# videos", *LINES]).encode("utf-16-be"),
    "utf16_without_bom": "\n".join(LINES).encode("utf-16-le"),
    "blanks": "".join(f"\n \t{line}\u00a0 \n  # note\n" for line in LINES).encode(),
    "quotes": f"\"{LINES[0]}\",\n'{LINES[1]}'  # note\n\u201c{LINES[2]}\u201d".encode(),
    "dots": f"./{LINES[0]}\nb/..//{LINES[1]}\n../source/{LINES[2]}".encode(),
    "backslashes": "\n".join(".\\" + line.replace("/", "\\") for line in LINES).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_list_works_as_people_save_it(mount, tmp_path, form):
    source = fill(tmp_path / "source", *LINES, "a/unlisted")
    (source / "list").write_bytes(SAVED[form])
    assert files_of(mount(None, "--list", source / "list")) == {line: line for line in LINES}


def test_a_piped_list_starts_in_the_working_directory(gopfs, tmp_path):
    fill(tmp_path, "a/b/one", "a/b/two")
    lines = f"a/b/one\n{(tmp_path / 'a/b/two').as_uri()}\n"
    for name in "one", "two":
        done = gopfs("cat", "--list", "-", name, input=lines, cwd=tmp_path)
        assert done.stdout == f"a/b/{name}"


def test_a_list_shows_what_a_model_of_its_paths_does(mount, tmp_path):
    rng = random.Random(5)
    folders, leaves = ["a", "a-", "a.b", "a0", "é"], ["a!", "a.", "a1", "z"]
    paths = {
        "/".join([*rng.choices(folders, k=rng.randrange(4)), rng.choice(leaves)])
        for _ in range(200)
    }
    source = fill(tmp_path / "source", *paths)
    (source / "list").write_text("\n".join(sorted(paths, key=lambda path: (-len(path), path))))
    assert files_of(mount(None, "--list", source / "list")) == {path: path for path in paths}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"a\r\n\r\nb\r\n./a\r\n", "line 4: a is a duplicate of line 1"),
        (b"a/b\na.txt\na\n", "line 3: a is a file here, but a directory in line 1"),
        (b"http://127.0.0.1:1/a?SECRET\nhttp://127.0.0.1:1/%61", "line 2: a is a duplicate"),
        (b"a\nb/\n", "line 2: it names a directory"),
        (b"a\nftp://bucket/key?SECRET\n", "line 2: expected one path"),
        (b"http://127.0.0.1:1?SECRET\n", "line 1: the URL needs a host and a file's name"),
        (b"a.mp4\t17\n", "line 1: it has several columns"),
        (b"x" * 256, "line 1: a name in it is longer than 255"),
        (b"\0\0\0\x20ftypisom", "line 1: this is not text"),
        (b"# nothing\n", "the list has no path or URL"),
    ],
    ids=range(10),
)
def test_a_bad_list_fails_and_names_the_line(gopfs, tmp_path, text, cause):
    (tmp_path / "list").write_bytes(text)
    message = gopfs("ls", "--list", tmp_path / "list", status=1).stderr
    assert message.startswith(f"gopfs: {tmp_path / 'list'}: {cause}")
    assert "SECRET" not in message


def test_urls_cost_nothing_until_read_and_keep_their_secrets(mount, server, video, tmp_path):
    fill(tmp_path, "set/raw name.txt")
    shutil.copy(video, tmp_path / "set/é 1+1.mp4")
    urls = [f"{server.url(f'set/{name}')}?signature=SECRET/x" for name in ("é 1+1.mp4", "gone.mp4")]
    (tmp_path / "list").write_text("\n".join([*urls, f"{server.base}/set/raw name.txt # note"]))
    tree = mount(None, "--list", tmp_path / "list")
    assert names_in(tree) == ["gone.mp4", "raw name.txt", "é 1+1.mp4"]
    assert (tree / "é 1+1.mp4").is_dir()
    assert server.stats()["requests"] == 0
    assert framemd5(*gop_files(tree / "é 1+1.mp4")) == framemd5(video)
    assert (tree / "raw name.txt").read_text() == "set/raw name.txt"
    with pytest.raises(OSError):
        (tree / "gone.mp4/meta.json").read_bytes()
    assert "gone.mp4" in tree.log
    assert "SECRET" not in tree.log + (tree / "é 1+1.mp4/meta.json").read_text()


def test_each_of_several_hosts_is_a_directory(mount, serve, tmp_path):
    servers = {name: serve(fill(tmp_path / name, name)) for name in ("one", "two")}
    (tmp_path / "list").write_text("\n".join(host.url(name) for name, host in servers.items()))
    assert files_of(mount(None, "--list", tmp_path / "list")) == {
        f"{host.base.removeprefix('http://')}/{name}": name for name, host in servers.items()
    }


def test_a_long_list_keeps_little_more_than_its_names(mount, server, tmp_path):
    base = f"{server.base}/{'long-common-prefix/' * 5}"
    lines = (f"{base}{n % 200:03}/{n:07}.mp4\n" for n in range(100_000))
    (tmp_path / "list").write_text("".join(lines))
    tree = mount(None, "--list", tmp_path / "list")
    assert tree.stats()["memory"] < 100_000 * 32
    assert names_in(tree / "007") == [f"{n:07}.mp4" for n in range(7, 100_000, 200)]
