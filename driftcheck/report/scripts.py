"""Join the commands of several findings into one script, and write a script for a shell."""

import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from driftcheck.model import ShellCommand

Script = tuple[ShellCommand, ...]
"""Commands that are run in order, each only if the one before it succeeded."""

_APPLY = ("apply", "--server-side", "--force-conflicts", "-f")
_MOST_SHORT = 6


class _ApplyScript(NamedTuple):
    """A script that applies one file, split at its `kubectl apply`."""

    before: Script
    apply: ShellCommand
    """The command without `-f FILE`."""
    file: str
    after: Script


def merge_scripts(scripts: Iterable[Script]) -> Script:
    """Join scripts that are to be run at the same point of an upgrade.

    Those that each apply a file share one `kubectl apply`. What any of them runs before its apply still comes before
    that one, and the rest after it. Other scripts follow each other whole.
    """
    distinct = list(dict.fromkeys(scripts))
    applies = list(filter(None, map(_split_at_apply, distinct)))
    if len(applies) < len(distinct) or len({each.apply for each in applies}) != 1:
        return tuple(command for script in distinct for command in script)
    return (
        *dict.fromkeys(command for each in applies for command in each.before),
        (*applies[0].apply, *(word for each in applies for word in ("-f", each.file))),
        *dict.fromkeys(command for each in applies for command in each.after),
    )


def _split_at_apply(script: Script) -> _ApplyScript | None:
    for index, command in enumerate(script):
        if command[-len(_APPLY) - 1 : -1] == _APPLY:
            return _ApplyScript(script[:index], command[:-2], command[-1], script[index + 1 :])
    return None


def is_long(script: Sequence[object]) -> bool:
    """Tell whether a script would crowd the findings out of a short report."""
    return len(script) > _MOST_SHORT


def script_lines(script: Sequence[ShellCommand]) -> list[str]:
    """Write commands as lines joined by `&&`, so a shell into which they are pasted stops at the first failure."""
    lines = list(map(shlex.join, script))
    return [f"{line} &&" for line in lines[:-1]] + lines[-1:]
