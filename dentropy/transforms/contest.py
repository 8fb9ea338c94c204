"""The choice between one chain for all rows and a split into parts."""

from dentropy.transforms.chain import ChainSearch
from dentropy.transforms.clustering import DISTINCT
from dentropy.transforms.split import Split, SplitSearch

#: A split this many nats behind may still win once its parts have had the costly moves.
_WORTH_FINISHING = 0.3
#: Above this many separate clusters, the costly moves are not tried on the rows as a whole.
_FEW_PARTS = 6


def choose_split(search: ChainSearch, smallest_share: float) -> Split | None:
    """Go on with the search, or with a split, as far as is needed. Returns the split if it is better."""
    margin = 2 * search.least_gain
    of_rows = SplitSearch(search.start, search, smallest_share)
    splits = of_rows.likely()

    def winner() -> Split | None:
        best = min(splits, key=lambda split: split.cost, default=None)
        return best if best and best.cost < search.best.cost - margin else None

    def settled() -> bool:
        split = winner()
        # Overlapping normal parts can mimic one smooth shape, which a chain may fit better.
        return bool(split and split.leftover < margin * (2 if split.blur < DISTINCT else 0.5))

    # Clusters often need only turning, which costs far less than the search of all rows.
    for each in sorted(splits, key=lambda split: split.mixture.parts):
        if each.blur < DISTINCT and winner() and not settled():
            search.threads.map(ChainSearch.turn, each.searches)
    if settled():
        return winner()
    if not ((split := winner()) and split.blur < DISTINCT / 2 and split.mixture.parts > _FEW_PARTS):
        search.finish()
    if search.settled and not winner():
        return None
    nearest = min(splits, key=lambda split: split.cost, default=None)
    if nearest and nearest.cost < search.best.cost + _WORTH_FINISHING:
        search.threads.map(ChainSearch.finish, nearest.searches)
    if not winner() and search.best.leftover.nats > margin:
        splits += of_rows.remaining()
        # Skewed or heavy-tailed clusters may show only once each column is normal.
        splits += SplitSearch(search.start.then(search.marginal), search, smallest_share).likely()
    return winner()
