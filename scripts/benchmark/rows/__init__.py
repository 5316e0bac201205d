"""The rows, by name. A row is a function of the bench that yields cases; its docstring lists it.

Each file of this directory has a list ROWS.
"""

from collections.abc import Callable, Iterator
from importlib import import_module
from pkgutil import iter_modules

from ..bench import Bench
from ..model import Case

ROWS: dict[str, Callable[[Bench], Iterator[Case]]] = {
    row.__name__.replace("_", "-"): row
    for group in iter_modules(__path__)
    for row in import_module(f"{__name__}.{group.name}").ROWS
}
