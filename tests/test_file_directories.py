"""NAME.d is the directory of the video NAME, whatever its extension."""

import json
import shutil

import pytest

from harness.exact import gop_cuts
from harness.media import X264, encode, framemd5

NAMES = "a.gif", "a.h264", "a.asf", "bare", "a.mp4"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    h264 = f"{X264}:keyint=5"
    for name, options in zip(NAMES, ("", h264, "-c:v wmv2", f"{h264} -f mp4", h264), strict=True):
        encode(folder / name, options, frames=12, fps=25, size="64x48")
    (folder / "notes.txt").write_text("no video\n")
    (folder / "empty").touch()
    (folder / "sub").mkdir()
    encode(folder / "still.png", "", frames=1)
    return folder


def assert_has_directories(root, folder):
    for name in NAMES:
        assert framemd5(*gop_cuts(root / f"{name}.d")) == framemd5(folder / name), name
    for name in NAMES[:-1]:
        assert (root / name).read_bytes() == (folder / name).read_bytes()
    assert not [path for path in (root / ".").iterdir() if path.suffix == ".d"]
    others = "notes.txt", "still.png", "missing.gif", "%a.gif", "a.gif.d", ""
    assert not [name for name in others if (root / f"{name}.d").exists()]


def test_in_a_directory(mount, folder):
    root = mount(folder)
    assert_has_directories(root, folder)
    assert not (root / "sub.d").exists()
    assert not (root / "empty.d").exists()


def test_in_a_list_of_urls(mount, serve, folder, tmp_path):
    server = serve(folder)
    names = *NAMES, "notes.txt", "still.png"
    (tmp_path / "list").write_text("".join(f"{server.url(name)}\n" for name in names))
    assert_has_directories(mount(None, "--list", tmp_path / "list"), folder)


def test_an_own_entry_keeps_its_name(mount, folder, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    for name in "a.gif", "b.gif", "%c.gif":
        shutil.copy(folder / "a.gif", source / name)
    for name in "a.gif.d", "b.gif.d", "%b.gif.d":
        (source / name).write_text(name)
    root = mount(source)
    for name in "a.gif.d", "b.gif.d", "%b.gif.d":
        assert (root / name).read_text() == name
    for name in "%a.gif.d", "%%b.gif.d", "%c.gif.d":
        assert root.json(f"{name}/meta.json")["frames"] == 12
    assert not (root / "%%a.gif.d").exists()


@pytest.mark.parametrize("name", NAMES[:-1])
def test_such_a_file_is_a_source_of_its_own(gopfs, folder, name):
    assert json.loads(gopfs("inspect", "--json", folder / name).stdout)["frames"] == 12
    gopfs("verify", "--decode", folder / name)
