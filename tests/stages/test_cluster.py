"""Against a real Dask scheduler and two workers, started here on the loopback address."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from distributed import Client
from tiny import TINY

from motordiag.errors import MotordiagError
from motordiag.parallel import map_parallel
from motordiag.stages.direct import run_training_stages
from motordiag.studies.core.parameters import load_study_params


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    file = tmp_path_factory.mktemp("dask") / "scheduler.json"
    options = ["--scheduler-file", file, "--host", "127.0.0.1", "--no-dashboard"]
    commands = [["scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0"]]
    commands += [["worker", "--nthreads", "1", "--no-nanny"]] * 2
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *command, *options], stderr=subprocess.DEVNULL
        )
        for command in commands
    ]
    try:
        with Client(scheduler_file=file, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads(file.read_text())["address"], processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_cluster_gives_the_same_model(root, cluster, tiny_run, tmp_path, monkeypatch):
    local = tiny_run("ensemble").folds_directory.parent / "model.onnx"
    monkeypatch.setenv("MOTORDIAG_SCHEDULER", cluster[0])
    run_training_stages(
        load_study_params(root / "params.yaml", "ensemble", TINY["ensemble"]), tmp_path
    )
    assert (tmp_path / "model.onnx").read_bytes() == local.read_bytes()


def test_killed_workers_jobs_are_redone(cluster, tmp_path, monkeypatch):
    address, (_, killed_worker, other_worker) = cluster
    killed_pid, marker = killed_worker.pid, str(tmp_path / "killed")

    def compute_square(number):
        time.sleep(0.05)
        if os.getpid() == killed_pid:
            Path(marker).touch()
            psutil.Process().kill()
        return number**2, os.getpid()

    monkeypatch.setenv("MOTORDIAG_SCHEDULER", address)
    assert list(map_parallel(compute_square, range(20), "test")) == [
        (n**2, other_worker.pid) for n in range(20)
    ]
    assert Path(marker).exists()


def test_stopped_scheduler_is_a_clear_error(cluster, monkeypatch):
    address, (scheduler, *_) = cluster
    scheduler.kill()
    scheduler.wait()
    monkeypatch.setenv("MOTORDIAG_SCHEDULER", address)
    with pytest.raises(MotordiagError, match=f"no Dask scheduler answers at {address}"):
        list(map_parallel(abs, [1], "test"))
