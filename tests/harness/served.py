"""Runs `gopfs serve`."""

import http.client
import subprocess
import tempfile
from email.message import Message
from typing import NamedTuple
from urllib.parse import urlsplit

from harness.program import PATIENCE, PROGRAM, environment


class Reply(NamedTuple):
    status: int
    headers: Message
    body: bytes


class Served:
    """A server, until close() or the end of a `with` block. `url` ends with a slash."""

    def __init__(self, *args, env=None):
        self._log = tempfile.TemporaryFile("a+", errors="backslashreplace")  # noqa: SIM115
        self.process = subprocess.Popen(
            [str(word) for word in (PROGRAM, "serve", *args)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment(env),
            text=True,
        )
        self.url = self.process.stdout.readline().strip()
        assert self.url, f"gopfs serve exited {self.process.wait()}:\n{self.log}"
        parts = urlsplit(self.url)
        self.address, self.prefix = (parts.hostname, parts.port), parts.path

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    def connect(self):
        return http.client.HTTPConnection(*self.address, timeout=PATIENCE)

    def ask(self, path, headers=None, method="GET", prefix=None):
        """Send `path` as it is, and follow no redirect."""
        connection = self.connect()
        try:
            start = self.prefix if prefix is None else prefix
            connection.request(method, start + path, headers=headers or {})
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())
        finally:
            connection.close()

    def read(self, path):
        reply = self.ask(path)
        assert reply.status == 200, reply
        return reply.body

    def close(self):
        """End it, and fail unless it exits 0 and has printed nothing more."""
        self.process.terminate()
        try:
            rest, _ = self.process.communicate(timeout=PATIENCE)
            assert (self.process.returncode, rest) == (0, ""), self.log
        finally:
            self.process.kill()
            self._log.close()
