"""Work that is spread over forks gives what a plain loop gives, and leaves no process behind."""

import multiprocessing
import os
import signal
import threading
import time

import pytest

from driftcheck.runtime.processes import count_processes, map_in_processes

# pytest's workers have threads, which these jobs never wait for.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def test_results_come_in_order_from_several_processes():
    all_started = multiprocessing.Barrier(3)

    def job(number):
        if number < 3:
            all_started.wait(60)
        return number, os.getpid()

    numbers, pids = zip(*map_in_processes(job, range(10), 3), strict=True)
    assert numbers == tuple(range(10)) and len(set(pids)) == 3


@pytest.mark.parametrize("count", [2, 255, 256, 257, 1000])
def test_each_item_is_computed_once(count, tmp_path):
    with (tmp_path / "log").open("ab", buffering=0) as log:
        assert map_in_processes(lambda _: log.write(b"x"), range(count), 2) == [1] * count
    assert (tmp_path / "log").stat().st_size == count


def test_the_first_error_is_raised_whichever_process_meets_it():
    with pytest.raises(ValueError, match="first"):
        map_in_processes(int, ["0", "first", "second", "3"], 2)


def test_the_work_of_a_killed_fork_is_done_again():
    parent, is_taken = os.getpid(), multiprocessing.Semaphore(0)

    def job(number):
        if os.getpid() != parent:
            is_taken.release()
            os.kill(os.getpid(), signal.SIGKILL)
        assert is_taken.acquire(timeout=60)
        is_taken.release()
        return number

    assert map_in_processes(job, range(4), 2) == [0, 1, 2, 3]


def test_ctrl_c_stops_the_forks():
    reading, writing = os.pipe()
    parent, pids = os.getpid(), []

    def job(number):
        if os.getpid() != parent:
            os.write(writing, b"%d" % os.getpid())
            time.sleep(60)
        pids.append(int(os.read(reading, 20)))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        map_in_processes(job, range(2), 2)
    os.close(reading)
    os.close(writing)
    with pytest.raises(ProcessLookupError):
        os.kill(pids[0], 0)


def test_there_is_no_fork_for_a_small_set_or_beside_a_thread():
    assert count_processes(1_000_000) == 1
    finished = threading.Event()
    threading.Thread(target=finished.wait).start()
    try:
        assert count_processes(10**9) == 1
    finally:
        finished.set()
