"""Video as arrays, exact clips and JSON: the tree of a gopfs mount, in this process.

    tree = gopfs.open("s3://lake/episodes.video")
    batch = tree.array("rows/5,900,31@224x224.npy")

Calls release the GIL, and Ctrl-C ends them. A failure is an OSError that names the path and the
cause. Warnings go to the logger "gopfs".
"""

from gopfs._commands import compact, compact_commit, compact_plan, compact_run, merge, pack, rewrite
from gopfs._library import VERSION as __version__
from gopfs._rows import Rows
from gopfs._tree import Tree, open

__all__ = [
    "Rows",
    "Tree",
    "__version__",
    "compact",
    "compact_commit",
    "compact_plan",
    "compact_run",
    "merge",
    "open",
    "pack",
    "rewrite",
]
