"""The pages of the manual, by their paths from the top of the checkout."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PATHS = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in PATHS}


def section(page, heading):
    return PAGES[page].partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def table_rows(text):
    """List the cells of each row of the tables in some text, without the rules under their headers."""
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in re.findall(r"^\| .*", text, re.M)]
