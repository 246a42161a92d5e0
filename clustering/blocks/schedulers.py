"""Running a task graph on Dask's threads or on a cluster."""

import functools
import importlib
import os
import queue
import sys
import threading
import time
import weakref
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from contextvars import copy_context
from itertools import chain
from typing import Any, TypeAlias

import cloudpickle
import dask.base
import dask.local
from dask.task_spec import DataNode, Task
from threadpoolctl import OpenBLASController, ThreadpoolController

from clustering.blocks.runtime import runtime

Graph: TypeAlias = dict[Any, Any]
Progress: TypeAlias = Callable[[int, int], None] | None

SHARED = "arguments"  # the name of keys that hold what all tasks of a pass share
_INLINE_BYTES = 100_000
_STALL_SECONDS, _STOP_SECONDS = 2, 60
_AT_REST = ("memory", "error", "released", "forgotten")  # states of a task on a worker

_thread = threading.local()


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "covey", initializer=lambda: setattr(_thread, "busy", True))


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the threads


@functools.cache
def _libraries(loaded_by: str) -> ThreadpoolController:
    importlib.import_module(loaded_by)
    return ThreadpoolController()


@contextmanager
def _single_threaded(loaded_by: str) -> Iterator[None]:
    """OpenBLAS obeys one thread at a time, and the thread that undoes this may not be the one that made it."""
    limit = _libraries(loaded_by).limit(limits=1)
    OpenBLASController.clear_controlling_thread()
    try:
        yield
    finally:
        limit.restore_original_limits()
        OpenBLASController.clear_controlling_thread()


def shared(change: Callable[[], AbstractContextManager[Any]]) -> Callable[[], AbstractContextManager[None]]:
    """For a change to the whole process: the first thread in makes it, and the last one out undoes it."""
    lock, made, users = threading.Lock(), ExitStack(), 0

    @contextmanager
    def enter() -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                made.enter_context(change())
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    made.close()

    return enter


@shared
def single_threaded_blas() -> Any:
    """Dask owns the threads. This also keeps BLAS's sums in one order on every machine size."""
    return _single_threaded("numpy")


@shared
@contextmanager
def single_threaded_kernel_blas() -> Iterator[None]:
    """For a kernel that multiplies matrices: numba calls SciPy's BLAS, which most jobs needn't load."""
    with single_threaded_blas(), _single_threaded("scipy.linalg"):
        yield


@shared
def _large_graphs() -> Any:
    """A model's arrays travel in the graph."""
    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"})


def cluster_client() -> Any:
    """The `distributed` client that passes run on, if any."""
    if "distributed" not in sys.modules or _inside_task():
        return None
    chosen = runtime().scheduler or getattr(dask.base.get_scheduler(), "__self__", None)
    return chosen if isinstance(chosen, sys.modules["distributed"].Client) else None


def _inside_task() -> bool:
    """Work started by a task runs on that task's thread: the others are taken."""
    if "distributed" in sys.modules and hasattr(sys.modules["distributed"].worker.thread_state, "key"):
        return True
    return getattr(_thread, "busy", False)


def run_on_threads(graph: Graph, keys: list[Any], watched: Sequence[Any], progress: Progress) -> list[Any]:
    waiting = set(watched)

    def finished(key: Any, *_: Any) -> None:
        waiting.discard(key)
        if progress:
            progress(len(watched) - len(waiting), len(watched))

    callbacks = [(None, None, None, finished, None)] if progress else []
    with single_threaded_blas():
        if _inside_task():
            return list(dask.local.get_sync(graph, keys, callbacks=callbacks))
        threads, started = runtime().threads, weakref.WeakSet[Future[Any]]()

        def submit(*task: Any) -> Future[Any]:
            started.add(future := _pool(threads).submit(*task))
            return future

        try:
            return list(dask.local.get_async(submit, threads, graph, keys, callbacks=callbacks))
        finally:
            wait(list(started))  # after a failure, so that no task writes behind the caller's clean-up


def run_plainly(graph: Graph, keys: list[Any], leaves: Sequence[Any]) -> list[Any]:
    """Leaves that need only values, and the rest as those finish. Dask would outlast small blocks."""
    given = {key: node.value for key, node in graph.items() if isinstance(node, DataNode)}
    uses = Counter(chain(keys, *(node.dependencies for node in graph.values())))
    values, later = dict(given), [key for key in graph if key not in given and key not in leaves]
    users = defaultdict(list)
    for key in later:
        for other in graph[key].dependencies:
            users[other].append(key)
    with closing(_in_order(lambda key: graph[key](given), leaves)) as results:
        for leaf in leaves:
            values[leaf], ready = next(results), [leaf]
            for key in chain.from_iterable(users[done] for done in ready):  # `ready` grows
                if graph[key].dependencies <= values.keys() and key not in ready:
                    values[key] = graph[key](values)
                    ready.append(key)
                    uses.subtract(graph[key].dependencies)
                    values |= {other: None for other in graph[key].dependencies if not uses[other]}
    return [values[key] for key in keys]


