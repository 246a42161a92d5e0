"""`Blocks`: a lazy sequence of per-block values, and the one way to run a pass over it.

A pass is a plain Dask task graph. Chained maps fuse into one task per block, which costs about a tenth of
the same round through `dask.array`.
"""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, Generic, TypeVar

from dask.task_spec import DataNode, List, Task, TaskRef

from clustering.blocks.runtime import runtime
from clustering.blocks.schedulers import (
    SHARED,
    Graph,
    cluster_client,
    map_on_threads,
    run_on_cluster,
    run_on_threads,
    run_plainly,
)

T = TypeVar("T")
R = TypeVar("R")

FAN_IN = 8  # fixed, so that floating-point sums are grouped alike on every scheduler
_PLAIN_BLOCKS = 64
_MOST_SENDERS = 256


@dataclass(frozen=True, eq=False)
class Blocks(Generic[T]):
    """Functions given to a pass are module-level, deterministic, and leave their arguments unchanged.

    Each is called as `function(block, *args)`. An argument that is itself `Blocks` is matched block by
    block; any other is sent to each worker once.
    """

    nodes: Sequence[Any]
    """One Dask expression per block."""
    graph: Graph = field(default_factory=dict)
    """The keys that those expressions refer to."""
    local: bool = False
    """Data of this process. It stays on this process's threads even when a cluster is in use."""

    @staticmethod
    def of(values: Iterable[R], local: bool = True) -> Blocks[R]:
        """Values at hand, or with `local=False`, small descriptions of work for the cluster."""
        return Blocks([DataNode(None, value) for value in values], local=local)

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def at_hand(self) -> bool:
        """Whether every block is a value in this process's memory."""
        return all(isinstance(node, DataNode) for node in self.nodes)

    def subset(self, indices: Iterable[int]) -> Blocks[T]:
        return Blocks([self.nodes[i] for i in indices], self.graph, self.local)

    def map(self, function: Callable[..., R], *args: Any) -> Blocks[R]:
        """Lazy: computed anew by each pass that uses it, unless persisted."""
        graph, local = dict(self.graph), self.local
        aligned = {i: arg for i, arg in enumerate(args) if isinstance(arg, Blocks)}
        for other in aligned.values():
            graph.update(other.graph)
            local = local and other.local
        shared = _name(SHARED)
        graph[shared] = DataNode(shared, [None if i in aligned else arg for i, arg in enumerate(args)])
        call = _Call(function, tuple(aligned))
        columns = zip(self.nodes, *(other.nodes for other in aligned.values()), strict=True)
        return Blocks([Task(None, call, TaskRef(shared), *nodes) for nodes in columns], graph, local)

    def split(self, function: Callable[[T, Any], R], parts: Sequence[Sequence[Any]]) -> Blocks[R]:
        """Lazy: block i becomes `function(block, part)` for each of `parts[i]`, and is computed once a pass."""
        graph, nodes, name = dict(self.graph), [], _name("whole")
        for i, (node, own) in enumerate(zip(self.nodes, parts, strict=True)):
            if len(own) > 1:
                graph[name, i], node = Task((name, i), _same, node), TaskRef((name, i))
            nodes += [Task(None, function, node, DataNode(None, part)) for part in own]
        return Blocks(nodes, graph, self.local)

    def shuffle(
        self, part: Callable[..., T], join: Callable[[list[T]], T], count: int, *args: Any
    ) -> Blocks[T]:
        """Lazy: `count` blocks, of which the i-th joins `part(block, i, *args)` of every block, in order."""
        graph, level = self._tasks("shuffle")
        while len(level) > _MOST_SENDERS:  # there is a task for each sender and receiver
            level = _add_layer(
                graph, [level[i : i + FAN_IN] for i in range(0, len(level), FAN_IN)], join, "join"
            )
        name = _name("part")
        for (j, key), i in itertools.product(enumerate(level), range(count)):
            graph[name, i, j] = Task(
                (name, i, j), part, TaskRef(key), i, *(DataNode(None, arg) for arg in args)
            )
        keys = _add_layer(
            graph, [[(name, i, j) for j in range(len(level))] for i in range(count)], join, "join"
        )
        return Blocks([TaskRef(key) for key in keys], graph, self.local)

    def reduce(self, function: Callable[..., R], combine: Callable[[list[R]], R], *args: Any) -> R:
        """One pass. `combine` merges a list of neighbouring partial results, in block order."""
        graph, leaves = self.map(function, *args)._tasks(function)
        root = _add_tree(graph, leaves, combine)
        return self._run(graph, leaves, [root], [], args)[0][0]

    def scan(
        self,
        function: Callable[..., tuple[R, Any]],
        combine: Callable[[list[R]], R],
        *args: Any,
        fan_in: int = FAN_IN,
    ) -> tuple[R, Blocks[Any]]:
        """One pass whose function returns (partial result, state). The states stay on the workers.

        A lower `fan_in` holds fewer partial results at once. It must follow from the job's shape alone.
        """
        graph, leaves = self.map(function, *args)._tasks(function)
        partials, states = (_add_layer(graph, leaves, itemgetter(i), "part") for i in (0, 1))
        results, kept = self._run(graph, leaves, [_add_tree(graph, partials, combine, fan_in)], states, args)
        return results[0], kept

    def persist(self) -> Blocks[T]:
        """One pass that keeps every block on the workers. A lost one is recomputed."""
        graph, leaves = self._tasks("persist")
        return self._run(graph, leaves, [], leaves)[1]

    def collect(self) -> list[T]:
        """One pass that brings every block to the driver."""
        if self.at_hand and self.local:
            return [node.value for node in self.nodes]
        graph, leaves = self._tasks("collect")
        return self._run(graph, leaves, leaves, [])[0]

    def _tasks(self, label: Any) -> tuple[Graph, list[Any]]:
        name = _name(getattr(label, "__name__", label if isinstance(label, str) else "pass").strip("_"))
        keys = [(name, i) for i in range(len(self))]
        tasks = {key: Task(key, _same, node) for key, node in zip(keys, self.nodes, strict=True)}
        return self.graph | tasks, keys

    def _run(
        self, graph: Graph, leaves: list[Any], fetch: list[Any], keep: list[Any], args: Sequence[Any] = ()
    ) -> tuple[list[Any], Blocks[Any]]:
        local = self.local and all(arg.local for arg in args if isinstance(arg, Blocks))
        active, client, progress = runtime(), None, None
        if not local:
            active.passes += 1
            active.tasks += len(graph)
            client, progress = cluster_client(), active.progress
        if client is None:
            plain = (
                local
                and len(self) <= _PLAIN_BLOCKS
                and all(isinstance(n, DataNode) for n in _before(graph, leaves))
            )
            values = (
                run_plainly(graph, fetch + keep, leaves)
                if plain
                else run_on_threads(graph, fetch + keep, leaves, progress)
            )
            return values[: len(fetch)], Blocks.of(values[len(fetch) :], local)
        futures = run_on_cluster(client, graph, fetch + keep, leaves, progress)
        return client.gather(futures[: len(fetch)]), Blocks(futures[len(fetch) :])


