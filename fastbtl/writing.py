"""Write a file so that it is either whole or untouched."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from fastbtl.errors import DataError


def write_whole(target: Path, content: bytes) -> None:
    """Through a temporary file beside the target. A pipe or a device is written directly."""
    final = target.resolve()
    draft = final.with_name(f".fastbtl-{os.urandom(6).hex()}.part")
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(content)
            return
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
    except OSError as error:
        raise DataError(f"cannot write {target}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
