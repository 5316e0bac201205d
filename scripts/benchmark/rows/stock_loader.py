"""LeRobotDataset, unchanged, on a mount of a remote dataset."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import mounts
from ..bench import Bench
from ..model import GOPFS, Case, Figures, Setup
from ..targets import ahead_of, share_within
from .datasets import BATCH, BATCHES, LOADERS, ON_RCLONE, dataset, on_rclone, stock


def videos_as_files(bench: Bench) -> Setup:
    source = bench.url(dataset(bench))
    command = [bench.gopfs, "mount", source, "mnt", "-f", "-o", "cache_dir=cache,videos=files"]

    @contextmanager
    def setup(directory: Path, figures: Figures) -> Iterator[None]:
        with mounts.mounted(command, directory, figures):
            yield

    return setup


def lerobot_videos_as_files(bench: Bench) -> Iterator[Case]:
    """LeRobotDataset on -o videos=files, against the same on rclone mount."""
    yield Case(
        f"LeRobotDataset on a mount: {LOADERS} loaders, each {BATCHES} shuffled batches of {BATCH}",
        "two cameras, state and action, AV1, GOP 2, from the server",
        [stock(GOPFS, "mnt", BATCHES, videos_as_files(bench)), on_rclone(bench, BATCHES)],
        [ahead_of(1, ON_RCLONE), share_within(1 / 3, "bytes", ON_RCLONE)],
    )


ROWS = [lerobot_videos_as_files]
