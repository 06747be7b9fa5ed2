"""What a Result shows of itself in a notebook."""

from fastbtl.results.display import Summary
from fastbtl.results.page.templating import render


def fragment(summary: Summary) -> str:
    rows = zip(*(column.cells for column in summary.columns), strict=True)
    return render("notebook.html", rows=rows, **summary._asdict())
