"""Writes a small dataset with lerobot's own writer, and what LeRobotDataset then returns.

lerobot 0.4.4 writes v3.0, and 0.3.3 writes v2.1; scripts/check-lerobot installs both. There are two
cameras of different sizes, an image column, two tasks, and episodes of unequal length. Every frame
is its own field of random colours. In v3.0 the files of the two cameras, of the data and of the
list of episodes end at different episodes.

    OUT/dataset
    OUT/episodes.jsonl   episode, frames, first_row, fps, tasks, cameras
    OUT/rows.jsonl       each row's columns, and `task`
    OUT/pictures.npz     for each camera and the image column, (rows, H, W, 3) of uint8
"""

import argparse
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", SVT_LOG="1")

import numpy as np
from lerobot.datasets.lerobot_dataset import CODEBASE_VERSION, LeRobotDataset
from PIL import Image

V3 = CODEBASE_VERSION.startswith("v3")
REPO = "demo/robot"
TASKS = ('Put the "red" cube\\ball in the bowl', "Öffne die Schublade")
FRONT, WRIST = "observation.images.front", "observation.images.wrist"
TOUCH = "observation.touch"
MIB = 1024 * 1024


def features(width: int, height: int) -> dict[str, dict[str, Any]]:
    axes = ["height", "width", "channels"]
    return {
        FRONT: {"dtype": "video", "shape": (height, width, 3), "names": axes},
        WRIST: {"dtype": "video", "shape": (height, height, 3), "names": axes},
        TOUCH: {"dtype": "image", "shape": (4, 6, 3), "names": axes},
        "observation.state": {
            "dtype": "float32",
            "shape": (6,),
            "names": [f"joint{n}" for n in range(6)],
        },
        "action": {"dtype": "float32", "shape": (4,), "names": None},
        "next.done": {"dtype": "bool", "shape": (1,), "names": None},
    }


def picture(rng: np.random.Generator, shape: tuple[int, ...], cells: int) -> np.ndarray:
    """Smooth, so that decoders which scale chroma differently still agree within a few levels."""
    colours = rng.integers(24, 232, (cells, cells, 3), dtype=np.uint8)
    return np.array(
        Image.fromarray(colours).resize((shape[1], shape[0]), Image.Resampling.BILINEAR)
    )


def record(dataset: LeRobotDataset, rng: np.random.Generator, episode: int, length: int) -> None:
    """Episodes take the tasks in turn; every third changes its task halfway."""
    for number in range(length):
        task = TASKS[(episode + (episode % 3 == 2 and number >= length // 2)) % 2]
        frame = {
            FRONT: picture(rng, dataset.features[FRONT]["shape"], 3),
            WRIST: picture(rng, dataset.features[WRIST]["shape"], 5),
            TOUCH: picture(rng, dataset.features[TOUCH]["shape"], 2),
            "observation.state": (rng.normal(size=6) * 10.0 ** rng.integers(-6, 4, 6)).astype(
                np.float32
            ),
            "action": rng.integers(-3, 4, 4).astype(np.float32) / 3,
            "next.done": np.array([number == length - 1]),
        }
        if V3:
            dataset.add_frame(frame | {"task": task})
        else:
            dataset.add_frame(frame, task)


def write_v3(dataset: LeRobotDataset, rng: np.random.Generator, lengths: list[int]) -> None:
    """Lowers the size limits while it writes, so that small files roll over as large ones would."""
    meta = dataset.meta
    usual = meta.get_chunk_settings()
    meta.metadata_buffer_size = 2
    for episode, length in enumerate(lengths):
        rolls = episode == len(lengths) // 3 + 1
        meta.update_chunk_settings(chunks_size=2, data_files_size_in_mb=1e-6 if rolls else 100)
        record(dataset, rng, episode, length)
        dataset.save_episode(parallel_encoding=False)
        if episode == 0:
            smallest = min(video.stat().st_size for video in dataset.root.glob("videos/*/*/*.mp4"))
            meta.update_chunk_settings(
                video_files_size_in_mb=0.6 * smallest / length * sum(lengths) / MIB
            )
    meta.update_chunk_settings(**usual | {"chunks_size": 2})
    dataset.finalize()
    for camera in meta.video_keys:
        if not 2 <= len(list(dataset.root.glob(f"videos/{camera}/*/*.mp4"))) < len(lengths):
            raise SystemExit(f"{camera} did not get several files of several episodes")


def write(options: argparse.Namespace) -> None:
    rng = np.random.default_rng(options.seed)
    lengths = [
        options.frames + int(n) - options.episodes // 2 for n in rng.permutation(options.episodes)
    ]
    dataset = LeRobotDataset.create(
        REPO, options.fps, features(*options.size), root=options.out / "dataset", robot_type="demo"
    )
    if V3:
        write_v3(dataset, rng, lengths)
        return
    dataset.meta.info["chunks_size"] = 3
    for episode, length in enumerate(lengths):
        record(dataset, rng, episode, length)
        dataset.save_episode()


def write_lines(path: Path, values: Iterable[dict[str, Any]]) -> None:
    path.write_text("".join(json.dumps(value) + "\n" for value in values))


def pixels_of(tensor: Any) -> Any:
    return (tensor * 255).round().byte().permute(1, 2, 0).numpy()


def save_expected(options: argparse.Namespace) -> None:
    dataset = LeRobotDataset(REPO, root=options.out / "dataset")
    cameras, episodes = dataset.meta.video_keys, []
    for number in range(dataset.num_episodes):
        stored = dataset.meta.episodes[number]
        first = (
            stored["dataset_from_index"] if V3 else int(dataset.episode_data_index["from"][number])
        )
        episode = {"episode": number, "frames": stored["length"], "first_row": first}
        episodes.append(
            episode | {"fps": dataset.fps, "tasks": stored["tasks"], "cameras": cameras}
        )

    items = [dataset[row] for row in range(len(dataset))]
    pictures: dict[str, Any] = {
        key: np.stack([pixels_of(item.pop(key))[::step, ::step] for item in items])
        for key, step in [*((camera, options.step) for camera in cameras), (TOUCH, 1)]
    }
    rows = [{k: v if isinstance(v, str) else v.tolist() for k, v in i.items()} for i in items]
    write_lines(options.out / "episodes.jsonl", episodes)
    write_lines(options.out / "rows.jsonl", rows)
    np.savez(options.out / "pictures.npz", **pictures)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out", type=Path, help="a directory that does not exist yet")
    parser.add_argument("--episodes", type=int, default=7, help="at least 6")
    parser.add_argument("--frames", type=int, default=10, help="about this many an episode")
    parser.add_argument("--size", type=int, nargs=2, default=(48, 32), metavar=("W", "H"))
    parser.add_argument("--fps", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--step", type=int, default=8, help="keep every STEPth pixel of a frame")
    options = parser.parse_args()
    write(options)
    save_expected(options)


if __name__ == "__main__":
    main()
