"""A LeRobot v3.0 dataset of any size, made without encoding, and the job that loads it by gopfs.

It is laid out as a recording is: a row group for each episode, and a list of episodes in groups of
ten, with a hundred columns of statistics. Each video file is a copy of one video.
"""

import json
import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .in_process import open_tree
from .marks import FPS, HEIGHT, WIDTH, identified, thumbnail
from .watch import Watch

CAMERAS = ("observation.images.front", "observation.images.wrist")
VECTORS = ("observation.state", "action")
COUNTERS = ("frame_index", "episode_index", "index", "task_index")
STATISTICS = ("min", "max", "mean", "std", "count", "q01", "q10", "q50", "q90", "q99")
JOINTS, TASK = 6, "Put the cube in the bowl"
DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"


class Layout(NamedTuple):
    episodes: int
    frames: int  # of each
    per_file: tuple[int, int]  # the episodes in a video file of each camera

    def frame_of(self, camera: int, row: int) -> int:
        """In its video file."""
        return row % (self.per_file[camera] * self.frames)


def vectors_of(rows: Any, key: str) -> np.ndarray:
    angles = np.asarray(rows)[:, None] * 0.01 + np.arange(JOINTS) + len(key)
    return np.sin(angles).astype(np.float32)


def info_of(layout: Layout) -> dict[str, Any]:
    def feature(dtype: str, *shape: int) -> dict[str, Any]:
        return {"dtype": dtype, "shape": shape, "names": None}

    features = dict.fromkeys(CAMERAS, feature("video", HEIGHT, WIDTH, 3))
    features |= dict.fromkeys(VECTORS, feature("float32", JOINTS))
    features |= {"timestamp": feature("float32", 1)} | dict.fromkeys(COUNTERS, feature("int64", 1))
    return {
        "codebase_version": "v3.0",
        "robot_type": "demo",
        "total_episodes": layout.episodes,
        "total_frames": layout.episodes * layout.frames,
        "total_tasks": 1,
        "chunks_size": 1000,
        "fps": FPS,
        "data_path": DATA_PATH,
        "video_path": VIDEO_PATH,
        "features": features,
    }


def data_of(layout: Layout) -> dict[str, Any]:
    import pyarrow as pa

    rows = np.arange(layout.episodes * layout.frames)
    episodes, frames = np.divmod(rows, layout.frames)
    columns = {
        key: pa.FixedSizeListArray.from_arrays(vectors_of(rows, key).ravel(), JOINTS)
        for key in VECTORS
    }
    columns["timestamp"] = (frames / FPS).astype(np.float32)
    return columns | dict(zip(COUNTERS, (frames, episodes, rows, rows * 0), strict=True))


def episodes_of(layout: Layout) -> dict[str, Any]:
    import pyarrow as pa

    numbers = np.arange(layout.episodes)
    columns = {
        "episode_index": numbers,
        "tasks": [[TASK]] * layout.episodes,
        "length": numbers * 0 + layout.frames,
        "data/chunk_index": numbers * 0,
        "data/file_index": numbers * 0,
        "dataset_from_index": numbers * layout.frames,
        "dataset_to_index": (numbers + 1) * layout.frames,
    }
    for camera, per_file in zip(CAMERAS, layout.per_file, strict=True):
        files, places = np.divmod(numbers, per_file)
        columns |= {
            f"videos/{camera}/chunk_index": numbers * 0,
            f"videos/{camera}/file_index": files,
            f"videos/{camera}/from_timestamp": places * layout.frames / FPS,
            f"videos/{camera}/to_timestamp": (places + 1) * layout.frames / FPS,
        }
    random = np.random.default_rng(0)
    for key in info_of(layout)["features"]:
        for name in STATISTICS:
            values = random.random(layout.episodes * 3)
            columns[f"stats/{key}/{name}"] = pa.FixedSizeListArray.from_arrays(values, 3)
    return columns


