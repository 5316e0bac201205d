"""gopfs compact, interrupted at the moment at which its commit takes effect."""

import signal
import subprocess

import pytest

from harness.compaction import build_pause, pausing
from harness.program import environment
from harness.tables import History, open_table, read_columns, small_videos, snapshot_ids


@pytest.mark.parametrize("step", [1, 2], ids=["before_the_link", "after_the_link"])
def test_a_snapshot_that_was_sent_is_seen_through(gopfs, tmp_path, step):
    history = History(tmp_path, small_videos(tmp_path), columns=("camera",), sites=("lab",))
    history.table.add_videos([(history.videos[0], history.new_rows(10, "lab"), 0)])
    history.replace_video("id < 3")
    values, last = history.read(), snapshot_ids(history.path)[-1]

    env = environment(pausing(build_pause(tmp_path), step, signal.SIGTERM, "/snapshot-"))
    done = subprocess.run([gopfs.path, "compact", history.path], env=env, capture_output=True)

    assert snapshot_ids(history.path)[-1] == last + 1, done.stderr
    assert (history.path / "snapshot/LATEST").read_text() == str(last + 1)
    assert read_columns(open_table(history.path), history.columns) == values
