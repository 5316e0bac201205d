"""gopfs.h through ctypes, which releases the GIL for each call."""

import ctypes
import errno
import logging
import os
from collections.abc import Mapping
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint, c_void_p
from typing import Any, TypeAlias

Path: TypeAlias = str | os.PathLike[str]
Option: TypeAlias = str | int | float | bool | os.PathLike[str] | None

DIRECTORY = 0


class Error(ctypes.Structure):
    _fields_ = (("kind", c_int), ("code", c_int), ("message", c_char_p))


class Stat(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int),
        ("changes", c_int),
        ("size", c_int64),
        ("rest", c_int64 * 8),
    )


# The name is the first member of an entry.
Visit = CFUNCTYPE(c_int, c_void_p, POINTER(c_char_p))
Event = CFUNCTYPE(c_int, c_void_p, c_char_p)
Warn = CFUNCTYPE(None, c_void_p, c_char_p)

SIGNATURES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "request_new": (c_void_p, c_void_p),
    "request_free": (None, c_void_p),
    "cancel": (None, c_void_p),
    "error": (POINTER(Error), c_void_p),
    "open": (c_void_p, c_void_p, c_char_p, POINTER(c_char_p), Warn, c_void_p),
    "close": (None, c_void_p),
    "root": (c_void_p, c_void_p),
    "name": (c_char_p, c_void_p),
    "lookup": (c_void_p, c_void_p, c_void_p, c_char_p, c_uint),
    "release": (None, c_void_p),
    "stat": (None, c_void_p, POINTER(Stat)),
    "list": (c_int, c_void_p, c_void_p, c_int64, c_uint, Visit, c_void_p),
    "read": (c_int64, c_void_p, c_void_p, c_void_p, c_size_t, c_int64),
    "run": (c_int, c_void_p, c_char_p, Event, c_void_p),
}

lib = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libgopfs.so"))
for _name, (_result, *_arguments) in SIGNATURES.items():
    _function = getattr(lib, f"gopfs_{_name}")
    _function.restype = _result
    _function.argtypes = _arguments

VERSION: str = lib.gopfs_version().decode()
logger = logging.getLogger("gopfs")


@Warn
def log_warning(_context: int, message: bytes) -> None:
    logger.warning("%s", os.fsdecode(message))


def encode(text: Path) -> bytes:
    """For a C string, which a null byte would cut short."""
    data = os.fsencode(text)
    if b"\0" in data:
        raise OSError(errno.EINVAL, "a name has a null byte in it")
    return data


def option_texts(options: Mapping[str, Option]) -> list[str]:
    """{"memory": "1G", "no_sign_request": True} as a mount's options."""
    return [
        name if value is True else f"{name}={value}"
        for name, value in options.items()
        if value is not None and value is not False
    ]


class Request:
    """Serves calls on one thread at a time. Any thread may cancel it."""

    def __init__(self) -> None:
        self._free = lib.gopfs_request_free
        self.pointer: int | None = lib.gopfs_request_new(None)
        if not self.pointer:
            raise MemoryError

    def __del__(self) -> None:
        self._free(self.pointer)

    def cancel(self) -> None:
        lib.gopfs_cancel(self.pointer)

    def error(self, path: Path | None = None) -> OSError:
        """Why the latest call failed."""
        error = lib.gopfs_error(self.pointer).contents
        return OSError(error.code, os.fsdecode(error.message), path and os.fspath(path))


class Handle:
    """An open tree. It closes when no node and no call refers to it any more."""

    def __init__(self, request: Request, source: Path, options: list[str]) -> None:
        # At exit, the module's names may go before its objects do.
        self._close = lib.gopfs_close
        self._release = lib.gopfs_release
        # Pointers by the id of their Node. In a cycle of garbage, a tree may go before its nodes.
        self.nodes: dict[int, int] = {}
        self.pointer = None
        texts = (c_char_p * (len(options) + 1))(*map(encode, options))
        self.pointer = lib.gopfs_open(request.pointer, encode(source), texts, log_warning, None)
        if not self.pointer:
            # The source may hold a secret, and the message has its name without.
            raise request.error()
        self.root = lib.gopfs_root(self.pointer)
        self.name = os.fsdecode(lib.gopfs_name(self.pointer))

    def release(self, node_id: int) -> None:
        self._release(self.nodes.pop(node_id, None))

    def __del__(self) -> None:
        for node_id in list(self.nodes):
            self.release(node_id)
        self._close(self.pointer)


class Node:
    """A file or a directory."""

    def __init__(self, request: Request, handle: Handle, path: Path) -> None:
        self._handle = handle
        self.path = path
        # All in C, so that no KeyboardInterrupt comes between getting the pointer and keeping it.
        found = map(lib.gopfs_lookup, [request.pointer], [handle.root], [encode(path)], [0])
        handle.nodes.update(zip([id(self)], found, strict=False))
        self.pointer = handle.nodes[id(self)]
        if not self.pointer:
            raise request.error(path)
        status = Stat()
        lib.gopfs_stat(self.pointer, status)
        self.is_directory: bool = status.type == DIRECTORY
        self.size: int = status.size

    def __del__(self) -> None:
        self._handle.release(id(self))

    def read_into(self, request: Request, address: int | None, size: int, offset: int) -> int:
        count: int = lib.gopfs_read(request.pointer, self.pointer, address, size, offset)
        if count < 0:
            raise request.error(self.path)
        return count

    def names(self, request: Request) -> list[str]:
        names = []

        @Visit
        def visit(_context: int, entry: Any) -> int:
            names.append(os.fsdecode(entry[0]))
            return 0

        if lib.gopfs_list(request.pointer, self.pointer, 0, 0, visit, None) < 0:
            raise request.error(self.path)
        return names
