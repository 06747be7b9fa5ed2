"""Open a file, unpack it, and decode its text, within the limits on size."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import IO, Any, NamedTuple

import numpy as np

from fastbtl.errors import DataError
from fastbtl.support.wording import option

MAX_BYTES = 16 * 2**30
# A small file that unpacks to a vast one is refused early.
ALWAYS_UNPACKED = 256 * 2**20
MAX_GROWTH = 100

_BLOCK = 2**22
_ZSTANDARD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # a frame, or a skippable one
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


class Source(NamedTuple):
    """The unpacked content of a file, which can be read once."""

    name: str  # in lower case, without the ending of its compression
    stream: io.BufferedReader
    limit: int = MAX_BYTES

    def require_size(self, size: int) -> None:
        """Refuse content of this many bytes if that is past the limit."""
        if size > self.limit:
            remedy = "split it" if self.limit == MAX_BYTES else "unpack it first"
            raise DataError(f"its content is past the limit of {self.limit // 2**20:,} MiB; {remedy}")

    def binary(self) -> bytes:
        """Read all the bytes."""
        content = io.BytesIO()
        while block := self.stream.read(_BLOCK):
            content.write(block)
            self.require_size(content.tell())
        return content.getvalue()

    def holding(self, content: bytes) -> "Source":
        """Give the same file to be read again, from the bytes that `binary` gave."""
        return self._replace(stream=io.BufferedReader(io.BytesIO(content)))

    def utf8_blocks(self, encoding: str | None) -> Iterator[bytes]:
        """Give some whole lines at a time, with Unix line ends and no byte-order marks."""
        size = 0
        lines = 0
        try:
            # Bytes that cannot be decoded are kept until `encode` meets them, which tells their line.
            with io.TextIOWrapper(self.stream, encoding or "utf-8", "surrogateescape") as text:
                while block := text.read(_BLOCK) + text.readline(_BLOCK):
                    if "\0" in block:
                        remedy = f"if it is UTF-16, pass {option('encoding', 'utf-16')}"
                        raise DataError(f"this is no known format, or text with zero bytes; {remedy}")
                    size += len(block)
                    self.require_size(size)
                    encoded = block.replace("\N{BYTE ORDER MARK}", "").encode()
                    yield encoded
                    lines += int(np.count_nonzero(np.frombuffer(encoded, np.uint8) == ord("\n")))
        except LookupError:
            raise DataError(f"unknown encoding {encoding!r}") from None
        except UnicodeError as error:
            if isinstance(error, UnicodeEncodeError):
                lines += error.object.count("\n", 0, error.start)
            remedy = f"name its encoding, as in {option('encoding', 'latin-1')}, cp1252 or utf-16"
            raise DataError(f"line {lines + 1}: the text is not {encoding or 'UTF-8'}; {remedy}") from None

    def utf8(self, encoding: str | None) -> bytes:
        """Read all the text, as `utf8_blocks` gives it."""
        content = io.BytesIO()
        content.writelines(self.utf8_blocks(encoding))
        return content.getvalue()


@contextmanager
def opened(path: str) -> Iterator[Source]:
    """Open a file, or standard input for "-"."""
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        name = path.lower()
        stream: Any = io.BufferedReader(file)
        size = os.path.getsize(path) if os.path.isfile(path) else MAX_BYTES  # a pipe may hold anything
        opening = stream.peek()
        if _ZSTANDARD.match(opening):
            raise DataError("this is compressed with Zstandard; decompress it first, as with zstd -d")
        if name.endswith(".zip"):
            stream = _only_member(stream)
            name = stream.name.lower()
        for magic, unpack in _UNPACKERS.items():
            if opening.startswith(magic):
                stream = unpack(stream)
                name = re.sub(r"\.(gz|bz2|xz)$", "", name)
        limit = min(MAX_BYTES, max(ALWAYS_UNPACKED, MAX_GROWTH * size))
        source = Source(name, io.BufferedReader(stream), limit)
        source.require_size(size)
        yield source


def _only_member(stream: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(stream)
    members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(members) != 1:
        raise DataError(f"the archive holds {len(members)} files; unpack it, and name those to read")
    try:
        return archive.open(members[0])
    except RuntimeError as error:  # it is locked, or packed in a way that Python lacks
        raise DataError(f"cannot be read: {error}") from None
