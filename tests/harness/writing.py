"""What the tests of the commands that write share."""

import random
import signal
import subprocess
import time
from contextlib import contextmanager

from harness.packs import Pack
from harness.program import PATIENCE, PROGRAM

STOPPING_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def noise_pack(path, size, seed=0):
    """A pack of one row, whose one video is `size` random bytes."""
    return Pack([random.Random(seed).randbytes(size)], [b""], [(1, 0, 0)]).write(path)


@contextmanager
def running_until(condition, *args):
    """Starts gopfs, and yields the process once `condition()` holds."""
    command = [str(word) for word in (PROGRAM, *args)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while not condition():
                assert process.poll() is None, process.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.01)
            yield process
        finally:
            process.kill()
