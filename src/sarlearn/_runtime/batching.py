"""Working through many chips in bounded memory. A batch is too small to share out well, so cores take one each."""

import copy
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice

import torch
from torch import Tensor, nn

_WORKER = "sarlearn-worker"
_MOST_WORKERS = 8
"""More would mostly queue for Python's lock."""
_BATCHES_AHEAD = 4
_PIXELS_IN_A_BATCH = {"cpu": 64 * 64 * 64, "threaded": 128 * 64 * 64, "cuda": 1024 * 64 * 64}


def map_batches[Batch, Result](
    compute: Callable[[Batch], Result], batches: Iterable[Batch], threaded: bool
) -> Iterator[Result]:
    """`map` without gradients. If `threaded`, workers share PyTorch's threads while the caller's reads ahead."""
    batches, threads, compute = iter(batches), torch.get_num_threads(), torch.no_grad()(compute)
    threaded = threaded and not threading.current_thread().name.startswith(_WORKER)
    first = list(islice(batches, min(threads, _MOST_WORKERS) if threaded else 0))
    workers, batches = len(first), chain(first, batches)
    if workers < 2:
        yield from map(compute, batches)
        return
    waiting = deque[Future[Result]]()
    with sharing_threads(workers) as pool:
        for batch in batches:
            waiting.append(pool.submit(compute, batch))
            if len(waiting) > _BATCHES_AHEAD * workers:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


@contextmanager
def sharing_threads(workers: int, each: int | None = None) -> Iterator[ThreadPoolExecutor]:
    """At most this many workers, each with so many of PyTorch's threads or else with its share of them."""
    threads = torch.get_num_threads()
    workers = min(workers, threads)
    pool = ThreadPoolExecutor(workers, _WORKER, _take_threads, (each or threads // workers,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # Each thread has its own number, but new ones start with the last set.


@contextmanager
def two_workers() -> Iterator[ThreadPoolExecutor]:
    """For the halves of many small gradient steps. They and the caller get a quarter of the threads each, or one.

    oneDNN's threads spin while they wait for each other, so with no core to spare, a step can take fifty times as long.
    """
    each = max(1, min(torch.get_num_threads() // 2, _MOST_WORKERS) // 2)
    with sharing_threads(2, each) as pool:
        torch.set_num_threads(each)
        yield pool


def twin[Module: nn.Module](network: Module) -> Module:
    """A copy for another thread. It shares the weights, and has its own statistics for batch normalisation."""
    return copy.deepcopy(network, {id(weights): weights for weights in network.parameters()})


def join_gradients(weights: Iterable[Tensor], first: Iterable[Tensor], second: Iterable[Tensor]) -> list[Tensor]:
    """Give each weight the sum of its gradients from the two halves of a batch. Returns those sums."""
    sums = []
    for own, one, other in zip(weights, first, second, strict=True):
        own.grad = torch.add(one, other, out=torch.empty_like(own))  # A fused step needs the weights' layout.
        sums.append(own.grad)
    return sums


def batch_size(device: torch.device, pixels: int, thread_safe: bool) -> int:
    """How many prepared chips, each of this many pixels, to work on at once."""
    return max(1, _PIXELS_IN_A_BATCH["threaded" if thread_safe and device.type == "cpu" else device.type] // pixels)


def in_batches(
    compute: Callable[[Tensor], tuple[Tensor, ...]], images: Tensor, thread_safe: bool = False
) -> tuple[Tensor, ...]:
    """Apply `compute` to any number of chips, in float32. A CPU takes several batches of `thread_safe` work at once."""
    size = batch_size(images.device, images.shape[1:].numel(), thread_safe)
    # Filled in place: small results that outlive each batch's large tensors would fragment the heap.
    results: tuple[Tensor, ...] = ()
    answers = map_batches(lambda batch: compute(batch.float()), images.split(size), thread_safe and images.is_cpu)
    for number, parts in enumerate(answers):
        results = results or tuple(part.new_empty(len(images), *part.shape[1:]) for part in parts)
        for result, part in zip(results, parts, strict=True):
            result[number * size : (number + 1) * size] = part
    return results


def _take_threads(count: int) -> None:
    torch.get_num_threads()  # A thread's first use of PyTorch would undo its setting.
    torch.set_num_threads(count)
