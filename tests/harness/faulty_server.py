"""A loopback file server that misbehaves on request, and stands in for AWS's other services.

It runs in a process of its own. A test module takes the `faulty` fixture from harness.network.
FaultyServer.set() takes these settings:

    script    faults for the next requests, one each (None: no fault)
    faults    the faults to draw from after that, for the share `rate` (1) of requests
    delay     seconds before each reply
    etag      "strong", "weak" or None
    canned    {path: reply, or a list of replies whose last one stays}; a reply is a dict with
              any of status, headers and body
    needs     {header: text that it must contain}, else `refusal` (403) is the reply

A fault is an HTTP status, a reply as above, or a name that Handler.send_file knows.
"""

import json
import random
import re
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = unquote(urlsplit(self.path).path)
        settings, fault = self.server.admit(self, path, body)
        time.sleep(settings.get("delay", 0))
        file = self.server.root / path.lstrip("/")
        needs = settings.get("needs", {})
        if any(text not in self.headers.get(name, "") for name, text in needs.items()):
            self.reply(**settings.get("refusal", {"status": 403}))
        elif isinstance(fault, dict):
            self.reply(**fault)
        elif isinstance(fault, int):
            self.reply(fault)
        elif file.is_file():
            self.send_file(file, settings.get("etag", "strong"), fault)
        else:
            self.reply(404)

    do_PUT = do_POST = do_HEAD = do_CONNECT = do_GET

    def reply(self, status=200, headers=None, body=b""):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.close()
        self.close_connection = True

    def short_head(self):
        self.wfile.write(b"HTTP/1.1 206 Partial Content\r\nServer: faulty\r\n")
        self.close_connection = True

    def stall(self):
        """Wait until the client hangs up."""
        self.rfile.read()
        self.close_connection = True

    def span(self, size, fault):
        """The bytes to send, or None for all with status 200."""
        match = re.fullmatch(r"bytes=(\d*)-(\d+)", self.headers.get("Range", ""))
        if not match or fault == "no ranges" or (fault == "no suffix" and not match[1]):
            return None
        if not match[1]:
            return range(max(size - int(match[2]), 0), size)
        shift = fault == "shifted"
        start, stop = int(match[1]) + shift, min(int(match[2]) + 1 + shift, size)
        return range(start, min(stop, start + 10_000) if fault == "capped" else stop)

    def send_file(self, file, etag, fault):
        if fault in ("reset", "stall", "short head"):
            getattr(self, fault.replace(" ", "_"))()
            return
        data, info = file.read_bytes(), file.stat()
        tag = f'"{info.st_ino:x}-{info.st_mtime_ns:x}"'
        headers = {
            "ETag": {"strong": tag, "weak": f"W/{tag}", None: None}[etag],
            "Last-Modified": self.date_time_string(int(info.st_mtime)),
        }
        wanted = self.headers.get("If-Match")
        span = self.span(len(data), fault)
        if wanted and fault != "no if-match" and (etag != "strong" or wanted != tag):
            self.reply(412)
        elif span is None:
            self.reply(200, headers, data)
        elif not span:
            self.reply(416)
        else:
            headers["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{len(data)}"
            self.send_part(headers, data, span, fault)

    def send_part(self, headers, data, span, fault):
        body = data if fault == "whole body" else data[span.start : span.stop]
        if fault not in ("short", "short unframed", "stall in body"):
            self.reply(200 if fault == "status 200" else 206, headers, body)
            return
        headers["Content-Length"] = None if fault == "short unframed" else len(body)
        self.reply(206, headers, body[: len(body) // 2])
        if fault == "stall in body":
            self.stall()
        self.close_connection = True


class Listener(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, root, port):
        super().__init__(("127.0.0.1", port), Handler)
        self.root, self.settings, self.seen = root, {}, []
        self.lock, self.random = threading.Lock(), random.Random(5)

    def handle_error(self, *args):
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(*args)

    def choose_fault(self, path):
        settings = self.settings
        if settings.get("script"):
            return settings["script"].pop(0)
        canned = settings.get("canned", {}).get(path)
        if isinstance(canned, list):
            return canned.pop(0) if len(canned) > 1 else canned[0]
        if settings.get("faults") and self.random.random() < settings.get("rate", 1):
            return self.random.choice(settings["faults"])
        return canned

    def admit(self, handler, path, body):
        with self.lock:
            fault = self.choose_fault(path)
            self.seen.append(
                {
                    "method": handler.command,
                    "target": handler.path,
                    "headers": {name.lower(): value for name, value in handler.headers.items()},
                    "body": body.decode(),
                    "port": handler.client_address[1],
                    "fault": fault,
                }
            )
            return self.settings, fault


def main(root, port, certificate=None):
    """Each line of stdin is new settings or null, and is answered with the requests since."""
    listener = Listener(Path(root), int(port))
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        listener.socket = context.wrap_socket(listener.socket, server_side=True)
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    print(listener.server_port, flush=True)
    for line in sys.stdin:
        with listener.lock:
            if (settings := json.loads(line)) is not None:
                listener.settings = settings
            print(json.dumps(listener.seen), flush=True)
            listener.seen = []


class FaultyServer:
    """Serves `root` until close(); with `certificate`, a PEM file that has the key, over TLS."""

    def __init__(self, root, certificate=None):
        self.root, self.port = root, 0
        self._tls = [certificate] if certificate else []
        self.start()
        self.base = f"http{'s' * bool(certificate)}://127.0.0.1:{self.port}"

    def start(self):
        """After close(), come back on the same port."""
        command = [sys.executable, "-IS", __file__, self.root, str(self.port), *self._tls]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        self.port = int(self.process.stdout.readline())

    def _tell(self, settings):
        print(json.dumps(settings), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def set(self, **settings):
        """Replace all settings, and forget the requests so far."""
        self._tell(settings)

    def requests(self):
        """Those since the last call: method, target, headers, body, port and fault of each."""
        return self._tell(None)

    def url(self, name):
        return f"{self.base}/{quote(name)}"

    def close(self):
        with self.process:
            self.process.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
