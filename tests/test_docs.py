import re
from pathlib import Path

import choix
import pytest
from numpy.testing import assert_allclose

from fastbtl import Comparisons, fit

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    f"{page.stem}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_run(name):
    exec(EXAMPLES[name], {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[#)]", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_prior_is_twice_the_penalty_of_choix():
    pairs = [(0, 1), (0, 1), (1, 2), (2, 0), (3, 2)]
    result = fit(Comparisons.from_pairs(pairs), method="mle", prior=0.6)
    assert_allclose(result.scores, choix.opt_pairwise(4, pairs, alpha=0.3), atol=1e-4)
