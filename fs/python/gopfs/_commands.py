"""The commands that write. Their options are the program's flags, with `_` for `-`.

An output appears whole or not at all, also after Ctrl-C or an exception in a callback.
"""

import errno
import json
import os
import re
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import numpy
from numpy.typing import NDArray

from gopfs._calls import call_meanwhile
from gopfs._library import Event, Path, Request, lib, logger, option_texts

Json: TypeAlias = dict[str, Any]
Progress: TypeAlias = Callable[[Json], object]

# The keywords that are a command's own. Any other is an option of every command, such as `memory`.
MEMBERS = {
    *("codec", "compression", "crf", "force", "fps", "frames", "gop", "hot", "index", "pix_fmt"),
    *("no_other_writers", "reindex", "remux", "size", "target_size", "video"),
}
COMPACTION_COUNTS = ("tasks", "inputs", "input_bytes", "output_bytes", "repeated", "stale")
# By an array's type and its count of channels.
PIXEL_FORMATS = {
    ("uint8", 1): "gray",
    ("uint8", 3): "rgb24",
    ("uint8", 4): "rgba",
    ("uint16", 1): "gray16le",
    ("uint16", 3): "rgb48le",
}


def pack(
    inputs: Path | Iterable[Path] | Iterable[NDArray[Any]],
    output: Path,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> list[Json]:
    """Writes a pack, and returns a report on each video.

    `inputs` are paths, URLs and directories. Or they are the frames of one video to encode, as
    (H, W, 3) of RGB or (H, W) of grey, in uint8 or uint16; that takes `fps`, and `codec` is
    "h264" by default.

    `progress` is called on another thread, with `done`, `total`, `unit`, `bytes` and `seconds`.
    """
    items: Iterator[Any] = iter(as_list(inputs))
    first = next(items, None)
    if first is None:
        raise OSError(errno.EINVAL, "there is nothing to pack", os.fspath(output))
    command = make_command("pack", options, output=output)
    items = chain([first], items)
    if isinstance(first, str | os.PathLike):
        return run(command | {"inputs": list(items)}, progress, "video")
    defaults = {"codec": "h264"} | frame_format(numpy.asarray(first))
    return pack_frames(defaults | command, items, progress)


def merge(
    inputs: Iterable[Path], output: Path, *, progress: Progress | None = None, **options: Any
) -> list[Json]:
    """Joins packs, or blob files, and returns a report on each input."""
    command = make_command("merge", options, inputs=list(as_list(inputs)), output=output)
    return run(command, progress, "input")


def rewrite(
    input: Path, output: Path, *, progress: Progress | None = None, **options: Any
) -> list[Json]:
    """Re-encodes a pack's videos, or some of their GOPs, and returns a report on each video."""
    return run(make_command("rewrite", options, input=input, output=output), progress, "video")


def compact(table: Path, *, progress: Progress | None = None, **options: Any) -> Json:
    """Compacts a Paimon table. In the report, `snapshot` is the new one, or None."""
    reports = run(make_command("compact", options, table=table), progress, "committed")
    return reports[0] if reports else {"snapshot": None} | dict.fromkeys(COMPACTION_COUNTS, 0)


def compact_plan(table: Path, **options: Any) -> Json:
    """The first step of a compaction on many machines: a plan, with its `tasks`."""
    command = make_command("compact", options, table=table, step="plan")
    plan: Json = run(command, None, "plan")[0]["plan"]
    return plan


def compact_run(
    table: Path, plan: Json, task: int, *, progress: Progress | None = None, **options: Any
) -> Json:
    """Writes the file of one of the plan's tasks, and returns its result. It may be run again."""
    command = make_command("compact", options, table=table, step="run", plan=plan, task=task)
    result: Json = run(command, progress, "result")[0]["result"]
    return result


def compact_commit(table: Path, results: Iterable[Json], **options: Any) -> Json:
    """Commits the results of any of a plan's tasks, and reports as `compact` does."""
    command = make_command("compact", options, table=table, step="commit", results=list(results))
    return run(command, None, "committed")[0]


def as_list(inputs: Any) -> Iterable[Any]:
    return [inputs] if isinstance(inputs, str | os.PathLike) else inputs


def make_command(name: str, keywords: dict[str, Any], **members: Any) -> Json:
    own = {key: value for key, value in keywords.items() if key in MEMBERS and value is not None}
    options = {key: value for key, value in keywords.items() if key not in MEMBERS}
    return {"command": name, "options": option_texts(options), **own, **members}


def to_message(command: Json) -> bytes:
    """A byte of a name that is no UTF-8 is a surrogate in Python, and U+0000 and two digits."""
    text = json.dumps(command, ensure_ascii=False, default=plain)
    return re.sub("[\udc80-\udcff]", lambda m: f"\\u0000{ord(m[0]) & 0xFF:02x}", text).encode()


def plain(value: Any) -> Any:
    """For a path, a Fraction, a range or a NumPy number."""
    if isinstance(value, numpy.generic | numpy.ndarray):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def from_message(text: bytes) -> Json:
    event: Json = json.loads(text)
    for key, value in event.items():
        if isinstance(value, str):
            event[key] = re.sub("\0(..)", lambda m: chr(0xDC00 + int(m[1], 16)), value)
    return event


def run_here(command: Json, progress: Progress | None, kind: str, request: Request) -> list[Json]:
    """Returns the events of that kind."""
    reports: list[Json] = []
    failures: list[BaseException] = []

    def take(event: Json) -> None:
        name = event.pop("event")
        if name == kind:
            reports.append(event)
        elif name == "progress" and progress:
            progress(event)
        elif name in ("warning", "notice"):
            logger.warning("%s", event["message"])

    @Event
    def on_event(_context: int, text: bytes) -> int:
        try:
            take(from_message(text))
        except BaseException as failure:
            failures.append(failure)
        return len(failures)

    message = to_message(command | {"progress": progress is not None})
    status = lib.gopfs_run(request.pointer, message, on_event, None)
    if failures:
        raise failures[0]
    if status < 0:
        raise request.error()
    return reports


def run(command: Json, progress: Progress | None, kind: str) -> list[Json]:
    with call_meanwhile(partial(run_here, command, progress, kind)) as running:
        return running.result()


def frame_format(frame: NDArray[Any]) -> Json:
    channels = {2: 1, 3: frame.shape[-1]}.get(frame.ndim, 0) if frame.ndim else 0
    pixels = PIXEL_FORMATS.get((frame.dtype.name, channels))
    if not pixels:
        cause = f"a frame is (H, W, 3) or (H, W) of uint8 or uint16, not {describe(frame)}"
        raise OSError(errno.EINVAL, cause)
    return {"size": f"{frame.shape[1]}x{frame.shape[0]}", "pix_fmt": pixels}


def describe(frame: NDArray[Any]) -> str:
    return f"{frame.shape} of {frame.dtype.name}"


def send_frames(frames: Iterable[Any], channel: socket.socket) -> None:
    first = None
    for number, item in enumerate(frames):
        frame = numpy.asarray(item)
        first = first or describe(frame)
        if describe(frame) != first:
            raise OSError(errno.EINVAL, f"frame {number} is {describe(frame)}, not {first}")
        pixels = numpy.ascontiguousarray(frame, frame.dtype.newbyteorder("<"))
        try:
            channel.sendall(pixels.data.cast("B"), socket.MSG_NOSIGNAL)
        except ConnectionError:
            return  # The command has failed, and has the cause.


def pack_frames(command: Json, frames: Iterable[Any], progress: Progress | None) -> list[Json]:
    """The command commits when its input ends, so that happens only after the last frame."""
    ours, theirs = socket.socketpair()
    ours.setblocking(True)
    theirs.setblocking(True)

    def encode(request: Request) -> list[Json]:
        try:
            return run_here(command | {"inputs": [theirs.fileno()]}, progress, "video", request)
        finally:
            theirs.shutdown(socket.SHUT_RDWR)

    with ours, theirs, call_meanwhile(encode) as running:
        send_frames(frames, ours)
        with suppress(ConnectionError):
            ours.shutdown(socket.SHUT_WR)
        return running.result()
