"""Keep users' labels as plain text wherever they are shown."""

import os
import reprlib
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import TypeGuard

import numpy as np

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


_CONTROL_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")  # controls, surrogates, and separators of lines and paragraphs
_DIRECTION_OVERRIDES = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")
_RIGHT_TO_LEFT = ("R", "AL", "AN")  # Hebrew letters, Arabic letters and Arabic digits, and their like


def is_paths(source: object) -> TypeGuard[Paths]:
    """Tell whether `source` is a path, or a list or tuple of at least one."""
    paths = source if isinstance(source, list | tuple) else [source]
    return len(paths) > 0 and all(isinstance(path, str | os.PathLike) for path in paths)


def printable(label: object) -> str:
    """Spell out the control characters of a label, such as terminal escape codes and direction overrides."""
    text = str(label)
    if text.isprintable():
        return text
    return "".join(repr(letter)[1:-1] if _is_control(letter) else letter for letter in text)


def isolated(label: object) -> str:
    """Make a label printable, and keep right-to-left letters in it from reordering the sentence around it."""
    text = printable(label)
    if any(unicodedata.bidirectional(letter) in _RIGHT_TO_LEFT for letter in text):
        return f"\N{FIRST STRONG ISOLATE}{text}\N{POP DIRECTIONAL ISOLATE}"
    return text


def _is_control(letter: str) -> bool:
    return (
        unicodedata.category(letter) in _CONTROL_CATEGORIES or unicodedata.bidirectional(letter) in _DIRECTION_OVERRIDES
    )


def how_many(count: float, noun: str) -> str:
    """Write a count with its noun, as in "1 game" or "2,000 games"."""
    ending = "" if count == 1 else "s"
    return f"{round(count, 2):,.15g} {noun}{ending}"


def significant(value: float, digits: int, *, sign: bool = False) -> str:
    """Keep so many significant digits, with no exponent."""
    return np.format_float_positional(value, digits, fractional=False, trim="-", sign=sign)


def is_or_are(count: int) -> str:
    return "is" if count == 1 else "are"


def few(values: Iterable[object], most: int = 3) -> str:
    """Quote the first distinct values for a message, each cut short if it is long."""
    distinct = list(dict.fromkeys(values))
    quoted = ", ".join(map(reprlib.repr, distinct[:most]))
    return f"{quoted}, ..." if len(distinct) > most else quoted


def aligned(rows: Iterable[Sequence[object]], sides: str, width: Callable[[str], int] = len) -> str:
    """Set each column left or right, as its `<` or `>` in `sides` says. Nothing is cut or taken as markup."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, room: int, side: str) -> str:
        padding = " " * (room - width(cell))
        return cell + padding if side == "<" else padding + cell

    return "\n".join("  ".join(map(padded, row, widths, sides)).rstrip() for row in cells)
