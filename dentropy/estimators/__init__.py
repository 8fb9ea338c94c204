"""From neighbour distances to one estimate: per-row terms, their sums, and weights over k."""
