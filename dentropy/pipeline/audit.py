"""The audit of an approximate search: exact neighbours for a few random rows measure its bias."""

import numpy as np

from dentropy.estimators.sums import Sums
from dentropy.pipeline.forest import Forest, take
from dentropy.pipeline.job import Job
from dentropy.pipeline.scoring import Scorer
from dentropy.threads import Threads
from dentropy.transforms import Mapped

#: Audited rows are added until the correction at every rank has this standard error, in nats.
_AUDIT_ERROR = 0.004
_AUDIT_STEP = 1000
MAX_AUDIT_ROWS = 40_000


def audit(
    job: Job,
    forest: Forest,
    scorer: Scorer,
    mapped: Mapped,
    places: np.ndarray,
    positions: np.ndarray,
    approximate: np.ndarray,
    threads: Threads,
) -> Sums:
    """Sum the approximate and the exact terms of as many of these rows, in random order, as are needed."""
    width, steps = approximate.shape[1], []
    difference = np.hstack([-np.eye(width), np.eye(width)])
    for start in range(0, max(len(positions), 1), _AUDIT_STEP):
        step = slice(start, start + _AUDIT_STEP)
        queries = take(mapped, positions[step])
        nearest = forest.nearest(queries, int(job.ranks[-1]), exclude=positions[step])
        exact, scored = scorer.from_nearest(nearest, queries, places[positions[step]])
        steps.append(Sums.of(np.hstack([approximate[step][scored], exact]), job.request.options.alpha))
        threads.advance(0)
        checked = Sums.merge(steps)
        variance = np.diag(difference @ checked.covariance @ difference.T).max()
        # The shards' audits are pooled, so each may be that much smaller.
        if variance <= _AUDIT_ERROR**2 * job.shards():
            break
    return checked
