"""Evaluate a root module and the local modules that it calls, and return the blocks that may deploy something."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem
from driftcheck.fetcher.tree import FileTree
from driftcheck.manifests.terraform.expressions import Evaluator, Names, TooComplexError
from driftcheck.manifests.terraform.functions import UNKNOWN, has_unknown
from driftcheck.manifests.terraform.sources import list_module_files, list_variable_files
from driftcheck.manifests.terraform.syntax import Block, Node, parse_file
from driftcheck.values import decode

MANIFEST_TYPES = ("kubernetes_manifest", "kubectl_manifest")
_DEEPEST = 16
_MOST_INSTANCES = 10_000


class Instance(NamedTuple):
    """One instance of a `helm_release`, of a resource that applies a manifest, or of a call to a remote module."""

    block: Block
    fields: dict[str, Any]
    """Its arguments, and its nested blocks as lists."""
    variant: str
    """The `.tfvars` file that it was evaluated with, if that is not always read."""


@dataclass
class Configuration:
    """What a root module declares."""

    instances: list[Instance] = field(default_factory=list)
    problems: list[FileProblem] = field(default_factory=list)
    files: set[str] = field(default_factory=set)
    """All that was read for it."""


@lru_cache(maxsize=256)
def read_configuration(tree: FileTree, root: str) -> Configuration:
    """Evaluate the module in a directory, once for each `.tfvars` file that a run can name. The result is shared."""
    reader = _ModuleReader(tree, root)
    always, optional = list_variable_files(tree, root)
    try:
        for variant in optional or [""]:
            files = filter(None, map(reader.parse, filter(None, (*always, variant))))
            given = {name: value for file in files for name, value in reader.evaluate_block(file, {}).items()}
            reader.read_module(root, given, variant, 0)
    except (TooComplexError, RecursionError):
        file = min(list_module_files(tree, root), default=root)
        reader.found.problems.append(FileProblem(file, f"{file}: its module is past the limit on size. Split it."))
    return reader.found


class _ModuleReader:
    """Walks one root module and the modules below it."""

    def __init__(self, tree: FileTree, root: str) -> None:
        self._tree, self._root, self.found = tree, root, Configuration()
        self._evaluator = Evaluator(self._read_file)
        self.parse = cache(self._parse)
        self._instances = 0

    def read_module(self, directory: str, given: dict[str, Any], variant: str, depth: int) -> None:
        """Add the instances of one module, which is called with these variables."""
        files = filter(None, map(self.parse, list_module_files(self._tree, directory)))
        blocks = [block for file in files for block in file.blocks]
        names = self._build_names(directory, blocks, given)
        for block in blocks:
            is_wanted = block.type == "resource" and next(iter(block.labels), "") in ("helm_release", *MANIFEST_TYPES)
            for own in self._repeat(block, names) if is_wanted or block.type == "module" else ():
                fields = self.evaluate_block(block, own)
                source = str(fields.get("source"))
                if is_wanted or not source.startswith(("./", "../")):
                    self.found.instances.append(Instance(block, fields, variant))
                elif depth >= _DEEPEST:
                    raise TooComplexError
                else:
                    self._call_module(block, posixpath.join(directory, source), fields, variant, depth)

    def _call_module(self, call: Block, path: str, given: dict[str, Any], variant: str, depth: int) -> None:
        try:
            directory = self._tree.resolve_path("", path)
        except CheckError as error:
            self.found.problems.append(FileProblem(call.file, f"{call.file}:{call.line}: {error}", is_fault=False))
        else:
            self.read_module(directory, given, variant, depth + 1)

    def evaluate_block(self, block: Block, names: Names) -> dict[str, Any]:
        """Return a block's arguments, with each kind of nested block as a list."""
        fields = {name: self._evaluator.evaluate(node, names) for name, node in block.attributes.items()}
        nested: dict[str, list[Any]] = {}
        for inner in block.blocks:
            if inner.type != "dynamic" or not inner.labels:
                nested.setdefault(inner.type, []).append(self.evaluate_block(inner, names))
                continue
            contents = [each for each in inner.blocks if each.type == "content"]
            nested.setdefault(inner.labels[0], []).extend(
                self.evaluate_block(content, own)
                for own in self._repeat(inner, names, inner.labels[0])
                for content in contents
            )
        return fields | nested

    def _repeat(self, block: Block, names: Names, iterator: str = "each") -> Iterator[Names]:
        """Yield the names for each instance that `count` or `for_each` makes. If that is unknown, there is one."""
        count, items = (self._evaluate_attribute(block, name, names) for name in ("count", "for_each"))
        rounds: Iterator[Names]
        if isinstance(count, int):
            rounds = ({"count": {"index": index}} for index in range(count))
        elif isinstance(items, dict | list):
            pairs = items.items() if isinstance(items, dict) else enumerate(items)
            rounds = ({iterator: {"key": key, "value": value}} for key, value in pairs)
        else:
            rounds = iter([{}])
        for own in rounds:
            self._instances += 1
            if self._instances > _MOST_INSTANCES:
                raise TooComplexError
            yield {**names, **own}

    def _build_names(self, directory: str, blocks: list[Block], given: dict[str, Any]) -> Names:
        """Return the `var`, `local` and `path` of one module. A sensitive variable is unknown, so no report has it."""
        variables = {
            block.labels[0]: UNKNOWN
            if self._evaluate_attribute(block, "sensitive", {}) is True
            else given.get(block.labels[0], self._evaluate_attribute(block, "default", {}))
            for block in blocks
            if block.type == "variable" and block.labels
        }
        path = {"module": posixpath.relpath(directory or ".", self._root or "."), "root": ".", "cwd": "."}
        local_values: dict[str, Any] = {}
        names = {"var": variables, "local": local_values, "path": path}

        def evaluate_local(name: str, node: Node) -> Any:
            local_values[name] = UNKNOWN  # In case it refers to itself.
            local_values[name] = self._evaluator.evaluate(node, names)
            return local_values[name]

        for block in (block for block in blocks if block.type == "locals"):
            local_values |= {name: partial(evaluate_local, name, node) for name, node in block.attributes.items()}
        return names

    def _evaluate_attribute(self, block: Block, name: str, names: Names) -> Any:
        return self._evaluator.evaluate(block.attributes[name], names) if name in block.attributes else UNKNOWN

    def _parse(self, name: str) -> Block | None:
        """Parse one file, or record why it was not read."""
        self.found.files.add(name)
        try:
            text = decode(self._tree.read(name))
            is_override = posixpath.basename(name).partition(".")[0].rpartition("_")[2] == "override"
            if not (is_override or name.endswith(".json")):
                return _parse_once(name, text)
            detail = (
                f"{name}: override files and Terraform's JSON syntax are not read. Use driftcheck diff on its charts."
            )
        except CheckError as error:
            detail = str(error)
        self.found.problems.append(FileProblem(name, detail, is_fault=False))
        return None

    def _read_file(self, path: str) -> str:
        """Read a file for `file()` or `templatefile()`. Its path starts at the root module."""
        if has_unknown(path):
            raise CheckError("its path is unknown.")
        name = self._tree.resolve_path(self._root, path)
        self.found.files.add(name)
        return decode(self._tree.read(name))


# Most files are the same at the base and the head, and a module can be called from several roots.
_parse_once = lru_cache(maxsize=4096)(parse_file)
