"""What helm has stored: its repositories and its registry logins."""

import os
import sys
from pathlib import Path

from driftcheck.runtime.files import read_file


def config_path(variable: str, *parts: str) -> Path:
    if chosen := os.environ.get(variable):
        return Path(chosen)
    usual = {"darwin": "~/Library/Preferences", "win32": os.environ.get("APPDATA", "~")}.get(sys.platform, "~/.config")
    home = os.environ.get("HELM_CONFIG_HOME") or Path(
        os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser(usual), "helm"
    )
    return Path(home, *parts)


def repositories() -> list[dict[str, str]]:
    path = config_path("HELM_REPOSITORY_CONFIG", "repositories.yaml")
    if not os.path.isfile(path):
        return []
    from driftcheck.helm.chart_yaml import listed, read_as_text, texts

    return [texts(item) for item in listed(read_as_text(str(path), read_file(path)), "repositories")]
