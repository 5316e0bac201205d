"""Files as people save them, and slips that people make."""

import json
import os
import subprocess

import pytest

from harness.blobs import entry, footer
from harness.compaction import Steps
from harness.program import is_mounted, unmount
from harness.table_edits import change_fields, edit_json, edit_manifests
from harness.tables import History, read_snapshot, small_videos, snapshot_ids


def test_only_directories_are_executable(mount, corpus):
    tree = mount(corpus / "h264_nob.mp4")
    assert os.access(tree / ".gopfs", os.R_OK | os.X_OK)
    assert os.access(tree / ".gopfs/README.txt", os.R_OK)
    assert not os.access(tree / ".gopfs/README.txt", os.X_OK)
    assert not os.access(tree / ".gopfs/README.txt", os.W_OK)


def test_a_second_mount_on_one_directory_is_refused(gopfs, mount, corpus, tmp_path):
    video, point = corpus / "h264_nob.mp4", tmp_path / "two words"
    mount(video, at=point)
    try:
        assert "fusermount3 -u" in gopfs("mount", video, f"{point}/", status=1).stderr
    finally:
        unmount(point)
    assert not is_mounted(point)


@pytest.mark.parametrize(
    ("line", "name"), [("a\t# note", "a"), ("a \t\t #note\tmore", "a"), ("a\t#1", "a\t#1")]
)
def test_a_tab_starts_a_note_unless_a_file_has_that_name(gopfs, tmp_path, line, name):
    (tmp_path / name).write_text("found")
    (tmp_path / "list").write_text(line)
    assert gopfs("cat", "--list", tmp_path / "list", name).stdout == "found"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_heat_is_read_as_windows_saves_it(gopfs, corpus, tmp_path, encoding):
    line = '{"video": 0, "first_frame": 0, "frames": 1}\r\n\r\n'
    (tmp_path / "heat").write_bytes(line.encode(encoding) * 2)
    pack = gopfs.pack(tmp_path / "in.video", corpus / "h264_nob.mp4")
    gopfs("rewrite", "-o", tmp_path / "out.video", pack, "--hot", tmp_path / "heat")


def test_heat_is_read_as_a_table_library_saves_it(gopfs, corpus, tmp_path):
    pack = gopfs.pack(tmp_path / "in.video", corpus / "h264_nob.mp4")
    command = ("rewrite", "-o", tmp_path / "out.video", pack, "--gop", 4, "--json", "--hot", "-")
    line = '{"video": 0.0, "first_frame": %s, "frames": 1.0}'
    assert "whole numbers" in gopfs(*command, input=line % 25.5, status=1).stderr
    assert '"encoded": [[20, 40]]' in gopfs(*command, input=line % 25.0).stdout


def test_a_commit_takes_utf16_and_inherits_nothing_of_the_last_one(gopfs, tmp_path):
    history = History(tmp_path, small_videos(tmp_path), columns=("camera",), sites=("lab",))
    history.table.add_videos([(history.videos[0], history.new_rows(10, "lab"), 0)])
    history.replace_video("id = 4")
    path = history.path
    last = max(snapshot_ids(path))
    own = {"operation": "UPDATE", "totalFileSize": 1, "totalDataFiles": 1}
    (path / f"snapshot/snapshot-{last}").write_text(json.dumps(read_snapshot(path) | own))
    steps = Steps(gopfs, path, tmp_path)
    result = json.dumps(steps.run(steps.plan(), 0)) + " " * 100_000 + "\r\n"
    (tmp_path / "saved").write_bytes(result.encode("utf-16"))
    gopfs("compact", path, "--commit", tmp_path / "saved")
    assert not own.keys() & read_snapshot(path, last + 1).keys()


def test_files_from_before_row_tracking_do_not_bar_a_table(gopfs, tmp_path):
    history = History(tmp_path, small_videos(tmp_path), columns=("camera",), sites=("lab",))
    history.table.add_videos([(history.videos[0], history.new_rows(10, "lab"), 0)])
    path = history.path
    change_fields(path, lambda fields: fields)
    edit_json(path / "schema/schema-0", options={})

    def convert(item):
        if item["_FILE"]["_FILE_NAME"].endswith(".video"):
            item["_FILE"]["_SCHEMA_ID"] = 1

    edit_manifests(path, convert)
    assert json.loads(gopfs("compact", path, "--plan").stdout)["tasks"] == []
    edit_manifests(path, lambda item: item["_FILE"].update(_FIRST_ROW_ID=None))
    assert "_FIRST_ROW_ID" in gopfs("compact", path, "--plan", status=1).stderr


def write_blob(path, *values):
    entries = [entry(value) for value in values]
    path.write_bytes(b"".join(entries) + footer([len(item) for item in entries]))
    return path


def test_keyframes_lists_the_videos_of_a_blob_file(gopfs, corpus, tmp_path):
    video = corpus / "h264_nob.mp4"
    probe = ["ffprobe", "-v", "error", "-select_streams", "v", "-show_packets", "-of", "json"]
    packets = json.loads(subprocess.check_output([*probe, video]))["packets"]
    wanted = [packet["pts"] for packet in packets if "K" in packet["flags"]]
    blob = write_blob(tmp_path / "x.blob", video.read_bytes(), video.read_bytes())
    lines = gopfs.json_lines("keyframes", blob)
    assert [line["pts"] for line in lines] == wanted * 2
    assert len({line["path"] for line in lines}) == 2
    mixed = gopfs("keyframes", write_blob(blob, video.read_bytes(), b"text"), status=1)
    assert len(mixed.stdout.splitlines()) == len(wanted) and "video 1" in mixed.stderr
    assert "first value" in gopfs("keyframes", write_blob(blob, b"text"), status=1).stderr
