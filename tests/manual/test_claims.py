"""The manual's links, and its lists that must match the code's."""

import inspect
import re

import choix
import pytest
from numpy.testing import assert_allclose

import fastbtl
from fastbtl import Comparisons, fit
from fastbtl.reading.roles import layouts
from tests.manual.pages import PAGES, ROOT, section


def anchors_in(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page = ROOT / name
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", PAGES[name]):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors_in(path), anchor


def test_the_readme_lists_every_page():
    assert [name for name in PAGES if name != "README.md" and f"]({name})" not in PAGES["README.md"]] == []


@pytest.mark.parametrize("owner", ["Result", "Comparisons", "Choices", "LaplacianSolver"])
def test_the_api_page_names_every_public_member(owner):
    members = [name for name, _ in inspect.getmembers(getattr(fastbtl, owner)) if not name.startswith("_")]
    assert [name for name in members if not re.search(rf"[`.]{name}\b", PAGES["docs/api.md"])] == []


def test_the_changelog_starts_with_this_version():
    assert re.findall(r"^## (.*)", PAGES["CHANGELOG.md"], re.M)[0] == fastbtl.__version__


def test_the_manual_lists_exactly_the_layouts():
    tables = re.findall(r"^\|.*", section("docs/input.md", "Layouts that need no flags"), re.M)
    listed = re.findall(r"`([^`]+)`", "".join(tables))
    known = [", ".join(sides) for sides in layouts.SIDES]
    known += [", ".join(results.roles.values()) for results in layouts.RESULTS]
    assert sorted(listed) == sorted(known + [name for names in layouts.FINISHERS.values() for name in names])


def test_the_prior_is_twice_the_penalty_of_choix():
    pairs = [(0, 1), (0, 1), (1, 2), (2, 0), (3, 2)]
    result = fit(Comparisons.from_pairs(pairs), method="mle", prior=0.6)
    assert_allclose(result.scores, choix.opt_pairwise(4, pairs, alpha=0.3), atol=1e-4)
