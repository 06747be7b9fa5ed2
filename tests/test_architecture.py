"""The rules of docs/architecture.md."""

import ast
import inspect
import re
from graphlib import TopologicalSorter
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


def imported_modules(source):
    """Those that are imported inside functions count too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def test_no_modules_import_each_other_in_a_circle():
    names = {path: ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in SOURCES}
    imports = {names[path]: set(imported_modules(source)) for path, source in SOURCES.items()}
    assert set(TopologicalSorter(imports).static_order()) >= imports.keys()  # a circle raises an error that lists it


def test_each_step_of_reading_knows_only_the_earlier_ones():
    for step, later in (("formats", ("roles", "rows")), ("roles", ("rows",))):
        for path in (PACKAGE / "reading" / step).glob("*.py"):
            barred = tuple(f"fastbtl.reading.{name}" for name in later)
            assert [name for name in imported_modules(SOURCES[path]) if name.startswith(barred)] == [], path


def test_the_top_level_holds_only_public_modules():
    """A module is public if it is exported, or defines something that is. Only `plot` is loaded on first use."""
    exported = [getattr(fastbtl, name) for name in fastbtl.__all__]
    homes = {each.__name__ if inspect.ismodule(each) else each.__module__ for each in exported}
    modules = {f"fastbtl.{path.stem}" for path in PACKAGE.glob("[!_]*.py")}
    assert modules - homes == {"fastbtl.plot"}


def test_only_the_builder_and_the_histories_import_a_particular_term():
    for term, others in (("drift", {"history"}), ("groups", set())):
        users = {
            path.stem for path, source in SOURCES.items() if f"fastbtl.model.terms.{term}" in imported_modules(source)
        }
        assert users == {"building", *others}
