"""Keeps a URL's password and query out of a pickle.

Such a URL is encrypted with multiprocessing's key, which a process's workers inherit and which is
itself never pickled.
"""

import errno
import hashlib
import hmac
import os
import re
from multiprocessing import current_process

WITH_SECRET = re.compile(r"https?://([^/]*@|.*[?#])", re.IGNORECASE | re.DOTALL)


def key_for(purpose: bytes) -> bytes:
    return hmac.digest(current_process().authkey, purpose, "sha256")


def mask(data: bytes, nonce: bytes) -> bytes:
    stream = hashlib.shake_256(key_for(b"mask" + nonce)).digest(len(data))
    return bytes(a ^ b for a, b in zip(data, stream, strict=True))


def seal(source: str) -> str | tuple[bytes, bytes, bytes]:
    if not WITH_SECRET.match(source):
        return source
    nonce = os.urandom(16)
    masked = mask(os.fsencode(source), nonce)
    return nonce, masked, key_for(b"check" + nonce + masked)


def unseal(sealed: str | tuple[bytes, bytes, bytes]) -> str:
    if isinstance(sealed, str):
        return sealed
    nonce, masked, check = sealed
    if not hmac.compare_digest(check, key_for(b"check" + nonce + masked)):
        raise OSError(
            errno.EACCES,
            "the pickled tree's URL has a password or a query, which only the workers of the "
            "process that pickled it can read; open the tree in this process",
        )
    return os.fsdecode(mask(masked, nonce))
