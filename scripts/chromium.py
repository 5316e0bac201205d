"""Drives a headless Chromium through its DevTools pipe, for the tests and the benchmark."""

import base64
import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # Containers have none to give.
    "--disable-gpu",
    "--in-process-gpu",
    "--disable-site-isolation-trials",
    "--disable-dev-shm-usage",
    "--mute-audio",
    "--autoplay-policy=no-user-gesture-required",
    "--no-first-run",
    "--no-startup-window",
    "--no-proxy-server",
    "--no-pings",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-breakpad",
    "--disable-extensions",
    "--disable-sync",
    "--disable-features=BackForwardCache,MediaRouter,OptimizationHints,Translate,"
    "RenderDocument,SpareRendererForSitePerProcess",
]
WAIT = """new Promise((resolve, reject) => {
    const end = Date.now() + 30000;
    const test = () => {
        let value;
        try { value = (%s); } catch {}
        if (value) resolve(value instanceof Node || value);
        else if (Date.now() > end) reject(new Error(document.body.innerText));
        else setTimeout(test, 10);
    };
    test();
})"""
# A page of gopfs has all that it is going to show.
SETTLED = """document.querySelector("main > :not(noscript)")
    && !document.querySelector("[aria-busy=true], .busy, head > script:not([id], [defer])")"""


class Browser:
    """One tab. `events` has what the page has done since it was opened."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self._unread = b""
        self._count = 0
        self._session: dict[str, str] = {}
        self.events: list[dict[str, Any]] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1280, 800)

    def _receive(self) -> dict[str, Any]:
        assert self._process.stdout
        while b"\0" not in self._unread:
            more = self._process.stdout.read(1 << 20)
            if not more:
                raise RuntimeError("Chromium has ended")
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: Any) -> Any:
        assert self._process.stdin
        self._count += 1
        message = {"id": self._count, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._count:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def seen(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]

    @contextmanager
    def navigating(self) -> Iterator[None]:
        """Waits for the document that the block leads to."""
        self.events.clear()
        yield
        while not self.seen("Page.domContentEventFired"):
            self._receive()

    def open(self, url: str) -> None:
        """The URL must differ from the present one in more than its fragment."""
        with self.navigating():
            if error := self.call("Page.navigate", url=url).get("errorText"):
                raise RuntimeError(f"{url}: {error}")

    def evaluate(self, script: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{script[-400:]}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def wait(self, condition: str = SETTLED) -> Any:
        return self.evaluate(WAIT % condition)

    def mouse(self, kind: str, selector: str, across: float = 0.5, shift: bool = False) -> None:
        """`kind` is Pressed, Moved or Released, and `across` a share of the element's width."""
        x, y = self.evaluate(f"""{{
            const target = document.querySelector({json.dumps(selector)});
            target.scrollIntoView({{block: "nearest"}});
            const box = target.getBoundingClientRect();
            [box.left + box.width * {across}, box.top + box.height / 2];
        }}""")
        event = {"x": x, "y": y, "button": "left", "clickCount": 1, "modifiers": 8 * shift}
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", **event)

    def click(self, selector: str, across: float = 0.5) -> None:
        self.mouse("Pressed", selector, across)
        self.mouse("Released", selector, across)

    def press(self, key: str, shift: bool = False) -> None:
        text = "\r" if key == "Enter" else key if len(key) == 1 else ""
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text, modifiers=8 * shift)
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def resize(self, width: int, height: int, dark: bool = False) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])

    def screenshot(self, **options: Any) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot", **options)["data"])


@contextmanager
def open_browser() -> Iterator[Browser]:
    """Chromium reads from descriptor 3, writes to 4, and ends when they close."""
    script = 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = ["sh", "-c", script, "sh", f"--user-data-dir={profile}", *FLAGS]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as process:
            try:
                yield Browser(process)
            finally:
                process.terminate()
