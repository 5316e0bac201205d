"""A pack's rows/ and pack.json, against a list of what each row is."""

import os
import re

import numpy as np
import pytest

from harness.media import encode, ffmpeg
from harness.packs import NULL, PLACEHOLDER, Pack

RUNS = [(3, 1, 20), (2, NULL, 0), (30, 0, 0), (1, PLACEHOLDER, 0), (2, 1, 0), (2, 0, 29)]
ROWS = [(video, first + n) for count, video, first in RUNS for n in range(count)]
SHAPES = [(48, 64, 3), (32, 96, 3)]


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    return [encode(folder / f"{w}.mp4", frames=30, size=f"{w}x{h}") for h, w, _ in SHAPES]


@pytest.fixture(scope="module")
def pixels(videos):
    return [
        np.frombuffer(ffmpeg("-i", video, "-f rawvideo -pix_fmt rgb24 -"), "u1").reshape(-1, *shape)
        for video, shape in zip(videos, SHAPES, strict=True)
    ]


@pytest.fixture
def pack(videos, tmp_path):
    return Pack([v.read_bytes() for v in videos], [b"", b""], RUNS).write(tmp_path / "a.video")


def test_pack_json_counts_what_the_footer_holds(mount, pack):
    mnt = mount(pack)
    assert mnt.json("pack.json") == {
        "videos": 2,
        "rows": len(ROWS),
        "runs": len(RUNS),
        "bytes": pack.stat().st_size,
        "uri": str(pack),
    }
    assert sorted(os.listdir(mnt)) == [".gopfs", "000000", "000001", "pack.json", "rows"]
    assert os.listdir(mnt / "rows") == []


def test_each_row_says_what_it_is(mount, pack):
    mnt = mount(pack)
    for row, (video, frame) in enumerate(ROWS):
        kind = {NULL: "null", PLACEHOLDER: "placeholder"}.get(video, "frame")
        where = {"video": video, "frame": frame} if video >= 0 else {"video": None, "frame": None}
        assert mnt.json(f"rows/{row}.json") == {"row": row, "kind": kind, **where}


def test_each_row_is_its_frame_or_absent(mount, pack, pixels):
    mnt = mount(pack)
    for row, (video, frame) in enumerate(ROWS[:-1]):
        path = mnt / f"rows/{row:04}.npy"
        if video < 0:
            assert not os.path.lexists(path)
        else:
            assert np.array_equal(np.load(path), pixels[video][frame]), row
    assert mnt.log == ""


def test_a_row_past_the_end_of_its_video_dangles(mount, pack):
    path = mount(pack) / f"rows/{len(ROWS) - 1}.npy"
    assert os.readlink(path) == "../000000/frames/30.npy"
    assert not path.exists()


@pytest.mark.parametrize("suffix", [".png", ".jpg", "@8x6.npy", ".rgb48.png", "@8x6.luma.npy"])
def test_a_link_keeps_format_size_and_precision(mount, gopfs, pack, suffix):
    mnt = mount(pack)
    link, target = mnt / f"rows/2{suffix}", f"000001/frames/22{suffix}"
    assert os.readlink(link) == f"../{target}"
    assert link.lstat().st_size == len(f"../{target}")
    assert gopfs.cat(pack, f"rows/2{suffix}") == (mnt / target).read_bytes()


def test_other_names_do_not_exist(mount, pack):
    mnt = mount(pack)
    malformed = ["-1.png", "1", "1s.png", "sheet.jpg", "1.mp4"]
    names = [f"{len(ROWS)}.json", f"{len(ROWS)}.png", *malformed]
    assert [name for name in names if os.path.lexists(mnt / "rows" / name)] == []
    assert re.findall("rows/(.*?): ", mnt.log) == malformed


def test_rows_of_a_pack_in_a_folder_stay_in_that_pack(mount, pack, pixels, tmp_path):
    (tmp_path / "data/deep").mkdir(parents=True)
    pack.rename(tmp_path / "data/deep/CAM.VIDEO")
    row = np.load(mount(tmp_path / "data") / "deep/CAM.VIDEO/rows/0.npy")
    assert np.array_equal(row, pixels[1][20])


def test_finding_a_row_opens_no_video(mount, pack, server):
    mnt = mount(server.url(pack))
    server.reset()
    assert os.readlink(mnt / "rows/5.png") == "../000000/frames/0.png"
    assert mnt.json("rows/0.json")["frame"] == 20
    assert server.stats()["requests"] == 0
