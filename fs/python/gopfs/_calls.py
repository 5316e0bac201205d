"""Calls into the library that Ctrl-C can end.

Python runs signal handlers only in the main thread, and only while that is outside C. So the main
thread hands its calls to another and waits. If a handler raises, it cancels the call. A small frame
would feel that, so the main thread first tries to get one itself, for a moment.
"""

import errno
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from queue import SimpleQueue
from typing import Any, Generic, TypeAlias, TypeVar

from gopfs._library import Request

T = TypeVar("T")
Work: TypeAlias = Callable[[Request], T]

MOST_AT_ONCE = 32
# The kernel may give a signal to another thread, which does not end this one's wait.
SIGNAL_SECONDS = 0.1


class Call(Generic[T]):
    """Work for another thread. It is much lighter than a Future, which a small frame would feel."""

    def __init__(self, work: Work[T]) -> None:
        self.request = Request()
        self._work = work
        self._result: T
        self._failure: BaseException | None = None
        self._done = False
        self._running = threading.Lock()
        self._running.acquire()

    def run(self) -> None:
        try:
            self._result = self._work(self.request)
        except BaseException as failure:
            self._failure = failure
        del self._work
        self._done = True
        self._running.release()

    def wait(self) -> None:
        while not self._done:
            self._running.acquire(timeout=SIGNAL_SECONDS)

    def result(self) -> T:
        self.wait()
        if not self._failure:
            return self._result
        try:
            raise self._failure
        finally:
            self._failure = None  # Its traceback refers to this object.

    def end(self) -> None:
        """Once this returns, the library uses none of the caller's memory."""
        self.request.cancel()
        self.wait()


class Watchdog:
    """Cancels the request that it is given, after one or two times SIGNAL_SECONDS."""

    def __init__(self) -> None:
        self.request: Request | None = None
        self._asleep = False
        self._alarms: SimpleQueue[None] = SimpleQueue()
        threading.Thread(target=self._run, name="gopfs", daemon=True).start()

    def watch(self, request: Request | None) -> None:
        self.request = request
        if request and self._asleep:
            self._asleep = False
            self._alarms.put(None)

    def _run(self) -> None:
        while True:
            self._asleep = True
            if not self.request:
                self._alarms.get()
            self._asleep = False
            seen = self.request
            time.sleep(SIGNAL_SECONDS)
            if seen and seen is self.request:
                seen.cancel()


class Threads:
    """Those of one process. They start when they are first needed."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(MOST_AT_ONCE, thread_name_prefix="gopfs")
        self._main_calls: SimpleQueue[Call[Any]] | None = None

    @cached_property
    def watchdog(self) -> Watchdog:
        return Watchdog()

    def run_for_main(self, call: Call[Any]) -> None:
        """Always on the same thread, whose core then has the decoder in its cache."""
        if not self._main_calls:
            calls: SimpleQueue[Call[Any]] = SimpleQueue()
            threading.Thread(target=serve, args=(calls,), name="gopfs", daemon=True).start()
            self._main_calls = calls
        self._main_calls.put(call)


def serve(calls: "SimpleQueue[Call[Any]]") -> None:
    while True:
        calls.get().run()


threads = Threads()


def forget_threads() -> None:
    global threads
    threads = Threads()


os.register_at_fork(after_in_child=forget_threads)


def call(work: Work[T]) -> T:
    if threading.current_thread() is not threading.main_thread():
        return work(Request())
    handed = Call(work)
    threads.run_for_main(handed)
    try:
        handed.wait()
    except BaseException:
        handed.end()
        raise
    return handed.result()


def call_briefly(work: Work[T]) -> T | None:
    """Runs on this thread. The main thread gives up after a moment, and gets None."""
    request = Request()
    if threading.current_thread() is not threading.main_thread():
        return work(request)
    watchdog = threads.watchdog
    outer = watchdog.request  # A signal handler may make calls too.
    try:
        watchdog.watch(request)
        return work(request)
    except OSError as failure:
        if failure.errno != errno.ECANCELED:
            raise
        return None
    finally:
        watchdog.watch(outer)


@contextmanager
def call_meanwhile(work: Work[T]) -> Iterator[Call[T]]:
    """Runs on a thread of its own, and is cancelled if it is still running when the block ends."""
    started = Call(work)
    threading.Thread(target=started.run, name="gopfs", daemon=True).start()
    try:
        yield started
    finally:
        started.end()


def call_all(works: Sequence[Work[T]]) -> list[T]:
    """Runs them at once. The first to have failed, in their order, ends the others."""
    calls = [Call(work) for work in works]
    try:
        for each in calls:
            threads.pool.submit(each.run)
        return [each.result() for each in calls]
    except BaseException:
        for each in calls:
            each.request.cancel()
        raise
