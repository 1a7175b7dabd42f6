"""Ctrl-C during start-up and a closed standard output end the process without a traceback."""

import os
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "driftcheck"]
INTERRUPT_AN_IMPORT = """
import signal, sys
sys.addaudithook(lambda event, details: event == "import" and details[0] == {!r} and signal.raise_signal(signal.SIGINT))
signal.signal(signal.SIGINT, signal.default_int_handler)
from driftcheck.cli import main
main()
"""


@pytest.mark.parametrize("module", ["typer", "driftcheck.model"])
def test_ctrl_c_during_an_import(module):
    done = subprocess.run([sys.executable, "-c", INTERRUPT_AN_IMPORT.format(module), "--help"], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"Interrupted.\n")


@pytest.mark.parametrize("words", [["--help"], ["explain", "field-missing"]])
def test_a_pipe_that_nobody_reads(words):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, *words], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.stderr == b""


@pytest.mark.parametrize("words", [["--help"], ["explain", "field-missing"]])
def test_no_standard_output_at_all(words):
    done = subprocess.run(["sh", "-c", '"$@" >&-', "sh", *COMMAND, *words], stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")
