"""Compares gopfs with LeRobotDataset on a dataset on disk. scripts/check-lerobot runs it."""

import argparse
import io
import json
from pathlib import Path
from typing import Any

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from PIL import Image

import gopfs

PAST, FUTURE = (-2, -1, 0), (0, 1, 2, 3)
TOLERANCE = 3  # levels of 255, since builds of FFmpeg round and upsample differently


def convert(root: Path) -> None:
    """In place, with files so small that several are needed."""
    from lerobot.datasets.v30 import convert_dataset_v21_to_v30 as converter

    new = root.with_name("converted")
    converter.convert_info(root, new, 0.02, 0.05)
    converter.convert_tasks(root, new)
    episodes = converter.convert_data(root, new, 0.02)
    converter.convert_episodes_metadata(
        root, new, episodes, converter.convert_videos(root, new, 0.05)
    )
    root.rename(root.with_name("original"))
    new.rename(root)


def check_pixels(ours: Any, tensor: Any, what: str) -> None:
    theirs = (tensor * 255).round().movedim(-3, -1).numpy()
    if ours.shape != theirs.shape or np.abs(ours - theirs).max() > TOLERANCE:
        raise SystemExit(f"{what} differs")


def check_value(ours: Any, theirs: Any, what: str) -> None:
    if not isinstance(theirs, str):
        theirs = theirs.numpy()
        ours = np.array(ours, theirs.dtype)
    if not np.array_equal(ours, theirs):
        raise SystemExit(f"{what} is {ours}, not {theirs}")


def check_row(tree: gopfs.Tree, dataset: Any, row: int) -> None:
    item, ours = dataset[row], json.loads(tree.read(f"rows/{row}.json"))
    for key in dataset.meta.video_keys:
        frame = item.pop(key)
        episode = f"episodes/{ours['episode_index']}/{key}/frames/{ours['frame_index']}.npy"
        for path in (f"rows/{key}/{row}.npy", episode):
            check_pixels(tree.array(path), frame, path)
    for key in dataset.meta.image_keys:
        path = f"rows/{key}/{row}.png"
        check_pixels(np.array(Image.open(io.BytesIO(tree.read(path)))), item.pop(key), path)
    if ours.keys() != item.keys():
        raise SystemExit(f"row {row} has {list(ours)}, not {list(item)}")
    for key, value in item.items():
        check_value(ours[key], value, f"row {row}: {key}")


def check_window(tree: gopfs.Tree, dataset: Any, row: int) -> None:
    """As docs/datasets.md has it."""
    item, camera = dataset[row], dataset.meta.video_keys[0]
    episode = json.loads(tree.read(f"episodes/{int(item['episode_index'])}/episode.json"))
    first, last = episode["first_row"], episode["first_row"] + episode["frames"] - 1
    past, future = (
        ",".join(str(min(max(row + step, first), last)) for step in steps)
        for steps in (PAST, FUTURE)
    )
    check_pixels(tree.array(f"rows/{camera}/{past}.npy"), item[camera], f"row {row}: the past")
    lines = tree.read(f"rows/{future}.jsonl").splitlines()
    actions = [json.loads(line)["action"] for line in lines]
    check_value(actions, item["action"], f"row {row}: the future")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--convert", action="store_true", help="from v2.1 to v3.0 first, in place")
    options = parser.parse_args()
    if options.convert:
        convert(options.root)
    dataset = LeRobotDataset("demo/robot", root=options.root)
    steps = {dataset.meta.video_keys[0]: PAST, "action": FUTURE}
    times = {key: [step / dataset.fps for step in steps[key]] for key in steps}
    windows = LeRobotDataset("demo/robot", root=options.root, delta_timestamps=times)
    with gopfs.open(options.root) as tree:
        for row in range(len(dataset)):
            check_row(tree, dataset, row)
            check_window(tree, windows, row)
    print(f"{dataset.meta.info['codebase_version']}: {len(dataset)} rows are equal")


if __name__ == "__main__":
    main()
