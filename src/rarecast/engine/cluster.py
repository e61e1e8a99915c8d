"""Run tasks on the user's own Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

from rarecast.cohort.dataset import Dataset
from rarecast.engine.task import Task, TaskResult
from rarecast.engine.workers import DIED, TaskResults, in_worker
from rarecast.errors import InputError

__all__ = ["connected", "on_cluster"]

_SECONDS_BETWEEN_CHECKS = 3
_SECONDS_FOR_AN_ANSWER = 120
_LOST = (
    "The connection to the Dask scheduler was lost. Start it again and repeat the command: "
    "the fits that were saved in the output folder are reused."
)
_NO_WORKERS = "The Dask cluster has no workers, so the study is waiting. Start some with `dask worker {}`."


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            'A cluster needs Dask: install rarecast with its "cluster" extra.', setting="cluster"
        ) from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`.", setting="cluster"
        ) from error
    with client:
        yield client


def on_cluster(client: Any, data: Dataset, tasks: Sequence[Task], say: Callable[[str], None]) -> TaskResults:
    """Run the tasks on the cluster. The data go to each worker once, and Dask retries a dead worker's tasks."""
    from distributed import KilledWorker

    finished: SimpleQueue[Any] = SimpleQueue()
    places = {}
    try:
        with _reporting_loss(client):
            # A task's result, unlike scattered data, can be made again if every worker that held it dies.
            sent = client.submit(_same, data, key=f"rows-{data.key}")
            for place, task in enumerate(tasks):
                future = client.submit(in_worker, sent, task, priority=-place, pure=False)
                places[future] = place
                future.add_done_callback(finished.put)
        for _ in places:
            future, done = _next_finished(finished, client, say), TaskResult("failed", DIED)
            with _reporting_loss(client), suppress(KilledWorker):
                done = future.result()
            yield places[future], done
    finally:
        for future in places:
            future.release()  # the scheduler drops a task that nobody wants


def _next_finished(finished: SimpleQueue[Any], client: Any, say: Callable[[str], None]) -> Any:
    """Wait for a task. A cluster without workers is waited for too, since they may be queueing under SLURM."""
    had_workers = True
    while True:
        with suppress(Empty):
            return finished.get(timeout=_SECONDS_BETWEEN_CHECKS)
        with _reporting_loss(client):
            has_workers = bool(client.nthreads(callback_timeout=_SECONDS_FOR_AN_ANSWER))
        if had_workers and not has_workers:
            say(_NO_WORKERS.format(client.scheduler.address))
        had_workers = has_workers


@contextmanager
def _reporting_loss(client: Any) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # what Dask raises depends on the moment at which the scheduler went
        if isinstance(error, CancelledError | TimeoutError) or not _is_connected(client):
            raise InputError(_LOST, setting="cluster") from error
        raise


def _is_connected(client: Any) -> bool:
    try:
        client.nthreads(callback_timeout=_SECONDS_BETWEEN_CHECKS)
    except (OSError, RuntimeError, AttributeError):  # a client that has closed itself has no scheduler to ask
        return False
    return bool(client.status == "running")


def _same(data: Dataset) -> Dataset:
    return data
