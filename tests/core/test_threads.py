"""How covey's threads share work, and what they leave behind in the process."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from clustering.blocks import Runtime, parallel_map
from clustering.blocks.schedulers import single_threaded_blas, single_threaded_kernel_blas


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_so_many_threads_work_at_once_and_no_more(threads):
    meeting = threading.Barrier(threads, timeout=60)

    def work(item):
        meeting.wait()
        return item, *set(parallel_map(lambda _: threading.get_ident(), range(3)))

    with Runtime(workers=threads).active():
        items, workers = zip(*parallel_map(work, range(5 * threads)), strict=True)
    assert items == tuple(range(5 * threads))
    assert len(set(workers)) == threads


@pytest.mark.parametrize("error", [IndexError, KeyboardInterrupt])
def test_the_first_failure_is_raised_once_all_work_has_stopped(error):
    running = set()

    def work(item):
        if item >= 9:
            raise error(item)
        running.add(item)
        time.sleep(0.002 * (item % 3))
        running.remove(item)

    with Runtime(workers=4).active(), pytest.raises(error, match=r"^9$"):
        parallel_map(work, range(100))
    assert not running


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_another_thread_may_add_to_the_limit_on_blas_and_lift_it():
    with single_threaded_kernel_blas():  # loads both libraries
        pass
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        first, second = single_threaded_blas(), single_threaded_kernel_blas()
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == {2}


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_process_has_threads_of_its_own():
    script = """
import multiprocessing
from clustering.blocks import parallel_map

def work(n):
    return parallel_map(abs, [-n] * 99)

work(1)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(work, [2]).get(60) == [2] * 99
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
