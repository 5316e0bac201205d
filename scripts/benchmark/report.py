"""The results as Markdown and as JSON."""

import json
import os
import subprocess
from dataclasses import asdict
from importlib.metadata import version
from itertools import zip_longest
from pathlib import Path
from typing import Any

from .bench import Bench
from .model import Result
from .server import DELAY_MS, MB_PER_S

COLUMNS = "work | reader | ms | time ratio | CPU ms | requests | MB | peak MB | target | result"
METHOD = """\
Medians of {repeats} interleaved runs on {cores} cores ({processor}). Remote means a loopback server
that adds {delay_ms} ms to each request and gives each connection {mb_per_s} MB/s. Every run has new
processes, a fresh mount and an empty cache directory; local inputs are in the page cache. Imports,
mounting and a program's start-up are not timed. A time ratio is to the first reader of its work.
Peak memory is what the reading processes grew by, plus all of any daemon or program that they use.
CPU time is that of the reading processes while they are timed, plus a daemon's since it mounted.
"""


def setting(bench: Bench, repeats: int) -> dict[str, Any]:
    def word(position: int, *command: str) -> str:
        return subprocess.check_output(command, text=True).split()[position]

    ask = "from importlib.metadata import version; print(version('torchcodec'))"
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "repeats": repeats,
        "cores": len(os.sched_getaffinity(0)),
        "processor": models[0] if models else os.uname().machine,
        "delay_ms": DELAY_MS,
        "mb_per_s": MB_PER_S,
        "versions": {
            "gopfs": word(1, bench.gopfs, "--version"),
            "pypaimon": version("pypaimon"),
            "PyAV": version("av"),
            "torchcodec": word(0, bench.torch_python, "-c", ask),
            "ffmpeg": word(2, "ffmpeg", "-version"),
            "rclone": word(1, "rclone", "version"),
        },
    }


def table_lines(result: Result) -> list[str]:
    readers = [
        [
            name,
            f"{figures['seconds'] * 1e3:,.1f}",
            f"{result.ratios[name]:.2f}",
            f"{(figures['cpu'] + figures.get('daemon cpu', 0)) * 1e3:,.0f}",
            f"{figures['requests']:,.0f}" if figures["requests"] else "",
            f"{figures['bytes'] / 1e6:,.2f}" if figures["requests"] else "",
            f"{figures['memory'] / 1e6:,.0f}",
        ]
        for name, figures in result.medians.items()
    ]
    targets = [
        [target.text, f"{'met' if target.met else '**missed**'}: {target.measured}"]
        for target in result.targets
    ]
    return [
        "| " + " | ".join([title or "", *(reader or [""] * 7), *(target or [""] * 2)]) + " |"
        for title, reader, target in zip_longest([result.title], readers, targets)
    ]


def markdown(results: list[Result], setting: dict[str, Any]) -> str:
    targets = [target.met for result in results for target in result.targets]
    versions = ", ".join(f"{name} {number}" for name, number in setting["versions"].items())
    return "\n".join(
        [
            f"| {COLUMNS} |",
            "| --- | --- | --: | --: | --: | --: | --: | --: | --- | --- |",
            *(line for result in results for line in table_lines(result)),
            f"\nTargets met: {sum(targets)} of {len(targets)}.\n",
            f"{METHOD.format(**setting)}Versions: {versions}.\n\nWhat is timed:\n",
            *(f"- {result.title} (`{result.row}`): {result.timed}." for result in results),
        ]
    )


def as_json(results: list[Result], setting: dict[str, Any], failed: list[str]) -> str:
    cases = [{**asdict(each), "medians": each.medians, "ratios": each.ratios} for each in results]
    return json.dumps({**setting, "cases": cases, "failed": failed}, indent=1) + "\n"
