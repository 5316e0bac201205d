"""The stopwatch that a job puts around its timed part."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from .model import Figures


def memory_of(process: int | str, field: str) -> int:
    """A field of /proc/PID/status, in bytes."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.split(f"\n{field}:")[1].split()[0]) * 1024


def cpu_seconds_of(process: int) -> float:
    """By the clock that clock_getcpuclockid would give."""
    return time.clock_gettime(~process << 3 | 2)


class Watch:
    """`with watch:` waits for the trial's other processes, zeroes the server's counts and times."""

    def __init__(self, gather: Callable[[], object], finish: Callable[[], object]) -> None:
        self._gather, self._finish = gather, finish
        self.start = self.stop = 0.0
        self.figures: Figures = {"memory": 0}
        self._start_up = 0.0
        self._start_ups: dict[str, float] = {}

    def __enter__(self) -> None:
        Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
        self._resident = memory_of("self", "VmRSS")
        self._gather()
        self._cpu = time.process_time()
        self.start = time.monotonic()

    def __exit__(self, failure: object, *_: object) -> None:
        self.stop = time.monotonic() - self._start_up
        self.figures["cpu"] = time.process_time() - self._cpu
        self.figures["memory"] += max(memory_of("self", "VmHWM") - self._resident, 0)
        if not failure:
            self._finish()  # So that checking an answer takes no core from a timed process.

    def discount(self, idle_command: list[str]) -> None:
        """Learns a program's start-up time from a command that does nothing, for `run`."""
        times = []
        for _ in range(3):
            start = time.monotonic()
            _run(idle_command)
            times.append(time.monotonic() - start)
        self._start_ups[idle_command[0]] = min(times)

    def run(self, command: list[str]) -> bytes:
        """Runs a program in the timed part, counts its memory, and returns its output."""
        output, peak = _run(command)
        self._start_up += self._start_ups.get(command[0], 0)
        self.figures["memory"] = max(self.figures["memory"], peak)
        return output


def _run(command: list[str]) -> tuple[bytes, int]:
    # A direct child's peak would include this process's, which it is a copy of at first.
    done = subprocess.run(["time", "-f", "\n%M", *command], capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed: {done.stderr.decode(errors='replace')}")
    return done.stdout, int(done.stderr.split()[-1]) * 1024
