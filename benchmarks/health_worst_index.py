"""How much of a level is the worst-index limit's doing, and how much the SVMs'."""

import numpy as np

from railwatch.connectors.profiles import load_profile
from railwatch.processors.health.scoring import CAP_R, CAP_SCORE, Scorer
from railwatch.schemas.health import EDGES

ROWS = 100_000

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    # In each row, a random share of the indexes declines, each as far as a random floor at most.
    share, floor = rng.random((2, ROWS, 1))
    r = np.where(rng.random((ROWS, 16)) < share, rng.uniform(floor, 1, (ROWS, 16)), 1)
    result = Scorer(load_profile()).score(r)
    levels = result.levels[:, 0]
    allowed = (np.interp(r.min(axis=1), CAP_R, CAP_SCORE)[:, None] < EDGES[1:-1]).sum(axis=1)
    print(f"the limit alone gives the level      {np.mean(allowed == levels):.1%}")
    print(f"an SVM lowers it further             {np.mean(allowed < levels):.1%}")
    print(f"the published model rates it higher  {np.mean(result.published_levels < levels):.1%}")
