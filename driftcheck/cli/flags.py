"""The flags that several commands share. Each fills the field of its name in `Options`."""

from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from driftcheck.engine.options import CheckOptions
from driftcheck.model import Deployer, FailOn
from driftcheck.report.formats import FORMATS
from driftcheck.versions import DEFAULT_KUBE_VERSION


@dataclass
class ReportOptions(CheckOptions):
    """Those of a command that ends in a report."""

    format: str = "text"
    output: str | None = None
    verbose: bool = False
    comment: bool = False
    comment_key: str | None = None
    issue: bool = False


class Flag(NamedTuple):
    names: tuple[str, ...]
    section: str
    details: dict[str, Any]
    """As for argparse's add_argument."""


def one(names: str, value: str, section: str, text: str, **details: Any) -> Flag:
    return Flag(tuple(names.split()), section, {"metavar": value, "help": text, **details})


def many(names: str, value: str, section: str, text: str) -> Flag:
    return one(names, value, section, text, action="append")


def choice(names: str, choices: tuple[str, ...], section: str, text: str) -> Flag:
    return one(names, "|".join(choices), section, text, choices=choices)


def switch(names: str, section: str, text: str) -> Flag:
    return Flag(tuple(names.split()), section, {"action": "store_true", "help": text})


def argument(name: str, value: str, text: str, **details: Any) -> Flag:
    return one(name, value, "Arguments", text, **details)


NAMES = argument("names", "TARGET", "Targets in the config; all of them if none is named.", nargs="*")
SIDES = (
    NAMES,
    many("--release", "SRC", "Sources", "The reference, such as github:OWNER/REPO. Can be repeated."),
    one("--chart", "SRC", "Sources", "The candidate, such as a directory or helm:URL/CHART@VERSION."),
)
CONFIG = one("--config", "FILE", "Sources", "Instead of driftcheck.toml or .github/driftcheck.toml.")
OFFLINE = switch("--offline", "Sources", "Make no connection; use the cache.")
OBJECTS = (
    many("--manifests", "PATH", "Sources", "Your own objects, to try on the CRDs."),
    many("--stored", "PATH", "Sources", "Objects as the cluster holds them now; kube: reads them from it."),
)
KUBE_VERSION = one(
    "--kube-version",
    "VERSION",
    "Rendering",
    f"The Kubernetes to render and judge for; by default {DEFAULT_KUBE_VERSION}.",
)
RENDERING = (
    many("--set", "KEY=VALUE", "Rendering", "As for helm."),
    many("--values -f", "FILE", "Rendering", "As for helm."),
    KUBE_VERSION,
    many("--api-versions", "GROUP/VERSION", "Rendering", "As for helm."),
    one("--namespace", "NAME", "Rendering", "As for helm. With kube:, it also chooses the release."),
    one("--release-name", "NAME", "Rendering", "The name of the Helm release. With kube:, it also chooses it."),
    choice(
        "--deployer", tuple(each.value for each in Deployer), "Rendering", "What installs the chart; by default helm."
    ),
)
FAIL_ON = choice("--fail-on", get_args(FailOn), "Verdict", "What exits 1; by default error.")
BASE = one("--base", "REF", "Verdict", "Count only the findings that are new since this git ref.")
PROVE = switch("--prove", "Verdict", "Try the findings on a throw-away API server.")
TRACING = (
    switch("--why", "Verdict", "Look for the earlier release that a drifted CRD came from."),
    many("--suspect", "SRC", "Verdict", "Another copy that it may have come from."),
)
REPORT = (
    choice("--format", tuple(FORMATS), "Report", "By default text."),
    one("--output -o", "FILE", "Report", "Write the report here instead of to standard output."),
    switch("--verbose -v", "Report", "Show every finding and path, with witnesses."),
)
COMMENT = (
    switch("--comment", "Report", "Keep one comment on the pull request."),
    one("--comment-key", "KEY", "Report", "Tells apart the comments of several jobs."),
)
ISSUE = switch("--issue", "Report", "Keep one tracking issue for each target.")

CHECKING = (CONFIG, *OBJECTS, OFFLINE, *RENDERING, FAIL_ON, PROVE, *REPORT)
"""Those of every command that checks CRDs."""
