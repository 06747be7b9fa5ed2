"""Find columns by name, whatever the case, spaces and underscores."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from fastbtl.errors import DataError


class Unrecognised(DataError):
    """A header does not fit the request, though another row of the file may."""


def key(name: object) -> str:
    """Reduce a name to what is compared: lower case, with no spaces or underscores."""
    return re.sub(r"[\s_]", "", str(name)).casefold()


def words_of(name: str) -> str:
    """Spell a name as lower-case words with one space between, however it joins them."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)).lower()


class Header:
    """The names of a table's columns. A name that it repeats is numbered, as in PTS#1 and PTS#2."""

    def __init__(self, names: Sequence[str]) -> None:
        copies = Counter(names)
        seen: Counter[str] = Counter()
        self.names: list[str] = []
        self._by_key: dict[str, list[str]] = {}
        for name in names:
            seen[name] += 1
            self.names.append(f"{name}#{seen[name]}" if copies[name] > 1 else name)
            self._by_key.setdefault(key(name), []).append(self.names[-1])

    def has(self, *wanted: str) -> bool:
        """Tell whether there is a column for each of these names."""
        return all(key(name) in self._by_key for name in wanted)

    def find(self, wanted: str, taken: Collection[str] = ()) -> str:
        """Give the one column of this name, among those that are not `taken`."""
        alike = self._by_key.get(key(wanted), [])
        if not alike:
            raise Unrecognised(f"there is no column {wanted!r}")
        free = [name for name in alike if name not in taken] or alike
        if len(free) > 1:
            raise Unrecognised(f"{len(free)} columns are called {wanted!r}; name one as {free[0]!r} or {free[1]!r}")
        return free[0]

    def spelled(self, wanted: str, taken: Collection[str]) -> str:
        """Find a name that the user gave, which may be exact, or a dotted path into a column."""
        is_path = not self.has(wanted) and wanted.split(".")[0] in self.names
        return wanted if wanted in self.names or is_path else self.find(wanted, taken)

    def path_to(self, name: str) -> tuple[int, list[str]]:
        """Give the position of the column that holds `name`, and the steps to take inside it."""
        column, *steps = [name] if name in self.names else name.split(".")
        return self.names.index(column), steps
