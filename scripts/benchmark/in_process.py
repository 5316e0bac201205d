"""Jobs that read through the Python package, in their own process."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .marks import Pick, identified, thumbnail
from .watch import Watch


def open_tree(source: str, sample: str, **options: Any) -> Any:
    """With an empty cache directory. Reading the sample faults the libraries in."""
    import gopfs

    with gopfs.open(sample) as tree:
        tree.array("frames/1.npy")
    return gopfs.open(source, cache_dir="cache", **options)


def load_frames(
    watch: Watch,
    source: str,
    picks: list[Pick],
    sample: str,
    before: Sequence[str] = (),
    threads: int | None = None,
) -> list[np.ndarray]:
    """Each pick is the path of an .npy file, and the number of the frame that it should hold."""
    tree = open_tree(source, sample, threads=threads)
    for path in before:
        tree.read(path)
    with watch:
        small = [thumbnail(tree.array(path)) for path, _ in picks]
    return identified(small, picks)


def load_batches(
    watch: Watch, source: str, batches: list[list[int]], sample: str, threads: int | None = None
) -> list[np.ndarray]:
    """The source is one video, which is open when the clock starts."""
    tree = open_tree(source, sample, threads=threads)
    tree.read("meta.json")
    small: list[np.ndarray] = []
    with watch:
        for batch in batches:
            small += map(thumbnail, tree.array(f"frames/{','.join(map(str, batch))}.npy"))
    return identified(small, [(source, number) for batch in batches for number in batch])
