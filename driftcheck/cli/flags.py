"""The flags that several commands share. A field has the name of the field of `CheckOptions` that it fills."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from typer import Argument, Option

from driftcheck.engine.options import CheckOptions
from driftcheck.model import Deployer, FailOn
from driftcheck.report.formats import FormatName
from driftcheck.versions import DEFAULT_KUBE_VERSION

SOURCES = "Sources"
OBJECTS = "Your objects"
RENDERING = "Rendering"
VERDICT = "Verdict"
REPORT = "Report"


def option(names: str, group: str, text: str) -> Any:
    """Declare a flag. `names` has its spellings and then, if it takes a value, the word for that in the help."""
    words = names.split()
    value = None if words[-1].startswith("-") else words.pop()
    return Option(*words, metavar=value, help=text, rich_help_panel=group, show_default=False)


def argument(name: str, text: str) -> Any:
    """Declare a positional argument."""
    return Argument(metavar=name, help=text, show_default=False)


Config = Annotated[
    str | None,
    option("--config FILE", SOURCES, "Read this config instead of driftcheck.toml or .github/driftcheck.toml."),
]
Offline = Annotated[bool, option("--offline", SOURCES, "Make no connection, and read remote sources from the cache.")]
KubeVersion = Annotated[
    str | None,
    option(
        "--kube-version VERSION",
        RENDERING,
        f"Render and judge for this version of Kubernetes. The default is {DEFAULT_KUBE_VERSION}.",
    ),
]
ApiVersions = Annotated[
    list[str],
    option(
        "--api-versions GROUP/VERSION", RENDERING, "Tell templates that the cluster serves this API. Can be repeated."
    ),
]
Threshold = Annotated[
    FailOn | None,
    option(
        "--fail-on",
        VERDICT,
        "Choose what exits 1: an error (the default), any warning, only what affects your objects, or nothing.",
    ),
]
Base = Annotated[str | None, option("--base REF", VERDICT, "Count only the findings that are new since this git ref.")]
Prove = Annotated[bool, option("--prove", VERDICT, "Confirm the findings on a throw-away API server, with real helm.")]
Issue = Annotated[bool, option("--issue", REPORT, "Keep one GitHub issue open for each target that fails.")]


@dataclass
class TargetFlags:
    """Which charts are compared with which releases."""

    names: Annotated[
        list[str], argument("[TARGET]...", "Work on these targets of the config. The default is all of them.")
    ] = field(default_factory=list)
    release: Annotated[
        list[str],
        option("--release SRC", SOURCES, "Take the right CRDs from here, such as github:OWNER/REPO. Can be repeated."),
    ] = field(default_factory=list)
    chart: Annotated[
        str | None, option("--chart SRC", SOURCES, "Use this chart, such as a directory or helm:URL/CHART@VERSION.")
    ] = None


@dataclass
class RenderFlags:
    """How a chart is rendered, and what installs it."""

    set: Annotated[
        list[str], option("--set KEY=VALUE", RENDERING, "Set a chart value, as with helm --set. Can be repeated.")
    ] = field(default_factory=list)
    values: Annotated[
        list[str],
        option("--values -f FILE", RENDERING, "Read chart values from a file, as with helm --values. Can be repeated."),
    ] = field(default_factory=list)
    kube_version: KubeVersion = None
    api_versions: ApiVersions = field(default_factory=list)
    namespace: Annotated[
        str | None,
        option(
            "--namespace NAME",
            RENDERING,
            "Render the chart for this namespace. With kube:, look for its release there.",
        ),
    ] = None
    release_name: Annotated[
        str | None,
        option(
            "--release-name NAME",
            RENDERING,
            "Name the Helm release. With kube:, use the release of that name.",
        ),
    ] = None
    deployer: Annotated[
        Deployer | None, option("--deployer", RENDERING, "Say what installs the chart. The default is helm.")
    ] = None


@dataclass
class ObjectFlags:
    """The user's own objects."""

    manifests: Annotated[
        list[str],
        option("--manifests PATH", OBJECTS, "Try the objects in this file or directory on the CRDs. Can be repeated."),
    ] = field(default_factory=list)
    stored: Annotated[
        list[str],
        option(
            "--stored PATH",
            OBJECTS,
            "Take these as the objects that the cluster holds now, or give kube: to read them from it. Can be "
            "repeated.",
        ),
    ] = field(default_factory=list)


@dataclass
class CheckFlags(ObjectFlags, RenderFlags):
    """The flags of every command that checks CRDs."""

    config: Config = None
    offline: Offline = False
    fail_on: Threshold = None
    prove: Prove = False


@dataclass
class TraceFlags:
    """Where to look for the origin of a drifted CRD."""

    why: Annotated[
        bool, option("--why", VERDICT, "Look for the earlier release that a drifted CRD was copied from.")
    ] = False
    suspect: Annotated[
        list[str], option("--suspect SRC", VERDICT, "See whether a drifted CRD was copied from here. Can be repeated.")
    ] = field(default_factory=list)


@dataclass
class ReportFlags:
    """How the report is written."""

    format: Annotated[
        FormatName, option("--format", REPORT, "Write the report in this format. The default is text.")
    ] = "text"
    output: Annotated[
        str | None, option("--output -o FILE", REPORT, "Write the report to this file instead of standard output.")
    ] = None
    verbose: Annotated[
        bool, option("--verbose -v", REPORT, "Show every finding and path, each with an object that shows it.")
    ] = False


@dataclass
class CommentFlags:
    """Whether the report goes to a pull request."""

    comment: Annotated[
        bool,
        option("--comment", REPORT, "Post the report on the pull request, as one comment that is kept up to date."),
    ] = False
    comment_key: Annotated[
        str | None, option("--comment-key KEY", REPORT, "Keep this job's comment apart from those of other jobs.")
    ] = None


def build_options(*groups: object, **others: Any) -> CheckOptions:
    """Gather groups of flags, and single ones, as the engine's options."""
    return CheckOptions(**{name: value for group in groups for name, value in vars(group).items()}, **others)
