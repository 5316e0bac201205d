"""scripts/range_server.py, in a process of its own.

A thread would deadlock: a reader that faults on a mapped file waits for the mount while it holds
the interpreter's lock, and the mount waits for the server.
"""

import json
import subprocess
import sys
import time
from typing import NamedTuple
from urllib.parse import quote
from urllib.request import urlopen

from harness import ROOT


class Range(NamedTuple):
    path: str
    start: int
    stop: int


class Server:
    """Serves the folder `root` on loopback until close(). It follows no symlink out of it."""

    def __init__(self, root, delay_ms=0, mb_per_s=0):
        self.root = root
        script = ROOT / "scripts" / "range_server.py"
        pace = [f"--delay-ms={delay_ms}", f"--mb-per-s={mb_per_s}"]
        self.process = subprocess.Popen(
            [sys.executable, script, root, *pace], stdout=subprocess.PIPE, text=True
        )
        with self.process.stdout as output:
            self.base = output.readline().strip()
        assert self.base, "the range server did not start"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def url(self, name):
        """The URL of a file, named relative to the root or by its whole path."""
        return f"{self.base}/{quote(str((self.root / name).relative_to(self.root)))}"

    def _ask(self, what):
        with urlopen(f"{self.base}/__{what}") as answer:
            return json.load(answer)

    def stats(self):
        """Once idle: requests, gets, heads, body_bytes, connections, aborted, peak_concurrency."""
        while (stats := self._ask("stats"))["active"]:
            time.sleep(0.005)
        return {**stats, "requests": stats["gets"] + stats["heads"]}

    def ranges(self):
        """The half-open Range of each GET since the last reset, in order."""
        return [Range(*entry) for entry in self._ask("ranges")]

    def reset(self):
        self.stats()
        self._ask("reset")

    def close(self):
        self.process.kill()
        self.process.wait()
