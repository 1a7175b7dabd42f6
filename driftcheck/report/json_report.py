"""Write the JSON report, and read it back. docs/report.schema.json describes it."""

import json
from dataclasses import replace

import msgspec

from driftcheck.errors import CheckError
from driftcheck.model import ManualStep, Report, Result, ShellCommand, join_message
from driftcheck.report.style import Style
from driftcheck.values import decode, field_at

SCHEMA_VERSION = 1


def render(report: Report, style: Style) -> str:
    """Format a report as JSON."""
    text = json.dumps({"schema_version": SCHEMA_VERSION} | msgspec.to_builtins(report), indent=1, ensure_ascii=False)
    # A workflow's log would read this as a command, anywhere in a line.
    return text.replace("##[", "#\\u0023[") + "\n"


def loads(name: str, data: bytes) -> Report:
    """Parse a JSON report, or raise CheckError if it is not one that this release reads. `name` is for the error."""
    try:
        plain = json.loads(decode(data), parse_constant=_refuse_constant)
        version = field_at(plain, "schema_version")
        if type(version) is not int:
            raise ValueError("it has no schema_version")
        if version != SCHEMA_VERSION:
            raise CheckError(
                f"{name} has schema_version {version}, and this driftcheck reads {SCHEMA_VERSION}. Upgrade it."
            )
        json.dumps(plain, ensure_ascii=False).encode()  # Half a surrogate pair could not be printed.
        report = msgspec.convert(plain, Report)  # Keys that a later release added are ignored.
        if not report.results:
            raise ValueError("it has no results")
    except (ValueError, RecursionError) as error:
        raise CheckError(f"{name} is not a driftcheck report: {error}. Write one with --format json.") from None
    return Report(tuple(map(_fill_missing_parts, report.results)))


def _fill_missing_parts(result: Result) -> Result:
    """Recover `explanation` and `steps` for a result of release 0.1, which saved only the joined messages."""

    def strip(text: str, label: str | None, commands: tuple[ShellCommand, ...]) -> str:
        return text.removeprefix(label or "").removesuffix(join_message(None, "", commands)).strip()

    def split_step(text: str) -> ManualStep:
        commands = next((each.commands for each in result.findings if text.endswith(each.message)), ())
        return ManualStep(strip(text, None, commands), commands)

    findings = tuple(
        replace(each, explanation=each.explanation or strip(each.message, each.object, each.commands))
        for each in result.findings
    )
    return replace(result, findings=findings, steps=result.steps or tuple(map(split_step, result.manual_steps)))


def _refuse_constant(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")
