"""Runs a command on a terminal."""

import os
import pty
from contextlib import suppress


def shown_by(gopfs, *args, streams=("stdout", "stderr"), **options):
    """What a short command writes to a terminal that is its `streams`."""
    screen, terminal = pty.openpty()
    gopfs(*args, env={"TERM": "xterm"}, **dict.fromkeys(streams, terminal), **options)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as output, suppress(OSError):
        while piece := output.read(4096):
            shown += piece
    return shown.decode()
