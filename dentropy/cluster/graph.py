"""A Dask task graph under construction."""

import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from dask.delayed import Delayed
from dask.optimization import cull
from dask.task_spec import DataNode, Task, TaskRef

from dentropy.threads import serial_blas


class Graph:
    """Tasks under keys that no other job shares, so that jobs never see each other's results."""

    def __init__(self) -> None:
        self.tasks: dict[Any, Any] = {}
        #: The worker that a task should run on while that worker lives.
        self.places: dict[Any, str] = {}
        self._token = uuid.uuid4().hex
        self._counts: Counter[str] = Counter()

    def _key(self, name: str) -> tuple[str, int]:
        self._counts[name] += 1
        return f"{name.strip('_')}-{self._token}", self._counts[name] - 1

    def add(self, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        """Add a task; arguments that are references are replaced by their values when it runs."""
        key = self._key(function.__name__)
        self.tasks[key] = Task(key, _call, function, *arguments)
        return TaskRef(key)

    def share(self, value: Any) -> TaskRef:
        """Put a value in the graph once, for many tasks to use."""
        key = self._key(type(value).__name__.lower())
        self.tasks[key] = DataNode(key, value)
        return TaskRef(key)

    def include(self, items: Sequence[Any]) -> list[Any]:
        """Take in the graphs of the Delayed among ``items``, and put references in their place."""
        layers: dict[Any, Any] = {}
        for graph in {id(item.dask): item.dask for item in items if isinstance(item, Delayed)}.values():
            layers.update(getattr(graph, "layers", {id(graph): graph}))
        for layer in layers.values():
            self.tasks.update(layer)
        return [TaskRef(item.key) if isinstance(item, Delayed) else item for item in items]

    def needed_for(self, refs: Sequence[TaskRef]) -> dict[Any, Any]:
        """The tasks that ``refs`` depend on, themselves included."""
        return cull(self.tasks, [ref.key for ref in refs])[0]

    def reduce(self, merge: Callable[..., Any], parts: Sequence[TaskRef], fan_in: int = 8) -> TaskRef:
        """Merge ``parts`` in a tree, so that no task holds more than ``fan_in`` of them."""
        while len(parts) > 1:
            parts = [self.add(merge, *parts[i : i + fan_in]) for i in range(0, len(parts), fan_in)]
        return parts[0]


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    with serial_blas():
        return function(*arguments)
