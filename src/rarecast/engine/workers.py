"""Where tasks run: this process's threads, or worker processes."""

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from copy import deepcopy
from functools import cache
from threading import Lock

from joblib import Parallel, cpu_count, delayed
from joblib.externals.loky import process_executor
from threadpoolctl import threadpool_limits

from rarecast.cohort.dataset import Dataset
from rarecast.engine.task import Task, TaskResult, perform
from rarecast.methods.libraries import import_libraries
from rarecast.methods.memo import Memo

__all__ = ["DIED", "TaskResults", "affordable_jobs", "in_processes", "in_threads", "in_worker"]

TaskResults = Iterator[tuple[int, TaskResult]]

DIED = "Its worker process died, most likely for lack of memory."
_IMPORTING = Lock()
_OWN_ROWS = Memo(keep=1)
_FOLDS_KEPT = 2  # tasks come fold by fold, so only the last ones are wanted again
_COPIES_A_JOB = 5  # a fit's peak memory, in copies of the predictor matrix


def affordable_jobs(data: Dataset) -> int:
    import psutil

    room = psutil.virtual_memory().available / (_COPIES_A_JOB * data.x.nbytes + 300e6)
    return max(1, min(cpu_count(), int(room)))


def in_threads(data: Dataset, tasks: Sequence[Task], jobs: int) -> TaskResults:
    """Threads start at once and share each prepared fold. The fits' arithmetic runs outside the interpreter's lock."""
    import_libraries((task.plan for task in tasks), data.outcome.classes)
    folds = Memo(keep=_FOLDS_KEPT + jobs // 4)
    run = Parallel(jobs, backend="threading", return_as="generator_unordered")
    return run(delayed(lambda place: (place, perform(data, tasks[place], folds)))(place) for place in range(len(tasks)))


def in_processes(data: Dataset, tasks: Sequence[Task], jobs: int) -> TaskResults:
    """When a worker dies, what was unfinished is tried again; after a second death, one task at a time."""
    waiting = dict(enumerate(tasks))
    for _ in range(2):
        try:
            for place, done in _pool(data, dict(waiting), jobs):
                del waiting[place]
                yield place, done
        except BrokenExecutor:
            continue
    for place, task in waiting.items():
        try:
            yield from _pool(data, {place: task}, jobs)
        except BrokenExecutor:
            yield place, TaskResult("failed", DIED)


def _pool(data: Dataset, tasks: dict[int, Task], jobs: int) -> TaskResults:
    run = Parallel(jobs, backend="loky", return_as="generator_unordered", batch_size=1)
    finished: TaskResults = run(delayed(_on_copies)(data, place, task) for place, task in tasks.items())
    # For the final fit, while nothing waits.
    import_libraries((task.plan for task in tasks.values()), data.outcome.classes)
    return finished


def _on_copies(data: Dataset, place: int, task: Task) -> tuple[int, TaskResult]:
    """joblib lends large arrays as temporary files. If a worker keeps one, it waits a second and leaves the file."""
    return in_worker(_OWN_ROWS.get(data.key, lambda: deepcopy(data)), place, deepcopy(task))


def in_worker(data: Dataset, place: int, task: Task) -> tuple[int, TaskResult]:
    """Perform a task in another process, which keeps its last prepared fold."""
    with _IMPORTING:  # a cluster's worker may have several threads
        import_libraries([task.plan], data.outcome.classes)
    return place, perform(data, task, _worker_memory().get(data.key, lambda: Memo(keep=1)))


@cache
def _worker_memory() -> Memo:
    threadpool_limits(1)
    # loky takes a worker that grows by 300 MB for a leak, and replaces it with a warning. Ours keep a fold on purpose.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    return Memo(keep=1)
