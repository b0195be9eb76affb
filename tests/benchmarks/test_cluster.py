"""Real worker processes, on loopback."""

import time
from concurrent.futures import ThreadPoolExecutor

import dask
import psutil
import pytest
import torch
from distributed import LocalCluster

from sarlearn._runtime import cluster as clusters

OPTIONS = ("--method", "supervised")


def kill_a_busy_worker(out):
    """Kills a worker once a run has begun. Returns the addresses that the cluster listened on."""
    from distributed import get_client

    for _ in range(6000):
        if any(out.rglob("test.csv")):
            break
        time.sleep(0.02)
    cluster = get_client().cluster
    ours = [psutil.Process(), *psutil.Process().children(recursive=True)]
    listening = {each.laddr.ip for p in ours for each in p.net_connections() if each.status == psutil.CONN_LISTEN}
    busy = next(worker.name for worker in cluster.scheduler.workers.values() if worker.processing)
    psutil.Process(cluster.workers[busy].pid).kill()
    return listening


def test_a_killed_worker_loses_no_run_and_changes_no_figure(benchmark, small, results, tmp_path, caplog):
    with ThreadPoolExecutor(1) as thread:
        listening = thread.submit(kill_a_busy_worker, tmp_path / "out")
        status, _, err = benchmark("mstar-depression", small, *OPTIONS, "--workers", 2, seeds=4)
    assert listening.result() == {"127.0.0.1"}
    assert status == 0, err
    benchmark("mstar-depression", small, *OPTIONS, seeds=4, out=tmp_path / "alone")
    together, alone = (
        [float(row["calibration_error"]) for row in results(tmp_path / name / "results.csv")]
        for name in ("out", "alone")
    )
    assert len(set(together)) == 4
    assert together == pytest.approx(alone, abs=1e-3)


def test_an_existing_cluster_does_the_runs_and_is_left_running(benchmark, small, results):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **loopback) as cluster:
        assert benchmark("mstar-depression", small, *OPTIONS, "--scheduler", cluster.scheduler_address, seeds=2)[0] == 0
        assert cluster.workers[0].state.executed_count == 2
        assert cluster.status.name == "running"
    assert [row["error"] for row in results()] == ["", ""]


def test_a_cluster_with_no_workers_says_so_and_goes_on_when_one_comes(monkeypatch):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    notes, threads = [], []
    monkeypatch.setattr(clusters, "_SECONDS_BETWEEN_CHECKS", 0.05)
    monkeypatch.setattr(torch, "set_num_threads", threads.append)
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    with LocalCluster(n_workers=0, processes=False, **loopback) as cluster:
        monkeypatch.setattr(clusters.Reporter, "note", lambda _, text: (notes.append(text), cluster.scale(1)))
        assert sorted(clusters.Cluster(scheduler=cluster.scheduler_address).map(max, "ad", "cpu")) == [
            ("a", "cpu"),
            ("d", "d"),
        ]
    assert len(notes) == 1
    assert "no workers, and 2 jobs wait" in notes[0]
    assert threads == [4, 4]


def test_a_bad_choice_of_cluster_gives_its_cause(benchmark, small):
    with dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}):
        assert (
            "Cannot reach" in benchmark("mstar-depression", small, *OPTIONS, "--scheduler", "nonsense://127.0.0.1")[2]
        )
    both = ("--workers", 2, "--scheduler", "nonsense://127.0.0.1")
    assert "Give one of them" in benchmark("mstar-depression", small, *OPTIONS, *both)[2]