def parallel_map(function: Callable[..., R], items: Iterable[Any], *args: Any) -> list[R]:
    """`[function(item, *args) for item in items]` on this process's threads, for solvers.

    Closures and writes to disjoint slices are fine here. Split the work by the data's shape, never by the
    thread count, wherever the split could change a result.
    """
    return map_on_threads(lambda item: function(item, *args), list(items))


@dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]
    aligned: tuple[int, ...]

    def __call__(self, shared: list[Any], block: Any, *others: Any) -> Any:
        args = list(shared)
        for position, other in zip(self.aligned, others, strict=True):
            args[position] = other
        return self.function(block, *args)


def _before(graph: Graph, leaves: list[Any]) -> list[Any]:
    """What the leaves may refer to. A graph is built in the order of its dependencies."""
    return [graph[key] for key in itertools.takewhile(lambda key: key != leaves[0], graph)] if leaves else []


def _same(value: T) -> T:
    return value


def _name(label: str) -> str:
    return f"{label}-{uuid.uuid4().hex}"


def _add_layer(graph: Graph, inputs: list[Any], function: Callable[..., Any], label: str) -> list[Any]:
    """Add a task for each input: a key, or a list of keys."""
    name = _name(label)
    for i, source in enumerate(inputs):
        argument = List(*map(TaskRef, source)) if isinstance(source, list) else TaskRef(source)
        graph[name, i] = Task((name, i), function, argument)
    return [(name, i) for i in range(len(inputs))]


def _add_tree(graph: Graph, level: list[Any], combine: Callable[..., Any], fan_in: int = FAN_IN) -> Any:
    while len(level) > 1:
        groups = [level[i : i + fan_in] for i in range(0, len(level), fan_in)]
        level = _add_layer(graph, groups, combine, "combine")
    return level[0]
