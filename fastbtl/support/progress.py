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
        """End the stage under way, if there is one, and begin this one."""
        now = time.perf_counter()
        self._marks.append((stage, now))
        if self._announce:
            _, started = self._marks[0]
            print(f"fastbtl: {stage} (at {now - started:.2f} s)", file=sys.stderr, flush=True)

    def finish(self) -> dict[str, float]:
        """End the last stage, and return the seconds that each took."""
        self.begin("done")
        return {stage: end - start for (stage, start), (_, end) in pairwise(self._marks)}
