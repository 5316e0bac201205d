"""A dataset for PyTorch's DataLoader. It needs no import of torch."""

import json
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy
from numpy.typing import NDArray

from gopfs._tree import Tree

LONGEST_NAME = 1024


class Rows:
    """The frames of a `rows` directory, as a map-style dataset that reads a batch in one call.

        rows = gopfs.Rows(gopfs.open("episodes.video"), "@224x224")
        loader = DataLoader(rows, batch_size=32, shuffle=True, collate_fn=torch.from_numpy)

    `options` is what stands between a row's number and `.npy`. `ids` are the rows to use: by
    default, all of a pack's. A table needs `ids`, and a `directory` such as "latest/camera/rows".
    """

    def __init__(
        self,
        tree: Tree,
        options: str = "",
        *,
        directory: str = "rows",
        ids: Sequence[int] | NDArray[numpy.integer[Any]] | None = None,
    ) -> None:
        self.tree = tree
        self._directory = directory
        self._suffix = f"{options}.npy"
        if ids is None:
            pack = directory.rstrip("/").removesuffix("rows")
            ids = range(json.loads(tree.read(f"{pack}pack.json"))["rows"])
        self._ids = ids

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, index: int) -> NDArray[Any]:
        """One frame, as (H, W, 3)."""
        return self.tree.array(f"{self._directory}/{self._row(index)}{self._suffix}")

    def __getitems__(self, indexes: Sequence[int]) -> NDArray[Any]:
        """A batch, as (N, H, W, 3)."""
        paths = [f"{self._directory}/{rows}{self._suffix}" for rows in self._lists(indexes)]
        if len(paths) == 1:
            return self.tree.array(paths[0])
        return numpy.concatenate(self.tree.arrays(paths))

    def _row(self, index: int) -> int:
        return operator.index(self._ids[index])

    def _lists(self, indexes: Sequence[int]) -> Iterator[str]:
        """The rows, in as few lists as the length of a name allows."""
        room = LONGEST_NAME - len(self._suffix)
        rows = ""
        for index in indexes:
            item = f"{self._row(index)},"
            if len(rows) + len(item) > room:
                yield as_list(rows)
                rows = ""
            rows += item
        yield as_list(rows)


def as_list(rows: str) -> str:
    """Only a list of one ends with a comma."""
    return rows if rows.count(",") == 1 else rows[:-1]
