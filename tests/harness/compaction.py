"""Drives the steps of gopfs compact, and holds it still in the middle of them."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness.program import PROGRAM, environment
from harness.tables import read_avro, read_snapshot


class Steps:
    def __init__(self, gopfs, table, folder):
        self.gopfs, self.table, self.file = gopfs, table, folder / "plan.json"

    def plan(self):
        return json.loads(self.gopfs("compact", self.table, "--plan").stdout)

    def run(self, plan, number, status=0):
        """Return the result, or with another status what was said."""
        self.file.write_text(json.dumps(plan))
        done = self.gopfs(
            "compact", self.table, "--run", self.file, "--task", number, status=status
        )
        return done.stderr if status else json.loads(done.stdout)

    def run_all(self):
        plan = self.plan()
        return [self.run(plan, number) for number in range(len(plan["tasks"]))]

    def commit(self, results, *flags, **options):
        lines = "".join(json.dumps(result) + "\n" for result in results)
        return self.gopfs("compact", self.table, "--commit", "-", *flags, input=lines, **options)


def files_of(path):
    return {str(file.relative_to(path)) for file in path.rglob("*") if file.is_file()}


def build_pause(folder):
    library, source = folder / "pause.so", Path(__file__).with_name("pause.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return library


def pausing(library, step, number, path=""):
    """The environment in which gopfs raises signal `number` at that step of pause.c."""
    return {
        "LD_PRELOAD": library,
        "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        "PAUSE_STEP": step,
        "PAUSE_SIGNAL": int(number),
        "PAUSE_PATH": path,
    }


@contextmanager
def held_before_its_snapshot(library, *args):
    """Stop gopfs as it is about to create its snapshot; after the block, let it end."""
    env = environment(pausing(library, 1, signal.SIGSTOP, "/snapshot-"))
    with subprocess.Popen([PROGRAM, *args], env=env) as process:
        try:
            event = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            assert event.si_code == os.CLD_STOPPED
            yield process
        finally:
            process.send_signal(signal.SIGCONT)


def last_manifests(path, key="deltaManifestList"):
    """(its record in the list, its entries) for each manifest in a list of the last snapshot."""
    listed = read_avro(path / "manifest" / read_snapshot(path)[key])
    return [(item, read_avro(path / "manifest" / item["_FILE_NAME"])) for item in listed]
