import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import advshape
from advshape.attacks.points.pgd import PGD
from advshape.trials.setup import Setup

# It kills its worker on one object, and otherwise takes long enough for a run to be interrupted.
PLUG_IN = """
import os, time
class Touchy:
    is_random = False
    def purify(self, points, rng):
        if len(points) == 777:
            os._exit(1)
        time.sleep(0.02)
        return points
"""
OPTIONS = (
    "--model",
    "pointnet",
    "--methods",
    "pgd",
    "--conditions",
    "exact",
    "--defenses",
    "touchy:Touchy",
    "--unaware",
    "--up",
    "z",
)


@contextmanager
def running(*arguments, cwd=None):
    process = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], cwd=cwd, stdout=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def table(folder):
    return json.loads(Path(folder, "summary.json").read_text())["results"]


@pytest.fixture
def undisturbed(cli, folder_set):
    Path("touchy.py").write_text(PLUG_IN)
    sys.modules.pop("touchy", None)
    assert cli("evaluate", folder_set, *OPTIONS, "--workers", 0, "--out", "whole")[0] == 0
    assert table("whole")[0]["broken"] == 12
    return table("whole")


def test_a_killed_run_resumes_to_the_same_table(cli, folder_set, undisturbed):
    with running("advshape", "evaluate", folder_set, *OPTIONS, "--workers", 0):
        wait_until(lambda: len(list(Path("out/jobs").glob("[!.]*"))) > 14)
    assert not Path("out/summary.json").exists()
    done = {path: path.stat().st_mtime_ns for path in Path("out/jobs").glob("[!.]*")}
    damaged = done.popitem()[0]
    damaged.write_bytes(damaged.read_bytes()[:20])
    assert cli("evaluate", folder_set, *OPTIONS, "--workers", 0)[0] == 0
    assert table("out") == undisturbed
    assert done == {path: path.stat().st_mtime_ns for path in done}


def test_an_object_that_crashes_its_worker_is_recorded_and_the_rest_go_on(cli, folder_set, clouds):
    import numpy as np

    Path("touchy.py").write_text(PLUG_IN)
    np.save(folder_set / "chair" / "01.npy", clouds[1][1][:777])
    status, _, err = cli("evaluate", folder_set, *OPTIONS, "--methods", "none", "--workers", 2)
    clean = json.loads(Path("out/summary.json").read_text())["clean"][0]
    assert (status, clean["correct"], clean["not_evaluated"]) == (1, 11, 1)
    assert "chair/01.npy: its worker crashed" in err


def test_a_cluster_needs_no_shared_files_and_survives_losing_a_worker(cli, folder_set, undisturbed, tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    from distributed import Client, LocalCluster

    (elsewhere := tmp_path / "elsewhere").mkdir()
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster, Client(cluster) as client:
        worker = (
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--nthreads",
            1,
            "--no-nanny",
            "--no-dashboard",
            "--host",
            "127.0.0.1",
        )
        with running(*worker, cwd=elsewhere) as doomed, running(*worker, cwd=elsewhere), ThreadPoolExecutor(1) as pool:
            client.wait_for_workers(2, timeout=60)
            run = pool.submit(cli, "evaluate", folder_set.name, *OPTIONS, "--scheduler", cluster.scheduler_address)
            wait_until(lambda: run.done() or len(list(Path("out/jobs").glob("[!.]*"))) > 13)
            assert not run.done(), run.result()
            doomed.kill()
            assert run.result(120)[0] == 0
    assert table("out") == undisturbed


def test_a_partly_saved_batch_is_attacked_again_as_a_whole(npz_set, tmp_path, monkeypatch):
    sizes, run_batch = [], PGD.run_batch
    monkeypatch.setattr(Setup, "batch_size", 5)
    monkeypatch.setattr(PGD, "run_batch", lambda self, batch: sizes.append(len(batch)) or run_batch(self, batch))
    options = {"models": "pointnet", "methods": "pgd", "targets": "none", "protocol": "benchmark", "workers": 0}
    whole = advshape.evaluate(npz_set, tmp_path / "out", **options).summary["results"]
    assert sizes == [5, 5, 2]
    attacked = [path for path in (tmp_path / "out/jobs").iterdir() if load_file(path)]
    min(attacked, key=lambda path: path.stat().st_mtime_ns).unlink()
    assert advshape.evaluate(npz_set, tmp_path / "out", **options).summary["results"] == whole
    assert sizes == [5, 5, 2, 5]


def test_a_few_clean_objects_start_no_worker(tmp_path, monkeypatch):
    monkeypatch.delattr("loky.ProcessPoolExecutor")
    (tmp_path / "set/chair").mkdir(parents=True)
    np.save(tmp_path / "set/chair/a.npy", advshape.load_shape("chair").sample(2048, np.random.default_rng(0)).points)
    done = advshape.evaluate(tmp_path / "set", tmp_path / "run", models="pointnet", methods="none", up="z")
    assert done.summary["clean"][0]["rate"] == 1
