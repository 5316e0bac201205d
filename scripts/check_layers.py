#!/usr/bin/env python3
"""Checks the shape of the C code: includes point down the layers, and files form no circles.

Usage: scripts/check_layers.py [BUILD]

Run it at the top of a checkout that has been built in BUILD (default: build). A module is a `.c`
file with the header of the same name. It depends on the modules whose header it includes, and on
those whose symbols its object file uses.
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

LAYERS = [
    "fs/cli",
    "fs/fuse",
    "fs/serve",
    "fs/lib",
    "fs/tree",
    "core/write",
    "core/lerobot",
    "core/paimon",
    "core/records",
    "core/decode",
    "core/video",
    "core/container",
    "core/pack",
    "core/media",
    "core/codec",
    "core/storage",
    "core/net",
    "core/io",
    "core/base",
]
PUBLIC_HEADER = "fs/lib/gopfs.h"
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')

# For each module, those that it depends on, each with a reason.
Graph = dict[str, dict[str, str]]


def layer_of(path: str) -> str | None:
    return next((layer for layer in LAYERS if path.startswith(layer + "/")), None)


def is_above(layer: str, other: str) -> bool:
    return LAYERS.index(layer) < LAYERS.index(other)


def reaches_into_library(layer: str, target: str) -> bool:
    return is_above(layer, "fs/lib") and not is_above(target, "fs/lib") and target != "core/base"


def module_of(path: str) -> str:
    # Every file of the library implements the public header, so that is a module of its own.
    return path if path == PUBLIC_HEADER else path.rpartition(".")[0]


def objection(layer: str, header: str, quoted: bool) -> str | None:
    """Say why a file in `layer` may not include `header`, if it may not."""
    target = layer_of(header)
    if target is None or ".." in header:
        if quoted:
            return "name our headers from the top of the checkout"
        if header.startswith("fuse") and layer != "fs/fuse":
            return "only fs/fuse includes libfuse"
        return None
    if not header.endswith(".h"):
        return "include only headers"
    if is_above(target, layer):
        return f"{target} is above {layer}"
    if reaches_into_library(layer, target) and header != PUBLIC_HEADER:
        return f"{layer} uses the library through gopfs.h"
    return None


def check_includes(path: str, graph: Graph) -> Iterator[str]:
    layer = layer_of(path)
    if layer is None:
        yield f"{path}: in no layer"
        return
    for number, line in enumerate(Path(path).read_text().splitlines(), 1):
        found = INCLUDE.match(line)
        if not found:
            continue
        header = found[2]
        if why := objection(layer, header, found[1] == '"'):
            yield f"{path}:{number}: {header}: {why}"
        elif layer_of(header):
            graph[module_of(path)].setdefault(module_of(header), f"{path} includes {header}")


def objects_of(build: Path) -> dict[str, str]:
    """Map each object file of the product to its source."""
    objects = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["directory"], entry["file"]).resolve()
        if source.is_relative_to(Path.cwd()):
            name = str(source.relative_to(Path.cwd()))
            if layer_of(name):
                objects[str(build / entry["output"])] = name
    return objects


def check_symbols(build: Path, graph: Graph) -> Iterator[str]:
    objects = objects_of(build)
    command = ["nm", "--extern-only", "--print-file-name", "--portability", *objects]
    definers, uses = {}, []
    for line in subprocess.check_output(command, text=True).splitlines():
        file, symbol, kind = line.split()[:3]
        source = objects[file.removesuffix(":")]
        if kind in "Uvw":
            uses.append((source, symbol))
        else:
            definers[symbol] = source
    for source, symbol in uses:
        definer = definers.get(symbol)
        if definer is None:
            continue
        reason = f"{source} uses {symbol} of {definer}"
        layer, target = layer_of(source) or "", layer_of(definer) or ""
        if is_above(target, layer):
            yield f"{reason}, which is above it"
        elif reaches_into_library(layer, target) and not symbol.startswith("gopfs_"):
            yield f"{reason}, which gopfs.h does not declare"
        else:
            graph[module_of(source)][module_of(definer)] = reason


def circles(graph: Graph) -> Iterator[str]:
    """Describe circles, and cut each to find the next."""
    for module, needs in graph.items():
        needs.pop(module, None)
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            steps = list(pairwise(reversed(error.args[1])))
        yield "a circle:" + "".join(f"\n    {graph[user][used]}" for user, used in steps)
        user, used = steps[-1]
        del graph[user][used]


def faults(build: Path) -> Iterator[str]:
    graph: Graph = defaultdict(dict)
    for top in ("core", "fs"):
        for path in sorted(Path(top).rglob("*.[ch]")):
            yield from check_includes(str(path), graph)
    yield from check_symbols(build, graph)
    yield from circles(graph)


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1] if sys.argv[1:] else "build"))) or 0)
