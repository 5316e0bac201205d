"""Writes one small file of each stored format, for test_released.py.

Usage: GOPFS=PROGRAM PYTHONPATH=tests python tests/released/make.py FOLDER

Run it once with the release that brings a format version, into a folder named for its commit.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from harness import blobs
from harness.compaction import Steps
from harness.media import X264, encode
from harness.program import Gopfs
from harness.tables import History, small_videos

VALUES = [b"first", None, b"", bytes(range(256))]
MAPS = [blobs.Map([(b"a", b"one"), (b"b", b"two")]), None]
COLUMNS = ("camera", "mask")


def write_packs(gopfs, out):
    options = f"{X264}:keyint=8:bframes=2:open-gop=1"
    a = encode(out / "a.mp4", options, frames=24, size="32x32")
    b = encode(out / "b.mp4", f"{X264}:keyint=5", frames=12, size="32x32")
    gopfs.pack(out / "index2.video", a, b)
    gopfs.pack(out / "index2-raw.video", a, b, compression="none")
    gopfs.pack(out / "index1.video", a, b, index="v1")
    gopfs.pack(out / "no-index.video", a, b, index="none")
    gopfs("merge", "-o", out / "merged.video", out / "index1.video", out / "index2.video")
    gopfs("rewrite", "-o", out / "spliced.video", b, "--frames=5-10", "--gop=2")


def write_blobs(gopfs, out, work):
    for name, rows in ("values.blob", VALUES), ("maps.blob", MAPS):
        half = blobs.write(work / name, rows)
        gopfs("merge", "-o", out / name, half, half)


def write_compaction(gopfs, out, work):
    """A table with a plan for it, of which the first task has been run and not committed."""
    history = History(work, small_videos(work, 2), columns=COLUMNS, sites=("lab",))
    history.table.add_videos([(history.videos[0], history.new_rows(6, "lab"), 0)])
    history.table.replace_video("id < 2", history.videos[1], first_frame=3)
    history.table.update("id = 4", {"mask": b"new"})
    steps = Steps(gopfs, history.path, work)
    plan = steps.plan()
    (out / "result.json").write_text(json.dumps(steps.run(plan, 0)) + "\n")
    (out / "plan.json").write_text(json.dumps(plan).replace(str(work), "/warehouse") + "\n")
    shutil.copytree(history.path, out / "episodes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_packs(Gopfs(), Path(sys.argv[1]))
        write_blobs(Gopfs(), Path(sys.argv[1]), Path(folder))
        write_compaction(Gopfs(), Path(sys.argv[1]), Path(folder))
