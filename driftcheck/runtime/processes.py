"""Spread a computation over the machine's cores, by forking this process."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import BinaryIO, NamedTuple, TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

MOST_PROCESSES = 4
_CHARACTERS_PER_PROCESS = 3_000_000
"""With less text of CRDs than this for each, a process saves less than it costs."""
_BATCHES = 256
"""A batch's number is one byte."""


class _Worker(NamedTuple):
    pid: int
    pipe: BinaryIO


def count_processes(characters: int) -> int:
    """Return how many processes should share the work on CRDs that have this much text.

    It is 1 where a fork is not safe: outside Linux, and while another thread runs, which may hold a lock.
    """
    wanted = characters // _CHARACTERS_PER_PROCESS
    if wanted < 2 or sys.platform != "linux":
        return 1
    try:
        # Unlike Python's own list, this one has the threads of native libraries too.
        is_alone = len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return 1
    return min(wanted, len(os.sched_getaffinity(0)), MOST_PROCESSES) if is_alone else 1


def map_in_processes(job: Callable[[Item], Output], items: Sequence[Item], processes: int) -> list[Output]:
    """Return `job`'s result for each item, computed by this process and its forks.

    The job must not depend on the order of the items, and its results must pickle. What a fork does not deliver is
    computed here, so an error is raised as a plain loop would raise it. No fork outlives the call.
    """
    if processes < 2 or len(items) < 2:
        return list(map(job, items))
    import pickle  # noqa: PLC0415

    # Items differ in cost, so each process takes the next batch of neighbours from a pipe whenever it is free.
    queue, filling = os.pipe()
    os.write(filling, bytes(range(_BATCHES)))
    os.close(filling)

    def compute_share() -> dict[int, Output]:
        share = {}
        with contextlib.suppress(Exception):
            while batch := os.read(queue, 1):
                for index in range(batch[0] * len(items) // _BATCHES, (batch[0] + 1) * len(items) // _BATCHES):
                    share[index] = job(items[index])
        return share

    workers: list[_Worker] = []
    try:
        with contextlib.suppress(OSError):  # The system may have no room for another process.
            for _ in range(1, processes):
                workers.append(_fork(lambda: pickle.dumps(compute_share())))
        results = compute_share()
        for worker in workers:
            with contextlib.suppress(EOFError, pickle.UnpicklingError):
                results |= pickle.load(worker.pipe)
    finally:
        os.close(queue)
        for worker in workers:
            _stop(worker)
    return [results[index] if index in results else job(item) for index, item in enumerate(items)]


def _fork(compute: Callable[[], bytes]) -> _Worker:
    """Start a fork that writes what `compute` returns to a pipe, and exits."""
    reading, writing = os.pipe()
    parent = os.getpid()
    try:
        pid = os.fork()
        if pid == 0:
            os.close(reading)
            with open(writing, "wb") as pipe:
                pipe.write(compute())
    finally:
        # Whatever happens to the fork, Ctrl-C included, it must not go on to print or to clean up for its parent.
        if os.getpid() != parent:
            os._exit(0)
        os.close(writing)
    return _Worker(pid, os.fdopen(reading, "rb"))


def _stop(worker: _Worker) -> None:
    worker.pipe.close()
    # A program that uses the API may reap its children itself.
    with contextlib.suppress(ProcessLookupError, ChildProcessError):
        os.kill(worker.pid, signal.SIGKILL)
        os.waitpid(worker.pid, 0)
