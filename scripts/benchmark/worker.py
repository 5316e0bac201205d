"""Imports its arguments once, then forks fresh processes for each trial that arrives on stdin.

A job is a function `job(watch, *arguments)` that times its work in `with watch:`, and returns a
list of what it read, for comparison. The answer on stdout is an outcome for each process.
"""

import gc
import importlib
import multiprocessing
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from .server import control
from .watch import Watch

DEADLINE = 300  # seconds for one trial

Job = Callable[..., list[Any]]


def run_trial(job: Job, shards: Sequence[tuple[Any, ...]], directory: Path, url: str) -> list[Any]:
    def reset() -> None:
        control(url, "reset")

    context = multiprocessing.get_context("fork")
    start, finish = context.Barrier(len(shards), reset), context.Barrier(len(shards))

    def run_shard(arguments: tuple[Any, ...], pipe: Connection) -> None:
        signal.alarm(DEADLINE)
        os.chdir(directory)
        watch = Watch(start.wait, finish.wait)
        try:
            answer = job(watch, *arguments)
            pipe.send((watch.start, watch.stop, watch.figures, answer))
        except Exception:
            start.abort()
            finish.abort()
            pipe.send(traceback.format_exc())

    gc.freeze()  # Else the collector would copy every page of the imports in each child.
    children = []
    for arguments in shards:
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=run_shard, args=(arguments, sender), daemon=True)
        child.start()
        sender.close()
        children.append((child, receiver))
    outcomes = []
    for child, receiver in children:
        try:
            outcomes.append(receiver.recv())
        except EOFError:
            outcomes.append("a process crashed or ran out of time")
        child.join()
    return outcomes


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for module in sys.argv[1:]:
        importlib.import_module(module)
    while True:
        try:
            trial = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        pickle.dump(run_trial(*trial), answers)
        answers.flush()


if __name__ == "__main__":
    main()
