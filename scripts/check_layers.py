#!/usr/bin/env python3
"""Checks that the includes of the C files named on the command line point down the layers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = [
    "fs/cli",
    "fs/fuse",
    "fs/lib",
    "fs/tree",
    "core/write",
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
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def layer_of(path: str) -> str | None:
    return next((layer for layer in LAYERS if path.startswith(layer + "/")), None)


def objection(layer: str, header: str, quoted: bool) -> str | None:
    """Say why a file in `layer` may not include `header`, if it may not."""
    target = layer_of(header)
    if target is None or ".." in header:
        if quoted:
            return "name our headers from the top of the checkout"
        if header.startswith("fuse") and layer != "fs/fuse":
            return "only fs/fuse includes libfuse"
    elif LAYERS.index(target) < LAYERS.index(layer):
        return f"{target} is above {layer}"
    return None


def faults(path: str) -> Iterator[str]:
    layer = layer_of(path)
    if layer is None:
        if path.startswith(("core/", "fs/")):
            yield f"{path}: in no layer"
        return
    for number, line in enumerate(Path(path).read_text().splitlines(), 1):
        if (found := INCLUDE.match(line)) and (why := objection(layer, found[2], found[1] == '"')):
            yield f"{path}:{number}: {found[2]}: {why}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for path in sys.argv[1:] for fault in faults(path)) or 0)
