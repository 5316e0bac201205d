"""hub_server.py, in a process of its own: `pytest_plugins = ["harness.hub"]`."""

import json
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import quote
from urllib.request import urlopen

import pytest

from harness import ROOT
from harness.program import environment
from harness.server import Server

REPOSITORY = "hf://datasets/demo/robot"


class Hub(Server):
    """Serves the folder `root` as REPOSITORY, with hub_server.py's SETTINGS."""

    def __init__(self, root, **settings):
        self.root = root
        script = ROOT / "tests/harness/hub_server.py"
        self.process = subprocess.Popen(
            [sys.executable, "-P", script, json.dumps({"root": str(root), **settings})],
            env=environment({"PYTHONPATH": ROOT / "scripts"}),
            stdout=subprocess.PIPE,
            text=True,
        )
        with self.process.stdout as output:
            self.base = output.readline().strip()
        assert self.base, "the imitation of the Hub did not start"

    def url(self, name):
        return f"{self.base}/datasets/demo/robot/resolve/main/{quote(name)}"

    def set(self, **settings):
        urlopen(f"{self.base}/__set?{quote(json.dumps(settings, default=str))}").close()

    def expire(self):
        urlopen(f"{self.base}/__expire").close()

    def counts(self, *names):
        stats = self.stats()
        return tuple(stats[name] for name in names)


@pytest.fixture
def hub(monkeypatch):
    """hub(folder, **settings) gives a Hub that is HF_ENDPOINT until the test ends."""
    with ExitStack() as stack:

        def start(folder, **settings):
            started = stack.enter_context(Hub(folder, **settings))
            monkeypatch.setenv("HF_ENDPOINT", f"{started.base}/")
            return started

        yield start
