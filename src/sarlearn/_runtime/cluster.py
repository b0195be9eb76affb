"""Doing jobs on a Dask cluster."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import torch

from sarlearn._runtime.devices import has_code_for
from sarlearn._runtime.progress import Reporter
from sarlearn.errors import SarlearnError

_LOOPBACK = "127.0.0.1"
_SECONDS_BETWEEN_CHECKS = 5
_SECONDS_BETWEEN_REMINDERS = 600

# Two jobs in one worker would share its cores, and spoil each other's timings.
_ONE_JOB_AT_A_TIME = threading.Lock()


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

    def map[Job, Result](
        self, do: Callable[[Job, str], Result], jobs: Sequence[Job], device: str
    ) -> Iterator[tuple[Job, Result | Exception]]:
        """Each job with what `do(job, its worker's device)` gave or raised, as they finish."""
        with ExitStack() as stack:
            client, threads = self._connect(stack, len(jobs))
            futures = {client.submit(_do_on_worker, do, job, device, threads, pure=False): job for job in jobs}
            for future in self._as_completed(client, list(futures)):
                try:
                    result = future.result()
                except Exception as error:  # If a worker died, Dask has already tried the job on others.
                    result = error
                future.release()  # Or Dask would do the job again when the worker that holds its result expires.
                yield futures[future], result

    def _as_completed(self, client: Any, futures: list[Any]) -> Iterator[Any]:
        """A queue may take hours to give workers, so the wait has no limit, but it is never silent."""
        from distributed import wait

        due = 0.0
        while futures:
            with suppress(TimeoutError):
                wait(futures, _SECONDS_BETWEEN_CHECKS, "FIRST_COMPLETED")  # type: ignore[no-untyped-call]
            for future in [future for future in futures if future.done()]:
                futures.remove(future)
                yield future
            if not futures or client.nthreads():
                due = 0.0
            elif time.monotonic() >= due:
                Reporter().note(
                    f"The cluster has no workers, and {len(futures)} jobs wait for them. If they have expired, start "
                    "more, or stop with Ctrl-C. A benchmark goes on from here when it is repeated."
                )
                due = time.monotonic() + _SECONDS_BETWEEN_REMINDERS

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
            memory_limit=0,  # A job's memory cannot be spilled, so a limit could only kill it.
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


def _do_on_worker[Job, Result](do: Callable[[Job, str], Result], job: Job, device: str, threads: int | None) -> Result:
    from distributed import get_worker

    if threads is not None:
        torch.set_num_threads(threads)
        own = share_of_gpus(device, int(str(get_worker().name)), torch.cuda.device_count())
        device = own if own != device and has_code_for(own) else device
    elif (given := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(given):
        # Dask's nanny sets MKL_NUM_THREADS to 1, and PyTorch would follow that.
        torch.set_num_threads(int(given))
    with _ONE_JOB_AT_A_TIME:
        return do(job, device)
