"""How often forecasts are given, and how often they are right, on simulated wear.

Usage, from the repository's root: python -m benchmarks.health_trends [VEHICLES]
"""

import sys

from tests.health.wear import simulate

if __name__ == "__main__":
    vehicles = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    for wear in ("linear", "onset", "none"):
        for persistence in (0.0, 0.6):
            given, first, last, width = simulate(vehicles, wear, persistence, seed=1)
            right = f"; the first covers {first:.1%}, the last {last:.1%}, {width:.0%} wide"
            right *= wear != "none"
            print(f"wear {wear}, persistence {persistence}: forecast for {given:.1%}{right}")
