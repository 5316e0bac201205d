"""The examples for Ray, on a local cluster and MinIO. scripts/check-python runs this."""

import json
import re
import shutil
import tempfile

import numpy as np
import pytest

from harness.compaction import files_of
from harness.media import encode
from harness.peers import run_with_torch
from harness.pictures import rgb
from harness.tables import History, live_files, open_table, read_columns, small_videos

pytest_plugins = ["harness.minio"]
pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def ray_env():
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp") as folder:
        yield {
            "RAY_TMPDIR": folder,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }


READ = """
import sys, numpy, ray, ray_read
ray.init(num_cpus=4, include_dashboard=False)
rows = sorted(ray_read.frames_of(sys.argv[1], workers=3).take_all(), key=lambda row: row["id"])
numpy.save("frames.npy", [row["frame"] for row in rows])
"""


def test_ray_data_reads_every_row(gopfs, bucket, tmp_path, ray_env):
    videos = [encode(tmp_path / f"{count}.mp4", frames=count) for count in (90, 150)]
    uri = bucket.put("a.video", gopfs.pack(tmp_path / "a.video", *videos))
    run_with_torch(READ, tmp_path, uri, env=ray_env)
    right = np.concatenate([rgb(video, 224, 224, scale=True) for video in videos])
    assert np.array_equal(np.load(tmp_path / "frames.npy"), right)


COMPACT = """
import json, os, signal, sys, ray, ray_compact

killed = os.path.abspath("killed")

def die_in_the_first_task():
    import gopfs

    def die_once(_):
        try:
            open(killed, "x").close()
        except FileExistsError:
            return
        os.kill(os.getpid(), signal.SIGKILL)

    run = gopfs.compact_run
    gopfs.compact_run = lambda *arguments: run(*arguments, progress=die_once)

hook = {"worker_process_setup_hook": die_in_the_first_task}
ray.init(num_cpus=3, include_dashboard=False, log_to_driver=False, runtime_env=hook)
json.dump(ray_compact.compact(sys.argv[1]), open("report.json", "w"))
"""


def test_a_compaction_outlives_a_killed_worker(gopfs, bucket, tmp_path, ray_env):
    history = History(tmp_path / "a", small_videos(tmp_path)).play(6)
    history.replace_video("id >= 0")
    history.update_blob("id >= 0")
    before = history.read()
    bucket.put_all({f"t/{name}": history.path / name for name in files_of(history.path)})
    tasks = len(json.loads(gopfs("compact", bucket.uri("t"), "--plan").stdout)["tasks"])

    run_with_torch(COMPACT, tmp_path, bucket.uri("t"), env=ray_env)
    assert (tmp_path / "killed").exists()
    assert json.loads((tmp_path / "report.json").read_text())["tasks"] == tasks > 2

    copy = tmp_path / "b/default.db/episodes"
    shutil.copytree(history.path, copy)
    listing = bucket.minio.request("GET", f"/{bucket.name}", query="list-type=2").decode()
    for key in re.findall("<Key>t/(.*?)</Key>", listing):
        (copy / key).write_bytes(bucket.get(f"t/{key}"))
    assert len(live_files(copy)) < len(live_files(history.path))
    assert read_columns(open_table(copy), history.columns) == before
