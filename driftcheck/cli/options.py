"""The options that several commands share."""

from typing import Annotated, Any

import typer

from driftcheck import model, report
from driftcheck.versions import DEFAULT_KUBE_VERSION


def _option(flag: str, value: str | None, panel: str, text: str, *short: str) -> Any:
    return typer.Option(flag, *short, metavar=value, help=text, rich_help_panel=panel, show_default=False)


Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[TARGET]...", help="Targets in the config; all of them if none is named.", show_default=False
    ),
]
Release = Annotated[
    list[str] | None,
    _option("--release", "SRC", "Sources", "The reference, such as github:OWNER/REPO. Can be repeated."),
]
Chart = Annotated[
    str | None, _option("--chart", "SRC", "Sources", "The candidate, such as a directory or helm:URL/CHART@VERSION.")
]
Previous = Annotated[str | None, _option("--previous", "SRC", "Sources", "The chart that users upgrade from.")]
Versions = Annotated[str | None, _option("--versions", "RANGE", "Sources", "Which chart versions, such as '>=2.0.0'.")]
Config = Annotated[
    str | None, _option("--config", "FILE", "Sources", "Instead of driftcheck.toml or .github/driftcheck.toml.")
]
Manifests = Annotated[
    list[str] | None, _option("--manifests", "PATH", "Sources", "Your own objects, to try on the CRDs.")
]
Offline = Annotated[bool, _option("--offline", None, "Sources", "Make no connection; use the cache.")]

Set = Annotated[list[str] | None, _option("--set", "KEY=VALUE", "Rendering", "As for helm.")]
Values = Annotated[list[str] | None, _option("--values", "FILE", "Rendering", "As for helm.", "-f")]
KubeVersion = Annotated[
    str | None,
    _option(
        "--kube-version",
        "VERSION",
        "Rendering",
        f"The Kubernetes to render and judge for; by default {DEFAULT_KUBE_VERSION}.",
    ),
]
ApiVersions = Annotated[list[str] | None, _option("--api-versions", "GROUP/VERSION", "Rendering", "As for helm.")]

FailOn = Annotated[
    model.FailOn | None, _option("--fail-on", None, "Verdict", "The least severity that exits 1; by default error.")
]
Base = Annotated[
    str | None, _option("--base", "REF", "Verdict", "Count only the findings that are new since this git ref.")
]
Prove = Annotated[bool, _option("--prove", None, "Verdict", "Try the findings on a throw-away API server.")]
Why = Annotated[bool, _option("--why", None, "Verdict", "Look for the earlier release that a drifted CRD came from.")]
Suspect = Annotated[
    list[str] | None, _option("--suspect", "SRC", "Verdict", "Another copy that it may have come from.")
]

Format = Annotated[report.Format, _option("--format", None, "Report", "By default text.")]
Output = Annotated[
    str | None, _option("--output", "FILE", "Report", "Write the report here instead of to standard output.", "-o")
]
Verbose = Annotated[bool, _option("--verbose", None, "Report", "Show every finding and path, with witnesses.", "-v")]
Comment = Annotated[bool, _option("--comment", None, "Report", "Keep one comment on the pull request.")]
CommentKey = Annotated[
    str | None, _option("--comment-key", "KEY", "Report", "Tells apart the comments of several jobs.")
]
Issue = Annotated[bool, _option("--issue", None, "Report", "Keep one tracking issue for each target.")]
