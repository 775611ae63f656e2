"""The verdict's error rates by simulation, as `docs/verdict.md` quotes them: python benchmarks/verdict.py [SWEEPS]"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from seeded import DEVIATION, rates

SWEEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
SPREAD = [0.9 - DEVIATION * gap for gap in (0, 0, 2, 3, 5, 8, 12)]
CASES = {
    **{f"{k} equal, {n} seeds": ([0.9] * k, {"seeds": n}) for k in (2, 3, 7) for n in (3, 5)},
    **{
        f"1 of {k} leads by 3 deviations, {n} seeds": ([0.9] + [0.9 - 3 * DEVIATION] * (k - 1), {"seeds": n})
        for k in (2, 7)
        for n in (3, 5)
    },
    "7 spread over 12 deviations, 2 equal at the top, 3 seeds": (SPREAD, {}),
    "7 equal, unequal in cost, 3 seeds": ([0.9] * 7, {"seconds": [2**k for k in range(1, 8)]}),
    "3 equal, the seed explains 70% of the variance, 3 seeds": ([0.9] * 3, {"shared": 0.7}),
    "3 equal, one 3 times as noisy, 3 seeds": ([0.9] * 3, {"spreads": [3, 1, 1]}),
}

print("| Finalists | Sole winner | The first wins alone | The first is left out | Interval covers | Runs |")
print("|---|---|---|---|---|---|")
for name, (means, keys) in CASES.items():
    *shares, runs = rates(means, SWEEPS, **keys).values()
    print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} | {runs:.1f} |", flush=True)
