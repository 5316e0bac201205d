"""What a row declares, and what measuring it gives."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from .marks import RGB_TOLERANCE

GOPFS = "gopfs"

# seconds, requests, bytes, memory, and whatever a job or a mount adds.
Figures = dict[str, float]
# Wraps one trial. It is given an empty directory, and may add to the figures as it ends.
Setup = Callable[[Path, Figures], AbstractContextManager[object]]


@dataclass
class Contestant:
    """One way to do a case's work. One of gopfs's has a name that starts with "gopfs"."""

    name: str
    job: Callable[..., list[Any]]
    # The job's arguments after `watch`, once for each process. It runs in the trial's directory.
    shards: Sequence[tuple[Any, ...]]
    setup: Setup = lambda _directory, _figures: nullcontext()
    torch: bool = False
    lerobot: bool = False  # It runs in a Python that has lerobot.
    # It does only the first 1/scale of the work, and its time and traffic are multiplied.
    scale: int = 1
    # What it must return, if that isn't what the case's first contestant does.
    expected: list[Any] | None = None
    tolerance: float = RGB_TOLERANCE


@dataclass
class Target:
    text: str
    measured: str
    met: bool


Medians = dict[str, Figures]
Judge = Callable[[Medians], Target]


@dataclass
class Case:
    title: str
    timed: str  # what the clock covers
    contestants: list[Contestant]  # the others' times are given as ratios to the first one's
    judges: list[Judge]


@dataclass
class Result:
    row: str
    title: str
    timed: str
    trials: dict[str, list[Figures]]
    targets: list[Target] = field(default_factory=list)

    @property
    def medians(self) -> Medians:
        return {
            name: {key: median(trial[key] for trial in trials) for key in trials[0]}
            for name, trials in self.trials.items()
        }

    @property
    def ratios(self) -> dict[str, float]:
        seconds = {name: figures["seconds"] for name, figures in self.medians.items()}
        first = next(iter(seconds.values()))
        return {name: value / first for name, value in seconds.items()}
