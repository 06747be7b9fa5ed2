"""The rules of docs/architecture.md."""

import ast
import re
from pathlib import Path

import fastbtl

PACKAGE = Path(fastbtl.__file__).parent
SOURCES = {path: path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}


def layers():
    """The first column of the page's table, from the bottom layer up."""
    page = (PACKAGE.parent / "docs" / "architecture.md").read_text("utf-8")
    rows = re.findall(r"^\| (`.*?) \|", page.partition("## Layers")[2].partition("\n## ")[0], re.M)
    return [name for row in rows for name in re.findall(r"`(\w+)/?`", row)]


def imported_parts(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("fastbtl"):
            yield from (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)


def test_imports_run_one_way():
    order = [*layers(), "__init__", "__main__"]
    for path, source in SOURCES.items():
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        assert [part for part in imported_parts(source) if order.index(part) > order.index(own)] == [], path


def test_types_are_real_and_private_members_stay_private():
    text = "".join(SOURCES.values())
    assert len(re.findall(r"\bAny\b", text)) <= 100
    assert text.count("noqa: SLF001") <= 10
