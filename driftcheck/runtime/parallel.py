"""Run one job for many items at once."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from driftcheck.runtime.progress import Progress

Item = TypeVar("Item")
Output = TypeVar("Output")


def map_in_parallel(job: Callable[[Item], Output], items: Sequence[Item], progress: Progress) -> list[Output]:
    """Run `job` on each item in threads, and return the results in the items' order.

    Unlike an executor's, the workers are daemons, so Ctrl-C does not wait for them.
    """
    if len(items) == 1:
        return [job(items[0])]
    progress.done, progress.total = 0, len(items)
    pending = iter(list(enumerate(items)))
    answers: dict[int, Output] = {}
    errors: list[BaseException] = []

    def work() -> None:
        try:
            for index, item in pending:
                if errors:
                    break
                answers[index] = job(item)
                progress.done = len(answers)
        except BaseException as error:
            errors.append(error)

    workers = [threading.Thread(target=work, daemon=True) for _ in range(min(len(items), (os.cpu_count() or 1) + 1, 8))]
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    except KeyboardInterrupt as interruption:
        errors.insert(0, interruption)
    if errors:
        raise errors[0]
    return [answers[index] for index in range(len(items))]
