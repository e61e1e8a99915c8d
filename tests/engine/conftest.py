import subprocess
import sys

import pytest


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two worker processes, on the loopback address only."""
    distributed = pytest.importorskip("distributed")
    dask = [sys.executable, "-m", "dask"]
    where = [
        "--scheduler-file",
        str(tmp_path / "scheduler.json"),
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    commands = [
        [*dask, "scheduler", "--port", "0", *where],
        *[[*dask, "worker", "--nthreads", "1", "--no-nanny", *where]] * 2,
    ]
    processes = [subprocess.Popen(each, cwd=tmp_path, stderr=subprocess.DEVNULL) for each in commands]
    try:
        with distributed.Client(scheduler_file=where[1], timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
            yield client.scheduler.address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()
