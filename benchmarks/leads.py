"""Speed-ups over a peer, gathered from one benchmark for each graph so that their mean can be held to a target."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from statistics import geometric_mean

import pytest


class Leads:
    def __init__(self) -> None:
        self._by_race: dict[Hashable, dict[str, float]] = defaultdict(dict)

    def note(self, race: Hashable, graph: str, speedup: float) -> None:
        self._by_race[race][graph] = speedup

    def mean(self, race: Hashable, graphs: Collection[str]) -> float:
        """The geometric mean. It skips the test unless all of these graphs have been raced."""
        found = self._by_race[race]
        if not graphs or not found.keys() >= set(graphs):
            pytest.skip("this mean needs the benchmark of each graph to run first, and the real ones need FASTBTL_DATA")
        return geometric_mean(found[graph] for graph in graphs)
