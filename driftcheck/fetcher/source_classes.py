"""The class of each kind of source, by its prefix."""

import importlib

from driftcheck.fetcher.source import Source

# Each kind's module and class. They are imported on use, as most runs need one or none.
KINDS = {
    "github": ("github", "GitHubRelease"),
    "helm": ("helm_repository", "HelmChart"),
    "git": ("git", "GitRepository"),
    "kube": ("cluster", "Cluster"),
    "oci": ("oci", "OciChart"),
    "http": ("url", "Url"),
    "https": ("url", "Url"),
}


def load_source_class(word: str) -> type[Source]:
    """Import and return the class for a prefix such as `github`."""
    module, name = KINDS[word]
    kind: type[Source] = getattr(importlib.import_module(f"driftcheck.fetcher.{module}"), name)
    return kind
