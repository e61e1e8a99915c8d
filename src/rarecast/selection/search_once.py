"""Tuning and selecting once, on all the training rows of a hold-out, rather than in every fold."""

from dataclasses import replace

from rarecast.engine.queue import Queue
from rarecast.engine.splits import Split
from rarecast.engine.task import Task
from rarecast.selection.candidates import Candidate

__all__ = ["search_once"]


def search_once(candidates: list[Candidate], holdout: Split, queue: Queue, deadline: float | None) -> list[Candidate]:
    """Run each candidate's search, and fix its settings and predictors at those that were found."""
    searching = [each for each in candidates if each.plan.search and not each.skipped and not each.members]
    training = Split(holdout.train, holdout.test[:0], holdout.seed)
    tasks = [Task(training, each.plan, deadline=deadline if number else None) for number, each in enumerate(searching)]
    settled = {each: each for each in candidates}
    for each, done in zip(searching, queue.run(tasks, "Searching"), strict=True):
        if done.fit and done.fit.found:
            settled[each] = replace(each, plan=done.fit.found.settle(each.plan), found=done.fit.found)
        else:
            settled[each] = replace(each, skipped=done.reason)
    for each in candidates:
        if each.members:
            settled[each] = replace(each, members=tuple(settled[member] for member in each.members))
    return list(settled.values())
