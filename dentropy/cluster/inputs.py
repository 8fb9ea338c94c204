"""A request's sources as blocks that tasks can read."""

from collections.abc import Sequence
from typing import Any

from dentropy.cluster.graph import Graph
from dentropy.cluster.runner import Runner
from dentropy.pipeline.request import Request
from dentropy.sources import Block, Source, load


class Inputs:
    def __init__(self, request: Request, sources: Sequence[Source], runner: Runner) -> None:
        self._blocks = [source.blocks(request.block_rows(side)) for side, source in enumerate(sources)]
        #: For each source, all its rows if every task can reach them without a copy.
        self.shared_arrays = [source.array if runner.client is None else None for source in sources]
        self._sent: list[Any] = []
        for side, source in enumerate(sources):
            if runner.client is not None and source.array is not None:
                # Sent once for all stages, and not through the task graph.
                blocks = self._blocks[side]
                futures = runner.send([load(block.rows) for block in blocks])
                self._sent += futures
                self._blocks[side] = [
                    b._replace(rows=future) for b, future in zip(blocks, futures, strict=True)
                ]

    def lost(self) -> bool:
        """Whether rows sent from the client's memory have died with a worker."""
        return any(future.status != "finished" for future in self._sent)

    def blocks(self, graph: Graph, side: int) -> list[Block]:
        """Blocks whose ``rows`` may be passed to a task of ``graph``, and opened there with ``load``."""
        blocks = self._blocks[side]
        rows: list[Any] = graph.include([block.rows for block in blocks])
        return [block._replace(rows=each) for block, each in zip(blocks, rows, strict=True)]
