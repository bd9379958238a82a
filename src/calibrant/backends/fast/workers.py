"""Running batches on several cores.

A model's operations are too small to share well between cores, so each worker thread takes whole batches and runs
them on cores of its own. Batches are dealt in turn, which keeps results the same from run to run.
"""

import ctypes
import platform
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

MOST_WORKERS = 8  # beyond this, the threads would queue for Python's interpreter lock

Work = TypeVar("Work")
Result = TypeVar("Result")


def most_workers(device: torch.device) -> int:
    """The largest number of workers that shares the cores evenly."""
    cores = torch.get_num_threads() if device.type == "cpu" else 1
    return max(count for count in range(1, MOST_WORKERS + 1) if cores % count == 0)


def deal(run: Callable[[Work, int], Result], batches: Sequence[Work], workers: int) -> Iterator[Result]:
    """Yield `run(batch, worker)` for each batch, in order."""
    if workers == 1:
        yield from (run(batch, 0) for batch in batches)
        return
    cores = torch.get_num_threads()
    pools = [ThreadPoolExecutor(1, initializer=_take_cores, initargs=(cores // workers,)) for _ in range(workers)]
    try:
        futures = [pools[index % workers].submit(run, batch, index % workers) for index, batch in enumerate(batches)]
        yield from (future.result() for future in futures)
    finally:
        for wait in (False, True):  # stop them all before waiting for any
            for pool in pools:
                pool.shutdown(wait, cancel_futures=True)
        torch.set_num_threads(cores)  # the workers' setting would be inherited by any later thread
        # glibc keeps what threads have freed between oneDNN's kernels, which over a long run grows without end.
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)


def _take_cores(count: int) -> None:
    torch.get_num_threads()  # a thread's first call sets it to the process-wide number, so that comes first
    torch.set_num_threads(count)
