"""The table of source kinds."""

import os
import re

from driftcheck.errors import CheckError, nearest
from driftcheck.runtime.access import redact
from driftcheck.sources.cluster import Cluster
from driftcheck.sources.git import GitRepository
from driftcheck.sources.github import GitHubRelease
from driftcheck.sources.helm_repository import HelmChart
from driftcheck.sources.local import LocalPath, StandardInput
from driftcheck.sources.oci import OciChart
from driftcheck.sources.source import Source
from driftcheck.sources.url import Url

KINDS: dict[str, type[Source]] = {
    "github": GitHubRelease,
    "helm": HelmChart,
    "git": GitRepository,
    "kube": Cluster,
    "oci": OciChart,
    "http": Url,
    "https": Url,
}


def parse_source(text: str) -> Source:
    text = text.strip()
    if not text or not text.isprintable():
        raise CheckError(
            f"{redact(text)!r} is not a source. Give a path, a URL, or a source such as github:OWNER/REPO."
        )
    word, colon, rest = re.sub(r"^(?i:helm):(?=oci://)", "", text).partition(":")
    if colon and (kind := KINDS.get(word.lower())):
        return kind.parse(f"{word.lower()}:{rest}".removeprefix(kind.prefix))
    if colon and re.fullmatch(r"[A-Za-z]{2,}", word) and not os.path.exists(text):
        raise CheckError(
            f"{redact(text)} is of no known kind of source.{nearest(word, KINDS)} The kinds are {', '.join(KINDS)}."
        )
    return StandardInput.parse(text) if text.partition("#")[0] == "-" else LocalPath.parse(text)
