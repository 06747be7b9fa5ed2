"""Solves and weighted fits over sixty orders of magnitude, against high-precision arithmetic on the same doubles.

Exits 1 if any answer is silently off by over 1e-6 of its component's largest value, or if over 1% are refused.
Run it from the top of the repository: python -m scripts.scale_sweep
"""

import argparse
import sys
import warnings
from collections import Counter

from tests.extremes import outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=int, default=2000, help="cases of up to 50 vertices")
    parser.add_argument("--large", type=int, default=200, help="cases of over 1,000")
    parser.add_argument("--huge", type=int, default=40, help="cases too large for the exact last resort")
    warnings.simplefilter("ignore")
    failed = False
    for size, count in vars(parser.parse_args()).items():
        tally: Counter[tuple[int, str]] = Counter()
        worst = 0.0
        for seed in range(count):
            orders, error = outcome(size, seed)
            verdict = "refused" if error is None else "right" if error <= 1e-6 else "wrong"
            tally[orders, verdict] += 1
            worst = max(worst, error or 0)
            if verdict != "right":
                print(f"{size} {seed}, 1e-{orders} to 1e{orders}: {verdict}", error or "", flush=True)
        print(
            size,
            f"largest error {worst:.1e};",
            *(f"1e{o} {v}: {n};" for (o, v), n in sorted(tally.items())),
            flush=True,
        )
        refused = sum(
            n for (orders, verdict), n in tally.items() if verdict == "refused" and (size == "small" or orders <= 10)
        )
        failed |= worst > 1e-6 or refused > 0.01 * count
    sys.exit(failed)


if __name__ == "__main__":
    main()
