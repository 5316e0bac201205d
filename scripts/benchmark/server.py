"""The range server as its clients see it."""

import json
import time
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

DELAY_MS, MB_PER_S = 15, 100


class Client:
    """One connection, kept alive, through the leanest HTTP client that Python has."""

    def __init__(self, url: str) -> None:
        self.connection = HTTPConnection(urlsplit(url).netloc, timeout=60)

    def open(self, url: str, span: str | None = None) -> Any:
        headers = {"Range": f"bytes={span}"} if span else {}
        self.connection.request("GET", urlsplit(url).path, headers=headers)
        response = self.connection.getresponse()
        if response.status != (206 if span else 200):
            raise OSError(f"{url}: status {response.status}")
        return response

    def get(self, url: str, offset: int, length: int) -> bytes:
        return self.open(url, f"{offset}-{offset + length - 1}").read()


def control(url: str, name: str) -> Any:
    client = Client(url)
    try:
        return json.load(client.open(f"{url}/__{name}"))
    finally:
        client.connection.close()


def traffic(url: str) -> dict[str, float]:
    """The counts since the last reset, once what was under way has ended or stalled."""
    for _ in range(20):
        stats = control(url, "stats")
        if not stats["active"]:
            break
        time.sleep(0.01)
    return {"requests": stats["gets"] + stats["heads"], "bytes": stats["body_bytes"]}
