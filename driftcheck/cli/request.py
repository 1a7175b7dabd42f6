"""A command's options as targets and settings."""

from dataclasses import replace
from typing import Any

from driftcheck.config import LIST_KEYS, Target, find_config
from driftcheck.errors import CheckError
from driftcheck.fetch.source import parse_source
from driftcheck.jobs.settings import Settings

Options = dict[str, Any]
"""A command's arguments by name. Those that it does not have are missing."""


def settings_of(options: Options) -> Settings:
    suspects = tuple(map(parse_source, options.get("suspect") or ()))
    config = find_config(options.get("config"))
    return Settings(
        options.get("fail_on") or "error",
        config,
        options.get("base"),
        options.get("prove", False),
        options.get("why", False),
        suspects,
    )


def targets_of(options: Options, settings: Settings) -> list[Target]:
    """Flags alone make one target. With the config's targets, they add to or replace what those say."""
    names = options.get("names") or []
    chart = None if options.get("chart") is None else parse_source(options["chart"])
    releases = tuple(map(parse_source, options.get("release") or ()))
    if chart and not names and (releases or "release" not in options):
        targets = [Target(chart)]
    elif (chart or releases) and len(names) != 1:
        raise CheckError(
            "Give both --release and --chart, or name the one target of the config whose source to replace."
        )
    else:
        targets = settings.config.select(names)
    if options.get("previous") and len(targets) > 1:
        raise CheckError("--previous is for one target. Name it, or set previous in each [[target]].")

    def extended(target: Target) -> Options:
        return {key: (*getattr(target, key), *(options.get(key) or ())) for key in LIST_KEYS}

    return [
        replace(
            target,
            chart=chart or target.chart,
            release=releases or target.release,
            previous=parse_source(options["previous"]) if options.get("previous") else target.previous,
            kube_version=options.get("kube_version") or target.kube_version,
            **extended(target),
        )
        for target in targets
    ]
