"""Runs a case's contestants in turn, and checks that they return the same."""

import tempfile
from pathlib import Path
from typing import Any

from .bench import Bench
from .marks import same
from .model import Case, Contestant, Figures, Result
from .server import traffic


def run_trial(bench: Bench, contestant: Contestant) -> tuple[Figures, list[Any]]:
    figures: Figures = {}
    with (
        tempfile.TemporaryDirectory(prefix="gopfs-bench-") as directory,
        contestant.setup(Path(directory), figures),
    ):
        starts, stops, shares, answers = zip(*bench.run(contestant, Path(directory)), strict=True)
        totals = {"seconds": max(stops) - min(starts), **traffic(bench.server)}
        figures.update({key: value * contestant.scale for key, value in totals.items()})
        # A job's own figures win: one that runs a driver knows the time better.
        figures.update({key: sum(share[key] for share in shares) for key in shares[0]})
        figures["cpu"] *= contestant.scale
    return figures, [item for answer in answers for item in answer]


def check(contestant: Contestant, answer: list[Any], reference: list[Any]) -> None:
    expected = contestant.expected or reference[: len(reference) // contestant.scale]
    if not answer or len(answer) != len(expected):
        raise RuntimeError(f"{contestant.name} gave {len(answer)} items, not {len(expected)}")
    for number, pair in enumerate(zip(answer, expected, strict=True)):
        if not same(*pair, contestant.tolerance):
            raise RuntimeError(f"{contestant.name} differs from the others at item {number}")


def measure(bench: Bench, row: str, case: Case, repeats: int) -> Result:
    result = Result(row, case.title, case.timed, {each.name: [] for each in case.contestants})
    reference: list[Any] = []
    for repeat in range(repeats):
        for contestant in case.contestants[:: -1 if repeat % 2 else 1]:
            figures, answer = run_trial(bench, contestant)
            reference = reference or answer
            check(contestant, answer, reference)
            result.trials[contestant.name].append(figures)
    result.targets = [judge(result.medians) for judge in case.judges]
    return result
