"""What all rows share: the program, the inputs, the range server and the workers."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from .inputs import Inputs, quietly
from .model import Contestant
from .server import DELAY_MS, MB_PER_S

SCRIPTS = Path(__file__).resolve().parent.parent


class Bench:
    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._workers: dict[str, subprocess.Popen[bytes]] = {}
        self.gopfs = os.environ["GOPFS"]
        package = Path(self.gopfs).resolve().parent / "fs" / "python"
        os.environ["PYTHONPATH"] = f"{SCRIPTS}{os.pathsep}{package}"
        self.torch_python = os.environ["BENCH_TORCH_PYTHON"]
        self.inputs = Inputs(SCRIPTS.parent / ".deps" / "bench", self.gopfs)
        pace = [f"--delay-ms={DELAY_MS}", f"--mb-per-s={MB_PER_S}"]
        server = self._start(sys.executable, SCRIPTS / "range_server.py", self.inputs.root, *pace)
        assert server.stdout
        self.server = server.stdout.readline().decode().strip()

    def url(self, path: Path) -> str:
        return f"{self.server}/{path.relative_to(self.inputs.root)}"

    def tool(self, name: str) -> str:
        """Builds a program of tests/tools in the directory that gopfs was built in."""
        build = Path(self.gopfs).parent
        quietly("ninja", "-C", build, f"tests/{name}")
        return str(build / "tests" / name)

    def run(self, contestant: Contestant, directory: Path) -> list[Any]:
        """Returns (start, stop, figures, answer) for each of the contestant's processes."""
        worker = self._worker(contestant)
        assert worker.stdin and worker.stdout
        pickle.dump((contestant.job, contestant.shards, directory, self.server), worker.stdin)
        worker.stdin.flush()
        outcomes = pickle.load(worker.stdout)
        if failures := {outcome for outcome in outcomes if isinstance(outcome, str)}:
            raise RuntimeError(f"{contestant.name}: " + "\n".join(failures))
        return outcomes

    @cached_property
    def lerobot_python(self) -> str:
        return subprocess.check_output(SCRIPTS / "lerobot-python", text=True).strip()

    def _worker(self, contestant: Contestant) -> subprocess.Popen[bytes]:
        python, imports = sys.executable, "pypaimon.multimodal.lerobot.dataset"
        if contestant.torch:
            python, imports = self.torch_python, "torchcodec.decoders"
        if contestant.lerobot:
            python, imports = self.lerobot_python, "lerobot.datasets.lerobot_dataset"
        if imports not in self._workers:
            self._workers[imports] = self._start(python, "-m", "benchmark.worker", imports)
        return self._workers[imports]

    def _start(self, *command: str | Path) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._stack.enter_context(process)
        self._stack.callback(process.terminate)
        return process


@contextmanager
def open_bench() -> Iterator[Bench]:
    os.environ.update(no_proxy="127.0.0.1", LC_ALL="C", OMP_NUM_THREADS="1")
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
    with ExitStack() as stack:
        yield Bench(stack)
