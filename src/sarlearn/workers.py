"""Working on several batches at once. Their tensors are too small to share out well among a CPU's cores."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import torch

Batch = TypeVar("Batch")
Result = TypeVar("Result")

_NAME = "sarlearn-worker"
_MOST_WORKERS = 8
"""More would mostly queue for Python's lock."""
_BATCHES_AHEAD = 4
_setting_threads = threading.Lock()


def side_by_side(compute: Callable[[Batch], Result], batches: Iterable[Batch], threaded: bool) -> Iterator[Result]:
    """`map` without gradients. If `threaded`, workers share PyTorch's threads while the caller's reads ahead."""
    batches = iter(batches)
    threaded = threaded and not threading.current_thread().name.startswith(_NAME)
    first = list(islice(batches, min(_threads(), _MOST_WORKERS) if threaded else 0))
    workers, batches = len(first), chain(iter(first), batches)
    del first
    if workers < 2:
        yield from map(torch.no_grad()(compute), batches)
        return
    pool, waiting = ThreadPoolExecutor(workers, _NAME), deque[Future[Result]]()
    try:
        _share_out_threads(pool, workers)
        for batch in batches:
            waiting.append(pool.submit(torch.inference_mode()(compute), batch))
            if len(waiting) > _BATCHES_AHEAD * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _threads() -> int:
    with _setting_threads:
        return torch.get_num_threads()


def _share_out_threads(pool: ThreadPoolExecutor, workers: int) -> None:
    threads, everyone = _threads(), threading.Barrier(workers)

    def take_share(_: int) -> None:
        torch.get_num_threads()  # A thread's first use of PyTorch would undo its setting.
        torch.set_num_threads(threads // workers)
        everyone.wait()  # So that no worker takes two of these jobs.

    with _setting_threads:
        try:
            list(pool.map(take_share, range(workers)))
        finally:
            everyone.abort()
            torch.set_num_threads(threads)  # Each thread has its own number, but new ones start with the last set.
