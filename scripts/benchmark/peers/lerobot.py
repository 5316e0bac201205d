"""Stock LeRobotDataset, as a worker of a DataLoader uses it."""

from pathlib import Path
from typing import Any

from ..datasets import CAMERAS, VECTORS, Layout, checked, thumbnails_of
from ..watch import Watch


def load_batches(watch: Watch, root: str, layout: Layout, batches: list[list[int]]) -> list[Any]:
    """Making the dataset, which copies all rows into a cache, doesn't count."""
    import datasets
    from lerobot.datasets.lerobot_dataset import LeRobotDataset
    from torch.utils.data import default_collate
    from torchcodec.decoders import VideoDecoder  # noqa: F401

    datasets.config.HF_DATASETS_CACHE = Path("datasets").absolute()
    datasets.disable_progress_bars()
    dataset = LeRobotDataset("demo/robot", root=Path(root).absolute(), video_backend="torchcodec")
    loaded = []
    with watch:
        for rows in batches:
            batch = default_collate([dataset[row] for row in rows])
            loaded.append(thumbnails_of({key: batch[key].numpy() for key in CAMERAS + VECTORS}))
    return checked(layout, batches, loaded)
