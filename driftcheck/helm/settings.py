"""Read what helm has stored for the user: its repositories and its registry logins."""

import os
import sys
from pathlib import Path

from driftcheck.runtime.files import read_file
from driftcheck.values import list_at


def config_path(variable: str, *parts: str) -> Path:
    """Return the path of one of helm's config files. The environment variable `variable` overrides it."""
    if chosen := os.environ.get(variable):
        return Path(chosen)
    usual = {"darwin": "~/Library/Preferences", "win32": os.environ.get("APPDATA", "~")}.get(sys.platform, "~/.config")
    configs = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser(usual)
    home = os.environ.get("HELM_CONFIG_HOME") or Path(configs, "helm")
    return Path(home, *parts)


def read_repositories() -> list[dict[str, str]]:
    """Return the repositories that `helm repo add` has stored."""
    path = config_path("HELM_REPOSITORY_CONFIG", "repositories.yaml")
    if not os.path.isfile(path):
        return []
    from driftcheck.helm.chart_yaml import read_as_text, text_entries  # noqa: PLC0415

    return [text_entries(item) for item in list_at(read_as_text(str(path), read_file(path)), "repositories")]
