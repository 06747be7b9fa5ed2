"""Time the stages of a fit, and announce them on request."""

import sys
import time
from itertools import pairwise


class Stopwatch:
    """Seconds by stage. With `announce`, each stage is reported on stderr."""

    def __init__(self, *, announce: bool) -> None:
        self._announce = announce
        self._marks: list[tuple[str, float]] = []

    def begin(self, stage: str) -> None:
        self._marks.append((stage, time.perf_counter()))
        if self._announce:
            print(f"fastbtl: {stage} (at {self._marks[-1][1] - self._marks[0][1]:.2f} s)", file=sys.stderr, flush=True)

    def finish(self) -> dict[str, float]:
        self.begin("done")
        return {stage: end - start for (stage, start), (_, end) in pairwise(self._marks)}
