"""Write a file so that it is either whole or untouched."""

import os
import stat
from contextlib import suppress
from functools import partial
from pathlib import Path

from fastbtl.errors import DataError


def require_writable(target: Path) -> Path:
    """Give the file that `target` leads to. A read-only one is refused, though a rename could replace it."""
    try:
        mode = target.stat().st_mode
    except FileNotFoundError:
        mode = stat.S_IWUSR
    except OSError as error:  # such as a loop of links
        raise DataError(f"cannot write {target}: {error.strerror}") from None
    has_write_bit = mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
    if not has_write_bit or (target.exists() and not os.access(target, os.W_OK)):
        raise DataError(f"cannot write {target}: it is read-only")
    return target.resolve()


def write_whole(target: Path, content: bytes) -> None:
    """Write through a draft beside the target. A pipe or a device is written directly."""
    final = require_writable(target)
    draft = final.with_name(f".fastbtl-{os.urandom(6).hex()}.part")
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(content)
            return
        kept_mode = stat.S_IMODE(final.stat().st_mode) if final.exists() else None
        # A draft that replaces a file is private until it is whole, and then gets that file's mode.
        draft_mode = 0o666 if kept_mode is None else 0o600
        with open(draft, "xb", opener=partial(os.open, mode=draft_mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if kept_mode is not None:
            draft.chmod(kept_mode)
        draft.replace(final)
    except OSError as error:
        raise DataError(f"cannot write {target}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
