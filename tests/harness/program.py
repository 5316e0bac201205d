"""Runs the program under test: $GOPFS, or else build/gopfs."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from harness import ROOT

PROGRAM = Path(os.environ.get("GOPFS") or ROOT / "build" / "gopfs").absolute()
PLAIN = Path(os.environ.get("GOPFS_PLAIN") or PROGRAM).absolute()  # Has no sanitizers.
PATIENCE = 30  # Seconds for a daemon to start or to stop.


def environment(changes=None):
    """This process's environment with `changes`, in which None removes a variable."""
    merged = {**os.environ, **(changes or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


class Gopfs:
    """Runs one command to its end. Arguments may be paths or numbers."""

    path = PROGRAM

    def __call__(self, *args, status=0, text=True, env=None, **options):
        """Return the CompletedProcess. `status=None` takes 0, 1 or 2, but never a crash."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        if text:
            options.setdefault("errors", "backslashreplace")
        command = [str(arg) for arg in (self.path, *args)]
        done = subprocess.run(command, env=environment(env), **options)
        allowed = (0, 1, 2) if status is None else (status,)
        assert done.returncode in allowed, f"{command} exited {done.returncode}:\n{done.stderr}"
        return done

    def cat(self, source, path, *args, **options):
        return self("cat", source, path, *args, text=False, **options).stdout

    def json_lines(self, *args, **options):
        return [json.loads(line) for line in self(*args, **options).stdout.splitlines()]

    def refusal(self, source):
        """Why gopfs won't slice the video `source`: meta.json's error, or else the command's."""
        meta = self("cat", source, "meta.json", status=None)
        first_gop = self("cat", source, "gops/0.mp4", status=1)
        assert not first_gop.stdout
        return meta.stderr if meta.returncode else json.loads(meta.stdout)["error"]

    def pack(self, out, *inputs, index=None, compression=None):
        """Pack `inputs` into `out`, and return `out`."""
        flags = ["--index", index] if index else []
        flags += ["--compression", compression] if compression else []
        self("pack", "-o", out, *flags, *inputs)
        return out


def is_mounted(path):
    """Ask the kernel's table, since a stat would wait for the daemon."""
    name = os.fsencode(path)
    for special in b"\\ \t\n":
        name = name.replace(bytes([special]), b"\\%03o" % special)
    table = Path("/proc/self/mounts").read_bytes()
    return any(line.split(b" ")[1] == name for line in table.splitlines())


def unmount(path):
    """Detach the mount at `path`, if there is one, even while files are open."""
    if is_mounted(path):
        subprocess.run(["fusermount3", "-u", "-z", path], check=True)


class Mount:
    """A foreground daemon, mounted until close() or the end of a `with` block.

    `mount / "a/b"` is a Path in the tree. `args` go on the command line, and other keywords
    become -o options: Mount(source, parent, "--no-sign-request", memory="64M"). A `source` of
    None leaves it out, for --list. It gets its own folder in `parent`, with the mount point
    (unless `at` names one), an empty cache (unless `cache_dir` names one) and the log.
    """

    def __init__(self, source, parent, *args, at=None, env=None, **options):
        folder = Path(tempfile.mkdtemp(prefix="mount-", dir=parent)).resolve()
        self.path = Path(at).resolve() if at else folder / "mnt"
        self.path.mkdir(exist_ok=True)
        self.cache_dir = Path(options.setdefault("cache_dir", folder / "cache"))
        self._log = folder / "log"
        self._closed = False
        words = [name if value is True else f"{name}={value}" for name, value in options.items()]
        sources = [] if source is None else [source]
        command = [PROGRAM, "mount", *args, *sources, self.path, "-f", "-o", ",".join(words)]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment(env),
            )
        try:
            self._wait_until_mounted()
        except BaseException:
            self.kill()
            raise

    def _wait_until_mounted(self):
        deadline = time.monotonic() + PATIENCE
        while not is_mounted(self.path):
            status = self.process.poll()
            assert status is None, f"gopfs mount exited {status}:\n{self.log}"
            assert time.monotonic() < deadline, f"gopfs mount never answered:\n{self.log}"
            time.sleep(0.003)

    def __truediv__(self, name):
        return self.path / name

    def __fspath__(self):
        return str(self.path)

    def __str__(self):
        return str(self.path)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if kind is None:
            self.close()
        else:
            self.kill()

    @property
    def log(self):
        """All that the daemon has written to stdout and stderr so far."""
        return self._log.read_text(errors="backslashreplace")

    def json(self, name):
        return json.loads((self / name).read_bytes())

    def json_lines(self, name):
        return json_lines(self / name)

    def stats(self):
        return self.json(".gopfs/stats.json")

    def close(self):
        """Unmount, and fail unless the daemon exits 0: that is how sanitizers report."""
        if self._closed:
            return
        try:
            unmount(self.path)
            status = self.process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            status = "only when killed (is a file still open?)"
        finally:
            self.kill()
        assert status == 0, f"gopfs mount exited {status}:\n{self.log}"

    def kill(self):
        """End the daemon and unmount, without judging its exit status."""
        self._closed = True
        self.process.kill()
        self.process.wait()
        unmount(self.path)