def write_dataset(out: Path, video: Path, layout: Layout) -> None:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    def path_of(name: str) -> Path:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        return out / name

    path_of("meta/info.json").write_text(json.dumps(info_of(layout), indent=4))
    pd.DataFrame({"task_index": [0]}, index=[TASK]).to_parquet(path_of("meta/tasks.parquet"))
    episodes = path_of("meta/episodes/chunk-000/file-000.parquet")
    pq.write_table(pa.table(episodes_of(layout)), episodes, row_group_size=10)
    data = path_of(DATA_PATH.format(chunk_index=0, file_index=0))
    pq.write_table(pa.table(data_of(layout)), data, row_group_size=layout.frames)
    for camera, per_file in zip(CAMERAS, layout.per_file, strict=True):
        for number in range(-(-layout.episodes // per_file)):
            name = VIDEO_PATH.format(video_key=camera, chunk_index=0, file_index=number)
            shutil.copyfile(video, path_of(name))


def thumbnails_of(batch: dict[str, Any]) -> dict[str, Any]:
    """Spares keeping a batch. Its frames are uint8 (N, H, W, 3), or float32 (N, 3, H, W)."""

    def small(frame: np.ndarray) -> np.ndarray:
        if frame.dtype == np.uint8:
            return thumbnail(frame)
        return (frame[:, 8::16, 8::16].transpose(1, 2, 0) * 255).round().astype(np.uint8)

    return batch | {camera: [small(frame) for frame in batch[camera]] for camera in CAMERAS}


def checked(
    layout: Layout, batches: Sequence[list[int]], loaded: list[dict[str, Any]]
) -> list[Any]:
    """Returns the thumbnails, if each frame and each vector is that of its row."""
    answer = []
    for rows, batch in zip(batches, loaded, strict=True):
        for key in VECTORS:
            if not np.allclose(batch[key], vectors_of(rows, key), rtol=0, atol=1e-6):
                raise ValueError(f"{key} is wrong in rows {rows}")
        for number, camera in enumerate(CAMERAS):
            answer += identified(
                batch[camera], [(row, layout.frame_of(number, row)) for row in rows]
            )
    return answer


def as_lerobot_gives(frames: np.ndarray, out: np.ndarray) -> np.ndarray:
    return np.multiply(frames, np.float32(1 / 255), out=out).transpose(0, 3, 1, 2)


def load_batches(
    watch: Watch, source: str, layout: Layout, batches: list[list[int]], sample: str, floats: bool
) -> list[Any]:
    """Opening the dataset counts. A batch's values are fetched while its frames are."""
    import gopfs

    open_tree(sample, sample).close()
    loaded, buffers = [], np.empty((len(CAMERAS), len(batches[0]), HEIGHT, WIDTH, 3), np.float32)
    with watch, ThreadPoolExecutor(1) as helper:
        tree = gopfs.open(source, cache_dir="cache")
        for rows in batches:
            names = ",".join(map(str, rows))
            lines = helper.submit(tree.read, f"rows/{names}.jsonl")
            frames = tree.arrays([f"rows/{camera}/{names}.npy" for camera in CAMERAS])
            values = [json.loads(line) for line in lines.result().splitlines()]
            batch = {key: np.array([row[key] for row in values], np.float32) for key in VECTORS}
            if floats:
                frames = list(map(as_lerobot_gives, frames, buffers))
            batch |= zip(CAMERAS, frames, strict=True)
            loaded.append(thumbnails_of(batch))
    return checked(layout, batches, loaded)


def load_first_sample(watch: Watch, source: str, endpoint: str, row: int) -> list[Any]:
    import gopfs

    os.environ.pop("AWS_ENDPOINT_URL_S3", None)
    os.environ.update(AWS_ENDPOINT_URL=endpoint, AWS_EC2_METADATA_DISABLED="true")
    with watch, gopfs.open(source, cache_dir="cache", no_sign_request=True) as tree:
        values = json.loads(tree.read(f"rows/{row}.json"))
        frames = [tree.array(f"rows/{camera}/{row}.npy") for camera in CAMERAS]
    return [values["index"], *(frame.ndim for frame in frames)]
