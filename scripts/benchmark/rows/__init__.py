"""The rows, by name. A row is a function of the bench that yields cases; its docstring lists it.

To add a file of rows, give it a list ROWS and name it in GROUPS.
"""

from collections.abc import Callable, Iterator
from importlib import import_module

from ..bench import Bench
from ..model import Case

GROUPS = [
    "gops",
    "frames",
    "samples",
    "library",
    "loaders",
    "listings",
    "indexes",
    "growth",
    "writing",
    "tables",
]

ROWS: dict[str, Callable[[Bench], Iterator[Case]]] = {
    row.__name__.replace("_", "-"): row
    for group in GROUPS
    for row in import_module(f"{__name__}.{group}").ROWS
}
