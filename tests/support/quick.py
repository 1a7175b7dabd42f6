"""`pytest --quick`, under which a test is skipped at the moment that it asks for an outside program.

No test needs a mark for that, so the selection cannot go stale.
"""

import subprocess

REASON = "it needs an outside program"
NEEDS_PROGRAM = 77
"""The exit status of a run of the command that was stopped because it asked for a program."""
is_on = False


def skip():
    import pytest  # The fork server imports this module, and has no use for pytest.

    pytest.skip(REASON)


def pick_seeds(count):
    """Return the seeds of a random test. A quick run tries only the first."""
    return range(1 if is_on else count)


def forbid_programs(stop, allowed=None):
    """From now on, call `stop` when this process looks for a program or starts one, unless it starts `allowed`."""
    from driftcheck.runtime.programs import Programs

    start = subprocess.Popen.__init__

    def start_if_allowed(process, args, *others, **options):
        if list(args[:-1]) != allowed:
            stop()
        start(process, args, *others, **options)

    subprocess.Popen.__init__ = start_if_allowed
    # Looking for a program that is not there would download it.
    Programs.find = lambda _programs, _name: stop()
