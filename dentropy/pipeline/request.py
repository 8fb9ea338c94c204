"""What is asked for, and the sizes that follow from the data's shape alone."""

from dataclasses import dataclass

from dentropy.columns import Columns
from dentropy.options import DEFAULT_K, Options
from dentropy.transforms import sample_rows

_BLOCK_VALUES = (2_000_000, 8_000_000)
#: Blocks grow from the smaller size to the larger so as not to be many more than this.
_MANY_BLOCKS = 1000
_MAX_SAMPLE_VALUES = 4_000_000
_MAX_ROUND_VALUES = 6_000_000


@dataclass(frozen=True)
class Term:
    """One entropy in a signed sum of entropies over the same rows."""

    name: str
    columns: tuple[int, ...]
    sign: int = 1
    #: The sample that holds the neighbours. Rows of sample 0 are the queries, so 1 is a cross-entropy.
    side: int = 0


@dataclass(frozen=True)
class Shape:
    """What is known of a sample before it is read."""

    label: str
    rows: int
    columns: Columns
    #: What to add to a refusal of missing values.
    missing_note: str | None = None
    #: The law that ``simulate`` drew the rows from.
    law: str | None = None


@dataclass(frozen=True)
class Request:
    """A measure of one sample, or of one against a second."""

    measure: str
    terms: tuple[Term, ...]
    shapes: tuple[Shape, ...]
    options: Options
    #: Whether each row's own value is wanted too.
    local: bool = False

    @property
    def dimension(self) -> int:
        return len(self.shapes[0].columns.names)

    @property
    def shard_rows(self) -> int:
        """As given, or about 50 MB of rows in low dimensions and 80 MB in high ones."""
        d = self.dimension
        return self.options.shard_rows or min(2_000_000, max(6_000_000 // d, min(300_000, 10_000_000 // d)))

    @property
    def fits_one_shard(self) -> bool:
        return all(shape.rows <= self.shard_rows for shape in self.shapes)

    def shards(self, rows: int) -> int:
        # A local request deals out the thinned and missing rows too.
        return -(-(self.shapes[0].rows if self.local else rows) // self.shard_rows)

    def block_rows(self, side: int) -> int:
        """The most rows read by one task."""
        low, high = (values // self.dimension for values in _BLOCK_VALUES)
        # Every probe pays for every block, so probes want the largest.
        wanted = max(low, self.shapes[side].rows // _MANY_BLOCKS) if self.options.tol is None else high
        return min(wanted, high, self.shard_rows)

    @property
    def round_probes(self) -> int:
        """The most probes sent past the blocks at once."""
        each = sum(max(self.options.k or 0, DEFAULT_K) + len(term.columns) for term in self.terms)
        return max(_MAX_ROUND_VALUES // each, 1)

    @property
    def sample_rows(self) -> int:
        """The size of the survey's random sample."""
        if self.options.textbook and not self.options.tol:
            return 0
        wanted = max(sample_rows(d) for d in {self.dimension, *(len(term.columns) for term in self.terms)})
        return min(wanted, _MAX_SAMPLE_VALUES // self.dimension)
