"""`pytest --quick`, under which a test is skipped at the moment that it asks for an outside program.

No test needs a mark, so the selection cannot go stale.
"""

import sys

NEEDS_PROGRAM = 77
"""The exit status of a run of the command that was stopped because it asked for a program."""
is_on = False


def skip():
    import pytest  # The fork server imports this module, and has no use for pytest.

    pytest.skip("it needs an outside program")


def forbid_programs(stop, allowed=None):
    """From now on, call `stop` when this process looks for a program or starts one, unless it starts `allowed`."""
    from driftcheck.runtime.programs import Programs

    def audit(event, details):
        if event == "subprocess.Popen" and list(details[1][:-1]) != allowed:
            stop()

    sys.addaudithook(audit)
    # Looking for a program that is not there would download it.
    Programs.find = lambda _programs, _name: stop()