def map_on_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Without a graph, which would cost a solver's short steps more than their work."""
    return list(_in_order(function, items))


def _in_order(function: Callable[[Any], Any], items: Sequence[Any]) -> Generator[Any, None, None]:
    """The caller is one of the threads: waking another for each item can take as long as the item does."""
    with single_threaded_blas():
        if len(items) < 2 or _inside_task():
            yield from map(function, items)
            return
        futures, threads = deque(Future[Any]() for _ in items), runtime().threads
        pending = deque(zip(futures, items, strict=True))

        def work(until: Future[Any]) -> None:
            with suppress(IndexError):  # none is left
                while not until.done():
                    future, item = pending.popleft()
                    try:
                        future.set_result(function(item))
                    except BaseException as error:
                        pending.clear()
                        future.set_exception(error)

        count = min(threads, len(items)) - 1
        helpers = [_pool(threads).submit(copy_context().run, work, Future()) for _ in range(count)]
        try:
            while futures:
                _thread.busy = True
                work(futures[0])
                _thread.busy = False
                yield futures.popleft().result()
        finally:
            _thread.busy = False
            pending.clear()
            wait([helper for helper in helpers if not helper.cancel()])


def run_on_cluster(
    client: Any, graph: Graph, keys: list[Any], watched: Sequence[Any], progress: Progress
) -> list[Any]:
    """Finished futures for `keys`."""
    with _large_graphs():
        futures = client.get(
            _with_small_values_inline(graph), [*keys, *(watched if progress else ())], sync=False
        )
    finishing = sys.modules["distributed"].as_completed(futures, loop=client.loop)
    del futures[len(keys) :]  # a partial result is freed once it is combined
    waiting = set(watched)
    try:
        for future in _as_finished(finishing):
            if future.status in ("error", "cancelled"):
                future.result()
            if progress and future.key in waiting:
                waiting.remove(future.key)
                progress(len(watched) - len(waiting), len(watched))
    except BaseException:
        _stop(client, [*futures, *finishing.futures, *finishing.next_batch(block=False)], graph)
        raise
    return futures


def _as_finished(finishing: Any) -> Iterator[Any]:
    stalled = runtime().stalled
    while not finishing.is_empty():
        try:
            yield finishing.queue.get(timeout=_STALL_SECONDS)
        except queue.Empty:
            if stalled:
                stalled()


def _stop(client: Any, futures: list[Any], graph: Graph) -> None:
    """Cancel a pass, and wait for the tasks that have begun, so that none writes behind a clean-up."""
    names, deadline, quiet = set(map(_name_of, graph)), time.monotonic() + _STOP_SECONDS, 0
    if client.status != "running":
        return
    with suppress(Exception):  # the cluster may be what failed
        client.cancel(futures)
        while quiet < 2 and time.monotonic() < deadline:  # twice, as a task may still be on its way
            busy = client.run(_is_busy, names, on_error="ignore", callback_timeout=_STOP_SECONDS)
            quiet = 0 if any(busy.values()) else quiet + 1
            time.sleep(0.05)


def _is_busy(names: set[Any], dask_worker: Any) -> bool:
    tasks = dask_worker.state.tasks.values()
    return any(_name_of(task.key) in names and task.state not in _AT_REST for task in tasks)


def _name_of(key: Any) -> Any:
    return key[0] if isinstance(key, tuple) else key


def _with_small_values_inline(graph: Graph) -> Graph:
    """A key that every worker holds makes any of them seem as good as the one that holds the block."""
    small = {key: DataNode(None, node.value) for key, node in graph.items() if _is_small(key, node)}
    inlined = {key: node for key, node in graph.items() if key not in small}
    for key, node in inlined.items():
        if isinstance(node, Task) and not node.dependencies.isdisjoint(small):
            inlined[key] = node.substitute({name: small[name] for name in node.dependencies & small.keys()})
    return inlined


def _is_small(key: Any, node: Any) -> bool:
    if not (isinstance(key, str) and key.startswith(SHARED)):
        return False
    buffers: list[Any] = []  # arrays are measured, not copied
    size = len(cloudpickle.dumps(node.value, 5, buffers.append))
    return size + sum(memoryview(buffer).nbytes for buffer in buffers) <= _INLINE_BYTES
