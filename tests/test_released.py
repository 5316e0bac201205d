"""What earlier releases stored must open for ever. Never change or remake the files."""

import json
import shutil

import pytest

from harness import ROOT
from harness.media import framemd5, gop_files
from harness.tables import live_files, open_table, read_columns
from released.make import COLUMNS, VALUES

FIRST = ROOT / "tests/released/29eb1a5"


@pytest.mark.parametrize(
    ("name", "versions"),
    [
        ("index2", [2, 2]),
        ("index2-raw", [2, 2]),
        ("index1", [1, 1]),
        ("no-index", [None, None]),
        ("merged", [1, 1, 2, 2]),
    ],
)
def test_a_pack_shows_the_videos_that_went_in(gopfs, mount, name, versions):
    source = FIRST / f"{name}.video"
    mounted, row = mount(source), 0
    assert mounted.json("pack.json")["videos"] == len(versions)
    for number, version in enumerate(versions):
        video, original = mounted / f"{number:06}", FIRST / f"{'ab'[number % 2]}.mp4"
        meta = json.loads((video / "meta.json").read_bytes())
        assert (meta["index"] and meta["index"]["version"]) == version
        assert (video / "video.mp4").read_bytes() == original.read_bytes()
        assert framemd5(*gop_files(video)) == framemd5(original)
        assert (mounted / f"rows/{row + 1}.png").resolve().parent == video / "frames"
        row += len(framemd5(original))
    assert mounted.json("pack.json")["rows"] == row
    assert not gopfs("verify", "--decode", source).stderr
    assert mounted.log == ""


def test_a_pack_that_was_rewritten_in_part_keeps_its_other_frames(mount):
    video, original = mount(FIRST / "spliced.video") / "000000", framemd5(FIRST / "b.mp4")
    frames = framemd5(*gop_files(video))
    assert frames == framemd5(video / "video.mp4")
    assert (frames[:5], frames[10:]) == (original[:5], original[10:])


def test_blob_files_show_their_values(gopfs, mount):
    values, maps = mount(FIRST / "values.blob"), mount(FIRST / "maps.blob")
    found = {int(file.stem): file.read_bytes() for file in values.path.glob("0*")}
    assert found == {row: value for row, value in enumerate(VALUES * 2) if value is not None}
    found = {str(file.relative_to(maps)): file.read_bytes() for file in maps.path.glob("0*/*")}
    pairs = ("a", b"one"), ("b", b"two")
    assert found == {f"00000{row}/{key}.bin": value for row in (0, 2) for key, value in pairs}
    for name in "values.blob", "maps.blob":
        gopfs("verify", FIRST / name)


def test_a_compaction_that_was_begun_can_be_finished(gopfs, tmp_path):
    table = shutil.copytree(FIRST / "episodes", tmp_path / "default.db/episodes")
    before = read_columns(open_table(table), COLUMNS)
    second = gopfs("compact", table, "--run", FIRST / "plan.json", "--task", 1).stdout
    gopfs("compact", table, "--commit", FIRST / "result.json", "-", input=second)

    outputs = {json.loads(text)["output"] for text in ((FIRST / "result.json").read_text(), second)}
    assert {name for name in live_files(table) if name.endswith((".video", ".blob"))} == outputs
    assert read_columns(open_table(table), COLUMNS) == before
