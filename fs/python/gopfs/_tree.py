"""A tree, and its files."""

import ctypes
import errno
import io
import os
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any

import numpy
from numpy.typing import NDArray

from gopfs._calls import call, call_all, call_briefly
from gopfs._library import Handle, Node, Option, Path, Request, option_texts
from gopfs._secrets import seal, unseal

# A loader has a tree in each of its workers, so these are lower than a mount's.
DEFAULT_MEMORY = "256M"
MOST_DEFAULT_THREADS = 8

FILE_BUFFER = 1 << 16
NPY_MAGIC = b"\x93NUMPY\x01\x00"

new_bytes = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi)
)


def open(source: Path, **options: Option) -> "Tree":
    """Opens a video, a pack, a blob file, a directory or a table, by path, URL or URI.

    The options are a mount's, such as `memory="1G"`, `timeout=10` and `no_sign_request=True`.
    With `list=True`, the source is a file of paths and URLs.
    """
    return Tree(source, **options)


class Tree:
    """The files that a mount of the source would show. Paths count from its root.

    Any number of threads may use a tree. It works in a forked child. It can be pickled, and then
    shows the same snapshots of its tables.
    """

    def __init__(self, source: Path, **options: Option) -> None:
        self._source = absolute(os.fspath(source))
        self._options = {name: portable(name, value) for name, value in options.items()}
        self._handle: Handle | None = None
        self._frames_are_quick = os.path.isabs(self._source) and not options.get("list")
        defaults: dict[str, Option] = {"memory": DEFAULT_MEMORY}
        if len(os.sched_getaffinity(0)) > MOST_DEFAULT_THREADS:
            defaults["threads"] = MOST_DEFAULT_THREADS
        texts = option_texts(defaults) + option_texts(self._options)
        self._handle = call(lambda request: Handle(request, self._source, texts))
        self._name = self._handle.name

    def __repr__(self) -> str:
        return f"<gopfs.Tree {self._name!r}>"

    def close(self) -> None:
        """Frees the caches, once the tree's running calls have ended and its files are closed."""
        self._handle = None

    def __enter__(self) -> "Tree":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        latest = self.read(".gopfs/latest.json").decode()
        return reopen, (seal(self._source), self._options | {"latest": latest})

    def listdir(self, path: Path = "") -> list[str]:
        """The names in a directory. One that is by name only, such as `frames`, has none."""
        return call(lambda request: self._node(request, path).names(request))

    def read(self, path: Path) -> bytes:
        """A whole file."""
        return call(partial(self._read, path))

    def open(self, path: Path) -> io.BufferedReader:
        """A seekable binary file, such as PyAV and torchcodec take."""
        node = call(lambda request: self._file(request, path))
        return io.BufferedReader(File(node), FILE_BUFFER)

    def array(self, path: Path) -> NDArray[Any]:
        """A `.npy` file as a writable array, into which its frames are decoded."""
        work = partial(self._array, path)
        if self._frames_are_quick and is_one_frame(path):
            frame = call_briefly(work)
            if frame is not None:
                return frame
            self._frames_are_quick = False
        return call(work)

    def arrays(self, paths: Iterable[Path]) -> list[NDArray[Any]]:
        """Several `.npy` files, fetched and decoded in parallel."""
        if isinstance(paths, str):
            raise TypeError("arrays() takes a list of paths; array() takes one")
        return call_all([partial(self._array, path) for path in paths])

    def _node(self, request: Request, path: Path) -> Node:
        handle = self._handle
        if not handle:
            raise OSError(errno.EBADF, "the tree is closed", os.fspath(path))
        return Node(request, handle, path)

    def _file(self, request: Request, path: Path) -> Node:
        node = self._node(request, path)
        if node.is_directory:
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
        return node

    def _read(self, path: Path, request: Request) -> bytes:
        node = self._file(request, path)
        data: bytes = new_bytes(None, node.size)
        node.read_into(
            request, ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value, node.size, 0
        )
        return data

    def _array(self, path: Path, request: Request) -> NDArray[Any]:
        if not os.fspath(path).endswith(".npy"):
            raise OSError(errno.EINVAL, "an array's name ends with .npy", os.fspath(path))
        node = self._file(request, path)
        data = numpy.empty(node.size, numpy.uint8)
        node.read_into(request, data.ctypes.data, node.size, 0)
        try:
            return array_in(data)
        except (ValueError, TypeError, EOFError) as failure:
            raise OSError(errno.EIO, f"no array: {failure}", os.fspath(path)) from None


def is_one_frame(path: Path) -> bool:
    name = os.fspath(path).rpartition("/")[2]
    return "," not in name and "-" not in name


def reopen(source: Any, options: dict[str, Option]) -> Tree:
    return Tree(unseal(source), **options)


def absolute(source: str) -> str:
    """So that a pickle means the same in another working directory."""
    if not source or ":/" in source:
        return source
    return os.path.join(os.getcwd(), source)


def portable(name: str, value: Option) -> Option:
    if value and name.replace("-", "_").endswith(("_dir", "_file")):
        return absolute(os.path.expanduser(str(value)))
    return value


@lru_cache(maxsize=64)
def parse_header(header: bytes) -> tuple[tuple[int, ...], bool, numpy.dtype[Any]]:
    shape, fortran, dtype = numpy.lib.format.read_array_header_1_0(io.BytesIO(header))
    if dtype.hasobject:
        raise ValueError("it holds Python objects")
    return shape, fortran, dtype


def array_in(data: NDArray[numpy.uint8]) -> NDArray[Any]:
    """A view of the bytes of a .npy file. A source's own may have a later format, and is copied."""
    start = data[:10].tobytes()
    if not start.startswith(NPY_MAGIC):
        return numpy.lib.format.read_array(io.BytesIO(data.data))
    end = 10 + int.from_bytes(start[8:], "little")
    shape, fortran, dtype = parse_header(data[8:end].tobytes())
    return numpy.ndarray(shape, dtype, data, end, order="F" if fortran else "C")


class File(io.RawIOBase):
    def __init__(self, node: Node) -> None:
        self._node = node
        self._position = 0
        self.name = os.fspath(node.path)
        self.mode = "rb"

    def close(self) -> None:
        super().close()
        vars(self).pop("_node", None)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._node.size}
        if whence not in origins or origins[whence] + offset < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL), self.name)
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        node = self._node
        out = numpy.frombuffer(buffer, numpy.uint8)
        count = call(
            lambda request: node.read_into(request, out.ctypes.data, out.size, self._position)
        )
        self._position += count
        return count

    def readall(self) -> bytes:
        out = bytearray(max(self._node.size - self._position, 0))
        self.readinto(out)
        return bytes(out)
