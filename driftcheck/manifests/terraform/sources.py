"""Find the files that a Terraform module is written in. This parses nothing."""

import contextlib
import posixpath
import re
from collections.abc import Iterable

from driftcheck.errors import CheckError
from driftcheck.fetcher.tree import FileTree
from driftcheck.values import decode

ENDINGS = (".tf", ".tofu", ".tf.json", ".tofu.json")
DEPLOYING_WORDS = ("helm", "chart", "addon", "_manifest")
_RELATIVE_PATH = re.compile(r'"(\.\.?/[^"]*)"')


def list_module_files(tree: FileTree, directory: str) -> list[str]:
    """Return the files of the module in a directory. As in OpenTofu, `x.tofu` stands in place of `x.tf`."""
    names = [name for name in tree.files_under(directory) if posixpath.dirname(name) == directory]
    return [name for name in names if name.endswith(ENDINGS) and f"{name.removesuffix('.tf')}.tofu" not in names]


def list_variable_files(tree: FileTree, directory: str) -> tuple[list[str], list[str]]:
    """Return a module's `.tfvars` files: those that are always read, in order, and those that a run can name."""
    names = [name for name in tree.files_under(directory) if name.endswith(".tfvars")]
    own = [name for name in names if posixpath.dirname(name) == directory]
    always = [name for name in own if posixpath.basename(name) == "terraform.tfvars"]
    always += (name for name in own if name.endswith(".auto.tfvars"))
    nested = [name for name in names if name not in own and not list_module_files(tree, posixpath.dirname(name))]
    return always, [name for name in (*own, *nested) if name not in always]


def find_modules(tree: FileTree, names: Iterable[str]) -> list[str]:
    """Return the directories of the modules that may deploy to Kubernetes, themselves or through a local module.

    A search for words only spares a parse: a module without them cannot hold what is read.
    """
    texts: dict[str, str] = {}
    for name in (name for name in names if name.endswith(ENDINGS) and ".terraform/" not in name):
        with contextlib.suppress(CheckError):
            folder = posixpath.dirname(name)
            texts[folder] = texts.get(folder, "") + decode(tree.read(name))
    callers: dict[str, list[str]] = {}
    for folder, text in texts.items():
        for path in _RELATIVE_PATH.findall(text):
            callers.setdefault(posixpath.normpath(f"/{folder}/{path}").strip("/"), []).append(folder)
    found: set[str] = set()
    waiting = [folder for folder, text in texts.items() if any(word in text for word in DEPLOYING_WORDS)]
    while waiting:
        found.add(folder := waiting.pop())
        waiting += callers.pop(folder, ())
    return sorted(found)
