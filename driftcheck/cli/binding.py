"""Adapts a command's function to typer, so that groups of flags can be declared once, as dataclasses."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any

import typer

from driftcheck.cli.console import say
from driftcheck.runtime.access import redact
from driftcheck.runtime.failure import error_text

_INTERRUPTED = 130


def bind_command(run: Callable[..., int]) -> Callable[..., None]:
    """Return the function that typer calls for a command. It exits with the status that `run` returns.

    A parameter of `run` whose type is a dataclass stands for one flag for each of its fields.
    """
    parameters = inspect.signature(run).parameters
    groups = {name: each.annotation for name, each in parameters.items() if dataclasses.is_dataclass(each.annotation)}

    def command(context: typer.Context, **values: Any) -> None:
        if context.args:
            # typer would quote them whole, and a source too many can hold a secret.
            shown = (re.sub(r"=.+", "=...", redact(word), flags=re.S) for word in context.args)
            context.fail(f"Got unexpected arguments: {' '.join(shown)}")
        # typer gives None for a list that was left out.
        values = {name: value for name, value in values.items() if value is not None}
        for name, group in groups.items():
            fields = [field.name for field in dataclasses.fields(group) if field.name in values]
            values[name] = group(**{field: values.pop(field) for field in fields})  # type: ignore[operator]
        raise typer.Exit(_run_guarded(run, values))

    flags = [
        flag.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for flag in (_list_flags(groups[name]) if name in groups else [parameter])
    ]
    flags.insert(0, inspect.signature(command).parameters["context"])
    command.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    command.__annotations__ = {flag.name: flag.annotation for flag in flags}
    command.__doc__ = run.__doc__
    return command


def _list_flags(group: Any) -> Iterator[inspect.Parameter]:
    """Turn a dataclass's fields into parameters."""
    for field in dataclasses.fields(group):
        default = None if field.default is dataclasses.MISSING else field.default
        yield inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=field.type)


def _run_guarded(run: Callable[..., int], values: dict[str, Any]) -> int:
    """Run a command, and turn a crash into exit status 2. Python's own would be 1, which here means findings."""
    try:
        return run(**values)
    except KeyboardInterrupt:
        say("Interrupted.")
        return _INTERRUPTED
    except Exception as error:
        say(f"error: {error_text(error)}")
        return 2
