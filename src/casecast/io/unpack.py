"""Compressed files, read as streams and within a limit."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from casecast.errors import CasecastError

MAX_BYTES = 32 << 30
MAX_RATIO = 400  # XES, the most repetitive format, packs to between a 20th and a 100th
FREE_BYTES = 128 << 20  # below this size any ratio is fine
OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh91AY": bz2.open, b"\xfd7zXZ": lzma.open}


def check_size(unpacked: int, packed: int, name: str) -> None:
    if unpacked > min(max(FREE_BYTES, MAX_RATIO * packed), MAX_BYTES):
        raise CasecastError(
            f"{name} unpacks to more than the limit ({MAX_RATIO} times its size, and {MAX_BYTES >> 30} GB in all). "
            "If you trust it, unpack it yourself."
        )


class _Limited(io.RawIOBase):
    def __init__(self, stream: Any, packed: int, name: str) -> None:
        self.stream, self.packed, self.title, self.count = stream, packed, name, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self.stream.readinto(buffer)
        self.count += count
        check_size(self.count, self.packed, self.title)
        return count

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(1 << 22), b""))


def limited(stream: Any, packed: int, name: str) -> io.BufferedReader:
    """An unpacking stream that refuses to go past the limit for a file of `packed` bytes."""
    return io.BufferedReader(_Limited(stream, packed, name), 1 << 16)


@contextmanager
def intact(name: str) -> Iterator[None]:
    """Reports the failure of any unpacking inside the block."""
    try:
        yield
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise CasecastError(f"{name} is damaged or cut short ({error}). Copy or download it again.") from error
    except OSError as error:
        raise CasecastError(f"Cannot read {name}: {error.strerror or error}.") from error
