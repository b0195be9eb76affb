"""Doing jobs on a Dask cluster."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import torch

from sarlearn.benchmarks.results import Row
from sarlearn.benchmarks.running import Job, do, failed
from sarlearn.errors import SarlearnError

_LOOPBACK = "127.0.0.1"

# PyTorch's random numbers belong to the process, so two runs in one worker would spoil each other's seeds.
_ONE_RUN_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Cluster:
    """Local workers, or those of an existing scheduler."""

    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.workers and self.scheduler:
            raise SarlearnError("--workers starts a cluster, and --scheduler uses one that exists. Give one of them.")
        if find_spec("distributed") is None:
            raise SarlearnError(
                "--workers and --scheduler need Dask. Run `pip install '.[dask]'` in sarlearn's folder, "
                "or leave them out."
            )

    def __call__(self, jobs: Sequence[Job]) -> Iterator[Row]:
        from distributed import as_completed

        with ExitStack() as stack:
            client, threads = self._connect(stack, len(jobs))
            futures = {client.submit(_do_on_worker, job, threads, pure=False): job for job in jobs}
            for future in as_completed(futures):  # type: ignore[no-untyped-call]
                try:
                    row = future.result()
                except Exception as error:  # Dask has already tried the job on other workers.
                    row = failed(futures[future], error)
                yield row

    def _connect(self, stack: ExitStack, jobs: int) -> tuple[Any, int | None]:
        """A client, and each worker's share of the threads if the workers are ours."""
        from distributed import Client, LocalCluster

        if not self.workers:
            try:
                return stack.enter_context(Client(self.scheduler)), None  # type: ignore[no-untyped-call]
            except (OSError, ValueError) as error:
                raise SarlearnError(
                    f"Cannot reach a Dask scheduler at {self.scheduler}: {error}. Start it, or check the address."
                ) from None
        workers = min(self.workers, jobs)
        cluster = LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=workers,
            threads_per_worker=1,
            host=_LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
            silence_logs=logging.ERROR,
            memory_limit=0,  # A run's memory cannot be spilled, so a limit could only kill it.
        )
        stack.enter_context(cluster)
        client = stack.enter_context(Client(cluster))  # type: ignore[no-untyped-call]
        return client, max(1, torch.get_num_threads() // workers)


def share_of_gpus(device: str, worker: int, gpus: int) -> str:
    """The device of a local worker: the GPUs in turn, unless one device was named.

    >>> [share_of_gpus("auto", worker, gpus=2) for worker in range(3)], share_of_gpus("cpu", 1, gpus=2)
    (['cuda:0', 'cuda:1', 'cuda:0'], 'cpu')
    """
    return f"cuda:{worker % gpus}" if gpus and device in ("auto", "cuda") else device


def _do_on_worker(job: Job, threads: int | None) -> Row:
    from distributed import get_worker

    if threads is not None:
        torch.set_num_threads(threads)
        job = replace(job, device=share_of_gpus(job.device, int(str(get_worker().name)), torch.cuda.device_count()))
    with _ONE_RUN_AT_A_TIME:
        return do(job)
