"""Datasets that lerobot wrote, with what LeRobotDataset returned, and ways to spoil them.

scripts/check-lerobot --fixtures makes the archives.
"""

import json
import tarfile
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from harness import ROOT
from harness.program import json_lines

FRONT, WRIST, TOUCH = "observation.images.front", "observation.images.wrist", "observation.touch"
STEP = 8  # between the pixels of a frame that are kept


class Dataset:
    """Unpacks "v2.1" or "v3.0" into `folder`, where the dataset is `root`."""

    def __init__(self, folder, version="v3.0"):
        with tarfile.open(ROOT / f"tests/lerobot/{version}.tar.xz") as archive:
            archive.extractall(folder)
        self.version, self.root = version, folder / "dataset"
        self.episodes = json_lines(folder / "episodes.jsonl")
        self.rows = json_lines(folder / "rows.jsonl")
        with np.load(folder / "pictures.npz") as pictures:
            self.pictures = dict(pictures)

    def rows_of(self, episode):
        first = self.episodes[episode]["first_row"]
        return range(first, first + self.episodes[episode]["frames"])

    def assert_frames(self, got, camera, rows):
        """Builds of FFmpeg round differently, but another frame is tens of levels off."""
        expected = self.pictures[camera][list(rows)]
        assert got[:, ::STEP, ::STEP].shape == expected.shape
        assert np.abs(got[:, ::STEP, ::STEP].astype(int) - expected).max() <= 3

    def assert_rows(self, text, rows):
        got = [json.loads(line) for line in text.splitlines()]
        assert got == [self.rows[row] for row in rows]

    @contextmanager
    def info(self):
        path = self.root / "meta/info.json"
        info = json.loads(path.read_text())
        yield info
        path.write_text(json.dumps(info))

    def edit_episodes(self, change):
        """`change` edits each episode's dict in place."""
        if self.version == "v3.0":
            for path in self.root.glob("meta/episodes/*/*.parquet"):
                edit_parquet(path, change)
            return
        path = self.root / "meta/episodes.jsonl"
        episodes = json_lines(path)
        for episode in episodes:
            change(episode)
        path.write_text("".join(json.dumps(episode) + "\n" for episode in episodes))

    def add(self, episode, amounts):
        """Adds to some of an episode's numbers."""

        def change(stored):
            if stored["episode_index"] == episode:
                stored |= {key: stored[key] + amount for key, amount in amounts.items()}

        self.edit_episodes(change)

    def edit_rows(self, change):
        for path in self.root.glob("data/*/*.parquet"):
            edit_parquet(path, change)


def edit_parquet(path, change):
    table = pq.read_table(path)
    rows = table.to_pylist()
    for row in rows:
        change(row)
    pq.write_table(pa.Table.from_pylist(rows, table.schema), path)
