"""Declaring, timing and reporting a benchmark."""

import importlib.util
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import psutil


@dataclass
class Result:
    """One line of the table."""

    work: str
    covey: str
    peers: str
    target: str
    met: bool | None
    """None where there is no target."""


@dataclass(frozen=True)
class Scale:
    """Full size, or the tiny sizes that CI uses to see that every benchmark still runs."""

    tiny: bool = False
    with_peers: bool = True

    def __call__(self, full, tiny):
        return tiny if self.tiny else full

    def peers(self, **runs):
        """Time each peer, keyed by its import name, that is installed: {name: (seconds, value)}."""
        installed = [name for name in runs if self.with_peers and importlib.util.find_spec(name)]
        return {name: timed(runs[name], repeat=1 if self.tiny else 3) for name in installed}


BENCHMARKS: dict[str, Callable[[Scale], Iterator[Result]]] = {}


def benchmark(function):
    """Register a generator of results under the name `module.function`."""
    BENCHMARKS[f"{function.__module__.rpartition('.')[2]}.{function.__name__}"] = function
    return function


def timed(run, repeat=3, budget=4.0):
    """(least seconds, value) over `repeat` runs; fewer, once `budget` seconds are spent. Warm up first."""
    times = []
    while len(times) < repeat and sum(times) < budget:
        start = time.perf_counter()
        value = run()
        times.append(time.perf_counter() - start)
    return min(times), value


def versus(work, seconds, peers, times, quality="", quality_met=True):
    """The result of a target of the form "`times` as fast as the fastest peer"."""
    ratio = min((taken for taken, _ in peers.values()), default=0) / seconds
    ours = f"{seconds:.3g} s" + (f", {ratio:.1f}x" if peers else "") + (f"; {quality}" if quality else "")
    theirs = ", ".join(f"{name} {taken:.3g} s" for name, (taken, _) in peers.items())
    return Result(work, ours, theirs, f"{times:g}x", ratio >= times and quality_met)


def measure_process(command, statuses=(0,), **options):
    """(seconds, peak bytes) of a command and all its children, sampled every 20 ms."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, **options)
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            pass
        time.sleep(0.02)
    if process.returncode not in statuses:
        raise RuntimeError(f"{command} exited with {process.returncode}")
    return time.perf_counter() - start, peak
