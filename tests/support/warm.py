"""Run the command in a fork of a process that has already imported driftcheck.

Importing takes most of a short run. A fork skips that, and is still a process of its own, with its own environment,
pipes and exit status, and with nothing left from an earlier run. A run that sets a variable which is read at start-up
gets a new interpreter.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support import quick

COMMAND = [sys.executable, "-m", "driftcheck"]
SERVER_COMMAND = [sys.executable, "-m", "tests.support.warm"]
_ROOT = Path(__file__).parents[2]
_TIMEOUT_SECONDS = 300
# driftcheck and typer import these only inside functions.
_LATE_IMPORTS = ("deepdiff", "jinja2", "rich.columns", "rich.markdown", "rich.panel", "rich.traceback")
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "DRIFTCHECK_SIZE_FACTOR")
_FIRST_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def measure_coverage(data_file):
    """Have each fork save the lines that it runs beside `data_file`, where pytest-cov collects them."""
    _FIRST_ENVIRONMENT["FORK_COVERAGE_FILE"] = data_file


def run_command(arguments, stdin, environment):
    """Run `driftcheck ARGUMENTS`, and return the finished process with its output as bytes."""
    if _start_up_variables(environment) != _start_up_variables(_FIRST_ENVIRONMENT):
        return subprocess.run(
            [*COMMAND, *arguments], input=stdin, capture_output=True, env=environment, timeout=_TIMEOUT_SECONDS
        )
    # Two servers take turns, so that two runs in a row differ in the order of their sets, as real runs do.
    server = _idle.popleft() if len(_idle) > 1 else ForkServer()
    done = server.run(arguments, stdin, environment)
    _idle.append(server)
    if done.returncode == quick.NEEDS_PROGRAM:
        quick.skip()
    return done


def _start_up_variables(environment):
    return {name: value for name, value in environment.items() if name.startswith(_READ_AT_START)}


class ForkServer:
    """The test's end of a process that forks once for each run."""

    def __init__(self):
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [*SERVER_COMMAND, str(theirs.fileno())],
                cwd=_ROOT,
                env=_FIRST_ENVIRONMENT,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        self._socket.settimeout(_TIMEOUT_SECONDS)
        self._replies = self._socket.makefile()
        atexit.register(self._close)

    def run(self, arguments, stdin, environment):
        (child_in, our_in), (our_out, child_out), (our_err, child_err) = os.pipe(), os.pipe(), os.pipe()
        socket.send_fds(self._socket, [b"."], [child_in, child_out, child_err])
        for descriptor in (child_in, child_out, child_err):
            os.close(descriptor)
        self._socket.sendall(json.dumps([arguments, os.getcwd(), environment, quick.is_on]).encode() + b"\n")
        pid = self._read_number()
        with ThreadPoolExecutor(3) as pool:
            pool.submit(_write_all, our_in, stdin)
            stdout, stderr = pool.submit(_read_all, our_out), pool.submit(_read_all, our_err)
            try:
                status = self._read_number()
            except BaseException:
                os.kill(pid, signal.SIGKILL)
                raise
        return subprocess.CompletedProcess([*COMMAND, *arguments], status, stdout.result(), stderr.result())

    def _read_number(self):
        try:
            return int(self._replies.readline())
        except (ValueError, ConnectionError):
            raise RuntimeError(f"The fork server stopped:\n{self._process.stderr.read().decode()}") from None

    def _close(self):
        self._replies.close()
        self._socket.close()
        self._process.communicate()


_idle = deque()


def _read_all(descriptor):
    with open(descriptor, "rb") as pipe:
        return pipe.read()


def _write_all(descriptor, data):
    with open(descriptor, "wb") as pipe:
        pipe.write(data)


def _import_everything():
    import driftcheck

    for module in pkgutil.walk_packages(driftcheck.__path__, "driftcheck."):
        if module.name != "driftcheck.__main__":
            importlib.import_module(module.name)
    for name in _LATE_IMPORTS:
        importlib.import_module(name)
    gc.freeze()


def _serve(connection):
    """Fork for each request. This returns only in a fork, which is then set up as the request says."""
    while descriptors := socket.recv_fds(connection, 1, 3)[1]:
        with connection.makefile() as requests:
            arguments, directory, environment, is_quick = json.loads(requests.readline())
        pid = os.fork()
        for standard, descriptor in enumerate(descriptors):
            if not pid:
                os.dup2(descriptor, standard)
            os.close(descriptor)
        if not pid:
            connection.close()
            os.chdir(directory)
            os.environ.clear()
            os.environ.update(environment)
            sys.argv[1:] = arguments
            if tempfile := sys.modules.get("tempfile"):
                tempfile.tempdir = None
            if is_quick:
                quick.forbid_programs(lambda: os._exit(quick.NEEDS_PROGRAM))
            return
        connection.sendall(b"%d\n" % pid)
        connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    sys.exit()


def _import_with_coverage(data_file):
    """Import everything while measuring, and return the measurer for the forks to use again.

    coverage's own support for forks starts afresh in each one, which costs more than most runs do.
    """
    import coverage

    measurer = coverage.Coverage(data_file, data_suffix=True, config_file=False, include=f"{_ROOT}/driftcheck/*")
    with measurer.collect():
        _import_everything()
    measurer.save()
    return measurer


def _measure_until_exit(measurer):
    leave = os._exit

    def save():
        measurer.stop()
        measurer.save()

    def save_and_leave(status):
        save()
        leave(status)

    atexit.register(save)
    os._exit = save_and_leave
    measurer.start()


def _main():
    data_file = os.environ.get("FORK_COVERAGE_FILE")
    measurer = _import_with_coverage(data_file) if data_file else _import_everything()
    _serve(socket.socket(fileno=int(sys.argv[1])))
    if measurer:
        _measure_until_exit(measurer)
    importlib.import_module("driftcheck.cli").main()


if __name__ == "__main__":
    _main()
