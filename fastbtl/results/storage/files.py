"""Write a view to a file, and open one, refusing any that is foreign, newer, damaged or too large."""

import io
import json
import os
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from fastbtl.compute.threads import using_threads
from fastbtl.errors import DataError
from fastbtl.model.building import TERMS
from fastbtl.results.storage.arrays import Arrays, Description, Folder, decoded, encoded, require
from fastbtl.results.storage.fits import arrays_of_fit, describe_fit, read_fit
from fastbtl.results.storage.games import arrays_of_rows, describe_rows, read_rows
from fastbtl.results.storage.migration import add_terms, add_what_updates_need
from fastbtl.results.view import View, view_at
from fastbtl.support.text import printable
from fastbtl.support.writing import write_whole

FORMAT = "fastbtl result"
VERSION = 3
_DESCRIPTION = "result.json"
_UNPACKED = 256 * 2**20  # bytes that any file may unpack to; a larger result is saved uncompressed
_MOST_EXPANSION = 2  # of a file's own size, past that
_FOREIGN = "is not a result saved by fastbtl"
# What reading a damaged archive, description or array can raise.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    ValueError,
    SyntaxError,
)


class _Refusal(Exception):
    """Why a file that may be whole is not opened, in words that follow its name."""


def save_view(view: View, path: str | os.PathLike[str]) -> None:
    fit = view.whole_fit
    description = {"format": FORMAT, "version": VERSION, "day": view.day, "group": view.group}
    description |= describe_fit(fit) | describe_rows(fit.rows)
    arrays = arrays_of_rows(fit.rows) | arrays_of_fit(fit)
    members = {_DESCRIPTION: json.dumps(description, allow_nan=False).encode()}
    members |= {f"{name}.npy": encoded(values) for name, values in arrays.items()}
    compression = zipfile.ZIP_DEFLATED if sum(map(len, members.values())) <= _UNPACKED else zipfile.ZIP_STORED
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression, compresslevel=1)
    write_whole(Path(path).expanduser(), buffer.getvalue())


def load_view(path: str | os.PathLike[str]) -> View:
    name = printable(os.fspath(path))
    try:
        with Path(path).expanduser().open("rb") as file, using_threads():
            return _view(*_unpacked(file))
    except _Refusal as refusal:
        raise DataError(f"{name} {refusal}") from None
    except OSError as error:
        raise DataError(f"{name} cannot be read: {error.strerror or error}") from None
    except _DAMAGE as error:
        raise DataError(f"{name} is cut short or damaged: {printable(error)}") from None


def is_saved_result(path: str) -> bool:
    """Tell a saved result from a table, whatever its name."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(Path(path).expanduser()) as archive:
        return _DESCRIPTION in archive.namelist()
    return path.endswith(".fastbtl")


def _unpacked(file: BinaryIO) -> tuple[Description, Arrays]:
    if file.read(2) != b"PK":
        raise _Refusal(_FOREIGN)
    with zipfile.ZipFile(file) as archive:
        if _DESCRIPTION not in archive.namelist():
            raise _Refusal(_FOREIGN)
        _refuse_unless_safe_to_unpack(archive, os.fstat(file.fileno()).st_size)
        description = json.loads(_member(archive, _DESCRIPTION))
        _refuse_unless_understood(description)
        names = [member.removesuffix(".npy") for member in archive.namelist() if member != _DESCRIPTION]
        return description, {name: decoded(_member(archive, f"{name}.npy"), name) for name in names}


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Unpack no more than the archive's directory claims, and one byte over, so that the checksum is tested."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size + 1)


def _refuse_unless_safe_to_unpack(archive: zipfile.ZipFile, packed_size: int) -> None:
    size = sum(member.file_size for member in archive.infolist())
    limit = max(_UNPACKED, _MOST_EXPANSION * packed_size)
    if size > limit:
        raise _Refusal(f"would unpack to {size:,} bytes, which is past the limit of {limit:,}")
    compressions = {member.compress_type for member in archive.infolist()}
    require(compressions <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}, "compression")


def _refuse_unless_understood(description: object) -> None:
    if not isinstance(description, dict) or description.get("format") != FORMAT:
        raise _Refusal(_FOREIGN)
    version = description["version"]
    if version > VERSION:
        raise _Refusal(f"has format version {version}, newer than {VERSION}; upgrade fastbtl to open it")
    for term in description.get("terms", {}):
        if term not in TERMS:
            raise _Refusal(f"has the term {printable(term)!r}, which is unknown here; upgrade fastbtl to open it")


def _view(description: Description, arrays: Arrays) -> View:
    if "terms" not in description:
        add_terms(description, arrays)
    if description["version"] < VERSION:
        add_what_updates_need(description, arrays)
    saved = Folder(arrays)
    fit = read_fit(description, saved, read_rows(description, saved))
    # An optional member whose name was damaged would otherwise pass for one that was never there.
    require(not arrays, "list of members")
    day, group = description["day"], description["group"]
    return view_at(fit, None if day is None else float(day), None if group is None else int(group))
