"""gopfs inspect, judged by ffprobe and by the mount's meta.json."""

import json
import os
import shutil

import pytest

from harness.media import encode, ffprobe


@pytest.fixture(scope="module")
def dataset(gopfs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    (folder / "day 1").mkdir()
    fast = encode(folder / "day 1/fast.mp4", frames=45, fps=90, audio="-c:a aac")
    slow = encode(folder / "slow.MOV", frames=30, fps=10, size="64x48")
    gopfs.pack(folder / "both.video", fast, slow)
    (folder / "notes.txt").write_text("no video")
    return folder


PATHS = ["both.video/000000", "both.video/000001", "day 1/fast.mp4", "slow.MOV"]


def test_each_json_line_is_a_meta_json_with_its_path(gopfs, mount, dataset):
    lines = gopfs.json_lines("inspect", dataset, "--json")
    tree = mount(dataset)
    assert lines == [{"path": path, **tree.json(f"{path}/meta.json")} for path in PATHS]
    assert [line["path"] for line in lines if line["fps"] > 60] == [PATHS[0], PATHS[2]]


def test_a_single_video_is_the_root(gopfs, dataset):
    [line] = gopfs.json_lines("inspect", "--json", dataset / "slow.MOV")
    [stream] = ffprobe(dataset / "slow.MOV", "-show_streams")["streams"]
    assert (line["path"], line["frames"]) == (".", int(stream["nb_frames"]))


def test_the_table_has_a_row_a_video_and_totals(gopfs, dataset):
    header, *rows, totals = gopfs("inspect", dataset).stdout.splitlines()
    assert [row[header.index("PATH") :] for row in rows] == PATHS
    assert rows[0].split()[:6] == ["h264", "128x96", "90", "45", "3", "0:00:00.5"]
    assert rows[0].split()[8:10] == ["aac", "v2"]
    assert rows[3].split()[8:10] == ["-", "-"]
    assert totals.startswith("4 videos, 150 frames, 0:00:07.0, ")


def test_an_empty_directory_has_no_videos(gopfs, tmp_path):
    assert gopfs("inspect", tmp_path).stdout == "no videos\n"
    assert gopfs("inspect", tmp_path, "--json").stdout == ""


def test_a_damaged_video_is_listed_with_its_error(gopfs, dataset, tmp_path):
    (tmp_path / "a.mp4").write_bytes((dataset / "slow.MOV").read_bytes()[:500])
    shutil.copy(dataset / "slow.MOV", tmp_path / "b.mp4")
    bad, good = gopfs.json_lines("inspect", tmp_path, "--json")
    assert "error" not in good
    assert f"a.mp4  error: {bad['error']}" in gopfs("inspect", tmp_path).stdout


def test_keyframes_of_a_list_have_their_paths(gopfs, dataset, tmp_path):
    shutil.copy(dataset / "slow.MOV", tmp_path / "a.mp4")
    (tmp_path / "list").write_text("a.mp4\n")
    alone = gopfs.json_lines("keyframes", tmp_path / "a.mp4")
    listed = gopfs.json_lines("keyframes", "--list", tmp_path / "list")
    assert alone and listed == [{"path": "a.mp4", **line} for line in alone]


def test_what_cannot_be_read_is_reported_and_the_rest_go_on(gopfs, dataset, tmp_path):
    (tmp_path / "a.video").write_bytes(b"no pack" * 20)
    shutil.copy(dataset / "slow.MOV", tmp_path / "c.mp4")
    (tmp_path / "list").write_text("a.video\nb.mp4\nc.mp4\n")
    done = gopfs("inspect", "--list", tmp_path / "list", "--json", status=1)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(line["path"], "error" in line) for line in lines] == [
        ("a.video", True),
        ("b.mp4", True),
        ("c.mp4", False),
    ]
    first, second = done.stderr.splitlines()
    assert "a.video" in first
    assert "b.mp4" in second and "No such file" in second


def test_names_stay_text(gopfs, dataset, tmp_path):
    name = 'a"\\\n\x1b[2Jé.mp4'
    shutil.copy(dataset / "slow.MOV", tmp_path / name)
    assert [line["path"] for line in gopfs.json_lines("inspect", tmp_path, "--json")] == [name]
    assert gopfs("inspect", tmp_path).stdout.endswith(' a"\\\\x0a\\x1b[2Jé.mp4\n')


def test_many_videos_come_in_order(gopfs, dataset, tmp_path):
    names = [f"{n:04}.mp4" for n in range(1100)]
    for n, name in enumerate(names):
        os.symlink(dataset / PATHS[2 + n % 2], tmp_path / name)
    lines = gopfs.json_lines("inspect", tmp_path, "--json", "-o", "memory=32M")
    assert [line["path"] for line in lines] == names
    assert [line["frames"] for line in lines] == [45, 30] * 550


def test_remote_videos_are_opened_at_once_and_only_for_metadata(gopfs, serve, tmp_path):
    video = encode(tmp_path / "0.mp4", "-c:v mjpeg -q:v 1", frames=20, size="640x480")
    for n in range(1, 16):
        os.link(video, tmp_path / f"{n}.mp4")
    server = serve(tmp_path, delay_ms=100)
    (tmp_path / "list").write_text("\n".join(server.url(f"{n}.mp4") for n in range(16)))
    assert len(gopfs.json_lines("inspect", "--list", tmp_path / "list", "--json")) == 16
    stats = server.stats()
    assert stats["peak_concurrency"] > 1
    assert stats["body_bytes"] < 16 * video.stat().st_size / 4


def test_a_full_output_fails(gopfs, dataset):
    with open("/dev/full", "w") as full:
        assert "standard output" in gopfs("inspect", dataset, stdout=full, status=1).stderr
