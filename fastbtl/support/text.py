"""Keep users' labels as plain text wherever they are shown."""

import os
import reprlib
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import TypeGuard

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def is_paths(source: object) -> TypeGuard[Paths]:
    paths = source if isinstance(source, list | tuple) else [source]
    return len(paths) > 0 and all(isinstance(path, str | os.PathLike) for path in paths)


def printable(label: object) -> str:
    """The label with control characters, such as terminal escape codes and direction overrides, spelled out."""
    text = str(label)
    if text.isprintable():
        return text
    return "".join(repr(letter)[1:-1] if _is_control(letter) else letter for letter in text)


def _is_control(letter: str) -> bool:
    overrides = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")
    return unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") or unicodedata.bidirectional(letter) in overrides


def how_many(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def few(values: Iterable[object], most: int = 3) -> str:
    """Quote the first distinct values for a message, each cut short if it is long."""
    distinct = list(dict.fromkeys(values))
    return ", ".join(map(reprlib.repr, distinct[:most])) + (", ..." if len(distinct) > most else "")


def aligned(rows: Iterable[Sequence[object]], sides: str, width: Callable[[str], int] = len) -> str:
    """Columns set to the left or the right, as each `<` or `>` in `sides` says. Nothing is cut or taken as markup."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, room: int, side: str) -> str:
        padding = " " * (room - width(cell))
        return cell + padding if side == "<" else padding + cell

    return "\n".join("  ".join(map(padded, row, widths, sides)).rstrip() for row in cells)
