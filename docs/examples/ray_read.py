"""Reads a pack's rows with Ray Data, a batch in a call, and prints the mean of each colour.

Usage: python ray_read.py s3://lake/episodes.video
"""

import sys
from typing import Any

import ray

import gopfs


class Decode:
    """Ray keeps an instance in each worker, so the tree's caches last from batch to batch."""

    def __init__(self, rows: gopfs.Rows) -> None:
        self.rows = rows

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        return {"id": batch["id"], "frame": self.rows.__getitems__(batch["id"])}


def frames_of(source: str, workers: int) -> Any:
    rows = gopfs.Rows(gopfs.open(source, threads=1), "@224x224")
    return ray.data.range(len(rows)).map_batches(
        Decode,
        fn_constructor_args=[rows],
        batch_size=32,
        compute=ray.data.ActorPoolStrategy(size=workers),
    )


if __name__ == "__main__":
    for batch in frames_of(sys.argv[1], workers=2).iter_batches(batch_size=32):
        print(batch["id"][0], batch["frame"].mean(axis=(0, 1, 2)))
