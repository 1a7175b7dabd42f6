"""Keeps the values in files that a repository's readers cannot see out of reports."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from driftcheck.errors import CheckError
from driftcheck.helm.chart_yaml import read_as_text
from driftcheck.helm.given_values import values_in_file, values_in_secret
from driftcheck.manifests.texts import is_named_as_data, is_not_crd
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.runtime.git import LFS, Repository
from driftcheck.runtime.secret_values import SecretValues
from driftcheck.values import Fields, omit_keys, to_json_bytes


class PrivateValues:
    """The values files and manifests of a checkout that git ignores, or that a filter such as git-crypt decrypts."""

    def __init__(self, secrets: SecretValues, repository: Repository, ignored: frozenset[str]) -> None:
        """`ignored` has the names of files, and those of directories with a slash at their end."""
        self._secrets, self._repository, self._ignored = secrets, repository, ignored
        self._ignored_directories = tuple(name for name in ignored if name.endswith("/"))

    def protect(self, name: str, data: bytes) -> None:
        """Tell the run that a file's values are secret, if it is such a file."""
        if not is_named_as_data(name):
            return
        if not (name in self._ignored or name.startswith(self._ignored_directories) or name in self._filtered):
            return
        with suppress(CheckError):  # Then helm cannot take values from it either.
            mapping = read_as_text(name, data)
            if mapping and not _is_object(mapping):
                self._secrets.add(values_in_file(data), file=data)
        with suppress(CheckError):
            for document in DocumentReader().file(name, data, is_not_crd):
                self._secrets.add(_list_object_values(document.body))

    @cached_property
    def _filtered(self) -> frozenset[str]:
        others = (f":(exclude,attr:{state})" for state in ("!filter", "-filter", f"filter={LFS}"))
        return frozenset(self._repository.git.ls_files("--", ".", *others, z=True).split("\0"))


def _is_object(body: Fields) -> bool:
    return {"apiVersion", "kind"} <= body.keys()


def _list_object_values(body: Fields) -> Iterable[tuple[str, str]]:
    """Return an object's values, apart from those by which a report must say which object or file it means."""
    if not _is_object(body) or str(body["apiVersion"]).startswith("kustomize.config.k8s.io/"):
        return ()
    if body["kind"] == "Secret":
        return values_in_secret(body)
    content = omit_keys(body, "apiVersion", "kind", "metadata")
    return values_in_file(to_json_bytes(content))
