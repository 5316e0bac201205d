"""libgopfs through ctypes, as a program in another language would use it."""

import ctypes
import json
import os
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint, c_void_p

from harness.program import PLAIN

FAILED, NO_SUCH_NAME, BAD_USAGE = range(3)


class Error(ctypes.Structure):
    _fields_ = (("kind", c_int), ("code", c_int), ("message", c_char_p))


class Entry(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("type", c_int), ("inode", c_int64), ("next", c_int64))


VISIT = ctypes.CFUNCTYPE(c_int, c_void_p, POINTER(Entry))
EVENT = ctypes.CFUNCTYPE(c_int, c_void_p, c_char_p)
SIGNATURES = {
    "request_new": (c_void_p, c_void_p),
    "request_free": (None, c_void_p),
    "cancel": (None, c_void_p),
    "error": (POINTER(Error), c_void_p),
    "open": (c_void_p, c_void_p, c_char_p, POINTER(c_char_p), c_void_p, c_void_p),
    "close": (None, c_void_p),
    "root": (c_void_p, c_void_p),
    "lookup": (c_void_p, c_void_p, c_void_p, c_char_p, c_uint),
    "release": (None, c_void_p),
    "list": (c_int, c_void_p, c_void_p, c_int64, c_uint, VISIT, c_void_p),
    "read": (c_int64, c_void_p, c_void_p, c_void_p, c_size_t, c_int64),
    "run": (c_int, c_void_p, c_char_p, EVENT, c_void_p),
}

lib = ctypes.CDLL(str(PLAIN.with_name("libgopfs.so")))
for _name, (_result, *_arguments) in SIGNATURES.items():
    _function = getattr(lib, f"gopfs_{_name}")
    _function.restype, _function.argtypes = _result, _arguments


class Request:
    def __init__(self, parent=None):
        self.parent = parent
        self.handle = lib.gopfs_request_new(parent and parent.handle)

    def __del__(self):
        lib.gopfs_request_free(self.handle)

    def cancel(self):
        lib.gopfs_cancel(self.handle)

    def check(self, result):
        """Raises an OSError, which also has the error's `kind`, for NULL or -1."""
        if result not in (None, -1):
            return result
        error = lib.gopfs_error(self.handle).contents
        failure = OSError(error.code, os.fsdecode(error.message))
        failure.kind = error.kind
        raise failure


class Tree:
    def __init__(self, source, *options, request=None):
        request = request or Request()
        texts = (c_char_p * (len(options) + 1))(*map(os.fsencode, options))
        opened = lib.gopfs_open(request.handle, os.fsencode(source), texts, None, None)
        self.handle = request.check(opened)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        lib.gopfs_close(self.handle)

    def _lookup(self, request, path):
        root = lib.gopfs_root(self.handle)
        return request.check(lib.gopfs_lookup(request.handle, root, os.fsencode(path), 0))

    def read(self, path, request=None, size=1 << 22, offset=0):
        request = request or Request()
        node, out = self._lookup(request, path), ctypes.create_string_buffer(size)
        got = lib.gopfs_read(request.handle, node, out, size, offset)
        lib.gopfs_release(node)
        return out.raw[: request.check(got)]

    def list(self, path, position=0):
        """(name, position of the next) for each entry."""
        request, entries = Request(), []

        def visit(_, entry):
            entries.append((os.fsdecode(entry.contents.name), entry.contents.next))
            return 0

        node = self._lookup(request, path)
        result = lib.gopfs_list(request.handle, node, position, 0, VISIT(visit), None)
        lib.gopfs_release(node)
        request.check(result)
        return entries


def run(command, request=None, wanted=lambda event: True):
    """The events of a command, which is an object or JSON text."""
    request, events = request or Request(), []

    def on_event(_, text):
        events.append(json.loads(text))
        return not wanted(events[-1])

    text = command if isinstance(command, str) else json.dumps(command, default=str)
    request.check(lib.gopfs_run(request.handle, text.encode(), EVENT(on_event), None))
    return events
