"""Keeps the values files that a repository's readers cannot see out of reports."""

from functools import cached_property

from driftcheck.errors import CheckError
from driftcheck.helm.chart_yaml import read_as_text
from driftcheck.helm.given_values import values_in_file
from driftcheck.manifests.texts import is_named_as_data
from driftcheck.runtime.git import LFS, Repository
from driftcheck.runtime.secret_values import SecretValues


class PrivateValues:
    """The values files of a checkout that git ignores, or that a filter such as git-crypt decrypts."""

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
        try:
            mapping = read_as_text(name, data)
        except CheckError:
            return  # helm cannot take values from it either.
        if mapping and not {"apiVersion", "kind"} <= mapping.keys():
            self._secrets.add(values_in_file(data), file=data)

    @cached_property
    def _filtered(self) -> frozenset[str]:
        others = (f":(exclude,attr:{state})" for state in ("!filter", "-filter", f"filter={LFS}"))
        return frozenset(self._repository.git.ls_files("--", ".", *others, z=True).split("\0"))
